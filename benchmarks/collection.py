"""What collecting costs: each run's latency against a bare loop, and the memory of a long capture."""

import statistics
import tempfile
from pathlib import Path

import numpy as np

import npuprof
from benchmarks.harness import ROOT, Row, paired, peak_bytes
from npuprof.collectors.openvino.adapter.runtime import op, ov
from npuprof.support.units import format_bytes

MODEL = ROOT / "samples" / "model.xml"
RUNS, WARMUP, PAIRS = 200, 10, 7
SHORT_RUNS, LONG_RUNS = 12_000, 120_000  # the shorter already fills the buffer in which parts are joined

# The capture alone. `npuprof.run` goes on to open the profile, which is as large as its runs.
CAPTURE = """
import resource
from pathlib import Path
from npuprof.collectors import collectors
from npuprof.collectors.base import Job
from npuprof.storage.folders import claimed_folder
from npuprof.storage.recording import Recorder
from npuprof.collectors.host.workspace import Workspace

collector, model = collectors()["openvino"], Path({model!r})
with Workspace() as workspace, claimed_folder(workspace.path / "profile", model.name, force=False) as folder:
    collector.collect(Job(model, "cpu", collector.settings(), workspace, {runs}), Recorder(folder))
model.with_suffix(".kib").write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
"""


def bare_latency_s() -> float:
    compiled = ov.Core().compile_model(MODEL, "CPU", {"PERF_COUNT": "YES", "NUM_STREAMS": "1"})
    image = ov.Tensor(np.random.default_rng(0).random(tuple(compiled.input().shape), np.float32))
    latencies_ms: list[float] = []
    queue = ov.AsyncInferQueue(compiled, 1)
    queue.set_callback(lambda request, _: latencies_ms.append(request.latency))
    for _ in range(WARMUP + RUNS):
        queue.start_async(image)
    queue.wait_all()
    return statistics.median(latencies_ms[WARMUP:]) / 1e3


def latency_row() -> Row:
    pairs = []
    for _ in range(PAIRS):
        profile = npuprof.run(MODEL, target="cpu", runs=RUNS, warmup=WARMUP)
        pairs.append((float(profile.runs["duration_ns"][WARMUP:].median()) / 1e9, bare_latency_s()))
    pair = paired(pairs)
    reloads = next(note for note in profile.notes if "reload" in note).partition(",")[0]
    return Row(
        f"Collecting {RUNS} runs of the sample on the CPU: a run's median latency",
        "a bare async loop with counters on",
        f"{pair}; {reloads}",
        "1.03 times or less",
        pair.ratio <= 1.03,
    )


def memory_row() -> Row:
    x = data = op.parameter([1, 32], np.float32)
    for _ in range(25):
        x = op.softmax(op.matmul(x, np.eye(32, dtype=np.float32), False, True), 1)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "chain.xml")
        ov.save_model(ov.Model([x], [data]), model)
        npuprof.run(model, target="cpu", runs=1)  # so that neither side measures the CPU's peaks

        def both_processes_bytes(runs: int) -> int:
            ours = peak_bytes(CAPTURE.format(model=str(model), runs=runs))
            return ours + int(model.with_suffix(".kib").read_text()) * 1024

        short, long = both_processes_bytes(SHORT_RUNS), both_processes_bytes(LONG_RUNS)
    return Row(
        f"Peak memory of capturing {LONG_RUNS:,} runs of a 50-layer model, worker included",
        f"{SHORT_RUNS:,} runs",
        f"{long / short:.2f} times ({format_bytes(long)} against {format_bytes(short)})",
        "1.15 times or less",
        long / short <= 1.15,
    )


def measure() -> list[Row]:
    return [latency_row(), memory_row()]
