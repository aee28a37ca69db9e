"""Each run's own op times, from the running means that the CPU plugin reports.

After n runs a counter shows floor(sum / n) microseconds, which puts the sum in a band n wide. Differences of n times
the mean would jump by n whenever the mean steps, which swamps a short op. So the sums are taken to follow the
straightest path through their bands, like a string pulled taut, and the times are its steps.
"""

import numpy as np

_OVER_RELAXATION = 1.8
_MOST_SWEEPS = 100


class RunningMeans:
    """Takes every run of a capture, in order, a few at a time."""

    def __init__(self) -> None:
        self._last: tuple[np.ndarray, ...] = ()  # the latest run's lowest, chosen and highest sums

    def recover(self, ordinals: np.ndarray, means_us: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each op's time in each run, and the most that it can be off by, in ns.

        `means_us` has a row per run. `ordinals` counts the runs since the model was loaded, from 1.
        """
        loads = np.split(np.arange(len(ordinals)), np.flatnonzero(ordinals[1:] == 1) + 1)
        parts = [self._within_one_load(ordinals[rows, None], means_us[rows]) for rows in loads]
        duration_ns, error_ns = np.rint(np.concatenate(parts, axis=1) * 1000).astype(np.int64)
        return duration_ns, error_ns

    def _within_one_load(self, ordinals: np.ndarray, means_us: np.ndarray) -> np.ndarray:
        if ordinals[0] == 1:
            self._last = (np.zeros(means_us.shape[1]),) * 3
        low, high = ordinals * means_us, ordinals * (means_us + 1) - 1
        low, sums, high = (np.vstack(rows) for rows in zip(self._last, (low, (low + high) / 2, high), strict=True))
        _pull_taut(sums, low, high)
        self._last = low[-1], sums[-1], high[-1]
        shortest, longest = np.maximum(low[1:] - high[:-1], 0), np.maximum(high[1:] - low[:-1], 0)
        times = np.diff(sums, axis=0).clip(shortest, longest)
        return np.stack([times, np.maximum(times - shortest, longest - times)])


def _pull_taut(path: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    """Moves each inner point towards its neighbours' middle, as far as its band allows: odd rows, then even ones."""
    for _ in range(min(2 * len(path), _MOST_SWEEPS)):
        for first in (1, 2):
            inner = path[first:-1:2]
            inner += _OVER_RELAXATION * ((path[first - 1 : -2 : 2] + path[first + 1 :: 2]) / 2 - inner)
            np.minimum(np.maximum(inner, low[first:-1:2], out=inner), high[first:-1:2], out=inner)
