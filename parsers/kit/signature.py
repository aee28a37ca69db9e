"""A format's signature, for one whose pattern is slow to search for. Every file is tried against every signature."""

import re


class Signature:
    """A pattern that is tried only where one of `words` is. Each match must hold one of them, in either case."""

    def __init__(self, pattern: bytes, *words: bytes, flags: int = 0) -> None:
        self._pattern, self._words = re.compile(pattern, flags), words

    def is_in(self, data: bytes) -> bool:
        """Whether the pattern is anywhere in these bytes."""
        return self.search(data) is not None

    def search(self, data: bytes) -> re.Match[bytes] | None:
        """The first match in these bytes."""
        lower = data.lower()
        return self._pattern.search(data) if any(word in lower for word in self._words) else None
