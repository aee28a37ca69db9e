"""Giving each column of a user's records its type, and dropping the rows that are not ops."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.capture import schema
from npuprof.capture.extras import WORD_COLUMNS, extra_name, means_the_same, our_spelling
from npuprof.capture.schema import RECORD_TYPES
from npuprof.errors import InputError
from npuprof.parsers.records import cells
from npuprof.parsers.records.columns import LENGTH_OF, Records, column_for
from npuprof.parsers.records.totals import ends_with_nameless_total, without_totals
from npuprof.support.arrow import from_arrow
from npuprof.support.spreadsheets import FLAG, NUMBER, unescape
from npuprof.support.text import shorten

_WORDS = ("kind", "engine_class", *WORD_COLUMNS)  # from a fixed vocabulary, so their case means nothing
_WANTED = {schema.INT: "whole numbers", schema.FLOAT: "numbers", schema.BOOL: "true or false"}


def typed_ops(records: Records, mark: cells.DecimalMark | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The ops, and notes on anything that was changed."""
    table, notes = _without_repeated_headers(records), [*records.headings.notes]
    if ends_with_nameless_total(table):
        table = table.slice(0, len(table) - 1)
        notes.append("The last row is a total, and is left out.")
    table = _with_numbered_runs(_with_strangers_renamed(table, notes))
    columns = {
        name: column
        for name, column in zip(table.column_names, table.columns, strict=True)
        if name == "name" or name not in RECORD_TYPES or column.null_count < len(column)
    }
    written = {
        name: _parsed(c) for name, c in columns.items() if RECORD_TYPES.get(name) in _WANTED and _is_text(c.type)
    }
    # A column's own numbers show its decimal mark. Where they do not, those of another column may.
    marks = {name: mark or cells.decimal_mark(column) for name, column in written.items() if _is_text(column.type)}
    shown = set(marks.values()) - {None}
    mark = shown.pop() if len(shown) == 1 else None
    for name, column in columns.items():
        try:
            columns[name] = _typed(name, written.get(name, column), records, marks.get(name) or mark, notes)
        except cells.BadCell as error:
            cell, op = (shorten(str(values[error.row].as_py()), 60) for values in (column, table["name"]))
            raise InputError(
                f"{records.origin}, record {error.row + 1:,} ({op}): {name} is {cell!r}, but {error}."
            ) from error
        except pa.ArrowException as error:
            wanted = _WANTED.get(RECORD_TYPES.get(name, ""), "text")
            raise InputError(f"{records.origin}: {name} must hold {wanted}, not {column.type}.") from error
    table = _without_blank_rows(pa.table(columns | _lengths(columns, records)))
    if not len(table):
        raise InputError(f"{records.origin} has a header and no rows.")
    ops, totals_note = without_totals(from_arrow(table))
    return ops, (*notes, *totals_note)


def _lengths(columns: dict[str, pa.ChunkedArray], records: Records) -> dict[str, pa.ChunkedArray]:
    """Each op's end less its start, where the table gives ends in place of lengths."""
    lengths = {}
    for start, length in LENGTH_OF.items():
        if length in records.headings.ends and length in columns:
            starts = columns.get(start, pa.scalar(None, pa.int64()))
            if (row := pc.index(pc.less(columns[length], starts), True).as_py()) >= 0:
                op = shorten(str(columns["name"][row].as_py()), 60)
                raise InputError(f"{records.origin}, record {row + 1:,} ({op}): it ends before it starts.")
            lengths[length] = pc.subtract(columns[length], starts)
    return lengths


def _with_strangers_renamed(table: pa.Table, notes: list[str]) -> pa.Table:
    """A user's `precision` may be an accuracy, and must not then pass for an element type."""
    for name in (name for name in WORD_COLUMNS if name in RECORD_TYPES and name in table.column_names):
        column = table[name]
        if column.null_count == len(column):
            continue
        if _is_text(column.type):
            words = cells.tidied(_encoded(column).dictionary).drop_null().to_pylist()
            if means_the_same(name, words):
                continue
        extra = extra_name(name, table.column_names)
        table = table.rename_columns({name: extra})
        notes.append(f"The column {name} is kept as {extra} and not analysed, since npuprof's {name} has other values.")
    return table


def _words(labels: pa.Array) -> pa.Array:
    return pa.array([word and our_spelling(word) for word in cells.tidied(labels).to_pylist()], pa.string())


def _with_numbered_runs(table: pa.Table) -> pa.Table:
    """Runs that all have names, such as run_a, are numbered in the order that they appear."""
    if "run_id" not in table.column_names or not _is_text(table["run_id"].type):
        return table
    names = _encoded(cells.tidied(table["run_id"]))
    if not pc.all(pc.match_substring_regex(names.dictionary, r"^\pL")).as_py():
        return table
    return table.set_column(table.column_names.index("run_id"), "run_id", names.indices)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view()) or pa.types.is_dictionary(kind)


