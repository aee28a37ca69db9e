"""Opening and analysing 10 million op rows, against reading the Parquet file and one group-by median."""

import subprocess
import sys
import tempfile

import npuprof
from benchmarks.harness import ROOT, Row, paired, peak_bytes
from benchmarks.synthetic import serial_ops, timeline_ops


def measure() -> list[Row]:
    return [
        _measure("one after another", serial_ops, goal_ratio=3, goal_gb=2),
        _measure("on an overlapping timeline", timeline_ops, goal_ratio=1.5, goal_gb=1),
    ]


def _seconds_alone(work: str) -> float:
    imports = "import time, npuprof.api.load, pandas as pd, pyarrow.dataset"
    code = f"{imports}; start_s = time.perf_counter(); {work}; print(time.perf_counter() - start_s)"
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT))


def _measure(layout, make_ops, goal_ratio: float, goal_gb: float) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        npuprof.from_frame(make_ops(runs=10_000, layers=1_000), bandwidth="12GB/s").save(folder)
        ours = f"npuprof.load({folder!r}).findings"
        baseline = f"pd.read_parquet({folder!r} + '/ops.parquet').groupby('layer')['duration_ns'].median()"
        # Each is timed in a fresh Python, so that neither reuses memory that the other has freed.
        pair = paired([(_seconds_alone(ours), _seconds_alone(baseline)) for _ in range(7)])
        peak = peak_bytes(f"import npuprof; {ours}")
    return Row(
        f"Opening and analysing 10 million op rows, {layout}",
        "`read_parquet` and one group-by median",
        f"{pair}, {peak / 1e9:.2f} GB",
        f"{goal_ratio} times or less, under {goal_gb} GB",
        pair.ratio <= goal_ratio and peak < goal_gb * 1e9,
    )
