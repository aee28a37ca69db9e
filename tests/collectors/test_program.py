"""`npuprof run -- COMMAND`, with real programs."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import npuprof
from npuprof.api.command import record_command
from npuprof.collectors.program import reading
from npuprof.errors import CollectError, InputError
from tests.collectors.test_record import onnx_file
from tests.support import ROOT, wait_until

SESSION = """
import os, sys
import numpy, onnxruntime
session = onnxruntime.InferenceSession("dense.onnx", providers=["CPUExecutionProvider"])
def infer(times=1):
    for _ in range(times):
        session.run(None, {"x": numpy.ones((8, 64), "f")})
"""


@pytest.fixture
def no_peaks(monkeypatch):
    monkeypatch.setattr(reading._PeakFinder, "_measure", lambda self, load: None)


def program(text, python=sys.executable):
    onnx_file()
    Path("app.py").write_text(text)
    return [python, "app.py"]


def test_the_program_keeps_its_input_output_and_status(cli):
    rest = """
import npuprof
with npuprof.span("[red]reading"):
    print(sys.stdin.read(), sys.argv[1:])
infer(30)
sys.exit(7)
"""
    result = cli("run", "-o", "out", "--", *program(SESSION + rest), "--debug", "a b", stdin="typed", status=7)

    assert result.stdout == "typed ['--debug', 'a b']\n"
    assert all(part in result.stderr for part in ("model dense.onnx", "span [red]reading", "the rest"))
    profile = npuprof.load("out")
    assert (len(profile.runs), profile.spans["name"].tolist()) == (30, ["[red]reading"])
    assert profile.target.macs_per_s > 0
    assert "of the program's" in "".join(profile.alerts)


def test_telemetry_is_off_and_the_users_own_start_up_runs(monkeypatch, capfd):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("mine = True")
    monkeypatch.setenv("PYTHONPATH", "site")
    facts = "os.environ['ORT_DISABLE_TELEMETRY'], sys.modules['openvino_telemetry'], sitecustomize.mine, sys.path"
    subprocess.run([sys.executable, "-c", "import sys; print(1, None, True, sys.path)"], check=True)
    expected = capfd.readouterr().out

    recording = record_command([sys.executable, "-c", f"import os, sys, sitecustomize; print({facts})"])

    assert capfd.readouterr().out == expected
    assert (recording.exit_status, recording.profiles) == (0, [])
    assert "No model ran" in recording.notes[0]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to signal")
def test_ctrl_c_keeps_what_finished():
    command = program(SESSION + "infer(3); open('ready', 'w'); import time; time.sleep(60)")
    words = [sys.executable, "-m", "npuprof", "run", "-o", "out", "--", *command]
    with subprocess.Popen(words, stderr=subprocess.PIPE, start_new_session=True) as process:
        wait_until(Path("ready").exists)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate(timeout=60)

    assert process.returncode == 128 + signal.SIGINT
    assert npuprof.load("out").ops["run_id"].nunique() == 3


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_forked_children_and_a_killed_program_lose_no_run(no_peaks):
    rest = """
if os.fork() == 0:
    infer(4)
    os._exit(0)
os.wait()
infer(27)
os.kill(os.getpid(), 9)
"""
    with pytest.raises(CollectError, match=r"status 137\. What it had finished is in"):
        npuprof.run(program(SESSION + rest))

    profile = npuprof.load()
    assert (len(profile.runs), profile.ops["run_id"].nunique()) == (31, 21)


def test_an_old_python_needs_no_npuprof(monkeypatch):
    python = os.environ.get("NPUPROF_PYTHON38") or pytest.skip("NPUPROF_PYTHON38 is not set")
    monkeypatch.delenv("PYTHONPATH")

    recording = record_command(program("import sys; sys.exit(4 + len(sys._npuprof_journals))", python))

    assert recording.exit_status == 5


def test_a_second_provider_in_an_environment_of_its_own(monkeypatch):
    python = os.environ.get("NPUPROF_ORT_OPENVINO_PYTHON") or pytest.skip("NPUPROF_ORT_OPENVINO_PYTHON is not set")
    monkeypatch.delenv("PYTHONPATH")
    text = SESSION.replace('"CPUExecutionProvider"', '("OpenVINOExecutionProvider", {"device_type": "CPU"})')

    profile = npuprof.run(program(text + "infer(3)", python))

    assert set(profile.ops["engine"]) == {"OpenVINO"}


def printing(variable, log, sleep_s=0):
    """A program in any language, whose runtime prints its profile only if the variable is set."""
    return [
        "sh",
        "-c",
        f'seq 30000; sleep $1; test -n "${variable}" && cat "$0"; echo warning >&2; exit 4',
        str(log),
        str(sleep_s),
    ]


def test_a_rockchip_programs_log_is_read_and_passed_on(corpus, capfd):
    log = corpus / "public" / "rknn" / "hw_rk3588_yolov8n_1920x1920_core0.txt"

    recording = record_command(printing("RKNN_LOG_LEVEL", log, 0.5), target="rk3588")

    output = capfd.readouterr()
    assert (recording.exit_status, output.err) == (4, "warning\n")
    assert output.out.split() == [*map(str, range(1, 30001)), *log.read_text().split()]
    assert recording.profile.latency == npuprof.load(log, target="rk3588").latency
    assert recording.wall_time.set_index("kind")["duration_ns"]["model"] == recording.profile.latency.duration_ns


def test_a_verisilicon_programs_log_is_read(corpus):
    log = corpus / "public" / "verisilicon" / "hw_imx8mp_yolov3_tiny_51runs.log"

    profile = record_command(printing("VIV_VX_PROFILE", log), target="imx8mp").profile

    assert (len(profile.runs), len(profile.ops)) == (51, 3825)


def test_a_program_that_prints_no_profile_is_told_so():
    recording = record_command(printing("UNSET", ROOT / "README.md"), runtime="rknn")

    assert "printed no rknn profile" in recording.notes[0]


def test_mistakes_are_refused_before_the_program_starts():
    command = program("open('started', 'w')")
    for arguments, problem in (
        ({"model": ["no-such-program", "x"]}, "There is no program"),
        ({"model": ["dense.onnx", "dense.onnx"]}, "Give one model file"),
        ({"model": command, "target": "ethos-u55-128"}, "not a command"),
        ({"model": command, "settings": {"profiled_runs": 0}}, "at least 1"),
    ):
        with pytest.raises(InputError, match=problem):
            npuprof.run(**arguments)
    assert not Path("started").exists()


@pytest.mark.parametrize("threads", [None, "3"])
def test_the_program_has_the_users_own_setting_for_numpys_threads(cli, monkeypatch, threads):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    shown = "import os; print(os.getenv('OPENBLAS_NUM_THREADS'))"

    result = cli("run", "--", sys.executable, "-c", shown, env=threads and {"OPENBLAS_NUM_THREADS": threads})

    assert result.stdout == f"{threads}\n"
