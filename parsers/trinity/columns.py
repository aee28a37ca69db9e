"""Building columns from arrays of records."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.errors import InputError


def spread(labels: Sequence[str | None] | Any, codes: np.ndarray) -> pd.Categorical:
    """`labels[codes]`, with no string made for a row. Labels may repeat, or be None."""
    distinct = pd.Categorical(labels) if isinstance(labels, list) else _categorical(labels)
    return pd.Categorical.from_codes(distinct.codes.take(codes), dtype=distinct.dtype, validate=False)


def _categorical(labels: pa.Array) -> pd.Categorical:
    return labels.dictionary_encode().to_pandas().array


def numbered(names: pd.Categorical, numbers: np.ndarray) -> pa.Array:
    """Such as `CONV_I8 #12`."""
    texts = pa.array(list(names.categories), pa.string()).take(names.codes)
    return pc.binary_join_element_wise(texts, pa.array(numbers).cast(pa.string()), " #")


def counter(values: np.ndarray) -> pd.arrays.IntegerArray:
    """The driver marks a counter that it does not have with a negative value."""
    return pd.arrays.IntegerArray(values, values < 0)


def check_totals(ops: pd.DataFrame, columns: Sequence[str], where: str) -> None:
    """Sums over runs and layers must stay within 64 bits."""
    for column in columns:
        if ops[column].to_numpy(np.int64, na_value=0).sum(dtype=float) >= 2.0**63:
            raise InputError(f"The {column} in {where} add up to 2^63 or more, so these are not a device's records.")


def first_rows(codes: np.ndarray, count: int) -> np.ndarray:
    """The row at which each code first appears."""
    rows = np.full(count, len(codes))
    np.minimum.at(rows, codes, np.arange(len(codes)))
    return rows


def positions_in_run(counts: np.ndarray) -> np.ndarray:
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
