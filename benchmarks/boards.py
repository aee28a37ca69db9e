"""A capture over ssh against the same capture here. The board is this machine, behind OpenSSH on loopback."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import npuprof
from benchmarks.harness import Row, paired, side_by_side
from benchmarks.onnxruntime_latency import write_model
from tests.collectors.boards import bare_environment, ssh_server, why_no_sshd

RUNS, WARMUP, PAIRS = 200, 20, 7
BOARD = "ssh://board"


def measure() -> list[Row]:
    """Both sides use the same bare Python. A first capture on each sends the model and measures the CPU's peaks."""
    if problem := why_no_sshd():
        print(f"The captures over ssh are left out: {problem}.", file=sys.stderr)
        return []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_model(model := folder / "convolutions.onnx")
        python = bare_environment(folder / "env", "numpy", "onnxruntime") / "python"
        variables = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "NPUPROF_CACHE": str(folder / "cache")}

        def capture(side: str, *options: str) -> None:
            words = ["run", model, "--runtime", "onnxruntime", "--runs", RUNS, "--warmup", WARMUP, *options]
            words += ["--set", f"python={python}", "-o", folder / side, "--force"]
            subprocess.run([sys.executable, "-m", "npuprof", *map(str, words)], check=True, capture_output=True)

        def latency_s(side: str, *options: str) -> float:
            capture(side, *options)
            return float(npuprof.load(folder / side).runs["duration_ns"][WARMUP:].median()) / 1e9

        with ssh_server(folder, {"HOME": folder}), mock.patch.dict(os.environ, variables):
            pairs = [(latency_s("there", "--on", BOARD), latency_s("here")) for _ in range(1 + PAIRS)][1:]
            wall = side_by_side(lambda: capture("there", "--on", BOARD), lambda: capture("here"))
    latency = paired(pairs)
    extra_s = wall.ours_s - wall.baseline_s
    return [
        Row(
            work="A run's median latency, captured over ssh",
            baseline="the same capture, local",
            result=str(latency),
            goal="within 5%",
            met=abs(latency.ratio - 1) <= 0.05,
        ),
        Row(
            work=f"A second capture over ssh, of {RUNS} runs",
            baseline="the same capture, local",
            result=f"{extra_s:.2f} s more ({wall.ours_s:.3g} s against {wall.baseline_s:.3g} s)",
            goal="1 s more",
            met=extra_s <= 1,
        ),
    ]
