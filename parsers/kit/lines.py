"""Finding the lines of a long log that fit a pattern, with no Python object for each line."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile

# For a pattern's group. It has few enough digits that no sum or change of unit overflows.
WHOLE_NUMBER = r"\d{1,15}"
NUMBER = r"\d{1,15}(?:\.\d+)?(?:e[+-]0\d)?"
_PIECE_LENGTH = 2**22  # Arrow grows an array by doubling it, so one for a whole log would take several times its size


class Lines:
    """A log's lines. Patterns are in RE2's syntax, so no line can make a search slow."""

    def __init__(self, file: SourceFile, limit_bytes: int) -> None:
        if file.size_bytes > limit_bytes:
            raise InputError(
                f"{file.name} is over the limit of {limit_bytes >> 20} MiB for this kind of log. Capture fewer runs."
            )
        self.file_name = file.name
        self._lines = pa.chunked_array(map(_lines_of, _pieces(file.text)))

    def __len__(self) -> int:
        return len(self._lines)

    def matching(self, pattern: str, *numbers: str) -> pd.DataFrame:
        """A row for each line that has the pattern, indexed by the line's number, with a column for each named group.

        The groups named in `numbers` become floats. One that took no part in the match is NaN.
        """
        fits = pc.match_substring_regex(self._lines, pattern)
        rows, found = np.flatnonzero(fits.to_numpy()), pc.extract_regex(self._lines.filter(fits), pattern)
        columns = {field.name: column for field, column in zip(found.type, found.flatten(), strict=True)}
        for name in numbers:
            columns[name] = pc.if_else(pc.equal(columns[name], ""), None, columns[name]).cast(pa.float64())
        return pa.table(columns).to_pandas().set_axis(rows + 1)

    def damaged(self, line: int, problem: str) -> InputError:
        """The error for a log that is damaged at this line."""
        return InputError(f"{self.file_name}, line {line}: {problem}. Give the log as the program printed it.")


def _pieces(text: str) -> Iterator[str]:
    """The text cut at some of its line ends, which are left out."""
    start = 0
    while (end := text.find("\n", start + _PIECE_LENGTH)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _lines_of(text: str) -> pa.Array:
    """Without the zeros that a serial console adds."""
    return pc.split_pattern(pa.array([text.replace("\0", "")], pa.large_string()), "\n").flatten()
