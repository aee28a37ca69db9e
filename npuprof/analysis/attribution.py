"""Dividing each run's latency among its ops."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd

from npuprof.analysis.sample import Counts, Picker, Sample
from npuprof.capture import Capture
from npuprof.capture.schema import ints
from npuprof.support.threads import in_parallel

Unit = Literal["ns", "cycles"]
TIME_COLUMNS: dict[Unit, tuple[str, str]] = {"ns": ("start_ns", "duration_ns"), "cycles": ("start_cycles", "cycles")}
_OPS_PER_SWEEP = 60_000  # few enough to stay in the processor's cache, and enough that threads seldom wait their turn


@dataclass(frozen=True)
class Attribution:
    """All times are in `unit`."""

    unit: Unit
    elapsed: Counts  # each op's own time
    attributed: Counts  # each op's part of its run's latency
    start: np.ndarray | None  # None unless the source gives every start
    run_extent: np.ndarray  # what the ops alone say of each run's latency
    run_total: np.ndarray  # what each run's shares are parts of
    run: np.ndarray  # each op's index into those two
    run_weight: np.ndarray  # what one unit of each run's time is of the mean inference
    shows_overlap: bool  # false if we cannot tell which ops ran together

    @property
    def is_serial(self) -> bool:
        """Whether each op has all of its own time, with none shared or hidden."""
        return self.attributed is self.elapsed

    def share(self, pick: Picker = np.asarray) -> np.ndarray:
        """Each op's part of the mean inference, for all ops or for those that are picked."""
        return self.run_weight.take(pick(self.run)) * pick(self.attributed.values)


def attribute(capture: Capture, sample: Sample) -> Attribution | None:
    """None if the ops have no time."""
    critical = sample.counts("critical_cycles")
    duration_ns = None if critical else sample.counts("duration_ns")
    unit: Unit = "ns" if duration_ns else "cycles"
    elapsed = duration_ns or sample.counts("cycles") or critical
    if elapsed is None:
        return None
    start_column, time_column = TIME_COLUMNS[unit]
    start = known_starts(sample.counts(start_column), elapsed)

    attributed = critical or elapsed
    if start is None or critical:
        run_extent = sample.by_run(attributed.values)
    else:
        run_extent = sample.most_by_run(lambda pick: pick(start) + pick(elapsed.values))
        if not all(_one_after_another(sample.run[p], start[p], elapsed.values[p]) for p in sample.parts(overlap=1)):
            attributed = Counts(_split_instants(sample, start, elapsed.values), elapsed.known)
    stated = ints(capture.runs[time_column].array)[sample.run_rows]
    stated = np.where(_timed_apart(capture.runs)[sample.run_rows], 0, stated)
    run_total = np.maximum(stated, run_extent)
    run_weight = 1 / (np.maximum(run_total, 1.0) * max(np.count_nonzero(run_extent), 1))
    shows_overlap = start is not None or bool(critical)
    return Attribution(unit, elapsed, attributed, start, run_extent, run_total, sample.run, run_weight, shows_overlap)


def _timed_apart(runs: pd.DataFrame) -> np.ndarray:
    """The runs whose ops were timed in a run of their own, or estimated. A gap between the two is not idle time."""
    return runs.filter(["profiled_ns", "estimated_cycles"]).notna().any(axis=1).to_numpy(bool)


def known_starts(start: Counts | None, elapsed: Counts) -> np.ndarray | None:
    """The starts, if every op that takes time has one."""
    if start is None or (start.known is not None and elapsed.values[~start.known].any()):
        return None
    return start.values


def _one_after_another(run: np.ndarray, start: np.ndarray, elapsed: np.ndarray) -> bool:
    return bool(((run[1:] > run[:-1]) | ((run[1:] == run[:-1]) & (np.diff(start) >= elapsed[:-1]))).all())


class Sweep:
    """The starts and ends of some whole runs' ops, in order. Between two of them, nothing changes."""

    def __init__(self, run: np.ndarray, start: np.ndarray, end: np.ndarray) -> None:
        points = np.column_stack([start, end]).ravel()
        runs, stride = (run - run.min()).astype(np.int64), int(points.max()) + 1
        if stride * (int(runs.max()) + 1) < 2**63:  # one key then sorts by both
            self._order = np.argsort(np.repeat(runs * stride, 2) + points, kind="stable")
        else:
            self._order = np.lexsort((points, np.repeat(runs, 2)))
        self.instants = points.take(self._order)
        self.lengths = np.diff(self.instants, append=0)  # meaningless where no op is running
        self.op = self._order >> 1
        self.step = 1 - 2 * (self._order.astype(np.int8) & 1)  # 1 at a start, -1 at an end

    def running(self, ops: np.ndarray) -> np.ndarray:
        """How many of these ops run in each interval."""
        return np.cumsum(self.step * ops.take(self.op), dtype=np.int32)

    def totals_by_op(self, per_interval: np.ndarray) -> np.ndarray:
        """For each op, the sum over the intervals that it spans."""
        # Whole numbers add up ten times as fast as floats, and scaled to 62 bits they lose less.
        scale = 2.0 ** (62 - math.frexp(per_interval.sum(dtype=float))[1])
        steps = (per_interval * scale).astype(np.int64)
        before = np.empty(len(self._order), np.int64)
        before[self._order] = np.cumsum(steps) - steps
        return (before[1::2] - before[::2]) / scale


def _sweep_runs(
    run: np.ndarray, start: np.ndarray, elapsed: np.ndarray, per_op: Callable[[Sweep, slice | np.ndarray], np.ndarray]
) -> np.ndarray:
    """A value for every op. `per_op` is given a sweep over a few whole runs, and which ops those are."""
    order = None if (run[1:] >= run[:-1]).all() else np.argsort(run, kind="stable")
    ordered = run if order is None else run[order]
    cuts = np.unique(np.r_[np.searchsorted(ordered, ordered[::_OPS_PER_SWEEP]), len(run)])
    values = np.empty(len(run))

    def fill(bounds: tuple[int, int]) -> None:
        ops = slice(*bounds) if order is None else order[slice(*bounds)]
        values[ops] = per_op(Sweep(run[ops], start[ops], start[ops] + elapsed[ops]), ops)

    in_parallel(fill, list(pairwise(cuts)), len(run))
    return values


def union_parts(group: np.ndarray, start: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """A part for each op, such that a group's parts add up to the time in which any of its ops runs."""

    def parts(sweep: Sweep, ops: object) -> np.ndarray:
        running = np.cumsum(sweep.step, dtype=np.int32)
        return sweep.totals_by_op(sweep.lengths * (running > 0) / np.maximum(running, 1))

    return _sweep_runs(group, start, elapsed, parts)


def _split_instants(sample: Sample, start: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
    """Each instant goes in equal parts to the compute ops running, or else to the transfers, or else to the rest."""
    kinds, codes = sample.ops["kind"].array.categories, sample.codes("kind")
    tiers = [kinds.isin(tier) for tier in (("compute", "host"), ("transfer",), ("other",))]

    def parts(sweep: Sweep, ops: slice | np.ndarray) -> np.ndarray:
        unclaimed, attributed = sweep.lengths.astype(float), np.zeros(len(sweep.op) // 2)
        for members in (tier.take(codes[ops]) for tier in tiers if tier.any()):
            running = sweep.running(members)
            claimed = unclaimed * (running > 0)
            unclaimed -= claimed
            claimed /= np.maximum(running, 1)
            attributed += sweep.totals_by_op(claimed) * members
        return attributed

    return _sweep_runs(sample.run, start, elapsed, parts)
