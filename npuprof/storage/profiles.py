"""A profile on disk: a JSON manifest, Parquet tables and the vendor's raw files. See docs/storage.md."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from npuprof import __version__
from npuprof.capture import Capture, make_capture, schema
from npuprof.capture.provenance import Source
from npuprof.capture.remedy import Remedy
from npuprof.capture.sharing import shareable
from npuprof.errors import InputError, StorageError
from npuprof.storage.migration import migrated, says_stopped_early
from npuprof.storage.ownership import MANIFEST, PARTS, RAW, journalled, own_path, read_object
from npuprof.support.arrow import from_arrow, read_parquet, to_arrow
from npuprof.support.files import whole_file, writing
from npuprof.support.text import well_formed
from npuprof.targets import Target

FORMAT_VERSION = 2
STREAMED = ("ops", "runs")  # in the order written: a part counts once its runs are there
_ROWS_PER_GROUP = 250_000


class _Version(msgspec.Struct):
    npuprof_format: int


class _Manifest(_Version):
    finished: bool  # false while runs and ops are still in parts
    rows: dict[str, int]  # by table
    model: str
    source: str
    provenance: dict[str, Source]
    target: Target
    notes: tuple[str, ...]
    incomplete: tuple[str, ...]
    remedies: tuple[Remedy, ...]
    settings: dict[str, Any]
    tools: dict[str, str]
    model_sha256: str | None
    created: str | None
    unrecorded_transfers: bool = False
    alerts: tuple[str, ...] = ()
    startup_ns: dict[str, int] = {}
    stopped_early: bool = False
    files: tuple[str, ...] = ()  # all that npuprof wrote in the folder, and so all that it may delete


_DESCRIPTIVE = [f.name for f in fields(Capture) if f.name in _Manifest.__struct_fields__]


def stamped(capture: Capture) -> Capture:
    """With the time at which it was first saved, and npuprof's version."""
    created = capture.created or datetime.now(UTC).isoformat(timespec="milliseconds")
    return replace(capture, created=created, tools={"npuprof": __version__, **capture.tools})


def save(capture: Capture, folder: Path, *, finished: bool = True) -> None:
    """Write into a claimed folder. The manifest goes last: with it, the folder is a profile."""
    tables = [name for name in schema.TABLES if finished or name not in STREAMED]
    for name in tables:
        if len(capture.table(name)) or name in STREAMED:
            _write_table(to_arrow(capture.table(name), skip_empty=True), _table_path(folder, name))
    write_raw(capture.raw, folder)
    write_manifest(capture, folder, {name: len(capture.table(name)) for name in tables}, finished=finished)


def write_sensors(capture: Capture, folder: Path) -> None:
    """Add the readings to a streamed profile, once its runs are over."""
    if len(capture.sensors):
        _write_table(to_arrow(capture.sensors, skip_empty=True), _table_path(folder, "sensors"))


def write_manifest(capture: Capture, folder: Path, rows: dict[str, int], *, finished: bool) -> None:
    """Describe the capture, and list the files that have been written for it. `rows` are each table's."""
    capture = shareable(stamped(capture))
    described = {name: getattr(capture, name) for name in _DESCRIPTIVE}
    with writing(folder):
        path = own_path(folder, MANIFEST)
        files = tuple(sorted(name for name in journalled(folder) - {MANIFEST} if (folder / name).is_file()))
    manifest = _Manifest(FORMAT_VERSION, finished, rows, **described, files=files)
    with whole_file(path) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(manifest, enc_hook=str)) + b"\n")


def write_raw(files: Mapping[str, bytes | Path], folder: Path) -> None:
    """Keep the vendor's files in the profile's `raw` folder."""
    write_files({f"{RAW}/{Path(name).name}": content for name, content in files.items()}, folder)


def write_files(files: Mapping[str, bytes | Path], folder: Path) -> None:
    """Write or copy files into a claimed folder, by their names within it. The next manifest lists them."""
    with writing(folder):
        for name, content in files.items():
            with whole_file(own_path(folder, well_formed(name))) as partial:
                if isinstance(content, Path):
                    shutil.copyfile(content, partial)
                else:
                    partial.write_bytes(content)


def raw_paths(folder: Path) -> list[Path]:
    """The vendor's files that a profile keeps. Its `raw` folder may hold files of the user's too."""
    listed = read_object(folder / MANIFEST).get("files")
    names = {*map(str, listed), *journalled(folder)} if isinstance(listed, list) else None
    # Links are left out, or saving a profile from elsewhere could copy any file on this machine.
    paths = [] if (folder / RAW).is_symlink() else sorted(folder.glob(f"{RAW}/*"))
    return [
        path
        for path in paths
        if path.is_file() and not path.is_symlink() and (names is None or f"{RAW}/{path.name}" in names)
    ]


