"""Which files in a folder npuprof wrote. It deletes no others.

A profile's manifest lists its files. While one is being written, each file is first entered in a journal, so that a
command that was killed can be cleared away. The journal is also the lock: the system releases it when its holder dies.
"""

import errno
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from npuprof.errors import StorageError

MANIFEST, PAGE, JOURNAL = "manifest.json", "report.html", ".npuprof-writing"
RAW, PARTS = "raw", "parts"
_VERSION_1_TABLES = ("runs", "ops", "traffic", "tensors", "memories")
_PART = re.compile(r"\d{8}\.(ops|runs)\.parquet")
_HALF_WRITTEN = re.compile(r"\..+\.\d+\.partial")
_PAGE_TITLE_END = " · npuprof</title>".encode()
_LOCKED_OFFSET = 2**30  # on Windows nobody else can read a locked byte, so it lies past the end


def has_manifest(folder: Path) -> bool:
    """Whether the folder has a manifest of npuprof's, even a damaged one."""
    return b'"npuprof_format"' in _start_of(folder / MANIFEST)


def is_own_page(path: Path) -> bool:
    """Whether npuprof wrote this page. Reporting leaves a manifest as it is, so a page is known by its title."""
    return _PAGE_TITLE_END in _start_of(path)


def own_path(folder: Path, name: str) -> Path:
    """The path at which to write a file in a claimed folder, which from now on counts as npuprof's."""
    enter_in_journal(folder, [name])
    (folder / name).parent.mkdir(exist_ok=True)
    return folder / name


def enter_in_journal(folder: Path, names: Iterable[str]) -> None:
    """Record that these files of a claimed folder are npuprof's."""
    with (folder / JOURNAL).open("a", encoding="ascii") as journal:
        journal.writelines(f"\n{json.dumps(name)}" for name in names)


def journalled(folder: Path) -> set[str]:
    """The files that the folder's journal names."""
    names = set()
    if (folder / JOURNAL).is_file():
        for line in (folder / JOURNAL).read_bytes().splitlines():
            with suppress(ValueError):  # a full disk cut the line short, so its file was never begun
                names.add(str(json.loads(line)))
    return names


def unlisted_raw_files(folder: Path) -> set[str]:
    """All that `raw` holds in a profile of format version 1, whose manifest does not say which files are its own."""
    if not has_manifest(folder) or "files" in read_object(folder / MANIFEST) or (folder / RAW).is_symlink():
        return set()
    return {f"{RAW}/{path.name}" for path in folder.glob(f"{RAW}/*") if path.is_file()}


def half_written(folder: Path) -> set[str]:
    """The temporary files that had not yet taken their real names."""
    hidden = (path for place in ("", PARTS, RAW) for path in (folder / place).glob(".*"))
    return {path.relative_to(folder).as_posix() for path in hidden if _HALF_WRITTEN.fullmatch(path.name)}


def own_files(folder: Path) -> set[str]:
    """The files in a folder that npuprof is known to have written, by their names within it."""
    names = journalled(folder)
    if has_manifest(folder):
        listed = read_object(folder / MANIFEST).get("files")
        names |= {MANIFEST, *(map(str, listed) if isinstance(listed, list) else _version_1_files(folder))}
        if is_own_page(folder / PAGE):
            names.add(PAGE)
    if names or (folder / JOURNAL).exists():
        names |= {f"{PARTS}/{path.name}" for path in part_files(folder)}
        names |= half_written(folder)
    # A manifest may come from anywhere, so a name that leads out of the folder counts for nothing.
    inside = folder.resolve()
    return {
        name for name in names if (folder / name).is_file() and (folder / name).parent.resolve().is_relative_to(inside)
    }


def part_files(folder: Path) -> list[Path]:
    """The files in which a capture keeps its runs until it ends."""
    return [path for path in folder.glob(f"{PARTS}/*") if _PART.fullmatch(path.name)]


def remove_files(folder: Path, names: Iterable[str]) -> None:
    """Delete these files, the manifest last, and npuprof's own subfolders if that leaves them empty."""
    for name in sorted(names, key=lambda name: name == MANIFEST):
        (folder / name).unlink(missing_ok=True)
    for name in (RAW, PARTS):
        with suppress(OSError):
            (folder / name).rmdir()


def read_object(path: Path) -> dict[str, Any]:
    """A file's JSON object, which is empty if the file is missing or damaged."""
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder's journal, and remove it at the end unless it names files that no manifest does."""
    with (folder / JOURNAL).open("ab") as journal:
        if not _try_lock(journal.fileno()):
            raise StorageError(f"Another capture is writing to {folder}. Choose another folder.")
        try:
            yield
        finally:
            journal.close()  # Windows deletes no file that is open
            listed = {MANIFEST, *read_object(folder / MANIFEST).get("files", ())}
            if not any((folder / name).exists() for name in journalled(folder) - listed):
                (folder / JOURNAL).unlink(missing_ok=True)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            os.lseek(descriptor, _LOCKED_OFFSET, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in (errno.EAGAIN, errno.EACCES)  # any other error is from a drive that has no locks
    return True


def _version_1_files(folder: Path) -> list[str]:
    """That format lists only its tables' rows. If `tune` wrote the profile, tuning.json names the edited models."""
    rows = read_object(folder / MANIFEST).get("rows")
    tables = [
        name for name in _VERSION_1_TABLES if name in ("runs", "ops") or (isinstance(rows, dict) and rows.get(name))
    ]
    names = [f"{table}.parquet" for table in tables]
    points = read_object(folder / "tuning.json").get("points")
    if isinstance(points, list) and points and all(isinstance(one, dict) and "model_file" in one for one in points):
        names += [
            "tuning.json",
            "tuning.png",
            *(Path(str(one["model_file"])).name for one in points if one["model_file"]),
        ]
    return names


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(64 * 1024)
