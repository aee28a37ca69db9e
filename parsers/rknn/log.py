"""One file's text, prepared for searching."""

import re
from collections.abc import Sequence

from npuprof.parsers.base import SourceFile


class Log:
    """A file's name and text."""

    def __init__(self, file: SourceFile) -> None:
        self.name = file.name
        self.text = file.text
        # Lower case at the same offsets. Searching this for a literal is many times faster than ignoring case.
        self.lower = self.text.encode("ascii", "replace").lower()


def search(pattern: re.Pattern[str], files: Sequence[Log]) -> re.Match[str] | None:
    """The first match in any of the files."""
    return next(filter(None, (pattern.search(file.text) for file in files)), None)
