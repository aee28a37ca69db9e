"""Bandwidth over time: each op's bytes spread evenly over its length, summed over the ops that run together."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

_RATE_STEPS = 2**24  # rates are summed as whole steps, so that they return to exactly 0
_OPS_AT_ONCE = 2**15


def rate_changes(
    start: np.ndarray, end: np.ndarray, moved_bytes: Sequence[np.ndarray]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """In pieces: an index into `moved_bytes`, the times at which its rate changes, and the rate from then on."""
    for part, next_start in _separate_parts(start, end):
        points = np.r_[start[part], end[part]]
        order = np.argsort(points, kind="stable")
        points = points[order]
        last_at_instant = np.flatnonzero(points != np.r_[points[1:], next_start])
        length = end[part] - start[part]
        time, steps_per_byte = points[last_at_instant], _RATE_STEPS / np.maximum(length, 1) * (length > 0)
        for index, moved in enumerate(moved_bytes):
            rate = np.rint(moved[part] * steps_per_byte)
            level = np.cumsum(np.r_[rate, -rate][order])[last_at_instant]
            changes = np.diff(level, prepend=np.nan) != 0
            yield index, time[changes], level[changes] / _RATE_STEPS


def _separate_parts(start: np.ndarray, end: np.ndarray) -> Iterator[tuple[slice, int]]:
    """Rows that overlap no others in time, and when the next such rows start. A small part sorts in the cache."""
    firsts = np.arange(0, len(start), _OPS_AT_ONCE)
    ended = np.maximum.accumulate(np.maximum.reduceat(end, firsts))[:-1]
    resumed = np.minimum.accumulate(np.minimum.reduceat(start, firsts)[::-1])[::-1][1:]
    is_cut = ended <= resumed
    parts = (slice(*bounds) for bounds in pairwise([0, *firsts[1:][is_cut], len(start)]))
    return zip(parts, [*resumed[is_cut], -1], strict=True)
