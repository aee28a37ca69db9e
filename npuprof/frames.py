"""DataFrames to Arrow tables and back, with counters kept as 64-bit integers."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from npuprof.schema import has_data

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
    """Column by column, releasing each as it goes, so that a large table is not held twice."""
    pending = dict(zip(table.column_names, table.columns, strict=True))
    del table
    return pd.DataFrame({name: _pandas_column(pending.pop(name)) for name in list(pending)}, copy=False)


def _pandas_column(column: pa.ChunkedArray) -> Any:
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        values = np.require((column.fill_null(0) if column.null_count else column).to_numpy(), np.int64, "W")
        unknown = column.is_null().to_numpy() if column.null_count else np.zeros(len(column), bool)
        return pd.arrays.IntegerArray(values, np.require(unknown, requirements="W"))
    nullable = {pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype(), pa.float64(): pd.Float64Dtype()}
    return column.to_pandas(types_mapper=nullable.get).array
