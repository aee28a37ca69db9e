"""What a worker sends, which may come from a board that is not ours."""

import io
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from npuprof.collectors.agent import Adapter
from npuprof.collectors.agent.protocol import encode
from npuprof.collectors.base import Job
from npuprof.collectors.host import worker
from npuprof.collectors.host.runs import RunRows
from npuprof.collectors.host.sensors import Sensors
from npuprof.errors import NpuprofError

PORT = {"name": "x", "shape": [[1, None], 3], "element": "float32"}
FRAMES = [
    ("note", "A note."),
    ("remember", ["key", {"a": 1}]),
    ("recall", "key"),
    ("shapes", [PORT]),
    ("inputs", [PORT | {"shape": [1, 3]}, {"name": "ids", "shape": [1, 4], "element": "int64", "table_rows": 9}]),
    ("quiet", None),
    ("sensors", [15, {"/sys/class/devfreq/a.npu/cur_freq": "1000", "/proc/stat": "cpu 1 2 3 4 5", "/z/temp": "50"}]),
    ("Run", {"index": 0, "start_ns": 10, "duration_ns": 5, "profile": b"ab", "counters": {"thread": 1}}),
    ("Run", {"index": 1, "start_ns": 20, "duration_ns": 5}),
    ("done", None),
]
FRAME_BYTES = b"".join(encode(*frame) for frame in FRAMES)


def cases():
    frames = [encode(*frame) for frame in FRAMES]
    yield "worker", [frame[12 : 12 + int.from_bytes(frame[:4], "little")] for frame in frames]
    yield "worker", {"stream": FRAME_BYTES}
    for last in (("error", ["InputError", "Why."]), ("missing", "No module."), ("health", [True, "Well."])):
        yield "worker", [encode(*frame)[12:] for frame in (("alert", "An alert."), ("remark", "A remark."), last)]


def follow(stream):
    """The runs that a worker which sent these bytes gives, or npuprof's error. Any other error is a fault."""
    process = SimpleNamespace(stdout=io.BytesIO(stream), stdin=io.BytesIO(), wait=float, kill=int, poll=int)
    board = SimpleNamespace(name="a board", is_remote=True, sensors=Sensors(), ending=lambda *_: None)
    job = Job(Path("model"), None, SimpleNamespace(timeout_s=5), None, runs=5, transport=board)
    runs, notes = [], SimpleNamespace(note=str, alert=str)
    cache = SimpleNamespace(recall=str, remember=lambda key, value: None)
    with tempfile.NamedTemporaryFile() as log, mock.patch.multiple(worker, cache=cache, remark=str):
        follower = worker.Worker(job, worker.Runtime("A runtime", Adapter, ""), process, Path(log.name), notes)
        try:
            follower.follow(runs.append)
        except NpuprofError as error:
            return error
        finally:
            follower.channel.close(0)
    RunRows(0).of(runs)
    board.sensors.table()
    return runs
