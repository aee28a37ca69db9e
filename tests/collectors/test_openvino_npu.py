"""The NPU's paths and the runtime's faults, on a stand-in. One opt-in test uses the real compiler."""

import base64
import gzip
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import npuprof
from npuprof.collectors.host import channel
from npuprof.errors import CollectError, InputError
from tests.collectors.openvino_models import STAND_IN, tiny
from tests.collectors.tiny_decoder import save_stateful
from tests.parsers.intel_files import LAYER, TASK, text_of
from tests.support import ROOT, SAMPLES, by_layer

INTEL = ROOT / "tests" / "parsers" / "data" / "intel"
SCHEDULE = STAND_IN / "tiny_4000.schedule.json.gz"
ZEROS, ONES = ({"x": np.full((1, 16, 32, 32), value, np.float32)} for value in (0, 1))


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Returns the stand-in's log."""
    (scratch := tmp_path / "scratch é").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("TMPDIR", str(scratch))

    def install(**wanted):
        monkeypatch.syspath_prepend(STAND_IN)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(STAND_IN), os.environ["PYTHONPATH"]]))
        monkeypatch.setenv("STAND_IN", json.dumps(wanted | {"log": tmp_path / "log"}, default=str))
        return tmp_path / "log"

    yield install
    assert not list(scratch.iterdir())


def device(chip):
    return {
        "platform": chip,
        "blob": INTEL / f"tiny_{chip}_perf.blob.gz",
        "buffer": INTEL / f"tiny_{chip}_perf.raw.bin.gz",
        "layers": INTEL / f"tiny_{chip}_perf.layers.bin.gz",
    }


