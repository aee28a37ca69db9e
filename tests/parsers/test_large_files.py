"""Runs that are read together keep their own times. The files are those that the benchmark of formats writes."""

import json
from pathlib import Path

import pytest

from benchmarks.large_files import layer_name, logs, time_us, traces
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit import lines
from tests.parsers.test_growth import read

LAYERS, RUNS = 8, 3


@pytest.mark.parametrize(
    ("write", "column", "per_us"),
    [
        (logs.intel_text, "duration_ns", 1000),
        (logs.openvino_counters, "duration_ns", 1000),
        (traces.intel_trace, "duration_ns", 1000),
        (traces.qnn_summary, "cycles", 1000),
        (traces.qnn_trace, "cycles", 1),
    ],
)
def test_each_run_has_its_own_times(write, column, per_us):
    ops = read(write(LAYERS, RUNS)).ops
    expected = [[run, per_us * time_us(layer, run)] for run in range(RUNS) for layer in range(LAYERS)]
    assert ops[["run_id", column]].to_numpy().tolist() == expected


def test_intels_tasks_are_matched_in_whatever_order_a_run_lists_them():
    files = traces.intel_trace(LAYERS, 2)
    trace = json.loads(files["run1.json"])
    trace["traceEvents"] = trace["traceEvents"][3:] + trace["traceEvents"][:3]
    ops = read(files | {"run1.json": json.dumps(trace)}).ops
    assert ops["layer"].tolist() == [layer_name(task // 2) for task in range(LAYERS)] * 2
    assert ops["kind"].tolist() == ["transfer", "compute"] * LAYERS


def test_each_qhas_file_has_its_own_clock_cores_and_names():
    files = traces.qnn_summary(LAYERS, 2)
    summary = json.loads(files["run1.json"].replace('/Conv"', '/Conv_token_9"').replace('"htp": 0', '"htp": 1'))
    summary["data"]["htp_overall_summary"]["data"][0]["htp"] = 1
    for task in summary["data"]["htp_op_instances"]["data"]:
        task["start_cycle"] += 5_000_000
    ops = read(files | {"run1.json": json.dumps(summary)}).ops
    assert ops["layer"].tolist() == [layer_name(task // 4) for task in range(LAYERS)] * 2
    assert ops["engine"].tolist() == ["thread 256"] * LAYERS + ["HTP 1 thread 256"] * LAYERS
    assert ops["start_cycles"][::LAYERS].tolist() == [0, 0]
    assert ops["critical_cycles"].tolist() == ops["cycles"].tolist()
    assert ops["shape"][LAYERS] == "4 x (1,8,40,16), reading 20,480 B"


@pytest.mark.parametrize("piece_length", [1, 3, 100])
def test_lines_keep_their_numbers_wherever_a_log_is_cut_into_pieces(piece_length, monkeypatch):
    monkeypatch.setattr(lines, "_PIECE_LENGTH", piece_length)
    log = lines.Lines(SourceFile("log", b"n=1\n\nnothing\nn=\x0022\n\n\nn=333\n"), 100)
    assert len(log) == 8
    assert log.matching(r"n=(?P<n>\d+)$", "n")["n"].to_dict() == {1: 1, 4: 22, 7: 333}
    assert log.matching(r"m=(?P<m>\d+)", "m").empty


@pytest.mark.parametrize("name", ["viewer.txt", "hardmax_events.csv", "estimate_big_sc8480xp_vtcm2.log"])
def test_qualcomms_output_is_found_after_a_long_log(name):
    text = (Path(__file__).parent / "data" / "onnxruntime" / name).read_text()
    alone, after_log = read({name: text}), read({name: "building an object file\n" * 10_000 + text})
    assert len(alone.ops) and after_log.ops.equals(alone.ops) and after_log.runs.equals(alone.runs)
    assert after_log.target == alone.target