def write_part(folder: Path, number: int, runs: pd.DataFrame, ops: pd.DataFrame) -> None:
    """Write some finished runs of a capture that is still going."""
    for name, frame in zip(STREAMED, (ops, runs), strict=True):
        _write_table(to_arrow(frame, skip_empty=True), folder / PARTS / f"{number:08d}.{name}.parquet")


def join_parts(folder: Path) -> dict[str, int]:
    """Copy the parts into one file per table, a few at a time. Returns the rows of each."""
    rows = {}
    for name in STREAMED:
        parts = _part_paths(folder, name)
        joined = pa.schema([])
        for part in parts:
            joined = pa.unify_schemas(
                [joined, pq.read_schema(pa.BufferReader(part.read_bytes()))], promote_options="permissive"
            )
        with (
            whole_file(_table_path(folder, name)) as partial,
            partial.open("wb") as file,
            pq.ParquetWriter(file, joined, write_page_checksum=True) as writer,
        ):
            rows[name], pending, pending_rows = 0, [], 0
            for part in parts:
                pending.append(_read_table(part))
                pending_rows += len(pending[-1])
                if pending_rows >= _ROWS_PER_GROUP or part == parts[-1]:
                    writer.write_table(_concat([joined.empty_table(), *pending]))
                    rows[name], pending, pending_rows = rows[name] + pending_rows, [], 0
    return rows


def open_capture(folder: Path) -> Capture:
    """Read a profile of this format version or an earlier one."""
    manifest = _read_manifest(folder)
    tables = {}
    for name in schema.TABLES:
        if name in STREAMED and not manifest.finished:
            tables[name] = _read_parts(folder, name)
        elif rows := manifest.rows.get(name):
            tables[name] = _checked(read_parquet, folder / f"{name}.parquet")
            if len(tables[name]) != rows:
                raise _damaged(folder, f"{name}.parquet has {len(tables[name]):,} rows, not {rows:,}")
    described = {name: getattr(manifest, name) for name in _DESCRIPTIVE}
    tables, changes = migrated(tables, manifest.npuprof_format)
    described["notes"] += changes
    if not manifest.finished or says_stopped_early(manifest.notes, manifest.npuprof_format):
        described["stopped_early"] = True
    if not manifest.finished:
        described["notes"] += ("The capture did not end normally; these are the runs that it had written.",)
    try:
        return make_capture(**tables, **described, raw={path.name: path.absolute() for path in raw_paths(folder)})
    except InputError as error:
        raise _damaged(folder, str(error).rstrip(".")) from error


def _damaged(folder: Path, problem: str) -> StorageError:
    return StorageError(
        f"The profile {folder} is damaged: {problem}. "
        f"Capture it again, or run `npuprof import {folder / RAW}` if that folder holds the vendor's files."
    )


def _read_manifest(folder: Path) -> _Manifest:
    try:
        content = (folder / MANIFEST).read_text(encoding="utf-8-sig")
        version = msgspec.json.decode(content, type=_Version).npuprof_format
        if version > FORMAT_VERSION:
            raise StorageError(
                f"The profile {folder} has format version {version}, and this npuprof reads up to {FORMAT_VERSION}. "
                "Upgrade npuprof."
            )
        return msgspec.json.decode(content, type=_Manifest)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise _damaged(folder, f"{MANIFEST} cannot be read ({getattr(error, 'strerror', error)})") from error


def _part_paths(folder: Path, table: str) -> list[Path]:
    """Every part up to the last whole one, so that a gap is noticed on reading."""
    written = sorted(folder.glob(f"{PARTS}/{'[0-9]' * 8}.runs.parquet"))
    if not written:
        raise _damaged(folder, "it holds no finished run")
    return [folder / PARTS / f"{number:08d}.{table}.parquet" for number in range(len(written))]


def _read_parts(folder: Path, table: str) -> pd.DataFrame:
    parts = [_read_table(part) for part in _part_paths(folder, table)]
    try:
        return from_arrow(_concat(parts))
    except (ValueError, LookupError, pa.ArrowException) as error:
        raise _damaged(folder, f"the parts of {table} do not fit together ({error})") from error


def _concat(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")


def _table_path(folder: Path, table: str) -> Path:
    with writing(folder):
        return own_path(folder, f"{table}.parquet")


def _write_table(table: pa.Table, path: Path) -> None:
    with whole_file(path) as partial, partial.open("wb") as file:
        pq.write_table(table, file, write_page_checksum=True)


def _read_table(path: Path) -> pa.Table:
    return _checked(
        lambda whole: pq.ParquetFile(pa.BufferReader(whole.read_bytes()), page_checksum_verification=True).read(), path
    )


def _checked(read: Callable[[Path], Any], path: Path) -> Any:
    folder = path.parent.parent if path.parent.name == PARTS else path.parent
    if not path.is_file():
        raise _damaged(folder, f"{path.name} is missing")
    try:
        return read(path)
    except (OSError, ValueError, LookupError, pa.ArrowException) as error:
        raise _damaged(folder, f"{path.name} cannot be read ({error})") from error
