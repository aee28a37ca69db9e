"""`npuprof.load` and `npuprof.from_frame`: saved profiles, vendor files and users' own records."""

import csv
import re
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.files import PathLike
from npuprof.folders import MANIFEST, is_profile, newest_profile
from npuprof.meminfo import combine
from npuprof.parsers import formats
from npuprof.parsers.base import Format, SourceFile
from npuprof.profile import Profile
from npuprof.settings import build_settings, setting_name
from npuprof.storage import open_capture
from npuprof.targets import Figure, TargetSpec

MAX_FILE_BYTES = 4 * 2**30
# What a damaged file can trip in a parser that did not foresee the damage.
_PARSE_FAULTS = (ValueError, LookupError, ArithmeticError, TypeError, RecursionError, struct.error, csv.Error)


def load(
    *paths: PathLike,
    format: str | None = None,
    target: TargetSpec = None,
    clock: Figure = None,
    bandwidth: Figure = None,
    settings: Mapping[str, Any] | None = None,
) -> Profile:
    """Open a saved profile, vendor files or folders of them, or a profile with meminfo beside it.

    With no path, it is the newest profile in `npuprof-out`; `-` is standard input. `format` is needed only for
    files with no signature. `settings` are the format's own.
    """
    sources = [Path(path) for path in paths] or [newest_profile()]
    sources = [path.parent if path.name == MANIFEST and is_profile(path.parent) else path for path in sources]
    saved = [path for path in sources if is_profile(path)]
    if len(saved) > 1:
        raise InputError("Give one saved profile. To compare several, use `npuprof diff` or `npuprof summarize`.")
    named, found = _read_files(path for path in sources if path not in saved)
    captures = [open_capture(folder) for folder in saved]
    if named or found or settings:
        captures += parse_files(named, found, format=format, settings=settings or {})
    profile = Profile(combine(captures), saved[0] if saved and len(captures) == 1 else None)
    return profile.with_target(target, clock=clock, bandwidth=bandwidth)


def from_frame(
    ops: pd.DataFrame, target: TargetSpec = None, *, clock: Figure = None, bandwidth: Figure = None, model: str = "ops"
) -> Profile:
    """Profile your own records: a DataFrame with `name` and any of the `ops` columns."""
    from npuprof.parsers.records import capture_from_frame

    return Profile(capture_from_frame(ops, model)).with_target(target, clock=clock, bandwidth=bandwidth)


def parse_files(
    named: Sequence[SourceFile],
    found: Sequence[SourceFile] = (),
    *,
    format: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> list[Capture]:
    """One capture per format. Every `named` file must be understood; those `found` in a folder may be strays."""
    groups = _group_by_format(named, found, _format_named(format) if format else None)
    unused = dict(settings or {})
    captures: list[Capture] = []
    for entry, files in groups.items():
        own = {f.name for f in fields(entry.settings)}
        last = len(captures) == len(groups) - 1  # the last format is left to refuse a setting that none has
        values = {key: unused.pop(key) for key in list(unused) if last or setting_name(key) in own}
        captures.append(_parse(entry, files, build_settings(entry.settings, values, f"The {entry.name} format")))
    if unused:
        raise InputError("Settings apply when vendor files are read, not to a saved profile.")
    return captures


def _format_named(name: str) -> Format:
    if name.lower() not in formats():
        raise InputError(f"There is no format {name!r}. The formats are {', '.join(formats())}.")
    return formats()[name.lower()]


def _group_by_format(
    named: Sequence[SourceFile], found: Sequence[SourceFile], forced: Format | None
) -> dict[Format, list[SourceFile]]:
    if empty := [file for file in named if not file.data]:
        raise InputError(f"{empty[0].name} is empty.")
    files = [*named, *(file for file in found if file.data)]
    candidates = [forced, *formats().values()] if forced else list(formats().values())
    owners = [
        forced if forced and forced.accompanies(file) else next((e for e in candidates if e.recognises(file)), None)
        for file in files
    ]
    chosen = [forced] if forced else list(dict.fromkeys(entry for entry in owners if entry and not entry.last_resort))
    groups: dict[Format, list[SourceFile]] = {forced: []} if forced else {}
    for index, (file, owner) in enumerate(zip(files, owners, strict=True)):
        is_named = index < len(named)
        if owner is None or owner.last_resort:
            companion_of = next((entry for entry in chosen if entry.accompanies(file)), None)
            # A table that merely lies in a vendor's folder is not the user's own records.
            stray = owner is not None and owner.last_resort and bool(chosen) and not is_named and owner is not forced
            owner = companion_of or (None if stray else owner)
        if forced and owner is None and (is_named or forced.fits(file)):
            owner = forced
        if owner:
            groups.setdefault(owner, []).append(file)
        elif is_named:
            raise _unrecognised(file)
    if forced and not groups[forced]:
        if not named:
            raise InputError(f"No file there is in the {forced.name} format.")
        return {forced: list(named)}  # its parser can say best what is wrong with them
    if found and not groups:
        raise _unrecognised(next((f for f in files if any(entry.fits(f) for entry in candidates)), found[0]))
    return groups


def _unrecognised(file: SourceFile) -> InputError:
    if fitting := [entry.name for entry in formats().values() if entry.fits(file)]:
        return InputError(
            f"{file.name} has no signature. Its length, {len(file.data):,} bytes, fits "
            f"{' or '.join(f'--format {name}' for name in fitting)}."
        )
    return InputError(
        f"{file.name} ({len(file.data):,} bytes) is not in a format that npuprof recognises. For a model, use "
        f"`npuprof run`. Text must be UTF-8. Otherwise name its --format: {', '.join(formats())}."
    )


def _parse(entry: Format, files: Sequence[SourceFile], settings: Any) -> Capture:
    try:
        capture = entry.parse(files, settings)
    except _PARSE_FAULTS as error:
        names = ", ".join(file.name for file in files[:3]) + (" and others" if len(files) > 3 else "")
        raise InputError(
            f"Cannot read {names} as {entry.name}: damaged or cut short ({type(error).__name__}: {str(error)[:200]})."
        ) from error
    raw: dict[str, bytes | Path] = {}
    for index, file in enumerate(files):
        name = Path(file.name).name
        raw[f"{index}-{name}" if name in raw else name] = file.data
    return replace(capture, raw=raw)


def _read_files(paths: Iterable[Path]) -> tuple[list[SourceFile], list[SourceFile]]:
    named, found = [], []
    for path in paths:
        try:
            if str(path) == "-":
                named.append(_within_limit("stdin", sys.stdin.buffer.read(MAX_FILE_BYTES + 1)))
            elif path.is_dir():
                inside = [entry for entry in path.iterdir() if entry.is_file() and not entry.name.startswith(".")]
                if not inside:
                    raise InputError(f"{path} holds no files. Name a profile's own folder, or the vendor's files.")
                found += [_read_file(entry) for entry in sorted(inside, key=_natural_order)]
            else:
                named.append(_read_file(path))
        except FileNotFoundError:
            raise InputError(f"{path} does not exist.") from None
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return named, found


def _read_file(path: Path) -> SourceFile:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise _too_large(path.name)
    return SourceFile(path.name, path.read_bytes())


def _within_limit(name: str, data: bytes) -> SourceFile:
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(name)
    return SourceFile(name, data)


def _too_large(name: str) -> InputError:
    return InputError(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB for one file. Split the capture.")


def _natural_order(path: Path) -> list[Any]:
    """run2 comes before run10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", path.name))]
