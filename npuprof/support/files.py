"""Writing files so that nothing is overwritten by accident or left half written."""

import hashlib
import os
import re
import shutil
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import BinaryIO

from npuprof.errors import InputError, StorageError
from npuprof.support.inputs import is_input
from npuprof.support.text import well_formed

PathLike = str | os.PathLike[str]
Buffer = bytes | memoryview
DEFAULT_FOLDER = Path("npuprof-out")
_WRITES_AHEAD = 4
_MOST_STEM_BYTES = 160
_PARTIAL_SUFFIX = ".partial"
_PARTIAL_NAME_CHARACTERS = 55  # of up to four bytes each, in a name that may have 255
_NEVER_CAPTURES = (".md", ".html", ".pdf", ".png", ".jpg", ".svg", ".py", ".sh", ".toml", ".pftrace")


def may_be_capture(path: Path) -> bool:
    """False for the hidden files, documents, pictures and scripts that lie beside captures."""
    return not path.name.startswith(".") and path.suffix.lower() not in _NEVER_CAPTURES


def stem_for_copies(model: Path) -> str:
    """The start of the name of a file that is made from a model: valid text, and short enough to add to."""
    return well_formed(model.stem).encode()[:_MOST_STEM_BYTES].decode(errors="ignore")


def file_sha256(path: Path) -> str:
    """The hash of a file's content. A large model is read for it once, however often it is asked for."""
    try:
        status = path.stat()
        return _sha256(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


@lru_cache
def _sha256(path: Path, version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a read-only folder into a plain message."""
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise StorageError(f"Cannot write {path}: {reason}. Choose another place with -o.") from error


@contextmanager
def new_file(path: PathLike, *, force: bool = False) -> Iterator[Path]:
    """Yields a temporary path beside `path`, which takes its place once it is whole."""
    path = Path(path)
    if path.is_dir():
        raise StorageError(f"{path} is a folder. Give the name of a file.")
    if path.is_file() and is_input(path):
        raise StorageError(f"{path} is an input, and npuprof never overwrites one. Choose another name.")
    if path.exists() and not force:
        raise StorageError(f"{path} already exists. Choose another name, or overwrite it with --force (force=True).")
    if path.exists() and not path.is_file():
        with suppress(BrokenPipeError):
            yield path  # a device or a pipe must be written to, never replaced
        return
    path = path.resolve()
    _remove_abandoned_attempts(path)
    with whole_file(path) as partial:
        yield partial


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """As `new_file`, with none of its checks, for a file in a folder that npuprof has claimed."""
    partial = path.with_name(f"{_partial_prefix(path)}{os.getpid()}{_PARTIAL_SUFFIX}")
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def _partial_prefix(path: Path) -> str:
    return f".{path.name[:_PARTIAL_NAME_CHARACTERS]}."


def _remove_abandoned_attempts(path: Path) -> None:
    """A command that was killed while writing this file left its temporary one."""
    attempt = re.compile(rf"{re.escape(_partial_prefix(path))}([0-9]{{1,9}}){re.escape(_PARTIAL_SUFFIX)}")
    with suppress(OSError):
        for match in filter(None, map(attempt.fullmatch, os.listdir(path.parent))):  # noqa: PTH208
            if _may_have_ended(int(match[1])):
                path.with_name(match[0]).unlink()


def _may_have_ended(pid: int) -> bool:
    if sys.platform == "win32":  # which has no harmless signal, but refuses to delete a file that is being written
        return True
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


@contextmanager
def background_writer(file: BinaryIO) -> Iterator[Callable[[Buffer], None]]:
    """Yields a `write` that returns at once, so that the next piece is made while the system takes this one."""
    from concurrent.futures import Future, ThreadPoolExecutor

    pending: deque[Future[int]] = deque()

    def write(data: Buffer) -> None:
        if len(pending) >= _WRITES_AHEAD:
            pending.popleft().result()
        pending.append(thread.submit(file.write, data))

    with ThreadPoolExecutor(1) as thread:
        yield write
        for last in pending:
            last.result()


def new_default_folder(model: str) -> Path:
    """Claim a fresh folder in `npuprof-out`. Creating it is the lock, so two captures never share one."""
    readable = re.sub(r"[^\w.-]+", "_", Path(model).stem)[:60].strip("._") or "profile"
    stem = f"{readable}-{time.strftime('%Y%m%d-%H%M%S')}"
    with writing(DEFAULT_FOLDER):
        DEFAULT_FOLDER.mkdir(exist_ok=True)
        for attempt in count(1):
            folder = DEFAULT_FOLDER / (stem if attempt == 1 else f"{stem}-{attempt}")
            with suppress(FileExistsError):
                folder.mkdir()
                break
    return folder


def kept_copy(scratch: Path, model: str) -> Path:
    """Copy what a failed capture had finished to a new default folder, before its workspace goes."""
    hidden = shutil.ignore_patterns(".*")  # the lock, and files that are half written
    return shutil.copytree(scratch, new_default_folder(model), ignore=hidden, dirs_exist_ok=True)
