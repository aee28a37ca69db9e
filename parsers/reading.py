"""Deciding which format each file is in, and having it parsed."""

import csv
import json
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import msgspec

from npuprof.capture import Capture
from npuprof.errors import InputError, NpuprofError
from npuprof.parsers import formats
from npuprof.parsers.base import HEAD_BYTES, MAX_PREAMBLE_BYTES, Format, SourceFile, raw_files
from npuprof.support.files import may_be_capture
from npuprof.support.inputs import note_input
from npuprof.support.origins import LFS_POINTER, origin_of
from npuprof.support.settings import build_settings, setting_name
from npuprof.support.text import some_of

# What decoding libraries raise for bad data. Anything else that escapes a parser is a bug of ours, and must look so.
_DATA_ERRORS = (struct.error, csv.Error, json.JSONDecodeError, msgspec.DecodeError, UnicodeDecodeError)
_TABLE_START_BYTES = 16 * 1024  # enough for the header and first rows of any vendor's table
Convert = Callable[[Format, Sequence[SourceFile], Any], Sequence[SourceFile]]


def parse_files(
    named: Sequence[SourceFile],
    found: Sequence[SourceFile] = (),
    *,
    format: str | None = None,
    settings: Mapping[str, Any] | None = None,
    convert: Convert | None = None,
    unread: Sequence[str] = (),
) -> list[Capture]:
    """One capture per format. Every `named` file must be understood; those `found` in a folder may be strays.

    `convert` is given the files of a format whose settings say `convert=true`. Files that are not used are
    named in a note, along with those in `unread`.
    """
    named, found = ([file.in_utf8() for file in files] for files in (named, found))
    groups = _group_by_format(named, found, _format_named(format) if format else None)
    unused = dict(settings or {})
    captures: list[Capture] = []
    for entry, files in groups.items():
        own = {f.name for f in fields(entry.settings)}
        last = len(captures) == len(groups) - 1  # the last format is left to refuse a setting that none has
        values = {key: unused.pop(key) for key in list(unused) if last or setting_name(key) in own}
        chosen = build_settings(entry.settings, values, f"The {entry.name} format")
        is_converted = getattr(chosen, "convert", False)
        captures.append(_parse(entry, convert(entry, files, chosen) if convert and is_converted else files, chosen))
    if unused:
        raise InputError("Settings apply when vendor files are read, not to a saved profile.")
    used = [file for files in groups.values() for file in files]
    for path in filter(None, (file.path for file in used)):
        note_input(path)
    if left_out := [*_left_out(found, used), *unread]:
        note = (
            f"These are in the folder and were not read: {some_of(left_out)}. Name one to read it, or to learn why not."
        )
        captures = [replace(capture, notes=(note, *capture.notes)) for capture in captures]
    return captures


def _left_out(found: Sequence[SourceFile], used: Sequence[SourceFile]) -> list[str]:
    identities = set(map(id, used))
    return [file.name for file in found if id(file) not in identities and may_be_capture(Path(file.name))]


def _format_named(name: str) -> Format:
    if name.lower() not in formats():
        raise InputError(f"There is no format {name!r}. The formats are {', '.join(formats())}.")
    return formats()[name.lower()]


def _group_by_format(
    named: Sequence[SourceFile], found: Sequence[SourceFile], forced: Format | None
) -> dict[Format, list[SourceFile]]:
    if not (named or found or forced):  # there is only a saved profile, so no parser need be loaded
        return {}
    if empty := [file for file in named if not file.size_bytes]:
        raise InputError(f"{empty[0].name} is empty.")
    if pointers := [file for file in named if file.head.startswith(LFS_POINTER)]:
        raise _unrecognised(pointers[0])
    files = [*named, *(file for file in found if file.size_bytes and not file.head.startswith(LFS_POINTER))]
    candidates = [forced, *formats().values()] if forced else list(formats().values())
    owners = [forced if forced and forced.accompanies(file) else _recognising(file, candidates) for file in files]
    chosen = [forced] if forced else list(dict.fromkeys(entry for entry in owners if entry and not entry.last_resort))
    groups: dict[Format, list[SourceFile]] = {forced: []} if forced else {}
    for index, (file, owner) in enumerate(zip(files, owners, strict=True)):
        is_named = index < len(named)
        if owner:  # one vendor's file can be the companion of a richer format's
            owner = next((e for e in chosen if e.priority > owner.priority and e.accompanies(file)), owner)
        if owner is None or owner.last_resort:
            companion_of = next((entry for entry in chosen if entry.accompanies(file)), None)
            # A table that merely lies in a vendor's folder is not the user's own records.
            stray = owner is not None and owner.last_resort and bool(chosen) and not is_named and owner is not forced
            owner = companion_of or (None if stray else owner)
        if forced and owner is None and (is_named or forced.fits(file)):
            owner = forced
        if owner is None and (is_named or len(files) == 1):
            owner = _recognising_further_in(file, candidates)
        if owner:
            groups.setdefault(owner, []).append(file)
        elif is_named:
            raise _unrecognised(file)
    if forced and not groups[forced]:
        if not named:
            raise InputError(f"No file there is in the {forced.name} format.")
        return {forced: list(named)}  # its parser can say best what is wrong with them
    if found and not groups:
        likely = [file for file in found if may_be_capture(Path(file.name))] or found
        raise _unrecognised(next((f for f in files if any(entry.fits(f) for entry in candidates)), likely[0]))
    return groups


