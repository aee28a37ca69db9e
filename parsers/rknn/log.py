"""One file's text, prepared for searching."""

from npuprof.parsers.base import SourceFile


class Log:
    def __init__(self, file: SourceFile) -> None:
        self.name = file.name
        self.text = file.text
        # Lower case at the same offsets. Searching this for a literal is many times faster than ignoring case.
        self.lower = file.text.encode("ascii", "replace").lower()
