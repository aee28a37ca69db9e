"""The real runtime, on this machine's CPU."""

import asyncio
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import npuprof
from npuprof.collectors import base, collectors
from npuprof.errors import CollectError, InputError
from tests.collectors.openvino_models import conv, op, ov, port, save, tiny, weights
from tests.support import SAMPLES, by_layer

F32 = {"precision": "f32"}


def run(model, runs=2, warmup=1, **options):
    return npuprof.run(model, target="cpu", runs=runs, warmup=warmup, **options)


def weight_bytes(profile, layer):
    traffic = profile.traffic
    return traffic["read_bytes"][(traffic["layer"] == layer) & (traffic["data"] == "weights")].sum()


def test_the_sample_from_the_command_line(cli):
    (folder := Path("my modèles")).mkdir()
    for suffix in (".xml", ".bin"):
        shutil.copy(SAMPLES / f"model{suffix}", folder / f"né t{suffix}")

    result = cli("run", folder / "né t.bin", "--runs", 6, "--warmup", 2, "-o", "p")

    profile = npuprof.load("p")
    if profile.analysis.capture.target.name != "cpu":
        pytest.skip("this machine has an NPU")
    assert "ran on the CPU" in result.stdout
    assert profile.runs["run_id"].tolist() == list(range(8))
    assert profile.runs["warmup"].tolist() == [True] * 2 + [False] * 6
    assert (profile.runs["start_ns"].diff().dropna() > 0).all()
    assert by_layer(profile, "macs")["residual_0/conv_a"] == 64 * 56 * 56 * 64 * 9
    assert by_layer(profile, "fused")["head/fc"] == "head/fc,head/fc_bias,head/fc_relu"
    repeats = profile.by("block").set_index("block")["repeats"]
    assert (repeats["bottleneck_*"], repeats["residual_*"]) == (3, 3)
    assert (profile.provenance["ops.duration_ns"], profile.provenance["ops.macs"]) == ("measured", "derived")


def test_op_times_are_each_runs_own_across_reloads():
    x = port("x", [-1, 512])
    model = save([op.matmul(x, weights(512, 512), False, True, name="fc")], [x])
    inputs = [{"x": np.ones((rows, 512))} for rows in (1024, 1)]

    profile = run(model, runs=38, warmup=2, inputs=inputs, settings=F32 | {"runs_per_load": 15, "threads": 1})

    fc = profile.ops[profile.ops["layer"] == "fc"]
    assert fc["run_id"].tolist() == list(range(40))
    assert fc["macs"].tolist() == [1024 * 512 * 512, 512 * 512] * 20
    # A running mean would make the two about equal, and the small runs' op longer than the runs themselves.
    large, small = (fc["duration_ns"][first::2].quantile(0.25) for first in (0, 1))
    assert large > 5 * small
    assert ((fc["duration_ns"] - fc["duration_error_ns"]).array <= profile.runs["duration_ns"].array).all()
    assert fc["duration_error_ns"].max() < 2 * (15 + 4) * 1000
    assert any(note.startswith("2 reloads") for note in profile.notes)


def test_with_several_jobs_op_times_are_said_to_be_means():
    profile = run(tiny(), runs=20, jobs=3)

    assert sorted(profile.runs["run_id"]) == list(range(21))
    assert profile.runs["duration_ns"].nunique() > 1
    assert (profile.provenance["runs.duration_ns"], profile.provenance["ops.duration_ns"]) == ("measured", "derived")
    assert any("op times are means" in note for note in profile.notes)


def undisturbed(profile):
    """The profile with the time that its one thread spent off the CPU taken out, so that load changes no verdict."""
    capture = profile.analysis.capture
    on_cpu = min(capture.runs["cpu_time_ns"].sum() / capture.runs["duration_ns"].sum(), 1)
    ops = capture.ops.assign(duration_ns=capture.ops.groupby("layer", observed=True)["duration_ns"].transform("mean"))
    ops["duration_ns"] = (ops["duration_ns"] * on_cpu).round().astype("Int64")
    return npuprof.Profile(replace(capture, ops=ops))


