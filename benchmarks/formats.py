"""Reading and analysing each vendor's format, against a floor that only takes the same files apart.

Each format is written at its usual size, and then with ten times the layers and with ten times the runs. Trinity's
records, a user's own records and ONNX graphs have modules of their own. Tenstorrent's row needs samples/tenstorrent to
be installed.
"""

import io
import json
import re
import struct
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
from ai_edge_litert import schema_py_generated as tflite_schema

import npuprof
from benchmarks.harness import Row, peak_bytes, seconds, side_by_side
from benchmarks.large_files import Files, compiles, logs, models, traces
from npuprof.parsers import formats
from npuprof.support.units import format_bytes
from tests.parsers import intel_files

GOAL = 12  # times as long, for ten times the input
_REPEATS = 3
_FIELD_GAP = re.compile(r"[\s,]+")


@dataclass(frozen=True)
class _Floor:
    """The least that any reader of a file must do."""

    name: str
    read: Callable[[bytes], object]


def _records(record: struct.Struct) -> _Floor:
    return _Floor(
        "`struct.iter_unpack`", lambda data: list(record.iter_unpack(data[: len(data) - len(data) % record.size]))
    )


def _unpack_tflite(data: bytes) -> object:
    return tflite_schema.ModelT.InitFromPackedBuf(data)


_JSON = _Floor("`json.loads`", json.loads)
_XML = _Floor("`ElementTree.fromstring`", ElementTree.fromstring)
_CSV = _Floor("`pandas.read_csv`", lambda data: pd.read_csv(io.BytesIO(data), sep=";" if b";" in data[:20] else ","))
_LINES = _Floor("splitting each line", lambda data: [_FIELD_GAP.split(line) for line in data.decode().splitlines()])


@dataclass(frozen=True)
class _Case:
    """One kind of file, at its usual size. A count is 1 where the file cannot have more."""

    format: str
    files: str
    write: Callable[[int, int], Files]
    floor: _Floor
    layers: int = 500
    runs: int = 10


_CASES = (
    _Case("ethos-u-pmu", "a log of counters", logs.ethos_u_pmu, _LINES, layers=1, runs=1000),
    _Case("graphcore", "an export", traces.graphcore, _JSON),
    _Case("graphcore-summary", "a printed summary", logs.graphcore_summary, _LINES),
    _Case("gxnpuc", "a log and a header", compiles.gxnpuc, _LINES, runs=1),
    _Case("intel-layers", "a buffer for each run", traces.intel_layers, _records(intel_files.LAYER)),
    _Case("intel-raw", "a blob, and a buffer for each run", traces.intel_raw, _records(struct.Struct("<4Q")), 1, 100),
    _Case("intel-tasks", "a buffer for each run", traces.intel_tasks, _records(intel_files.TASK)),
    _Case("intel-text", "a report for each run", logs.intel_text, _LINES),
    _Case("intel-trace", "a report for each run", traces.intel_trace, _JSON, runs=5),
    _Case("litert", "a log", logs.litert, _LINES, runs=1),
    _Case("mobilint", "a trace", traces.mobilint, _JSON, layers=1, runs=1000),
    _Case("onnxruntime", "a profile", traces.onnxruntime, _JSON, runs=5),
    _Case("openvino-cpu", "a CSV of counters", logs.openvino_counters, _CSV),
    _Case("openvino-cpu", "an executed graph", models.openvino_graph, _XML, runs=1),
    _Case("qnn", "an event CSV", logs.qnn_events, _CSV),
    _Case("qnn", "a QHAS file for each run", traces.qnn_summary, _JSON, runs=5),
    _Case("qnn", "a trace for each run", traces.qnn_trace, _JSON, runs=3),
    _Case("rknn", "a board's log", logs.rknn, _LINES),
    _Case("ryzen-ai", "timers", traces.ryzen_ai, _JSON),
    _Case("tenstorrent", "a table of ops", logs.tenstorrent, _CSV),
    _Case("vela", "a database and a log", compiles.vela, _LINES, layers=300, runs=1),
    _Case("verisilicon", "a log of counters", logs.verisilicon, _LINES, layers=300, runs=5),
    _Case("csv", "records beside a TFLite model", models.tflite, _Floor("LiteRT's own reader", _unpack_tflite), runs=1),
    _Case("csv", "records beside an OpenVINO model", models.openvino_model, _XML, runs=1),
)


def _written(case: _Case, folder: Path, layers: int, runs: int) -> list[Path]:
    folder = folder / f"{layers}x{runs}"
    folder.mkdir()
    files = {folder / name: content for name, content in case.write(layers, runs).items()}
    for path, content in files.items():
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(files)


def _analyse(paths: list[Path]) -> object:
    return npuprof.load(*paths).findings


def _take_apart(case: _Case, paths: list[Path]) -> None:
    for path in paths:
        (_CSV if path.suffix == ".csv" else case.floor).read(path.read_bytes())


def _report(paths: list[Path]) -> int:
    """Run `npuprof report` in a fresh Python, and give its peak memory in bytes."""
    words = ["npuprof", "report", *map(str, paths)]
    return peak_bytes(
        f"import sys; from npuprof.cli import main; sys.argv = {words!r}\n"
        "try: main()\nexcept SystemExit as stop: assert stop.code == 0"
    )


def _row(case: _Case) -> Row:
    sizes = {"layers": (10 * case.layers, case.runs), "runs": (case.layers, 10 * case.runs)}
    with tempfile.TemporaryDirectory() as folder:
        usual = _written(case, Path(folder), case.layers, case.runs)
        larger = {axis: _written(case, Path(folder), *size) for axis, size in sizes.items() if getattr(case, axis) > 1}
        _analyse(usual)
        usual_s = min(seconds(partial(_analyse, usual)) for _ in range(_REPEATS))
        start_s, usual_bytes = time.perf_counter(), _report(usual)
        command_s = time.perf_counter() - start_s
        larger_bytes = _report(next(iter(larger.values())))
        pairs = {
            axis: side_by_side(partial(_analyse, paths), partial(_take_apart, case, paths), _REPEATS)
            for axis, paths in larger.items()
        }
    counts = " and ".join(f"{getattr(case, axis):,} {axis}" for axis in pairs)
    grown = "; ".join(f"ten times the {axis}: {pair}" for axis, pair in pairs.items())
    memory = f"{format_bytes(usual_bytes)}, or {format_bytes(larger_bytes)} with ten times the {next(iter(larger))}"
    return Row(
        work=f"`{case.format}`: {case.files}, with {counts}",
        baseline=case.floor.name,
        result=f"{1000 * usual_s:.0f} ms, and {command_s:.2f} s as a command; {grown}; the command takes {memory}",
        goal=f"ten times the input takes {GOAL} times as long, or less",
        met=all(pair.ours_s <= GOAL * usual_s for pair in pairs.values()),
    )


def measure() -> list[Row]:
    """A row for each kind of file whose format is installed. Our side is `npuprof.load(...).findings`."""
    return [_row(case) for case in _CASES if case.format in formats()]
