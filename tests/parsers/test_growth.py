"""Small files that ask for huge work. Each would take minutes, or all of the memory, if it were taken at its word."""

import json
import re

import flatbuffers
import pytest
from ai_edge_litert import schema_py_generated as tflite_schema

import npuprof
from benchmarks.large_files import compiles, logs, models, traces
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.gxnpuc import allocations
from npuprof.parsers.kit import runs
from npuprof.parsers.models import parse_model
from npuprof.parsers.reading import parse_files
from npuprof.parsers.vela import executorch
from npuprof.parsers.vela.log import read_logs
from tests.support import SAMPLES

VELA = {path.name: path.read_text() for path in (SAMPLES / "captures" / "vela").iterdir()}


def read(files):
    (capture,) = parse_files([SourceFile(name, text.encode()) for name, text in files.items()])
    return capture


def shared(builder, table, count):
    """A vector that lists one table over and over."""
    builder.StartVector(4, count, 4)
    for _ in range(count):
        builder.PrependUOffsetTRelative(table)
    return builder.EndVector()


def table_of(builder, vectors):
    builder.StartObject(8)
    for slot, vector in vectors.items():
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
    return builder.EndObject()


@pytest.mark.parametrize("tensor", [{"shape": [1] * 1000}, {"name": "a" * 4000}])
def test_a_flatbuffer_cannot_list_much_more_than_it_holds(tensor):
    builder = flatbuffers.Builder()
    tensors = shared(builder, tflite_schema.TensorT(**tensor).Pack(builder), 1000)
    subgraphs = shared(builder, table_of(builder, {0: tensors}), 1)
    builder.Finish(table_of(builder, {2: subgraphs}), b"TFL3")
    with pytest.raises(InputError, match="over 8 times as many bytes as the file has"):
        parse_model("model.tflite", bytes(builder.Output()))


def program(methods, instructions):
    builder = flatbuffers.Builder()
    chain = table_of(builder, {2: shared(builder, table_of(builder, {}), instructions)})
    method = table_of(builder, {5: shared(builder, chain, 1)})
    builder.Finish(table_of(builder, {1: shared(builder, method, methods)}), b"ET12")
    return SourceFile("model.pte", bytes(builder.Output()))


def test_a_programs_methods_and_instructions_are_limited(monkeypatch):
    with pytest.raises(InputError, match="1,001 methods, and the limit is 1,000"):
        executorch.read_program(program(1001, 1))
    monkeypatch.setattr(executorch, "MAX_STEPS", 100)
    assert executorch.read_program(program(10, 10)).partitions == 0
    with pytest.raises(InputError, match="over 100 instructions"):
        executorch.read_program(program(10, 11))


def with_plan(**plan):
    return VELA | {"plan.json": json.dumps({"npuprof_vela_plan": 1, **plan})}


def test_thousands_of_ops_around_a_partition_keep_their_order():
    entries = ["quantize_per_tensor", *["add"] * 5000, 0, "dequantize_per_tensor", "mul", "dequantize_per_tensor"]
    capture = read(with_plan(entries=entries, model_format="tosa"))
    assert capture.ops["type"][capture.ops["kind"] == "host"].tolist() == [one for one in entries if one != 0]
    assert (capture.ops["kind"][5001:-3] != "host").all()
    (edges,) = (remedy.layers for remedy in capture.remedies if remedy.cause == "float_io")
    assert edges == ("quantize_per_tensor#0", "dequantize_per_tensor#5004")


def test_a_plan_past_its_limits_is_refused():
    with pytest.raises(InputError, match="257 subgraphs or partitions, and the limit is 256"):
        read(with_plan(parts=[{}] * 257))
    with pytest.raises(InputError, match="damaged"):
        read(VELA | {"plan.json": '{"npuprof_vela_plan": 1, "x": ' + "[" * 100_000})


@pytest.mark.parametrize("opening", ["CPU: a = ", "Info: a 'CPU only op", "Warning: a '"])
def test_an_endless_line_in_velas_log_is_passed_over(opening):
    (log,) = read_logs(opening * 50_000 + "\n12:00 Info: Erf 'gelu' is a CPU only op\n")
    assert [(op.type, op.output) for op in [*log.fallbacks, *log.legacy_cpu_ops]] == [("Erf", "gelu")]


