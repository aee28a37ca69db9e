"""No command opens a connection. Each runs under strace, in a network namespace of its own that has no way out.

The vendors' telemetry is switched off here, as in every test. That npuprof switches it off by itself is tested with
stand-ins for the runtimes, beside their collectors.
"""

import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.collectors.test_ssh import write_onnx
from tests.support import SAMPLES

PASSED_ON = ("PATH", "PYTHONPATH", "LANG", "LD_LIBRARY_PATH", "ORT_DISABLE_TELEMETRY")
# A name can also be looked up through systemd's socket, which is a file and so is outside any network namespace.
OUTWARD = re.compile(r"AF_INET|/run/systemd/resolve")
HARMLESS_IN_HOME = re.compile(
    r"intel/openvino_telemetry$|\.(cache|config)/(matplotlib|fontconfig)/|\.keras/keras\.json"
)
TFLITE, IR, LOGS = SAMPLES / "model.tflite", SAMPLES / "model.xml", SAMPLES / "captures/rknn"
FEW_RUNS = ("--runs", "3", "--warmup", "1")
BOTH_RUNTIMES = """
import numpy, onnxruntime, openvino
image = numpy.ones((1, 32, 28, 28), "float32")
onnxruntime.InferenceSession("model.onnx").run(None, {"0": image})
openvino.Core().compile_model("model.onnx", "CPU")(image)
"""
RECORDS_AND_REPORTS = f"""
import npuprof
with npuprof.record() as recording:
    exec({BOTH_RUNTIMES!r})
assert len(recording.profiles) == 2, recording.notes
recording.busiest.to_html("recorded.html")
"""
ONNX2TF = ("NPUPROF_ONNX2TF_PYTHON", "NPUPROF_QUANTIZER_PYTHON")
# By name: the variables that a command needs, and its words.
COMMANDS = {
    "openvino": ((), ["run", IR, *FEW_RUNS]),
    "onnxruntime": ((), ["run", "model.onnx", "--runtime", "onnxruntime", *FEW_RUNS]),
    "vela": ((), ["run", TFLITE, "--target", "ethos-u65-256"]),
    "qualcomm": ((), ["run", "model.onnx", "--target", "sc8480xp", "--prepare"]),
    "program": ((), ["run", "--", sys.executable, "-c", BOTH_RUNTIMES]),
    "import": ((), ["import", LOGS]),
    "report": ((), ["report", LOGS, "-o", "page.html"]),
    "export": ((), ["export", LOGS, "-o", "trace.pftrace"]),
    "diff": ((), ["diff", IR, IR, "--captures", "1", *FEW_RUNS, "-o", "page.html"]),
    "summarize": ((), ["summarize", SAMPLES.parent / "tests/npuprof/data/version-1-stacks", "--plot", "trend.png"]),
    "compare": ((), ["compare", TFLITE, "--target", "ethos-u55-128", "--target", "cpu", *FEW_RUNS, "-o", "page.html"]),
    "tune-vela": ((), ["tune", TFLITE, "--target", "ethos-u55-128"]),
    "tune-onnxruntime": ((), ["tune", "model.onnx", "--runtime", "onnxruntime", "--captures", "2"]),
    "tune-openvino": ((), ["tune", "model.onnx", "--runtime", "openvino", "--captures", "2"]),
    "targets": ((), ["targets"]),
    "doctor": ((), ["doctor"]),
    "onnx2tf": (ONNX2TF, ["run", "model.onnx", "--target", "ethos-u65-256", "--prepare"]),
    "rknn": (("NPUPROF_RKNN_PYTHON",), ["run", "model.onnx", "--target", "rk3588"]),
    "gxnpuc": (("NPUPROF_GXNPUC",), ["run", SAMPLES / "models/gxnpuc/config.yaml"]),
}


@cache
def isolating_words():
    if sys.platform != "linux" or not (shutil.which("unshare") and shutil.which("strace")):
        return None
    words = ["unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)]
    trial = subprocess.run([*words, "strace", "-o", os.devnull, "true"], capture_output=True)
    return None if trial.returncode else words


def connections_of(*words):
    """The calls by which Python, given these words, or anything that it started, tried to reach an address."""
    isolating = isolating_words() or pytest.skip("needs strace, and a network namespace from unshare")
    for name in ("home/intel", "tmp"):
        Path(name).mkdir(parents=True)
    Path("home/intel/openvino_telemetry").write_text("0")
    variables = {name: value for name, value in os.environ.items() if name in PASSED_ON or name.startswith("NPUPROF_")}
    variables |= {"HOME": str(Path("home").absolute()), "TMPDIR": str(Path("tmp").absolute())}
    tracing = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", "calls.txt"]
    write_onnx()
    command = [*isolating, *tracing, sys.executable, *map(str, words)]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return list(filter(OUTWARD.search, Path("calls.txt").read_text().splitlines()))


def assert_nothing_is_kept_to_send_later():
    """Telemetry that finds no network keeps its events, or an id for the machine, in the home folder."""
    kept = [path.relative_to("home").as_posix() for path in Path("home").rglob("*") if path.is_file()]
    assert [name for name in kept if not HARMLESS_IN_HOME.match(name)] == []


def test_a_connection_from_a_child_process_would_be_seen():
    to_itself = "import socket; socket.socket().connect_ex(('127.0.0.1', 9))"  # the namespace's own loopback
    assert len(connections_of("-c", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {to_itself!r}])"))


def test_recording_in_both_runtimes():
    assert connections_of("-c", RECORDS_AND_REPORTS) == []
    assert_nothing_is_kept_to_send_later()
    assert_pages_may_fetch_nothing()


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command(name):
    needed, words = COMMANDS[name]
    if missing := [variable for variable in ("NPUPROF_SLOW", *needed) if not os.environ.get(variable)]:
        pytest.skip(f"{missing[0]} is not set")

    assert connections_of("-m", "npuprof", *words) == []
    assert_nothing_is_kept_to_send_later()
    assert_pages_may_fetch_nothing()


def assert_pages_may_fetch_nothing():
    """The browser enforces a page's policy, whatever its scripts or a model's names ask for."""
    for page in Path().rglob("*.html"):
        (policy,) = re.findall(r'"Content-Security-Policy" content="([^"]*)"', page.read_text(encoding="utf-8"))
        rules = {name: sources for name, *sources in map(str.split, filter(str.strip, policy.split(";")))}
        assert rules["default-src"] == ["'none'"]
        assert [
            one for sources in rules.values() for one in sources if not re.match("'(?!self)|data:|blob:", one)
        ] == []
