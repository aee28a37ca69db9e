"""What a parser is given, and what it declares."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from npuprof.settings import NoSettings

if TYPE_CHECKING:
    from npuprof.capture import Capture

HEAD_BYTES = 64 * 1024
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class SourceFile:
    name: str  # for messages and for the saved copy; formats go by content
    data: bytes

    @cached_property
    def head(self) -> bytes:
        return self.data[:HEAD_BYTES]

    @cached_property
    def text(self) -> str:
        """The content as text, with plain line ends and no colour codes."""
        text = self.data.decode("utf-8-sig", errors="replace")
        return _COLOUR_CODE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))


def _never(file: SourceFile) -> bool:
    return False


@dataclass(frozen=True)
class Format:
    name: str  # what `--format` takes
    description: str
    # Gets all the files that belong to it, in the user's order, and an instance of `settings`.
    parse: Callable[[Sequence[SourceFile], Any], "Capture"]
    # True for a file that has this format's signature. It sees every file, so it must be quick and never raise.
    recognises: Callable[[SourceFile], bool] = _never
    # True for a file that this format takes once it is chosen: a raw buffer, a header, a log.
    accompanies: Callable[[SourceFile], bool] = _never
    # For a bare array, which has no signature: true if the length fits.
    fits: Callable[[SourceFile], bool] = _never
    settings: type = NoSettings
    last_resort: bool = False  # tried after all the others
