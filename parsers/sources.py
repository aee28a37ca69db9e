"""Reading the files and folders that the user names."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from npuprof.errors import InputError
from npuprof.parsers import formats
from npuprof.parsers.base import HEAD_BYTES, LargeFile, SourceFile
from npuprof.support.files import may_be_capture
from npuprof.support.text import well_formed

MAX_FILE_BYTES = 4 * 2**30
# A larger file that merely lies in a folder is read only if its start has a signature.
MAX_STRAY_BYTES = 512 * 2**20
_PIPE_READ_BYTES = 2**20
_LARGE_BYTES = 4 * 2**20  # from here on numpy asks for huge pages, and getting small ones costs more than reading


@dataclass
class Sources:
    """What the user's paths hold."""

    named: list[SourceFile] = field(default_factory=list)
    found: list[SourceFile] = field(default_factory=list)  # in a folder that was named
    unread: list[str] = field(default_factory=list)  # what else those folders hold that may be a capture

    def add(self, path: Path, only: Iterable[Path] | None = None) -> None:
        """Read a file, or a folder's files, of which `only` picks some. `-` is standard input."""
        try:
            if str(path) == "-":
                self.named.append(SourceFile("stdin", _read_standard_input()))
            elif path.is_dir():
                self._add_folder(path, set(path.iterdir() if only is None else only))
            else:
                self.named.append(_read_file(path))
        except FileNotFoundError:
            raise InputError(f"{path} does not exist.") from None
        except OSError as error:
            raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error

    def _add_folder(self, folder: Path, wanted: set[Path]) -> None:
        entries = sorted((entry for entry in folder.iterdir() if not entry.name.startswith(".")), key=_natural_order)
        files = dict.fromkeys(entry for entry in entries if entry in wanted and entry.is_file())
        if not files:
            raise InputError(f"{folder} holds no files. Name a profile's own folder, or the vendor's files.")
        for entry in entries:
            if entry in files and (len(files) == 1 or not _is_large_stray(entry)):
                self.found.append(_read_file(entry))
            elif may_be_capture(entry):
                self.unread.append(well_formed(entry.name) + "/" * entry.is_dir())


def _is_large_stray(path: Path) -> bool:
    if path.stat().st_size <= MAX_STRAY_BYTES:
        return False
    with path.open("rb") as file:
        start = SourceFile(path.name, file.read(HEAD_BYTES)).in_utf8()
    return not any(entry.recognises(start) for entry in formats().values())


def _read_file(path: Path) -> SourceFile:
    name = well_formed(path.name)
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        if status.st_size < _LARGE_BYTES:
            return SourceFile(name, _read_all(file, name), path, status.st_mtime)
        _check_size(name, status.st_size)
        return LargeFile(name, np.fromfile(file, np.uint8), path, status.st_mtime)  # type: ignore[arg-type]


def _read_standard_input() -> bytes:
    if sys.stdin is None:
        raise InputError("Standard input is closed. Name the file instead of -.")
    return _read_all(sys.stdin.buffer, "stdin")


def _read_all(file: BinaryIO, name: str) -> bytes:
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode):
        _check_size(name, status.st_size)
        return file.read()
    if not file.isatty() and (stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)):
        raise InputError(f"{name} is a device, not a file. Save what it gives in a file, and name that.")
    pieces, size_bytes = [], 0
    while piece := file.read(_PIPE_READ_BYTES):
        pieces.append(piece)
        size_bytes += len(piece)
        _check_size(name, size_bytes)
    return b"".join(pieces)


def _check_size(name: str, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES >> 30} GiB for one file. Split the capture.")


def _natural_order(path: Path) -> list[Any]:
    """run2 comes before run10."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", path.name))]
