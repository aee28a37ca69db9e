"""Building columns from arrays of records."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def spread(labels: list[str | None] | pa.Array, codes: np.ndarray) -> pd.Categorical:
    """`labels[codes]`, with no string made for a row. Labels may repeat, or be None."""
    distinct = pd.Categorical(labels) if isinstance(labels, list) else labels.dictionary_encode().to_pandas().array
    return pd.Categorical.from_codes(distinct.codes.take(codes), dtype=distinct.dtype, validate=False)


def numbered(names: pd.Categorical, numbers: np.ndarray) -> pa.Array:
    """Such as `CONV_I8 #12`."""
    texts = pa.array(list(names.categories), pa.string()).take(names.codes)
    return pc.binary_join_element_wise(texts, pa.array(numbers).cast(pa.string()), " #")


def counter(values: np.ndarray) -> pd.arrays.IntegerArray:
    """The driver marks a counter that it does not have with a negative value."""
    return pd.arrays.IntegerArray(values, values < 0)


def first_rows(codes: np.ndarray, count: int) -> np.ndarray:
    """The row at which each code first appears."""
    rows = np.full(count, len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    return rows


def positions_in_run(counts: np.ndarray) -> np.ndarray:
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