def events(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def test_a_language_model_on_the_npu_has_each_phases_times(stand_in):
    log, model, settings = stand_in(**device("5010")), save_stateful("m.xml"), {"prompt": 6, "tokens": 2}

    profile = npuprof.run(model, runs=2, warmup=0, settings=settings)

    assert profile.runs["phase"].tolist() == ["prefill", "decode", "decode"] * 2
    assert profile.target.name == "intel-npu-5010"
    assert profile.generation.tokens_per_s > 0
    assert profile.generation.weight_bytes is None
    assert "gives no layers" in repr(profile)
    assert json.loads(log.read_text())["NPUW_LLM_MAX_PROMPT_LEN"] == "6"


def test_each_run_on_the_npu_has_its_own_buffer(stand_in):
    log = stand_in(**device("5010"))

    profile = npuprof.run(tiny(batch=-1), runs=10, warmup=2, jobs=3, inputs=[ZEROS, ZEROS, ONES], output="p")

    runs = profile.runs.sort_values("run_id")
    assert runs["run_id"].tolist() == list(range(12))
    assert runs["warmup"].tolist() == [True] * 2 + [False] * 10
    assert (runs["status"] == "ok").all()
    assert runs["device_ns"].notna().tolist() == [True, True, False] * 4
    assert list(profile.captured.startup_ns) == ["load and compile", "first inference"]
    assert profile.captured.startup_ns["first inference"] == runs["duration_ns"].iloc[0]
    decoded = [
        e
        for e in events(INTEL / "tiny_5010_perf.trace.json.gz")["traceEvents"]
        if e.get("cat") in ("DMA", "DPU", "Shave")
    ]
    expected = sorted((e["name"], round(e["ts"] * 1000), round(e["dur"] * 1000)) for e in decoded)
    ops = profile.ops[profile.ops["run_id"] == 10]
    assert sorted(zip(ops["name"], ops["start_ns"], ops["duration_ns"], strict=True)) == expected
    assert profile.analysis.capture.target.name == "intel-npu-5010"
    assert json.loads(log.read_text())["PERF_COUNT"] == "YES"
    assert len(npuprof.load("p/raw").ops) == 8 * len(expected)
    assert Path("p/raw/model.blob").stat().st_size < len(gzip.decompress(device("5010")["blob"].read_bytes())) / 4


def test_bytes_come_from_the_schedule_where_the_chip_records_none(stand_in):
    log = stand_in(**device("4000"), schedule=SCHEDULE, max_tiles=5)

    profile = npuprof.run(tiny(), runs=2, warmup=0, inputs=[ZEROS], settings={"config": "NPU_COMPILER_TYPE=DRIVER"})

    configs = [json.loads(line) for line in log.read_text().splitlines()]
    assert [config["NPU_COMPILER_TYPE"] for config in configs if "PERF_COUNT" in config] == ["DRIVER", "PLUGIN"]
    assert (profile.target.cores, profile.target.macs_per_cycle) == (5, 5 * 2048)
    assert profile.provenance["ops.duration_ns"] == "measured"
    assert profile.provenance["traffic.read_bytes"] == "estimated"
    assert by_layer(profile, "mem_read_bytes")["conv1"] == pytest.approx(32 * 16 * 9 * 2, rel=0.1)  # its f16 weights


def without(key, chip="4000"):
    return {name: value for name, value in device(chip).items() if name not in key.split()}


def kept_files():
    return {path.name: path.read_bytes() for path in Path().glob("npuprof-out/unreadable-*/*")}


@pytest.mark.parametrize(
    "wanted",
    [without("layers"), device("4000") | {"schedule": SCHEDULE, "refuses": "schedule"}],
    ids=["throws", "crashes"],
)
def test_trouble_in_intels_decoder_or_second_compile_costs_no_task(stand_in, wanted):
    stand_in(**wanted)

    profile = npuprof.run(tiny(), runs=4, warmup=0, inputs=[ONES, ZEROS, ZEROS, ZEROS], output="p")

    assert profile.ops.groupby("run_id").size().to_dict() == dict.fromkeys((1, 2, 3), len(intels("tasks", TASK)))
    assert profile.latency.runs == 4
    assert by_layer(profile, "duration_ns") == by_layer(
        npuprof.load("p/raw"), "duration_ns"
    )  # run 0 counts for no layer


def intels(kind, record):
    return list(record.iter_unpack(gzip.decompress((INTEL / f"tiny_4000_perf.{kind}.bin.gz").read_bytes())))


@pytest.mark.parametrize("is_older_driver", [True, False])
def test_without_a_buffer_that_decodes_the_list_of_layers_is_used(stand_in, is_older_driver):
    stand_in(**without("buffer") if is_older_driver else device("4000") | {"buffer": device("5010")["buffer"]})

    profile = npuprof.run(tiny(), runs=4, warmup=0)

    expected = {text_of(r[0]): min(r[4], sum(r[7:])) // 1000 * 1000 for r in intels("layers", LAYER)}
    assert by_layer(profile, "duration_ns") == expected
    assert (profile.latency.runs, profile.target.name) == (4, "intel-npu-4000")
    assert ("buffer.raw.bin" in kept_files()) != is_older_driver


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        (without("buffer layers"), "Failed to get decoded"),
        (device("4000") | {"refuses": "counters"}, "Compilation failed"),
        (device("4000") | {"refuses": "running"}, "pfnAppendGraphExecute"),
    ],
)
def test_with_no_counters_at_all_the_latency_is_still_reported(stand_in, cli, wanted, reason):
    stand_in(**wanted)

    screen = " ".join(cli("run", tiny(), "--runs", 5, "-o", "p").stdout.split())

    assert "median of 5 runs" in screen
    assert "npuprof-out/unreadable-" in screen
    assert reason in json.loads(kept_files()["problem.json"])["problem"]
    assert b"The compiler chatters" in kept_files()["worker.log"]
    assert not any(content.startswith(b"\x7fELF") for content in kept_files().values())


def test_a_precision_that_the_npu_lacks_is_refused(stand_in):
    stand_in(**device("4000"))
    with pytest.raises(InputError, match=r"NPU does not compute in f32. Choose from f16, i8"):
        npuprof.run(tiny(), settings={"precision": "f32"})


def test_a_batch_that_the_plugin_takes_apart_is_counted_whole(stand_in):
    schedule = INTEL / "batch8_4000.schedule.json.gz"
    stand_in(blob=INTEL / "batch8_4000.blob.gz", schedule=schedule)

    first = npuprof.run(tiny(), target="intel-npu-4000", output="p")

    for profile in (first, npuprof.load("p/raw")):
        assert profile.latency.duration_ns == 8 * round(events(schedule)["taskStatistics"]["total duration"] * 1000)
        assert by_layer(profile, "macs")["conv0"] == 8 * 32 * 56 * 56 * 32 * 9
        assert profile.layers["mem_write_bytes"].sum() == 8 * 32 * 56 * 56 * (2 + 4)  # in f16, and then in f32
        assert "activations_spill" not in set(profile.findings["cause"])  # each sample fits