def test_large_ops_get_their_verdicts():
    a, b = port("a", [12, 2**20]), port("b", [12, 2**20])
    vector, matrix, image = port("v", [1, 4096]), port("m", [512, 1024]), port("i", [1, 128, 56, 56])
    outputs = [
        op.add(a, b, name="add"),
        op.matmul(vector, weights(8192, 4096), False, True, name="matvec"),
        op.matmul(matrix, weights(1024, 1024), False, True, name="matmul"),
        conv(image, weights(128, 128, 3, 3), "conv"),
    ]

    profile = undisturbed(run(save(outputs, [a, b, vector, matrix, image]), 15, settings=F32 | {"threads": 1}))

    expected = {"add": "memory", "matvec": "memory", "matmul": "compute", "conv": "compute"}
    assert {name: by_layer(profile, "bound")[name] for name in expected} == expected
    assert by_layer(profile, "mem_read_bytes")["add"] == 2 * 12 * 2**20 * 4
    assert weight_bytes(profile, "matvec") == 8192 * 4096 * 4
    if profile.memories["capacity_bytes"].max() <= 128 * 2**20:
        assert by_layer(profile, "cause")["matvec"] == "weights_streamed"
        assert by_layer(profile, "cause")["add"] == "activations_spill"


def test_peaks_are_measured_once(capsys):
    first = run(tiny(), settings={"threads": 1})
    for path in Path(os.environ["NPUPROF_CACHE"]).glob("measured-*.json"):
        path.write_text(path.read_text().replace('"was_busy": true', '"was_busy": false'))
    capsys.readouterr()

    second = run(tiny(), settings={"threads": 1})

    assert "Measuring" not in capsys.readouterr().err
    assert second.analysis.capture.target == first.analysis.capture.target
    assert second.memories["bandwidth_bytes_per_s"].is_monotonic_decreasing


