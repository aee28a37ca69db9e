"""The ops that analysis looks at, as arrays, and their sums by run and by layer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import itemgetter
from typing import TypeAlias

import numpy as np
import pandas as pd

from npuprof.capture import Capture, run_blocks, schema
from npuprof.capture.phases import in_phase, leading_phase
from npuprof.support.threads import in_parallel

SPREAD = (0.05, 0.5, 0.95)
_OPS_AT_ONCE = 2**18  # so that a temporary stays in the processor's cache

Picker: TypeAlias = Callable[[np.ndarray], np.ndarray]  # takes some of the ops from an array that has all of them
# A number for each op. A function works them out for just the picked ops, so that millions are never held at once.
PerOp: TypeAlias = np.ndarray | Callable[[Picker], np.ndarray]


def good_runs(runs: pd.DataFrame) -> np.ndarray:
    """Runs that ended well, after warm-up. If only warm-up ended well, it is all there is to go by.

    Of a language model's runs, only one phase's count.
    """
    ok = (runs["status"] == "ok").to_numpy(bool)
    if phase := leading_phase(runs):
        ok = ok & in_phase(runs, phase)
    steady = ok & ~runs["warmup"].to_numpy(bool)
    return steady if steady.any() else ok


@dataclass(frozen=True)
class Counts:
    """One number per op: 0 where it is unknown."""

    values: np.ndarray
    known: np.ndarray | None = None  # None if all are


class Sample:
    """The ops of the chosen runs, each with the index of its run and of its layer."""

    def __init__(self, capture: Capture, chosen_runs: np.ndarray) -> None:
        self.ops = capture.ops
        lengths, ids = run_blocks(self.ops)
        run_rows = pd.Index(capture.runs["run_id"].to_numpy(np.int64)).get_indexer(ids)
        kept = chosen_runs[run_rows]
        self.rows = _rows_of(lengths, kept)
        self.run_rows, block_run = np.unique(run_rows[kept], return_inverse=True)  # positions in `runs`
        self.run = np.repeat(block_run.astype(np.int16 if len(block_run) < 2**15 else np.int32), lengths[kept])
        self.run_count, self.op_count = len(self.run_rows), len(self.run)

        labels = self.ops["layer"].array
        codes = labels.codes[self.rows]
        self._ops_per_run = _common_length(codes, lengths[kept], block_run)
        in_order = pd.unique(codes[: self._ops_per_run])
        index_of_code = np.zeros(len(labels.categories), codes.dtype)
        index_of_code[in_order] = np.arange(len(in_order))
        self.layer = codes if (in_order == np.arange(len(in_order))).all() else index_of_code[codes]
        self.layer_names = labels.categories[in_order]  # in the order that they first ran
        self.layer_count = len(in_order)
        self._block_ends = np.cumsum(lengths[kept])

    @cached_property
    def head(self) -> slice:
        """The leading runs in which every layer appears: usually just the first."""
        if not self.op_count:
            return slice(0)
        last_new_layer = (self.layer == self.layer_count - 1).argmax()
        return slice(self._block_ends[np.searchsorted(self._block_ends, last_new_layer, side="right")])

    def counts(self, column: str) -> Counts | None:
        """None if no op has a value."""
        if column not in self.ops:
            return None
        array = self.ops[column].array[self.rows]
        unknown = array.isna()
        if unknown.all():
            return None
        return Counts(schema.ints(array), ~unknown) if unknown.any() else Counts(np.asarray(array, np.int64))

    def codes(self, column: str) -> np.ndarray:
        """Each op's index into a column's labels, or -1 if it has none."""
        return self.ops[column].array.codes[self.rows]

    def has_label(self, column: str, *labels: str, among: slice = slice(None)) -> np.ndarray:
        """Which ops have any of these labels in a column, of all ops or `among` some."""
        codes, wanted = self.codes(column)[among], np.flatnonzero(self.ops[column].array.categories.isin(labels))
        found = [codes == code for code in wanted.tolist()]
        return reduce(np.logical_or, found) if found else np.zeros(len(codes), bool)

    def pick(self, column: str, op_indices: np.ndarray) -> pd.api.extensions.ExtensionArray:
        """A column's values for some of the ops."""
        return self.ops[column].array[self.rows][op_indices]

    def by_run(self, values: np.ndarray) -> np.ndarray:
        """The sum of the ops' values in each run."""
        return self._sums(lambda part: self.run[part], values, self.run_count)

    def most_by_run(self, values: PerOp) -> np.ndarray:
        """The greatest of the ops' whole numbers in each run."""
        most = np.zeros(self.run_count, np.int64)
        for part in self.parts():
            run = self.run[part]
            firsts = np.flatnonzero(np.r_[True, run[1:] != run[:-1]])
            np.maximum.at(most, run[firsts], np.maximum.reduceat(_picked(values, itemgetter(part)), firsts))
        return most

    def by_layer(self, values: PerOp, only: np.ndarray | None = None) -> np.ndarray:
        """The sum of the ops' values in each layer over all runs, or of `only` some ops."""
        counted = values if only is None else lambda pick: _picked(values, pick) * pick(only)
        if not (length := self._ops_per_run):
            return self._sums(lambda part: self.layer[part], counted, self.layer_count)

        def over_runs(first: int) -> np.ndarray:
            return _picked(counted, itemgetter(slice(first, first + step))).reshape(-1, length).sum(axis=0)

        step = max(_OPS_AT_ONCE // length, 1) * length
        by_op = np.sum(in_parallel(over_runs, range(0, self.op_count, step), self.op_count), axis=0)
        totals = np.zeros(self.layer_count, by_op.dtype)
        np.add.at(totals, self.layer[:length], by_op)
        return totals

    def layer_has(self, ops: np.ndarray | None) -> np.ndarray:
        """Which layers have any of these ops; None stands for all ops."""
        if ops is None or ops.all():
            return np.ones(self.layer_count, bool)
        return self.by_layer(ops) > 0 if ops.any() else np.zeros(self.layer_count, bool)

    def mean_per_run(self, counts: Counts | None) -> pd.arrays.IntegerArray:
        """Each layer's total in one inference, over the runs that know it."""
        if counts is None:
            return _unknown(self.layer_count)
        runs = np.maximum(self.run_count - self._blank_runs(counts.known), 1)
        return pd.arrays.IntegerArray((self.by_layer(counts.values) + runs // 2) // runs, ~self.layer_has(counts.known))

    def spread_per_run(self, counts: Counts | None, values: PerOp | None = None) -> list[pd.arrays.IntegerArray]:
        """The 5th percentile, median and 95th percentile of each layer's total in one inference.

        `values` take the place of those in `counts`, which still says where they are known.
        """
        if counts is None:
            return [_unknown(self.layer_count) for _ in SPREAD]
        summed = counts.values if values is None else values
        blanks = np.minimum(self._blank_runs(counts.known), self.run_count - 1)
        spread = np.zeros((len(SPREAD), self.layer_count), np.int64)

        def fill(layers: np.ndarray) -> None:
            spread[:, layers] = _percentiles(self._grid(summed, layers), blanks[layers])

        common = np.flatnonzero(self._is_common)
        batches = -(-self.op_count // _OPS_AT_ONCE) if self._ops_per_run else 1
        in_parallel(fill, np.array_split(common, min(batches, len(common)) or 1), self.op_count)
        unknown = ~self.layer_has(counts.known)
        return [pd.arrays.IntegerArray(row, unknown.copy()) for row in spread]

    def parts(self, overlap: int = 0) -> Iterator[slice]:
        """The ops in short stretches, each of which reaches `overlap` ops into the next."""
        return (slice(first, first + _OPS_AT_ONCE + overlap) for first in range(0, self.op_count, _OPS_AT_ONCE))

    def _sums(self, groups: Callable[[slice], np.ndarray], values: PerOp, size: int) -> np.ndarray:
        totals = np.zeros(size, np.result_type(_picked(values, itemgetter(slice(0))), np.int64))
        for part in self.parts():
            np.add.at(totals, groups(part), _picked(values, itemgetter(part)).astype(totals.dtype, copy=False))
        return totals

    def _grid(self, values: PerOp, layers: np.ndarray) -> np.ndarray:
        """Each of these layers' total in each run. Unless the runs are all alike, they must be every common layer."""
        if not (length := self._ops_per_run):
            return self._sums(self._cells, values, (len(layers) + 1) * self.run_count).reshape(-1, self.run_count)[:-1]
        order, firsts = self._ops_by_layer
        own = order[firsts[layers[0]] : firsts[layers[-1] + 1]]
        columns = slice(own[0], own[-1] + 1) if (np.diff(own) == 1).all() else own  # a slice copies nothing
        by_op = _picked(values, lambda array: array.reshape(-1, length)[:, columns])
        by_layer = by_op if len(own) == len(layers) else np.add.reduceat(by_op, firsts[layers] - firsts[layers[0]], 1)
        return by_layer.T.copy(order="C")

    @cached_property
    def _ops_by_layer(self) -> tuple[np.ndarray, np.ndarray]:
        """One run's ops in the order of their layers, and where each layer's ops start among them."""
        layer = self.layer[: self._ops_per_run]
        return np.argsort(layer, kind="stable"), np.r_[0, np.cumsum(np.bincount(layer))]

    @cached_property
    def _is_common(self) -> np.ndarray:
        """Which layers get a row in a grid of layers by runs.

        A layer seen in under 5% of runs has percentiles of 0. All such share a spare last row, which keeps the grid
        within a small multiple of the ops.
        """
        if self._ops_per_run:
            return np.ones(self.layer_count, bool)
        return self.by_layer(np.broadcast_to(1, self.op_count)) >= int((1 - SPREAD[-1]) * self.run_count)

    @cached_property
    def _row_start(self) -> np.ndarray:
        common = self._is_common
        return np.where(common, np.cumsum(common) - 1, common.sum()) * self.run_count

    def _cells(self, ops: slice) -> np.ndarray:
        return self._row_start.take(self.layer[ops]) + self.run[ops]

    def _blank_runs(self, known: np.ndarray | None) -> np.ndarray:
        """For each layer, the number of runs in which it ran with no value known."""
        blanks = np.zeros(self.layer_count, np.int64)
        if known is not None:
            common, cells = self._is_common, self._cells(slice(None))
            is_blank = np.zeros((common.sum() + 1) * self.run_count, bool)
            is_blank[cells[~known]] = True
            is_blank[cells[known]] = False
            blanks[common] = is_blank.reshape(-1, self.run_count)[:-1].sum(axis=1)
        return blanks


def _picked(values: PerOp, pick: Picker) -> np.ndarray:
    return values(pick) if callable(values) else pick(values)


def _common_length(layers: np.ndarray, lengths: np.ndarray, runs: np.ndarray) -> int | None:
    """How many ops a run has, if each has the same layers in the same order. The ops are then a grid of runs by ops."""
    if not len(lengths) or np.ptp(lengths) or not np.array_equal(runs, np.arange(len(runs))):
        return None
    length = int(lengths[0])
    return length if np.array_equal(layers[length:], layers[:-length]) else None


def _percentiles(totals: np.ndarray, blanks: np.ndarray) -> np.ndarray:
    """A row for each of `SPREAD`, from a grid of layers by runs, which is sorted in place."""
    totals.sort(axis=1)
    # A run that does not know a layer's value holds 0 for it, which has sorted to the front.
    position = blanks + np.outer(SPREAD, totals.shape[1] - 1 - blanks)
    low, high = (_whole(totals[np.arange(len(totals)), bound(position).astype(int)]) for bound in (np.floor, np.ceil))
    return low + np.rint((high - low) * (position % 1)).astype(np.int64)


def _rows_of(lengths: np.ndarray, kept: np.ndarray) -> slice | np.ndarray:
    """A slice where possible, since it copies nothing: warm-up usually comes first."""
    blocks = np.flatnonzero(kept)
    if len(blocks) and blocks[-1] - blocks[0] + 1 != len(blocks):
        return np.flatnonzero(np.repeat(kept, lengths))
    first = int(lengths[: blocks[0]].sum()) if len(blocks) else 0
    return slice(first, first + int(lengths[kept].sum()))


def _whole(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "i" else np.rint(values).astype(np.int64)


def _unknown(size: int) -> pd.arrays.IntegerArray:
    return pd.arrays.IntegerArray(np.zeros(size, np.int64), np.ones(size, bool))
