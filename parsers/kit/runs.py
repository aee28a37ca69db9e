"""Checks on runs: that several files are of one model, and that repeating ops does not make too many."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from npuprof.errors import InputError

MAX_REPEATED_OPS = 10_000_000


def marks_of(labels: pd.Categorical) -> np.ndarray:
    """A number for each op. Their sum over a run is its fingerprint, among the runs that share these labels."""
    return pd.util.hash_array(np.arange(1, len(labels.categories) + 2))[labels.codes]


def fingerprint(ops: pd.Series | pd.DataFrame) -> int:
    """A number that is equal for runs that have the same ops, in whatever order."""
    return int(pd.util.hash_pandas_object(ops, index=False).to_numpy().sum())


def check_one_model(file_names: Sequence[str], fingerprints: Sequence[object] | np.ndarray) -> None:
    """Refuse the files unless all of their fingerprints are equal."""
    for name, own in zip(file_names, fingerprints, strict=True):
        if own != fingerprints[0]:
            raise InputError(
                f"{file_names[0]} and {name} hold different ops, so they are not runs of one model. "
                "Open them one at a time, or compare them with `npuprof diff`."
            )


def check_repeats(op_count: int, repeats: int, what: str, remedy: str) -> None:
    """Refuse to list ops over and over if that makes too many, which a small file can ask for."""
    if op_count * repeats > MAX_REPEATED_OPS:
        raise InputError(f"{what} makes {op_count * repeats:,} ops, and the limit is {MAX_REPEATED_OPS:,}. {remedy}")
