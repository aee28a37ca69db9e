"""QNN's profiling events as one table, whether they come as CSV, as the viewer's text, or from ONNX Runtime."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.prefixes import without_prefix
from npuprof.parsers.qnn import kind_of
from npuprof.support.text import shorten

_COLUMNS = ("time", "unit of measurement", "event level", "event identifier")
_SOURCES = "onnx source ops"
_HEADER = re.compile(r"^.{0,200}?\bunit.of.measurement[\" ]*([,;\t|]).*", re.IGNORECASE | re.MULTILINE)
_VIEWER_LINE = r"(?i)^(?P<identifier>.*\S)\s*:\s*(?P<value>\S+)\s+(?P<unit>us|cycles|count|bytes)\s*$"
_VIEWER_TOTAL = re.compile(r"(?:RPC|QNN|QNN accelerator|Accelerator) \(execute\) time", re.IGNORECASE)


def read_rows(file: SourceFile) -> pd.DataFrame:
    """The file's events, as `event_rows` gives them."""
    return _viewer_rows(file) if kind_of(file) == "viewer text" else _csv_rows(file)


def event_rows(
    name: str, values: pa.Array, units: pa.Array, levels: pa.Array, identifiers: pa.Array, sources: pa.Array | None
) -> pd.DataFrame:
    """From columns of text, the events that have a number: `value`, `unit`, `is_root`, `identifier` and `sources`."""
    units = pc.utf8_lower(units)
    is_count = pc.match_substring_regex(values, r"^\d{1,15}(\.0+)?$")
    timed = pc.is_in(units, pa.array(["us", "cycles"], units.type))
    if len(damaged := values.filter(pc.and_not(timed, is_count))):
        raise InputError(f"{name} has the time {shorten(damaged[0].as_py(), 30)!r}, which is not a whole number.")
    kept = pc.or_(timed, pc.and_(is_count, pc.is_in(units, pa.array(["count", "bytes"], units.type))))
    columns = {
        # A spreadsheet may add ".0". Fifteen digits are exact as a float.
        "value": values.filter(kept).cast(pa.float64()).cast(pa.int64()),
        "unit": units.filter(kept).dictionary_encode(),
        "is_root": pc.equal(pc.utf8_lower(levels), "root").filter(kept),
        "identifier": identifiers.filter(kept).dictionary_encode(),
        "sources": (sources or pa.nulls(len(kept), pa.string())).filter(kept).dictionary_encode(),
    }
    return pa.table(columns).to_pandas()


def _lines(text: str) -> pa.Array:
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").values


def _csv_rows(file: SourceFile) -> pd.DataFrame:
    """Not a CSV reader's job: the last cell holds separators without quotes."""
    header = _HEADER.search(file.text[: 64 * 1024])
    titles = [title.strip(' "').lower().replace("_", " ") for title in header[0].split(header[1])] if header else []
    if not header or not set(_COLUMNS) <= set(titles):
        raise InputError(
            f"{file.name} is neither QHAS JSON nor a QNN event CSV, with the columns {', '.join(_COLUMNS)}."
        )
    width = max(titles.index(title) for title in (*_COLUMNS, *filter(None, titles))) + 1
    rows = pc.split_pattern(_lines(file.text[header.end() :]), header[1], max_splits=width - 1)
    rows = rows.filter(pc.equal(pc.list_value_length(rows), width))

    def cells(title: str) -> pa.Array:
        return pc.utf8_trim(pc.list_element(rows, titles.index(title)), f' "\t\xa0{header[1]}')

    values, units, levels, identifiers = map(cells, _COLUMNS)
    return event_rows(file.name, values, units, levels, identifiers, cells(_SOURCES) if _SOURCES in titles else None)


def _viewer_rows(file: SourceFile) -> pd.DataFrame:
    """Indentation is often lost in pasting, so an op is known by its id."""
    total = _VIEWER_TOTAL.search(file.text)
    text = without_prefix(file.text, total.start()) if total else file.text
    lines = pc.extract_regex(_lines(text), _VIEWER_LINE).drop_null()
    identifiers = pc.utf8_ltrim_whitespace(lines.field("identifier"))
    levels = pc.if_else(pc.match_substring(identifiers, "OpId_", ignore_case=True), "sub-event", "root")
    return event_rows(file.name, lines.field("value"), lines.field("unit"), levels, identifiers, None)
