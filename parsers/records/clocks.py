"""Start times that were read from a running clock, where npuprof counts from the start of each run."""

import numpy as np
import pandas as pd

from npuprof.capture import schema
from npuprof.parsers.records.columns import LENGTH_OF


def with_starts_in_run(ops: pd.DataFrame) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The ops with each start counted from the start of its run, and a note if they were not."""
    notes = []
    for start, length in LENGTH_OF.items():
        if start not in ops or not schema.has_data(ops[start]):
            continue
        run = schema.ints(ops["run_id"].array) if "run_id" in ops else np.zeros(len(ops), np.int64)
        ends = ops[start] + (ops[length].fillna(0) if length in ops else 0)
        firsts, lasts = ops[start].groupby(run).min().dropna(), ends.groupby(run).max().dropna()
        if f"run_{length}" in ops:
            is_past_the_end = lasts.gt(ops[f"run_{length}"].groupby(run).max()).dropna()
            if len(is_past_the_end) and not is_past_the_end.any():
                continue
        if not _is_running_clock(firsts.to_numpy(float), (lasts - firsts).to_numpy(float)):
            continue
        origins = ops[start].groupby(run).transform("min")
        if start == "start_ns" and "run_start_ns" not in ops:
            ops = ops.assign(run_start_ns=origins - origins.min())
        elif start == "start_ns":
            stated = ops["run_start_ns"].groupby(run).transform("max")
            if _is_just_before(stated, origins, float((lasts - firsts).max())):
                origins = stated
        ops = ops.assign(**{start: ops[start] - origins})
        notes.append(f"{start} is on a clock that kept running, so it is now counted from the start of each run.")
    return ops, tuple(notes)


def _is_running_clock(firsts: np.ndarray, spans: np.ndarray) -> bool:
    """True if the wait before a run's first op would outlast all its ops, or would grow from each run to the next."""
    span = np.median(spans)
    grows = len(firsts) > 1 and (np.diff(firsts) > 0).all() and np.ptp(firsts) > span / 4
    return bool(np.median(firsts) > span or grows)


def _is_just_before(run_starts: pd.Series, first_starts: pd.Series, span: float) -> bool:
    """Whether the runs' stated starts are on the same clock as their ops'."""
    return bool((first_starts - run_starts).between(0, span).fillna(False).all())
