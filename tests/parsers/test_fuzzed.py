"""Faults that the fuzzer found, each in its smallest form."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from onnx import helper

import npuprof
from npuprof.capture import make_capture
from npuprof.errors import InputError
from npuprof.parsers.graphcore.pva_export import STEP_COLUMNS
from npuprof.parsers.models import read_graph
from tests.parsers.damage import load_text
from tests.parsers.onnx_models import node, save_model
from tests.parsers.test_qnn_files import SPLIT
from tests.support import ROOT, profile_of

DATA = ROOT / "tests/parsers/data"


def test_an_old_profile_may_have_lists_under_a_name_that_is_now_ours():
    shutil.copytree(ROOT / "tests/npuprof/data/version-1-stacks/records", "old")
    ops = pd.read_parquet("old/ops.parquet")
    ops.assign(module=[["a", "b"]] * len(ops)).to_parquet("old/ops.parquet")
    assert list(npuprof.load("old").ops["module_extra"][0]) == ["a", "b"]


def test_qnns_events_beside_a_profile_with_no_partition_are_not_used():
    Path("events.csv").write_text(SPLIT)
    profile = npuprof.load(DATA / "onnxruntime/par_1.32.0.json", "events.csv")
    assert "do not match" in " ".join(profile.notes)
    assert profile.ops.equals(npuprof.load(DATA / "onnxruntime/par_1.32.0.json").ops)


def test_a_convolution_with_a_scalar_for_weights_has_unknown_macs():
    model = save_model([node("ConvTranspose", "x w", "y")], {"x": [1, 3, 8, 8]}, {"w": ()})
    assert read_graph(model).macs is None


def test_a_dequantize_with_no_input_is_read():
    nodes = [
        helper.make_node("DequantizeLinear", [], ["a"]),
        node("Relu", "a", "b"),
        node("QuantizeLinear", "b s", "c"),
    ]
    assert len(read_graph(save_model(nodes, {"x": [1]}, {"s": ()})).nodes) == 3


def test_a_ratio_too_small_to_divide_by_is_refused():
    with pytest.raises(InputError, match="peak_ratio"):
        load_text("name,cycles,macs,peak_ratio\na,9,100,1e-320\n", name="ops.csv")


def test_a_time_that_would_overflow_in_nanoseconds_is_refused():
    trace = json.loads((ROOT / "samples/captures/intel/cnn_4000.schedule.json").read_text())
    next(event for event in trace["traceEvents"] if event.get("cat") == "DPU")["ts"] = 1e308
    with pytest.raises(InputError, match="ts"):
        load_text(json.dumps(trace), name="trace.json")


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"steps": {"run": [0]}}, "lack a column"),
        ({"steps": {name: [0] for name in STEP_COLUMNS} | {"end": []}}, "some rows"),
        ({"runs": []}, "a run that is not listed"),
        ({"programs": []}, "a program that is not listed"),
        ({"liveness_names": ["x"]}, "liveness"),
    ],
)
def test_a_poplar_export_whose_lists_disagree_is_refused(change, problem):
    export = {"npuprof_graphcore": 1, "poplar": "3.1", "instrumentation": "Tile", "clock_hz": 1e9}
    export |= {"tile_capacity_bytes": 9, "tile_used_bytes": [5], "always_live_bytes": 1}
    export |= {"liveness_names": [], "liveness_bytes": [], "steps": {name: [0] for name in STEP_COLUMNS} | {"end": [7]}}
    export |= {"runs": [{"name": "main", "microseconds": 1}], "programs": [{"name": "a", "type": "OnTileExecute"}]}
    assert load_text(json.dumps(export), name="profile.json").latency.cycles == 7
    with pytest.raises(InputError, match=problem):
        load_text(json.dumps(export | change), name="profile.json")


def test_meminfo_that_names_no_layers_goes_beside_a_profile():
    summary = (DATA / "graphcore/summary.txt").read_text()
    profile = load_text(summary, DATA / "onnxruntime/par_1.32.0.json")
    assert "could not be checked" in " ".join(profile.notes)


def test_a_profile_with_a_negative_clock_is_refused():
    shutil.copytree(ROOT / "tests/npuprof/data/version-1-stacks/vela", "old")
    manifest = json.loads(Path("old/manifest.json").read_text())
    manifest["target"]["clock_hz"] = -1.0
    Path("old/manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(npuprof.NpuprofError, match="clock_hz is -1"):
        npuprof.load("old")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("change", "problem"), [({"memory": None}, "no name"), ({"bandwidth_bytes_per_s": 1e308}, "over the limit")]
)
def test_a_profile_with_impossible_memories_is_refused(change, problem):
    shutil.copytree(ROOT / "tests/npuprof/data/version-1-stacks/vela", "old")
    pd.read_parquet("old/memories.parquet").assign(**change).to_parquet("old/memories.parquet")
    with pytest.raises(npuprof.NpuprofError, match=problem):
        npuprof.load("old")


@pytest.mark.parametrize(("target", "sync_cycles"), [("Number of IPUs: 1\nTotal Tiles: 4\n", [100]), ("", [])])
def test_a_poplar_summary_may_mix_averages_and_totals(target, sync_cycles):
    execution = "Total cycles: 1,000 (approx 1.0 microseconds)\n"
    execution += "Tile average IPU exchange cycles: 600.0 (60.0% of total)\n"
    ops = load_text(f"{target}{execution}Total sync cycles: 400\n").ops
    assert ops["cycles"].dropna().tolist() == [600, *sync_cycles]


def test_a_counter_that_only_another_kind_of_job_has_is_unknown():
    job = "NPU ACTIVE: {} cycles\nNPU AXI0_RD_DATA_BEAT_RECEIVED: {} beats\n"
    log = job.format(1000, 300) + "NPU AXI0_WR_DATA_BEAT_WRITTEN: 100 beats\n" + job.format(9000, 2000)
    traffic = load_text(log, settings={"job": "2"}).traffic
    assert traffic["read_beats"].tolist() == [2000] and traffic["write_beats"].isna().all()


def test_an_extra_column_of_lists_goes_into_a_trace():
    pd.DataFrame({"name": ["a", "b"], "duration_ns": [5, 6], "dims": [[1, 2], [3]]}).to_parquet("ops.parquet")
    assert b"dims" in npuprof.load("ops.parquet").to_perfetto("ops.pftrace").read_bytes()


def test_a_negative_start_up_time_is_refused():
    with pytest.raises(InputError, match="start-up"):
        make_capture(model="m", source="test", provenance={}, startup_ns={"load": -2})


def test_a_layer_may_move_to_another_engine_in_a_later_run():
    rows = "0,a,core 0,5\n0,b,core 0,6\n1,a,core 0,5\n1,b,core 1,6\n"
    profile = load_text(f"run_id,name,engine,duration_ns\n{rows}", name="ops.csv")
    members = profile.analysis.members("engine")
    assert {engine: len(layers) for engine, layers in members.items()} == {"core 0": 2, "core 1": 1}
    assert profile.to_html("report.html").is_file()


def test_tensors_with_no_names_are_not_listed_by_name():
    tensors = {"memory": ["SRAM", "SRAM"], "size_bytes": [100, 200]}
    summary = repr(profile_of({"name": ["a"], "cycles": [9]}, tensors=tensors, memories={"memory": ["SRAM"]}))
    assert "SRAM 300 B" in summary and "<NA>" not in summary


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ({"runs": {"cycles": [5], "profiled_ns": [[1, 2]]}}, "runs.profiled_ns must hold numbers"),
        ({"runs": {"cycles": [5], "profiled_ns": [-1]}}, "cannot be negative"),
        ({"tensors": {"name": ["t"], "region": [[1]]}}, "tensors.region must hold text"),
    ],
)
def test_an_extra_column_that_analysis_reads_must_have_its_type(tables, problem):
    with pytest.raises(npuprof.NpuprofError, match=problem):
        profile_of({"name": ["a"], "cycles": [5]}, **tables)


def test_an_unfinished_profile_whose_parts_clash_is_called_damaged():
    folder = profile_of({"name": ["a"], "cycles": [5]}).save("p")
    manifest = folder / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"finished": False}))
    (folder / "parts").mkdir()
    for number, cycles in enumerate((5, "five")):
        for table in ("ops", "runs"):
            part = pd.DataFrame({"run_id": [number], "name": ["a"], "cycles": [cycles]})
            part.to_parquet(folder / "parts" / f"{number:08d}.{table}.parquet")

    with pytest.raises(npuprof.NpuprofError, match="do not fit together"):
        npuprof.load(folder)
