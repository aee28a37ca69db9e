"""The models that a board keeps, so that an unchanged one is not sent twice."""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from shlex import quote
from typing import TYPE_CHECKING

from npuprof.collectors.host.model_files import files_of
from npuprof.errors import CollectError
from npuprof.support.files import file_sha256
from npuprof.support.progress import progress_bar, remark
from npuprof.support.units import format_bytes

if TYPE_CHECKING:
    from npuprof.collectors.remote.board import Board

LIMIT_BYTES = 2 * 2**30  # a model that is larger is kept alone
_SPARE_BYTES = 16 * 2**20  # left free, for the runtime's own files
_PIECE_BYTES = 2**18
_ENTRY = re.compile(r"^(\d{1,15})\s+([0-9a-f]{32})$", re.MULTILINE | re.ASCII)  # as du prints one of our folders
_FREE = re.compile(r"\s(\d{1,15})\s+\d+%\s", re.ASCII)  # in df's table, the KiB before the share that is used


def place(board: "Board", model: Path) -> str:
    """Send the model unless the board has it, and return its path there."""
    files = files_of(model)
    contents = [(name, file_sha256(path)) for name, path in files.items()]
    entry = hashlib.sha256(ascii(contents).encode()).hexdigest()[:32]
    folder = f"{board.root}/models/{entry}"
    if not _holds(board, folder, files):
        size_bytes = sum(path.stat().st_size for path in files.values())
        _make_room(board, model.name, size_bytes)
        remark(f"Sending {model.name} ({format_bytes(size_bytes)}) to {board.name}.")
        _send(board, files, folder, size_bytes)
    return f"{folder}/{model.name}"


def _holds(board: "Board", folder: str, files: Mapping[str, Path]) -> bool:
    """Sizes are checked, since a power cut can leave a file short. Touching the folder marks it as lately used."""
    checks = "".join(f"[ $(wc -c <./{quote(name)}) = {path.stat().st_size} ] &&\n" for name, path in files.items())
    script = f"{{ cd {quote(folder)} && {checks} touch . && echo yes || rm -rf {quote(folder)}; }} 2>/dev/null"
    return board.ask(script).strip() == "yes"


def _make_room(board: "Board", name: str, size_bytes: int) -> None:
    """Remove the models that were used longest ago, until this one is within the limit and fits on the disk."""
    models = quote(f"{board.root}/models")
    listing = board.ask(f'cd {models} && for entry in $(ls -t); do du -sk "$entry"; done; df -Pk . 2>/dev/null')
    kept = [(entry, int(kib) * 1024) for kib, entry in _ENTRY.findall(listing)]
    held_bytes = sum(size for _, size in kept)
    room_bytes = LIMIT_BYTES - size_bytes
    if free := _FREE.search(listing):
        usable_bytes = int(free[1]) * 1024 + held_bytes
        if usable_bytes < size_bytes + _SPARE_BYTES:
            raise CollectError(
                f"The disk of {board.name} is full: {name} needs {format_bytes(size_bytes + _SPARE_BYTES)} to run, and "
                f"{board.root} has room for {format_bytes(usable_bytes)}. Free some space, or set XDG_CACHE_HOME "
                "there to a folder on another disk."
            )
        room_bytes = min(room_bytes, usable_bytes - size_bytes - _SPARE_BYTES)
    removed = []
    while kept and held_bytes > room_bytes:
        entry, entry_bytes = kept.pop()
        removed.append(entry)
        held_bytes -= entry_bytes
    if removed:
        board.ask(f"cd {models} && rm -rf {' '.join(removed)}")


def _send(board: "Board", files: Mapping[str, Path], folder: str, size_bytes: int) -> None:
    """The files enter the cache together, and only once all are whole."""
    incoming, sent_bytes = f"{board.scratch}/{PurePosixPath(folder).name}", 0
    with progress_bar("Sending", size_bytes, format_bytes) as show:

        def count(piece_bytes: int) -> None:
            nonlocal sent_bytes
            sent_bytes += piece_bytes
            show(sent_bytes)

        for name, path in files.items():
            _send_file(board, path, PurePosixPath(incoming, name), count)
    # Another capture may have sent the same model meanwhile.
    board.ask(f"[ -d {quote(folder)} ] || mv {quote(incoming)} {quote(folder)}")


def _send_file(board: "Board", path: Path, destination: PurePosixPath, count: Callable[[int], None]) -> None:
    """The size is stated beforehand, since an old adb does not pass on the end of its input."""
    size_bytes, there = path.stat().st_size, quote(str(destination))
    script = f"""
umask 077
{{ mkdir -p {quote(str(destination.parent))} && head -c {size_bytes} | {{ cat >{there} || cat >/dev/null; }}
  [ $(wc -c <{there}) = {size_bytes} ]; }} 2>&1"""
    with board.session(script) as session, path.open("rb") as file:
        with suppress(BrokenPipeError):  # its answer says why
            while piece := file.read(min(_PIECE_BYTES, size_bytes - file.tell())):
                session.write(piece)
                count(len(piece))
        complaint = " ".join(session.answer().split())[:300]
        if session.status:
            raise CollectError(
                f"{board.name} could not store {path.name} in {board.root}: {complaint or 'it arrived cut short'}. "
                "Check that its disk is not full."
            )