def test_narrow_types_count_their_true_bytes():
    x, half, byte = port("x", [1, 256]), port("h", [1000], "f16"), port("b", [1000], "i8")

    def compressed(element):
        values = ov.op.Constant(getattr(ov.Type, element), ov.Shape([512, 256]), [1, 2, 3, 4] * 32768)
        return op.matmul(x, op.multiply(op.convert(values, "f32"), weights(512, 1)), False, True, name=element)

    outputs = [
        compressed("u4"),
        compressed("u8"),
        op.convert(half, "f32", name="f16"),
        op.convert(byte, "f32", name="i8"),
    ]

    profile = run(save(outputs, [x, half, byte]), settings=F32)

    read = by_layer(profile, "mem_read_bytes")
    assert (read["f16"], read["i8"]) == (2000, 1000)
    if "avx" in " ".join(profile.ops["kernel"].cat.categories):  # elsewhere they may be widened on loading
        scales_bytes = 512 * 4
        assert [weight_bytes(profile, name) - scales_bytes for name in ("u4", "u8")] == [512 * 256 // 2, 512 * 256]


def test_values_are_right_in_bf16_and_4_bits_both_ways():
    values = np.array([2, 5, -6, 200, 1 + 2**-8 + 2**-10, 1 + 2**-8], np.float32)
    rounded = [2, 5, -6, 200, 1 + 2**-7, 1]  # bf16 has 7 bits after the point, and a tie goes to the even one
    bits = (np.array(rounded, np.float32).view(np.uint32) >> 16).astype(np.uint16)
    given = {
        "floats": values,
        "bits": bits,
        "void": bits.view("V2"),
        "wide": np.float32(rounded),
        "nibbles": [-8, 7, 1, 0, -1, 3],
    }
    ports = [port(name, [6], {"wide": "f32", "nibbles": "i4"}.get(name, "bf16")) for name in given]
    outputs = [op.convert(node, "bf16" if node.friendly_name == "wide" else "f32") for node in ports]
    np.savez("in.npz", **given)

    run(save(outputs, ports), inputs="in.npz", settings=F32 | {"save_outputs": True}, output="p")

    with np.load("p/raw/outputs.npz") as found:
        assert [found[f"out{index}"].tolist() for index in range(5)] == [rounded] * 4 + [given["nibbles"]]


@pytest.fixture
def text_model():
    """An embedding and one attention, as ONNX. Its first output is the rows that were looked up."""
    onnx = pytest.importorskip("onnx")
    graph = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        text (int64[B,T] ids, int64[B,T] mask) => (float[B,T,64] rows, float[B,T,64] y, float[B,T] weight) {
            [embed] rows = Gather(table, ids)
            [keys] k = Transpose<perm = [0, 2, 1]>(rows)
            [scores] s = MatMul(rows, k)
            [softmax] p = Softmax(s)
            [context] y = MatMul(p, rows)
            [cast] weight = Cast<to = 1>(mask)
        }""")
    table = np.arange(1, 1001, dtype=np.float32).repeat(64).reshape(1000, 64) / 1024
    graph.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    Path("text.weights").write_bytes(graph.SerializeToString())  # recognised by its content
    return "text.weights"


def test_a_text_model_gets_valid_indices(text_model):
    profile = run(text_model, settings=F32 | {"shape": "1x32", "save_outputs": True}, output="p")

    with np.load("p/raw/outputs.npz") as found:
        assert found["rows"].min() > 0  # an index out of range gives zeros
        assert len(np.unique(found["rows"])) > 16
        assert found["weight"].tolist() == [[1] * 32]
    assert profile.layers["macs"].sum() == 2 * 32 * 32 * 64
    assert 32 * 64 * 4 <= weight_bytes(profile, "rows") < 33 * 64 * 4  # not the whole table


@pytest.mark.parametrize("quantises_data", [True, False])
def test_a_quantised_product_that_runs_in_float_shows_both_precisions(quantises_data):
    x = port("x", [64, 256], "u8" if quantises_data else "f32")
    wide = "i32" if quantises_data else "f32"  # the first is how OpenVINO reads ONNX's MatMulInteger
    stored = op.convert(op.constant(np.random.default_rng(0).integers(-9, 9, (256, 256), np.int8)), wide)
    product = op.matmul(
        op.subtract(op.convert(x, wide), op.convert(np.uint8(3), wide)), stored, False, False, name="fc"
    )

    profile = run(save([product], [x]), settings=F32)

    fc = profile.ops[profile.ops["macs"] > 0].iloc[0]
    assert (fc["precision"], fc["model_precision"]) == ("float32", "uint8" if quantises_data else "float32")
    assert any(remedy.quantises for remedy in profile.captured.remedies) != quantises_data
    assert any(remedy.cause == "ran_in_float" for remedy in profile.captured.remedies) == quantises_data
    assert all(time_ns > 0 for time_ns in profile.captured.startup_ns.values())


def test_a_dynamic_length_is_not_guessed(text_model):
    with pytest.raises(InputError, match=r"ids\[\?,\?\].*--set shape=1,128"):
        run(text_model)


def test_a_dynamic_batch_is_one_inside_a_running_event_loop():
    async def notebook_cell():
        return run(tiny(batch=-1), warmup=0)

    profile = asyncio.run(notebook_cell())

    assert by_layer(profile, "macs")["conv1"] == 32 * 32 * 32 * 16 * 9
    assert any("1 was used" in note for note in profile.notes)


def test_state_does_not_carry_from_run_to_run():
    x = port("x", [1, 64])
    description = ov.op.util.VariableInfo()
    description.variable_id, description.data_type, description.data_shape = (
        "past",
        ov.Type.f32,
        ov.PartialShape([-1, 64]),
    )
    variable = ov.op.util.Variable(description)
    past = op.concat([op.read_value(op.constant(np.zeros((1, 64), np.float32)), variable), x], 0)
    # The reshape fails once the state has grown.
    ov.save_model(
        ov.Model([op.result(op.relu(op.reshape(past, [128], False)))], [op.assign(past, variable)], [x]), "m.xml"
    )

    assert (run("m.xml", runs=5).runs["status"] == "ok").sum() == 6


def test_macs_of_other_products():
    image, sequence, q = port("image", [1, 8, 10, 10]), port("sequence", [2, 5, 16]), port("q", [1, 4, 12, 32])
    a, b = port("a", [3, 7, 5]), port("b", [3, 7, 9])
    state = op.constant(np.zeros((2, 1, 24), np.float32))
    gates = [weights(1, 96, 16), weights(1, 96, 24), weights(1, 96)]
    outputs = {
        8 * 10 * 10 * 6 * 4: op.convolution_backprop_data(image, weights(8, 6, 2, 2), [2, 2]),
        8 * 8 * 8 * 2 * 9: op.group_convolution(image, weights(4, 2, 2, 3, 3), [1, 1], [0, 0], [0, 0], [1, 1]),
        3 * 5 * 9 * 7: op.matmul(a, b, True, False),
        2 * 4 * 12 * 12 * 32: op.scaled_dot_product_attention(q, q, q),
        2 * 5 * 96 * (16 + 24): op.relu(
            op.lstm_sequence(sequence, state, state, np.int32([5, 5]), *gates, 24, "forward").output(0)
        ),
    }

    profile = run(save(list(outputs.values()), [image, sequence, q, a, b]), settings=F32)

    assert profile.layers["macs"].sum() == sum(outputs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"y": np.zeros(1)}}, r"no input 'y'. Its inputs are x\[4\]"),
        ({"inputs": {"x": np.zeros(5)}}, r"takes the shape \[4\], and was given \[5\]"),
        ({"inputs": {"x": np.full(4, 0.5)}}, "whole numbers from 0 to 255"),
        ({"settings": {"shape": "1,?"}}, "shape=1,. is not valid"),
        ({"settings": {"threads": 0}}, "threads must be above 0"),
        ({"settings": {"config": "PERF_COUNT=NO"}}, "config cannot set PERF_COUNT"),
    ],
)
def test_a_wrong_input_or_setting_is_named(options, message):
    x = port("x", [4], "u8")
    with pytest.raises(InputError, match=message):
        run(save([op.convert(x, "f32")], [x]), **options)


@pytest.mark.parametrize("name", ["junk.onnx", "model.xml"])
def test_junk_gets_one_clear_message(cli, name):
    whole = tiny().read_bytes()
    Path(name).write_bytes(whole[:900] if name == "model.xml" else b"\x08\x07\x12" + bytes(range(200)))

    result = cli("run", name, status=2)

    assert result.stderr.startswith(f"npuprof: OpenVINO cannot read {name}: ")
    assert len(result.stderr.splitlines()) == 1
    assert "src/" not in result.stderr


def test_a_missing_runtime_is_named(monkeypatch):
    monkeypatch.setattr(base, "find_spec", lambda module: None)
    with pytest.raises(CollectError, match=r"OpenVINO is not installed.*pip install .openvino"):
        npuprof.run(SAMPLES / "model.bin")


def test_tflite_is_ours_only_when_asked_for():
    model = SAMPLES / "model.tflite"

    assert next(name for name, entry in collectors().items() if entry.recognises(model, model.read_bytes())) == "vela"
    assert run(model).layers["macs"].sum() > 0


def test_neither_telemetry_nor_the_runtime_loads_in_the_users_process(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text(f"open({str(tmp_path / 'loaded')!r}, 'w')")
    script = "import npuprof, sys; npuprof.run('model.xml', runs=1); assert 'openvino' not in sys.modules"
    tiny()

    subprocess.run([sys.executable, "-c", script], check=True)  # its folder comes first on the path

    assert not (tmp_path / "loaded").exists()


def test_doctor_names_the_version():
    health = collectors()["openvino"].check()

    assert health.ready
    assert ov.get_version().partition("-")[0] in health.detail
