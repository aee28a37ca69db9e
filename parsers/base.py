"""What a parser is given, and what it declares."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.errors import InputError
from npuprof.support.settings import NoSettings
from npuprof.support.text import decode_text

if TYPE_CHECKING:
    import numpy as np

    from npuprof.capture import Capture

HEAD_BYTES = 64 * 1024
_TEXT_SAMPLE_BYTES = 1024
_MAX_STRAY_ZEROS = 16  # a serial console puts a few in its log, while a binary file starts with far more
MAX_PREAMBLE_BYTES = 16 * 2**20  # of a program's own output, before the part of its log that a format knows
LAST_RESORT = -100  # the priority of a format that many unrelated files would fit, such as CSV
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class SourceFile:
    """One of the user's files, read whole."""

    name: str  # for messages and for the saved copy; formats go by content
    data: bytes
    path: Path | None = field(default=None, compare=False)  # where it was read from
    modified_s: float | None = field(default=None, compare=False)  # when it was last written, if it is on a disk

    @property
    def content(self) -> "bytes | np.ndarray":
        """The same bytes as `data`, but a large file's may be an array, which takes a fifth of the time to get."""
        return vars(self)["data"]

    @property
    def size_bytes(self) -> int:
        """The file's length."""
        return len(self.content)

    @cached_property
    def head(self) -> bytes:
        """The first 64 KiB, which is where to look for a signature."""
        return bytes(self.content[:HEAD_BYTES])

    @cached_property
    def text(self) -> str:
        """The content as text, with plain line ends and spaces, and no colour codes."""
        # A terminal on Windows adds its own \r to the \r\n of a board's, and web pages pad with no-break spaces.
        text = decode_text(self.data)
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        return _COLOUR_CODE.sub("", text.replace("\N{NO-BREAK SPACE}", " "))

    def is_log_with(self, *phrases: bytes) -> bool:
        """Whether this is text that has any of these phrases in its first 16 MiB."""
        is_text = self.head.count(b"\0", 0, _TEXT_SAMPLE_BYTES) <= _MAX_STRAY_ZEROS
        return is_text and any(self.data.find(phrase, 0, MAX_PREAMBLE_BYTES) >= 0 for phrase in phrases)

    def in_utf8(self) -> "SourceFile":
        """This file, or its UTF-8 copy if it is text in UTF-16. Formats are given only such files."""
        start = self.head[:_TEXT_SAMPLE_BYTES]
        is_wide_text = b"\0" in start and "\0" not in decode_text(start)
        return replace(self, data=decode_text(self.data).encode()) if is_wide_text else self


class LargeFile(SourceFile):
    """A file that was read into an array. Its `data` is made only for a format that asks for it."""

    @property
    def data(self) -> bytes:
        """The content as bytes, which then take the array's place."""
        vars(self)["data"] = data = bytes(self.content)
        return data

    @data.setter
    def data(self, content: Any) -> None:
        vars(self)["data"] = content


def raw_files(files: Iterable[SourceFile]) -> dict[str, bytes | Path]:
    """Files as `Capture.raw` holds them, each under a name of its own."""
    raw: dict[str, Any] = {}
    for index, file in enumerate(files):
        name = Path(file.name).name
        raw[f"{index}-{name}" if name in raw else name] = file.content
    return raw


def _never(file: SourceFile) -> bool:
    return False


@dataclass(frozen=True)
class Format:
    """A kind of file that npuprof reads, and how to tell it from others."""

    name: str  # what `--format` takes
    description: str
    # Gets all the files that belong to it, in the user's order, and an instance of `settings`.
    # A profile keeps those files whole, unless `parse` sets the capture's `raw` itself, to leave out weights.
    parse: Callable[[Sequence[SourceFile], Any], "Capture"]
    # True for a file that has this format's signature. It sees every file, so it must be quick and never raise.
    recognises: Callable[[SourceFile], bool] = _never
    # True for a file that this format takes once it is chosen: a raw buffer, a header, a log.
    accompanies: Callable[[SourceFile], bool] = _never
    # For a bare array, which has no signature: true if the length fits.
    fits: Callable[[SourceFile], bool] = _never
    settings: type = NoSettings
    priority: int = 0  # of the formats that recognise a file, the highest reads it

    @property
    def last_resort(self) -> bool:
        """Whether it leaves a file to any other format that can use the file as a companion."""
        return self.priority <= LAST_RESORT


def only_file(files: Sequence[SourceFile]) -> SourceFile:
    """The one file of a format in which each file is a whole capture."""
    if len(files) > 1:
        raise InputError(
            f"{files[0].name} and {files[1].name} are separate captures. "
            "Open them one at a time, or compare them with `npuprof diff`."
        )
    return files[0]
