"""Vela's three kinds of table: the debug database, the per-layer CSV and the summary CSV."""

import csv
import re
from collections.abc import Sequence
from xml.etree import ElementTree

import numpy as np

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile

MAX_DATABASE_BYTES = 256 * 2**20  # MobileNetV2's has 92 kB
MAX_XML_TAGS = 10_000  # Vela writes about 25
MAX_NUMBER = 2**53

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")  # Vela copies these from tensor names as they are
_HEXADECIMAL = re.compile(r"(?:0x)?[0-9a-f]{1,13}", re.IGNORECASE)
_ROW_START = re.compile(r'"?\d++"?,')
_DECIMAL_COMMA = re.compile(r"-?\d++,\d++(?:[eE][+-]?\d++)?")
_THOUSANDS, _THOUSANDS_POINTS = (re.compile(rf"[1-9]\d{{0,2}}(?:{mark}\d{{3}})+") for mark in (",", r"\."))
# A line that has this column; the group is its separator.
SUMMARY_HEADER, PER_LAYER_HEADER = (
    re.compile(rf"^(?=.*\b{column}[\"' ]{{0,3}}(?:[,;\t|]|$))[^\n,;\t|]*([,;\t|])", re.IGNORECASE | re.MULTILINE)
    for column in ("accelerator_configuration", "NNG Operator")
)


class Table:
    """Columns of text, by their names in lower case. Only those that are asked for become numbers."""

    def __init__(self, origin: str, header: Sequence[str] = (), rows: Sequence[Sequence[str]] = ()) -> None:
        self.origin = origin
        self.rows = len(rows)
        if ragged := [index for index, row in enumerate(rows) if len(row) != len(header)]:
            raise InputError(
                f"{origin} is damaged or cut short: row {ragged[0] + 1} has {len(rows[ragged[0]])} fields, "
                f"not {len(header)}. Use the file as Vela wrote it."
            )
        cells = list(zip(*rows, strict=True)) or [()] * len(header)
        # Reversed, so that the first of the legacy core's two "Network%" columns wins.
        self._columns = {name.strip().lower(): column for name, column in zip(header[::-1], cells[::-1], strict=True)}

    def __contains__(self, column: str) -> bool:
        return column in self._columns

    def text(self, column: str) -> np.ndarray:
        """A column's cells, without the space around them."""
        return np.array([cell.strip() for cell in self._cells(column)], object)

    def floats(self, column: str) -> np.ndarray:
        """An empty field does not apply, and counts as 0."""
        try:
            values = np.array([cell or 0 for cell in self._cells(column)], float)
        except ValueError as error:
            raise InputError(f"{self.origin}, column {column}: {error}. Use the file as Vela wrote it.") from error
        if not (np.abs(values) < MAX_NUMBER).all():
            raise InputError(f"{self.origin} is damaged: {column} holds a number that Vela cannot have written.")
        return values

    def ints(self, column: str) -> np.ndarray:
        """A column as whole numbers."""
        return np.rint(self.floats(column)).astype(np.int64)

    def hexadecimals(self, column: str) -> list[int]:
        """A column of numbers such as 0x1f0."""
        cells = self.text(column).tolist()
        if not all(map(_HEXADECIMAL.fullmatch, cells)):
            raise InputError(f"{self.origin} is damaged: {column} holds a number that Vela cannot have written.")
        return [int(cell, 16) for cell in cells]

    def positions(self, ids: np.ndarray) -> np.ndarray:
        """The row of each id, or -1."""
        row_of = {own: row for row, own in enumerate(self.ints("id").tolist())}
        return np.array([row_of.get(one, -1) for one in ids.tolist()], np.int64)

    def _cells(self, column: str) -> Sequence[str]:
        if self.rows and column not in self._columns:
            raise InputError(f"{self.origin} has no column {column!r}. Use the output of Vela 4.2 or later, unchanged.")
        return self._columns.get(column, ())