def test_an_endless_number_in_a_rockchip_table_is_part_of_a_name():
    log = logs.rknn(3, 1)["board.log"].replace("part0/Conv", "x ,1 " + "1" * 500_000)
    assert len(read({"board.log": log}).ops) == 3


def test_repeated_ops_are_limited(monkeypatch):
    monkeypatch.setattr(runs, "MAX_REPEATED_OPS", 12)

    def ryzen_ai(cpu_nodes):
        report = {"deviceStat": [], "nodeStat": [{"opType": "Add", "device": "CPU"}] * cpu_nodes}
        return read(traces.ryzen_ai(2, 4) | {"report.json": json.dumps(report)})

    def intel(batch):
        trace = json.loads(traces.intel_trace(4, 1)["run0.json"])
        return read({"run.json": json.dumps(trace | {"workpoint": {"status": "SIM"}, "npuprof": {"batch": batch}})})

    def openvino(requests):
        return read(models.openvino_graph(4, 1) | logs.openvino_counters(1, requests))

    assert ryzen_ai(3).ops["kind"].tolist() == (["compute"] * 2 + ["host"] * 3) * 4
    assert len(intel(3).ops) == len(openvino(3).ops) == 12
    for make in (ryzen_ai, intel, openvino):
        with pytest.raises(InputError, match="makes 16 ops, and the limit is 12"):
            make(4)


def test_the_buffers_that_a_gx_listing_reads_are_limited(monkeypatch):
    monkeypatch.setattr(allocations, "MAX_READS", 5)
    assert len(read(compiles.gxnpuc(5, 1)).ops) == 5
    with pytest.raises(InputError, match="over 5 buffers"):
        read(compiles.gxnpuc(6, 1))


def test_reshapes_that_go_round_in_a_circle_end_the_search_for_a_buffer():
    graph = models.openvino_graph(3, 1)["exec_graph.xml"]
    graph = re.sub(r'(part[01]/Conv" type=")Convolution', r"\1Reshape", graph)
    capture = read({"graph.xml": graph.replace('from-layer="0"', 'from-layer="4"')})
    assert capture.ops["mem_write_bytes"].tolist() == [0, 0, 16 * 40 * 40 * 4]


def test_a_target_file_is_limited(tmp_path):
    path, profile = tmp_path / "board.toml", npuprof.Profile(read(VELA))
    path.write_text('clock = "2GHz"\n'.ljust(32 * 1024, "#"), newline="\n")
    assert profile.with_target(path).target.clock_hz == 2e9
    path.write_text("a" + ".a" * 16 * 1024)
    with pytest.raises(InputError, match="over the limit of 32 KiB"):
        profile.with_target(path)


def test_the_nesting_of_onnx_runtimes_nodes_is_limited():
    def profile(depth):
        common = {"pid": 1, "tid": 1, "ph": "X", "args": {"op_name": "If", "provider": "CPUExecutionProvider"}}
        events = [
            {"cat": "Node", "name": f"n{level}_kernel_time", "ts": 10 + level, "dur": 900 - 2 * level, **common}
            for level in range(depth, -1, -1)
        ]
        whole = {"cat": "Session", "name": "model_run", "ts": 1, "dur": 1000, **common}
        return read({"profile.json": json.dumps([*events, whole])})

    assert profile(100).ops["duration_ns"].sum() == 900_000
    with pytest.raises(InputError, match="over 100 deep"):
        profile(101)


def test_every_kind_of_job_is_counted_in_the_message():
    log = "".join(f"NPU TOTAL: 9\nNPU AXI0_RD_DATA_BEAT_RECEIVED: {round(100 * 1.2**kind)}\n" for kind in range(70))
    with pytest.raises(InputError, match="holds 70 kinds of job"):
        read({"uart.log": log})


def test_an_endless_gap_in_a_row_of_literts_is_passed_over():
    log = logs.litert(2, 1)["benchmark.log"].replace("CONV_2D", "CONV" + " " * 200_000 + "2D", 1)
    assert read({"benchmark.log": log}).ops["type"].str.len().tolist() == [200_006, 7]
