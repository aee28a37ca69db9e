"""Vendor settings: one dataclass per collector or format, filled from `--set KEY=VALUE`."""

import difflib
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, get_type_hints

from npuprof.errors import InputError
from npuprof.support.inputs import note_input
from npuprof.support.privacy import paths_in

MAX_TIMEOUT_S = 10**6


@dataclass(frozen=True)
class NoSettings:
    """For a format or collector that has none."""


def setting(default: Any, help: str, parse: Callable[[Any], Any] | None = None) -> Any:
    """A field of a settings dataclass. Without `parse`, a value is converted to the field's annotation."""
    return field(default=default, metadata={"help": help, "parse": parse})


def timeout_setting(default_s: float, limited: str) -> Any:
    """The field `timeout_s`. `limited` says what may take that long, such as "the build"."""
    return setting(default_s, f"The most seconds that {limited} may take.", _seconds)


def python_setting(needed: str, default: str = "the one that npuprof runs in") -> Any:
    """The field `python`, for a vendor's package that may live in an environment of its own."""
    return setting(None, f"The Python that has {needed}. By default it is {default}.")


def _seconds(value: Any) -> float:
    seconds = _convert(value, float, "timeout_s", "a number of seconds.")
    if not 0 < seconds <= MAX_TIMEOUT_S:
        raise InputError(f"timeout_s must be above 0 and at most {MAX_TIMEOUT_S:,}, not {value}.")
    return seconds


def split_assignments(assignments: Iterable[str]) -> dict[str, str]:
    """The keys and values of `--set KEY=VALUE`."""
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
    """An instance of `settings_type`. A key that it lacks is an error, which names `owner`."""
    known = {f.name: f for f in fields(settings_type)}
    converted = {}
    for key, value in values.items():
        name = setting_name(key)
        if name not in known:
            listing = f"Its settings are {', '.join(known)}." if known else "It has none."
            for close in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
                listing = f"Did you mean {close}? {known[close].metadata['help']} {listing}"
            raise InputError(f"{owner} has no setting {key!r}. {listing}")
        for path in paths_in(value):
            note_input(path)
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
