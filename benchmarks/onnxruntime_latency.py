"""The latency that npuprof reports for ONNX Runtime, against a bare loop in a process of its own."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import npuprof
from benchmarks.harness import Row, paired
from npuprof.collectors.onnxruntime.adapter.tiny_models import model, node

RUNS, WARMUP, PAIRS = 300, 20, 7
CONVOLUTIONS = 12
BARE_LOOP = """
import os, statistics, sys, time
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
feed = {{port.name: np.random.default_rng(0).random(port.shape, np.float32) for port in session.get_inputs()}}
times_s = []
for _ in range({runs} + {warmup}):
    start_s = time.perf_counter()
    session.run(None, feed)
    times_s.append(time.perf_counter() - start_s)
print(statistics.median(times_s[{warmup}:]))
"""


def write_model(path: Path) -> None:
    """A stack of convolutions that takes some milliseconds."""
    nodes = [node("Conv", [str(step), "w"], str(step + 1), pads=[1, 1, 1, 1]) for step in range(CONVOLUTIONS)]
    image, kernel = np.ones((1, 64, 28, 28), np.float32), np.full((64, 64, 3, 3), 1 / 576, np.float32)
    path.write_bytes(model(nodes, {"0": image}, {"w": kernel}, str(CONVOLUTIONS)))


def measure() -> list[Row]:
    """The median of paired ratios."""
    pairs = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "convolutions.onnx")
        write_model(path)
        bare_loop = [sys.executable, "-c", BARE_LOOP.format(runs=RUNS, warmup=WARMUP), str(path)]
        for _ in range(PAIRS):
            runs = npuprof.run(path, runtime="onnxruntime", target="cpu", runs=RUNS, warmup=WARMUP).runs
            pairs.append(
                (float(runs["duration_ns"][WARMUP:].median()) / 1e9, float(subprocess.check_output(bare_loop)))
            )
    pair = paired(pairs)
    return [
        Row(
            work=f"Collecting {RUNS} runs in ONNX Runtime on the CPU: a run's median latency",
            baseline="a bare loop with no profiler",
            result=str(pair),
            goal="within 3%",
            met=abs(pair.ratio - 1) <= 0.03,
        )
    ]