def _parsed(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers if that is all that they are, and otherwise tidy text."""
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.string()).cast(pa.int64())
    return cells.tidied(texts)


def _typed(
    name: str, column: pa.ChunkedArray, records: Records, mark: cells.DecimalMark | None, notes: list[str]
) -> pa.ChunkedArray:
    dtype = RECORD_TYPES.get(name)
    if dtype is None:
        return _extra(column, records) if records.is_text else column
    if dtype == schema.BOOL:
        return column if column.type == pa.bool_() else cells.flags(cells.tidied(column))
    if name in _WORDS:
        return _relabelled(column, _words)
    if dtype not in _WANTED:
        return _relabelled(column, lambda labels: _clean_labels(labels, records))
    scale = records.headings.scales.get(name, 1)
    if _is_text(column.type):
        # Fractions of a large unit are usual, so between commas 1.234 ms cannot be meant as a thousand.
        is_point = scale > 1 and records.separator == ","
        column = cells.plain_numbers(column, mark or ("point" if is_point else None), records.separator)
    elif pa.types.is_duration(column.type) and name.endswith("_ns"):
        column, scale = column.cast(pa.duration("ns")), 1
    elif pa.types.is_temporal(column.type) or column.type == pa.bool_():
        raise pa.ArrowTypeError
    elif pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if dtype == schema.FLOAT:
        return column.cast(pa.float64())
    column, was_rounded = cells.whole_numbers(cells.scaled(column, scale) if scale > 1 else column)
    if was_rounded:
        notes.append(f"Fractions in {name} are rounded to whole numbers.")
    return column


def _encoded(column: pa.ChunkedArray) -> pa.DictionaryArray:
    return (column if pa.types.is_dictionary(column.type) else column.dictionary_encode()).combine_chunks()


def _relabelled(column: pa.ChunkedArray, change: Callable[[pa.Array], pa.Array]) -> pa.ChunkedArray:
    """Works on the distinct labels, which are few. Those that become equal are merged."""
    encoded = _encoded(column)
    labels = change(encoded.dictionary.cast(pa.string())).dictionary_encode()
    is_same = len(labels.dictionary) == len(labels)
    indices = encoded.indices if is_same else labels.indices.take(encoded.indices)
    return pa.chunked_array([pa.DictionaryArray.from_arrays(indices, labels.dictionary, safe=False)])


def _clean_labels(labels: pa.Array, records: Records, *, is_extra: bool = False) -> pa.Array:
    if not records.is_text:
        return labels
    if records.keeps_spaces:
        labels = pc.utf8_ltrim(labels, " ")  # an export escapes these, so they are padding in any file
    else:
        labels = pc.replace_substring(pc.utf8_trim_whitespace(labels), "\N{NO-BREAK SPACE}", " ")
    return unescape(pc.if_else(pc.equal(labels, ""), None, labels), is_extra=is_extra)


def _extra(column: pa.ChunkedArray, records: Records) -> pa.ChunkedArray:
    """Numbers or flags only if every cell is one and nothing is lost: 007 stays text."""
    encoded = _encoded(column)
    texts = encoded.dictionary if records.keeps_spaces else pc.utf8_trim_whitespace(encoded.dictionary)
    for pattern, kinds in (
        (r"0|-?[1-9]\d*", (pa.int64(), pa.uint64())),
        (NUMBER, (pa.float64(),)),
        (FLAG, (pa.bool_(),)),
    ):
        if pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py():
            for kind in kinds:
                with suppress(pa.ArrowInvalid):
                    return pa.chunked_array([texts.cast(kind).take(encoded.indices)])
            break
    return _relabelled(column, lambda labels: _clean_labels(labels, records, is_extra=True))


def _without_repeated_headers(records: Records) -> pa.Table:
    """Joining files with `cat` repeats the header. Only run ids can tell more runs from more of the same run."""
    table = records.table
    numeric = [name for name in table.column_names if RECORD_TYPES.get(name) == schema.INT]
    if not (records.is_text and numeric and table[numeric[0]].type == pa.string()):
        return table
    column = table[numeric[0]]
    words = pc.unique(column.filter(pc.match_substring_regex(column, r"^\s*[A-Za-z]")))
    headings = [word for word in words.to_pylist() if column_for(word) == numeric[0]]
    if not headings:
        return table
    if "run_id" not in numeric:
        raise InputError(
            f"{records.origin} repeats its header, so it may hold one run or several. "
            "Remove the repeats, and for several runs add a column run_id."
        )
    return table.filter(pc.invert(pc.is_in(column, pa.array(headings))))


def _without_blank_rows(table: pa.Table) -> pa.Table:
    if not table["name"].null_count:
        return table
    is_filled = pc.is_valid(table["name"])
    for column in table.columns:
        is_filled = pc.or_(is_filled, pc.is_valid(column))
    return table.filter(is_filled)
