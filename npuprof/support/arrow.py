"""DataFrames to Arrow tables and back, with counters kept as 64-bit integers."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from npuprof.support.threads import in_parallel

_ROWS_PER_READ = 2**17
_LABEL = pa.dictionary(pa.int32(), pa.string())


def to_arrow(frame: pd.DataFrame, *, skip_empty: bool = False) -> pa.Table:
    """With `skip_empty`, a column that is wholly unknown is left out."""
    return pa.table(
        {
            name: _arrow_column(column)
            for position, (name, column) in enumerate(frame.items())
            if not skip_empty or position == 0 or not column.array.isna().all()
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
    """With pandas' nullable types, so that a gap does not turn counters into floats."""
    columns = in_parallel(_pandas_column, table.columns, len(table))
    return pd.DataFrame(dict(zip(table.column_names, columns, strict=True)), copy=False)


def read_parquet(path: Path) -> pd.DataFrame:
    """A column at a time on each thread, so that a large table is never held twice."""

    def release() -> None:
        if metadata.num_rows > _ROWS_PER_READ:  # Arrow would keep what it has finished with
            pa.default_memory_pool().release_unused()

    def read(name: str) -> Any:
        file = pq.ParquetFile(source, metadata=metadata, page_checksum_verification=True, pre_buffer=False)
        if _is_counter(types[name]):
            batches = file.iter_batches(_ROWS_PER_READ, columns=[name], use_threads=False)
            return _counters((batch[name] for batch in batches), metadata.num_rows)
        column = _pandas_column(file.read([name], use_threads=False)[name])
        release()
        return column

    with pa.OSFile(os.fsencode(path)) as source:  # as text, Arrow takes only paths that are UTF-8
        metadata = pq.read_metadata(source)
        types = {field.name: field.type for field in metadata.schema.to_arrow_schema()}
        # Labels go first, since reading one takes several times the memory that it keeps.
        names = sorted(types, key=lambda name: _is_counter(types[name]))
        columns = dict(zip(names, in_parallel(read, names, metadata.num_rows), strict=True))
    release()
    return pd.DataFrame({name: columns[name] for name in types}, copy=False)


def _is_counter(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) and kind != pa.uint64()


def _counters(chunks: Iterable[pa.Array], rows: int) -> pd.arrays.IntegerArray:
    values, unknown, filled = np.empty(rows, np.int64), np.zeros(rows, bool), 0
    for chunk in chunks:
        part = slice(filled, filled := filled + len(chunk))
        if chunk.null_count:
            unknown[part] = chunk.is_null().to_numpy(zero_copy_only=False)
        values[part] = (chunk.fill_null(0) if chunk.null_count else chunk).to_numpy()
    return pd.arrays.IntegerArray(values[:filled], unknown[:filled])


def _labels(column: pa.ChunkedArray) -> pd.Categorical:
    """Arrow's own conversion first joins the codes at 32 bits each, which is up to four times the memory."""
    chunks = column.unify_dictionaries().chunks
    categories = pd.Index(chunks[0].dictionary.to_pandas())
    parts = [chunk.indices.fill_null(-1).to_numpy() for chunk in chunks]
    codes = np.concatenate(parts, dtype=np.min_scalar_type(-2 - len(categories)), casting="unsafe")
    return pd.Categorical.from_codes(codes, categories)


def _pandas_column(column: pa.ChunkedArray) -> Any:
    if column.type == _LABEL and column.num_chunks:
        return _labels(column)
    if _is_counter(column.type):
        return _counters(column.chunks, len(column))
    nullable = {pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype(), pa.float64(): pd.Float64Dtype()}
    return column.to_pandas(types_mapper=nullable.get).array
