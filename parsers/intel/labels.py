"""Columns of text that repeats. Each distinct text is looked at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd


def to_labels(texts: Sequence[str | None] | np.ndarray) -> pd.Categorical:
    codes, distinct = pd.factorize(np.asarray(texts, object))
    return pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=str), validate=False)


def per_label(labels: pd.Categorical, read: Callable[[str], Any], missing: Any = np.nan) -> np.ndarray:
    """`read` of each row's text, as floats. If it gives tuples, the result has a column for each member."""
    return np.array([*map(read, labels.categories.tolist()), missing], float)[labels.codes]


def relabel(labels: pd.Categorical, rename: Callable[[str], str | None]) -> pd.Categorical:
    return to_labels([*map(rename, labels.categories.tolist()), None])[labels.codes]


def to_counts(values: np.ndarray) -> pd.arrays.IntegerArray:
    """Floats, with NaN for unknown, as whole numbers."""
    unknown = np.isnan(values)
    if (np.abs(values) >= 2**53).any():
        raise ValueError("a time or size is far beyond any real one")
    return pd.arrays.IntegerArray(np.rint(np.where(unknown, 0, values)).astype(np.int64), unknown)