def test_the_npu_takes_one_shape(stand_in):
    stand_in(**device("4000"))
    with pytest.raises(InputError, match="compiles for one shape"):
        npuprof.run(tiny(batch=-1), inputs=[ZEROS, {"x": np.zeros((2, 16, 32, 32))}])


def test_another_chip_than_the_one_here_gets_the_compilers_estimate(stand_in, cli):
    log = stand_in(platform="3720", blob=INTEL / "tiny_4000_noperf.blob.gz", schedule=SCHEDULE)

    result = cli("run", tiny(), "--target", "intel-npu-4000", "--set", "tiles=4", "-o", "p")

    profile = npuprof.load("p")
    assert profile.runs["duration_ns"].tolist() == [round(events(SCHEDULE)["taskStatistics"]["total duration"] * 1000)]
    assert profile.provenance["runs.duration_ns"] == "estimated"
    assert "compiled and not run" in result.stdout
    assert "chatters" not in result.stdout
    config = json.loads(log.read_text().splitlines()[-1])
    assert (config["NPU_PLATFORM"], config["NPU_TILES"], config["PERF_COUNT"]) == ("4000", "4", "NO")


def test_without_the_compiler_it_says_how_to_get_it(stand_in):
    stand_in()
    with pytest.raises(CollectError, match=r"no intel-npu-4000 here.*not installed.*Windows wheel"):
        npuprof.run(tiny(), target="intel-npu-4000")


def test_a_crash_keeps_every_finished_run(stand_in):
    stand_in(fault="crash", at=7)

    with pytest.raises(CollectError, match=r"OpenVINO (crashed|exited)"):
        npuprof.run(tiny(), output="kept é")

    assert npuprof.load("kept é").runs["run_id"].tolist() == list(range(7))


def test_a_hang_is_stopped_and_keeps_every_finished_run(stand_in, monkeypatch):
    log, ticks = stand_in(fault="hang", at=3), count()
    # A clock that stands still until the hang has begun.
    monkeypatch.setattr(channel, "time", SimpleNamespace(monotonic=lambda: next(ticks) if log.exists() else 0))

    with pytest.raises(CollectError, match="no answer for 5 s"):
        npuprof.run(tiny(), settings={"timeout_s": 5}, output="p")

    assert npuprof.load("p").runs["run_id"].tolist() == [0, 1, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_ends_a_run_that_never_would(stand_in):
    log = stand_in(fault="hang", at=9)
    command = [sys.executable, "-m", "npuprof", "run", tiny(), "-o", "p"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (log.is_file() and log.read_text()):
            time.sleep(0.02)

        process.send_signal(signal.SIGINT)

        assert "The 9 finished runs are in p" in process.communicate(timeout=120)[1]
    with pytest.raises(ProcessLookupError):
        os.kill(int(log.read_text()), 0)


@pytest.mark.skipif(
    "NPUPROF_NPU_PYTHON" not in os.environ,
    reason="set NPUPROF_NPU_PYTHON to the command of a Python that has npuprof and Intel's NPU compiler",
)
def test_the_real_compiler_estimates_the_sample(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SAMPLES.parent))  # Wine cannot split a list of folders at its colons
    python = [*shlex.split(os.environ["NPUPROF_NPU_PYTHON"]), "-m", "npuprof"]
    for suffix in (".xml", ".bin"):  # relative paths mean the same under Wine
        Path(f"modèle 1{suffix}").write_bytes((SAMPLES / f"model{suffix}").read_bytes())

    for words in (
        ["run", "modèle 1.bin", "--target", "intel-npu-4000", "--set", "tiles=6", "--set", "estimate=true", "-o", "p"],
        ["import", "p/raw", "-o", "again"],
        ["report", "p", "--html", "-o", "r.html"],
        ["export", "p", "-o", "t.pftrace"],
    ):
        result = subprocess.run([*python, *words], stdin=subprocess.DEVNULL, capture_output=True, timeout=900)
        assert result.returncode == 0, result.stderr

    total_us = json.loads(Path("p/raw/schedule.json").read_bytes())["taskStatistics"]["total duration"]
    for profile in map(npuprof.load, ("p", "again")):
        assert profile.runs["duration_ns"].tolist() == [round(total_us * 1000)]
        assert profile.layers["cores"].max() == 6
    page_data = re.search(rb'id="page-data">([^<]*)', Path("r.html").read_bytes())[1]
    assert b"residual_0/conv_a" in gzip.decompress(base64.b64decode(page_data))
    assert b"residual_0/conv_a" in Path("t.pftrace").read_bytes()
