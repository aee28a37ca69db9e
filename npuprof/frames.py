"""DataFrames to Arrow tables and back, with counters kept as 64-bit integers."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from npuprof.schema import has_data

_READERS = 4
_LABEL = pa.dictionary(pa.int32(), pa.string())


def to_arrow(frame: pd.DataFrame, *, skip_empty: bool = False) -> pa.Table:
    return pa.table(
        {
            name: _arrow_column(column)
            for position, (name, column) in enumerate(frame.items())
            if not skip_empty or position == 0 or has_data(column)
        }
    )


def _arrow_column(column: pd.Series) -> pa.Array:
    try:
        array = pa.array(column)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # a user's extra column of mixed objects
        array = pa.array(column.astype("string"))
    if pa.types.is_dictionary(array.type) and column.cat.categories.inferred_type in ("string", "empty"):
        return array.cast(_LABEL)
    return array


def from_arrow(table: pa.Table) -> pd.DataFrame:
    return pd.DataFrame({name: _pandas_column(table[name]) for name in table.column_names}, copy=False)


def read_parquet(path: Path) -> pd.DataFrame:
    """A column at a time on each thread, so that a large table is never held twice."""
    metadata = pq.read_metadata(path)

    def read(name: str) -> Any:
        with pq.ParquetFile(path, metadata=metadata, page_checksum_verification=True) as file:
            return _pandas_column(file.read([name], use_threads=False)[name])

    names = metadata.schema.to_arrow_schema().names
    with ThreadPoolExecutor(min(pa.cpu_count(), _READERS)) as threads:
        return pd.DataFrame(dict(zip(names, threads.map(read, names), strict=True)), copy=False)


def _pandas_column(column: pa.ChunkedArray) -> Any:
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        chunks = (column.fill_null(0) if column.null_count else column).chunks
        values = np.concatenate([np.empty(0, np.int64), *(chunk.to_numpy() for chunk in chunks)])
        unknown = column.is_null().to_numpy() if column.null_count else np.zeros(len(column), bool)
        return pd.arrays.IntegerArray(values, np.require(unknown, requirements="W"))
    nullable = {pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype(), pa.float64(): pd.Float64Dtype()}
    return column.to_pandas(types_mapper=nullable.get).array
