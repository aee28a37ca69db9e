"""Measuring two things side by side."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
# Starts a baseline's script, which then collects garbage, starts threads and exits as npuprof's command does.
AS_THE_COMMAND_RUNS = """
import atexit, gc, os
gc.set_threshold(500_000), atexit.register(os._exit, 0), os.putenv("OPENBLAS_NUM_THREADS", "1")
"""


@dataclass(frozen=True)
class Row:
    work: str
    baseline: str
    result: str
    goal: str
    met: bool


@dataclass(frozen=True)
class Pair:
    ours_s: float
    baseline_s: float
    ratio: float  # the median of the paired ratios, ours over the baseline's

    def __str__(self) -> str:
        times = f"{self.ours_s:.3g} s against {self.baseline_s:.3g} s"
        return (
            f"{1 / self.ratio:.1f} times faster ({times})" if self.ratio < 0.5 else f"{self.ratio:.2f} times ({times})"
        )


def seconds(work: Callable[[], object]) -> float:
    start_s = time.perf_counter()
    work()
    return time.perf_counter() - start_s


def side_by_side(ours: Callable[[], object], baseline: Callable[[], object], repeats: int = 5) -> Pair:
    """Wall time, taken in turn so that drift falls on both alike."""
    return paired([(seconds(ours), seconds(baseline)) for _ in range(repeats)])


def paired(pairs: list[tuple[float, float]]) -> Pair:
    """From our seconds and the baseline's, in each repeat."""
    ours_s, baseline_s = (statistics.median(side) for side in zip(*pairs, strict=True))
    return Pair(ours_s, baseline_s, statistics.median(mine / theirs for mine, theirs in pairs))


def peak_bytes(code: str) -> int:
    """The peak resident memory of a fresh Python that runs `code`. Linux only."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    output = subprocess.run([sys.executable, "-c", code + report], capture_output=True, check=True, cwd=ROOT).stdout
    return int(output.split()[-1]) * 1024
