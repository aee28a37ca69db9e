"""Rows that a terminal, a web page or a spreadsheet has changed, put back as the runtime printed them."""

import re
from itertools import pairwise

from npuprof.parsers.rknn.layouts import ROW_START

_NAME_END = re.compile(r"(?![-=]{4})\S++\s*+")
_MAX_PIECES = 5  # a row of 250 characters, wrapped at 60
# Inside a shape, digits after a comma end at another comma or a bracket. These do not.
_LOCAL_NUMBER = re.compile(r',\d++[ \t;"%/|]|\.\d{3}[\t;"]')
_COMMA_SEPARATED = re.compile(r'\d++"?,')
_QUOTED_NUMBER = re.compile(r'"(?P<number>\d[\d.,]*+)%?"')
_SHAPE_WORD_OR_NUMBER = re.compile(r"\([\d,]*+\)|[A-Za-z][^\s;|]*+|(?P<number>\d++(?:[.,]\d++)++)|\d++")
_THOUSANDS_MARK = re.compile(r"[.,](?=\d{3}(?!\d))")  # no cell is printed with three decimals


def with_plain_numbers(text: str) -> str:
    """Turn `900,50` into `900.50`, and `12,500` or `12.500` into `12500`, in every row."""
    return ROW_START.sub(_plain_row, text) if _LOCAL_NUMBER.search(text) else text


def _plain_row(row: re.Match[str]) -> str:
    cells = _QUOTED_NUMBER if _COMMA_SEPARATED.match(row[0]) else _SHAPE_WORD_OR_NUMBER
    return cells.sub(
        lambda cell: _THOUSANDS_MARK.sub("", cell[0]).replace(",", ".") if cell["number"] else cell[0], row[0]
    )


def unwrapped(text: str, pattern: re.Pattern[str]) -> str:
    """Join each row that was broken over several lines, if the result fits `pattern` in only one way."""
    lines = [line for line in text.split("\n") if line.strip()]
    width = max(map(len, lines), default=0)
    starts = [index for index, line in enumerate(lines) if ROW_START.search(line)]
    for start, next_start in pairwise([*starts, len(lines)]):
        row, used = _joined(lines[start : min(next_start, start + _MAX_PIECES)], pattern, width)
        lines[start : start + used] = [row, *[""] * (used - 1)]
    return "\n".join(lines)


def _joined(pieces: list[str], pattern: re.Pattern[str], width: int) -> tuple[str, int]:
    """The row that starts with the first of these lines, and how many of them it takes."""
    readings = [pieces[0]]
    for used, following in enumerate([*pieces[1:], ""], 1):
        rows = {row.groups(): row.string for row in map(pattern.search, readings) if row and _is_whole(row)}
        # Lines of unequal length were broken at spaces, as in an email, so a space belongs at every break.
        if len(rows) > 1 and readings[-1] in rows.values() and any(len(piece) < width for piece in pieces[: used - 1]):
            return readings[-1], used
        if len(rows) > 1:
            break
        if rows:
            (row,) = rows.values()
            # A line that is full to its last column may have been broken inside the layer's name.
            is_full = len(pieces[used - 1]) == width and not row[-1].isspace()
            return (row + following, used + 1) if is_full and _NAME_END.fullmatch(following) else (row, used)
        # The break may have fallen inside a cell, or have taken the place of the space between two.
        readings = [reading + joint + following for reading in readings for joint in ("", " ")]
    return pieces[0], 1


def _is_whole(row: re.Match[str]) -> bool:
    """A row ends with its name, and its total cycles repeat one of the two figures before them."""
    return bool(row["name"].strip()) and row.groupdict().get("total", "") in (row["ddr"], row["npu"])