def _recognising(file: SourceFile, candidates: Sequence[Format]) -> Format | None:
    """The first format that knows the file."""
    # Some formats search a whole log for their table. A file that opens with a header of records is no such log.
    last_resorts = (entry for entry in candidates if entry.last_resort)
    if file.size_bytes > _TABLE_START_BYTES and any(_opens_with_signature(file, entry) for entry in last_resorts):
        file = SourceFile(file.name, file.head[:_TABLE_START_BYTES])
    return next((entry for entry in candidates if entry.recognises(file)), None)


def _recognising_further_in(file: SourceFile, candidates: Sequence[Format]) -> Format | None:
    """Most formats look only at a file's head, but a vendor's table may follow the long log of a whole build."""
    if b"\0" in file.head or file.head.lstrip().startswith((b"{", b"[{")):
        return None
    step = HEAD_BYTES * 7 // 8  # the pieces overlap, so that no heading is cut in two
    for start in range(step, min(file.size_bytes, MAX_PREAMBLE_BYTES), step):
        piece = SourceFile(file.name, file.data[start : start + HEAD_BYTES])
        if found := next((entry for entry in candidates if not entry.last_resort and entry.recognises(piece)), None):
            return found
    return None


def _opens_with_signature(file: SourceFile, entry: Format) -> bool:
    return entry.recognises(SourceFile(file.name, file.head.partition(b"\n")[0]))


def _unrecognised(file: SourceFile) -> InputError:
    if origin := origin_of(file.head, file.name):
        return InputError(f"{file.name} {origin}")
    if not file.size_bytes:
        return InputError(f"{file.name} is empty.")
    if fitting := [entry.name for entry in formats().values() if entry.fits(file)]:
        return InputError(
            f"{file.name} has no signature. Its length, {file.size_bytes:,} bytes, fits "
            f"{' or '.join(f'--format {name}' for name in fitting)}."
        )
    step = (
        "If it is a model, use `npuprof run`. If it is a driver's buffer, give the compiled model with it."
        if b"\0" in file.head
        else "If it is a vendor's log, give all of it, with the heading of its table of layers. If it is a table of "
        "your own, call its columns `name` and `duration_us` or `cycles`."
    )
    if file.size_bytes > MAX_PREAMBLE_BYTES and b"\0" not in file.head:
        step += f" If the vendor's part starts after the first {MAX_PREAMBLE_BYTES >> 20} MiB, name its --format."
    return InputError(f"{file.name} ({file.size_bytes:,} bytes) is not in a format that npuprof recognises. {step}")


def _parse(entry: Format, files: Sequence[SourceFile], settings: Any) -> Capture:
    names = some_of([file.name for file in files], most=3)
    try:
        capture = entry.parse(files, settings)
    except _DATA_ERRORS as error:
        raise InputError(f"Cannot read {names} as {entry.name}: damaged or cut short ({str(error)[:200]}).") from error
    except NpuprofError as error:
        if entry.last_resort and not _opens_with_signature(files[0], entry):
            error.add_note(
                f"If {files[0].name} is a vendor's log, npuprof does not know its layout. "
                "Copy its table of layers into a CSV file of its own."
            )
        raise
    except Exception as error:
        error.add_note(f"It happened while reading {names} as {entry.name}.")
        raise
    return capture if capture.raw else replace(capture, raw=raw_files(files))
