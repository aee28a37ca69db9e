"""Splitting a CSV file into columns: its separator, its header below any title, and its rows."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from npuprof.capture import schema
from npuprof.capture.schema import RECORD_TYPES
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.records.columns import MAX_COLUMNS, Headings, Records, column_for, match_columns
from npuprof.support.spreadsheets import unescape
from npuprof.support.text import shorten

MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"
_BLOCK_BYTES = 4 * 2**20  # also the longest row
_SEARCHED_BYTES = 2**18  # at a time, so that they stay in the processor's cache
_TEXT = pa.dictionary(pa.int32(), pa.string())
_NUMBERS = {schema.INT: pa.int64(), schema.FLOAT: pa.float64()}
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


@dataclass(frozen=True)
class Header:
    """The line that names a CSV file's columns."""

    cells: list[str]
    separator: str
    end: int  # the offset of the first row
    is_quoted: bool
    is_padded: bool  # a space follows each separator


def find_header(file: SourceFile) -> Header | None:
    """The line, and the separator, that give the most columns of ours."""
    best, best_score = None, 0
    for match in islice(_LINE.finditer(file.head), MAX_TITLE_LINES + 1):
        line = match[0].decode("utf-8-sig", errors="replace").rstrip("\r\n")
        if "\0" in line:
            break
        for separator in () if line.startswith(("{", "[{")) else filter(line.__contains__, _SEPARATORS):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            # A line of JSON or of a log can hold the word too, so `name` alone counts only when it is bare.
            ours = {column_for(cell) for cell in cells[: MAX_COLUMNS + 1] if not re.search(r"[{}:=]", cell)} - {None}
            score = len(ours) + ("name" in ours) if ours & {"name", "cycles", "duration_ns"} else 0
            if score > best_score:
                is_padded = cells != next(csv.reader([line], delimiter=separator))
                best, best_score = Header(cells, separator, match.end(), line.startswith('"'), is_padded), score
    return best


def read_delimited(file: SourceFile) -> Records:
    """The file's columns. Those of whole numbers are parsed as they are read, if every cell allows it."""
    header = find_header(file)
    if header is None:
        raise InputError(
            f"{file.name} has no header with `name` and another column in its first {MAX_TITLE_LINES + 1} lines. "
            "It needs commas, semicolons or tabs between the columns."
        )
    cells = pa.array([cell if header.is_quoted else cell.strip() for cell in header.cells])
    named = {position: text for position, text in enumerate(unescape(cells).to_pylist()) if text.strip()}
    headings = match_columns(list(named.values()), file.name)
    kept = dict(zip(map(str, named), headings.names, strict=True))
    if header.end == file.size_bytes:
        raise InputError(f"{file.name} has a header and no rows.")
    if header.is_padded and _has_quotes(file, header):
        file = _unpadded(file, header)
    try:
        table = _read(file, header, {key: _type_of(name, headings) for key, name in kept.items()})
    except pa.ArrowInvalid:
        table = _read_untidy(file, header, kept)
    _check_quotes(file, header, table)
    open_column = None if file.content[-1] in (ord("\n"), ord("\r")) else kept.get(str(len(header.cells) - 1))
    return Records(
        file.name, table.rename_columns(headings.names), headings, True, header.is_quoted, header.separator, open_column
    )


def _type_of(name: str, headings: Headings) -> pa.DataType:
    """A column in a larger unit than ours usually has fractions, whose decimal mark is not known yet."""
    return pa.string() if name in headings.scales else _NUMBERS.get(RECORD_TYPES.get(name, ""), _TEXT)


def _has_quotes(file: SourceFile, header: Header) -> bool:
    starts = range(header.end, file.size_bytes, _SEARCHED_BYTES)
    return any(b'"' in bytes(file.content[start : start + _SEARCHED_BYTES]) for start in starts)


def _unpadded(file: SourceFile, header: Header) -> SourceFile:
    """After a space, Arrow would take a quote for part of the cell."""
    quoted_or_padding = rb'("[^"]*+")|(?<=%s) ++' % re.escape(header.separator).encode()
    return SourceFile(file.name, file.data[: header.end] + re.sub(quoted_or_padding, rb"\1", file.data[header.end :]))


def _read(file: SourceFile, header: Header, types: dict[str, pa.DataType], on_ragged_row: Any = None) -> pa.Table:
    from pyarrow import csv as arrow_csv

    return arrow_csv.read_csv(
        pa.BufferReader(pa.py_buffer(file.content).slice(header.end)),
        arrow_csv.ReadOptions(
            column_names=[str(position) for position in range(len(header.cells))],
            block_size=_BLOCK_BYTES,
            use_threads=on_ragged_row is None,
        ),
        arrow_csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=_has_quotes(file, header),
            invalid_row_handler=on_ragged_row,
        ),
        arrow_csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=[""], strings_can_be_null=True
        ),
    )


def _read_untidy(file: SourceFile, header: Header, names: dict[str, str]) -> pa.Table:
    """With numbers left as text, and without comments or rows that hold nothing."""
    ragged = []

    def on_ragged_row(row: Any) -> str:
        if not row.text.strip(f' "{_SEPARATORS}') or row.text.startswith(("#", "```")):
            return "skip"
        ragged.append(row)
        return "error"

    types = {key: pa.string() if RECORD_TYPES.get(name) in _NUMBERS else _TEXT for key, name in names.items()}
    try:
        str(memoryview(file.data)[header.end :], "utf-8")
        return _read(file, header, types, on_ragged_row)
    except UnicodeDecodeError as error:
        raise InputError(f'{file.name} is not UTF-8, or is cut short. Save it as "CSV UTF-8".') from error
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(
                f"Cannot split {file.name} into rows; look for an unclosed quote, or a row over the limit of "
                f"{_BLOCK_BYTES >> 20} MiB ({error})."
            ) from error
        row = ragged[0]
        advice = "Is the file cut short?" if row.actual_columns < row.expected_columns else "Quote cells that hold one."
        raise InputError(
            f"{file.name}: the row {shorten(row.text, 80)!r} has {row.actual_columns - 1} separators, "
            f"where the header has {row.expected_columns - 1}. {advice}"
        ) from error


def _check_quotes(file: SourceFile, header: Header, table: pa.Table) -> None:
    """A quote that is never closed takes every later row into one cell of the last column."""
    last = table.columns[-1][-1].as_py() if len(table) else None
    opened = b'"' + str(last).replace('"', '""').encode()
    if (
        isinstance(last, str)
        and bytes(file.content[-len(opened) :]) == opened
        and file.data.count(b'"', header.end) % 2
    ):
        raise InputError(f"{file.name} ends inside the quoted cell {shorten(str(last), 80)!r}. Is the file cut short?")