class Database:
    """The XML of `--enable-debug-db`. A table that it lacks is empty."""

    def __init__(self, file: SourceFile) -> None:
        if len(file.data) > MAX_DATABASE_BYTES:
            raise InputError(f"{file.name} is over the limit of {MAX_DATABASE_BYTES >> 20} MiB for a Vela database.")
        if "<!DOCTYPE" in file.text or "<!ENTITY" in file.text:
            raise InputError(
                f"{file.name} declares XML entities, which Vela never does. Use the file as Vela wrote it."
            )
        if file.text.count("<") - file.text.count("<unnamed>") > MAX_XML_TAGS:
            raise InputError(f"{file.name} has over {MAX_XML_TAGS:,} XML tags. Use the file as Vela wrote it.")
        try:
            root = ElementTree.fromstring(_NOT_IN_XML.sub("\ufffd", file.text[max(file.text.find("<debug"), 0) :]))
        except ElementTree.ParseError as error:
            raise InputError(f"{file.name} is damaged or cut short ({error}). Compile the model again.") from error
        self.name = file.name
        self.source = root.get("source", "")
        self._texts = {table.get("name"): table.text or "" for table in root.findall("table")}

    def __contains__(self, name: str) -> bool:
        return name in self._texts

    def table(self, name: str) -> Table:
        """One of its tables, by name."""
        lines = [line for line in map(str.strip, self._texts.get(name, "").split("\n")) if line]
        header, *rows = [line.replace('"', "").split(",") for line in lines] or [[]]
        if "name" in header:
            before = header.index("name")
            after = len(header) - before - 1
            rows = [_with_name(line, before, after) for line in _whole_rows(lines[1:], after)]
        elif "ifm_memory" in header:
            rows = [_realigned(row, header) for row in rows]
        return Table(f"The table {name} of {self.name}", header, rows)


def _whole_rows(lines: list[str], after: int) -> list[str]:
    """A name may hold a line break, so a row goes on until the name closes, with `after` numbers behind it."""
    rows: list[list[str]] = []
    for line in lines:
        if rows and not _ROW_START.match(line) and not _ends_a_row(rows[-1][-1], after):
            rows[-1].append(line)
        else:
            rows.append([line])
    return ["\n".join(pieces) for pieces in rows]


def _ends_a_row(line: str, after: int) -> bool:
    name, *cells = line.rsplit(",", after)
    return name.endswith('"') and len(cells) == after and all(cell.strip('"').isdecimal() for cell in cells)


def _with_name(line: str, before: int, after: int) -> list[str]:
    """Vela does not escape a name's quotes, so the name is whatever the other fields leave."""
    *head, rest = line.split(",", before)
    name, *tail = rest.rsplit(",", after)
    return [
        *(cell.strip('"') for cell in head),
        name.removeprefix('"').removesuffix('"'),
        *(c.strip('"') for c in tail),
    ]


def _realigned(row: list[str], header: list[str]) -> list[str]:
    """Vela 4.5 writes no fields for a shape that is absent, and pads the row at its end instead."""
    due = header.index("ifm_memory")
    found = next((index for index, cell in enumerate(row[:due]) if cell[:1].isalpha()), None)
    if found is None or len(row) != len(header) or found + 1 == len(row):
        return row
    # The first shapes are those of the inputs and the output. Which of the later ones are there cannot be told.
    shapes = row[:13] if row[found + 1] else [*row[:5], *"0000", *row[5:9]]
    return (shapes + ["0"] * (due - len(shapes)) + row[found:])[: len(header)]


def read_csv(file: SourceFile, header: re.Pattern[str]) -> Table:
    """The table that starts at `header`, with the separator that the header has."""
    match = header.search(file.text)
    if not match:
        raise InputError(f"{file.name} is damaged: its heading is not whole. Use the file as Vela wrote it.")
    reader = csv.reader(file.text[match.start() :].split("\n"), delimiter=match[1], skipinitialspace=True)
    names, *rows = [row for row in reader if any(map(str.strip, row)) and not row[0].startswith("```")] or [[]]
    # The legacy core repeats the header for each stretch of the model that runs on the NPU.
    rows = [row for row in rows if row != names]
    # A spreadsheet saves with semicolons where the decimal mark is a comma.
    return Table(file.name, names, _with_decimal_points(rows) if match[1] == ";" else rows)


def _with_decimal_points(rows: list[list[str]]) -> list[list[str]]:
    """Only if some cell proves that commas are decimal marks, since 26,185 alone may be a whole number."""
    numbers = [cell for row in rows for cell in row if _DECIMAL_COMMA.fullmatch(cell)]
    if all(map(_THOUSANDS.fullmatch, numbers)) or any(_THOUSANDS_POINTS.fullmatch(c) for row in rows for c in row):
        return rows
    return [[cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell for cell in row] for row in rows]
