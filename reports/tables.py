"""One table as CSV or Parquet. What is written reads back with the same values."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa

from npuprof.capture.schema import RECORD_TYPES
from npuprof.support.arrow import to_arrow
from npuprof.support.spreadsheets import escape
from npuprof.support.threads import thread_count

_ROWS_AT_ONCE = 50_000


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as CSV, with its text made safe for spreadsheets."""
    table = to_arrow(frame)
    names = table.column_names
    columns = [
        _cells(column, is_extra=name not in RECORD_TYPES) for name, column in zip(names, table.columns, strict=True)
    ]
    table = pa.table(columns, names=escape(pa.array(names, pa.string())).to_pylist())
    starts = range(0, max(len(table), 1), _ROWS_AT_ONCE)
    threads = thread_count()
    # Arrow formats on one thread, so slices are formatted side by side, a few at a time to bound the memory.
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(starts), 2 * threads):
            file.writelines(pool.map(lambda start: _formatted(table, start), starts[first : first + 2 * threads]))


def _formatted(table: pa.Table, start: int) -> pa.Buffer:
    from pyarrow import csv

    sink = pa.BufferOutputStream()
    csv.write_csv(table.slice(start, _ROWS_AT_ONCE), sink, csv.WriteOptions(include_header=start == 0, batch_size=4096))
    return sink.getvalue()


def _cells(column: pa.ChunkedArray, *, is_extra: bool) -> pa.Array:
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.string())
    values = column.combine_chunks()
    if pa.types.is_dictionary(values.type):
        labels = _cells(pa.chunked_array([values.dictionary]), is_extra=is_extra)
        return pa.DictionaryArray.from_arrays(values.indices, labels, safe=False)
    if pa.types.is_primitive(values.type) or pa.types.is_decimal(values.type):
        return values
    if values.type not in (pa.string(), pa.large_string()):
        items = values.to_pylist()
        values = pa.array([None if i is None else json.dumps(i, ensure_ascii=False, default=str) for i in items])
    return escape(values, is_extra=is_extra)


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """Write a table as Parquet, from which pandas reads counters as integers even where they have gaps."""
    import pyarrow.parquet as pq

    table = to_arrow(frame)
    # Unless it is told their types, pandas reads counters with gaps as floats.
    counters = frame.select_dtypes("integer").head(0)
    table = table.replace_schema_metadata(pa.Schema.from_pandas(counters, preserve_index=False).metadata)
    labels = [field.name for field in table.schema if not pa.types.is_primitive(field.type)]
    with path.open("wb") as file:
        pq.write_table(table, file, use_dictionary=labels, write_page_checksum=True)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {".csv": write_csv, ".parquet": write_parquet}
