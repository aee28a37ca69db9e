"""Vendor settings: one dataclass per collector or format, filled from `--set KEY=VALUE`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, get_type_hints

from npuprof.errors import InputError


@dataclass(frozen=True)
class NoSettings:
    pass


def setting(default: Any, help: str, parse: Callable[[Any], Any] | None = None) -> Any:
    """A field of a settings dataclass. Without `parse`, a value is converted to the field's annotation."""
    return field(default=default, metadata={"help": help, "parse": parse})


def split_assignments(assignments: Iterable[str]) -> dict[str, str]:
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}.")
        values[key.strip()] = value.strip()
    return values


def setting_name(key: str) -> str:
    """Vendors spell one setting as `arena-cache-size` or `MAX_CACHE_SIZE`; either is accepted."""
    return key.lower().replace("-", "_")


def build_settings(settings_type: type, values: Mapping[str, Any], owner: str) -> Any:
    known = {f.name: f for f in fields(settings_type)}
    converted = {}
    for key, value in values.items():
        name = setting_name(key)
        if name not in known:
            listing = f"Its settings are {', '.join(known)}." if known else "It has none."
            raise InputError(f"{owner} has no setting {key!r}. {listing}")
        parse = known[name].metadata["parse"]
        if parse and value is not None:
            converted[name] = parse(value)
        else:
            converted[name] = _convert(value, get_type_hints(settings_type)[name], key, known[name].metadata["help"])
    return settings_type(**converted)


def _convert(value: Any, annotation: Any, key: str, help: str) -> Any:
    import msgspec

    try:
        return msgspec.convert(os.fspath(value) if isinstance(value, os.PathLike) else value, annotation, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{key}={value} is not valid ({error}). {key}: {help}") from error
