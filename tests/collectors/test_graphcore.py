import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import npuprof
from npuprof import NpuprofError
from tests.support import ROOT

STAND_IN = Path(__file__).parent / "data/graphcore"
TRAIN = [sys.executable, str(STAND_IN / "train.py")]
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="the Poplar SDK is for Linux")


@pytest.fixture(autouse=True)
def sdk(isolated, tmp_path, monkeypatch):
    """The stand-in's pva, awkward folder names, and a check that no scratch file stays."""
    scratch, home = tmp_path / "tëmp dir", tmp_path / "my prøject"
    scratch.mkdir()
    home.mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(STAND_IN)]))
    yield
    assert not list(scratch.iterdir())


def seen():
    return json.loads(Path("seen.json").read_text())


def test_the_program_runs_here_with_profiling_on(cli):
    environment = {"POPLAR_ENGINE_OPTIONS": '{"debug.allowOutOfMemory": "false"}', "POPXL_CACHE_DIR": "cache"}
    result = cli("run", "--target", "ipu", "-o", "out", "--", *TRAIN, 0, "fromIr=good", env=environment)
    assert "epoch 1" in result.stderr
    assert "epoch" not in result.stdout and "chatter" not in result.stdout
    assert seen()["options"]["autoReport.all"] == "true"
    assert seen()["options"]["debug.allowOutOfMemory"] == "false"
    assert "POPXL_CACHE_DIR" not in seen()["variables"]
    profile = npuprof.load("out")
    assert profile.latency.duration_ns == 1000
    assert profile.runs["warmup"].tolist() == [True, False, False]
    assert npuprof.load("out/raw").ops.equals(profile.ops)
    assert Path("out/raw/profile.pop").exists()


def test_an_old_report_in_the_users_folder_is_not_taken_for_a_new_one(monkeypatch):
    monkeypatch.setenv("POPLAR_ENGINE_OPTIONS", '{"autoReport.directory": "reports"}')
    assert npuprof.run([*TRAIN, "0", "a=good"], target="ipu").latency.cycles == 1000
    with pytest.raises(NpuprofError, match="left no profile"):
        npuprof.run([*TRAIN, "0"], target="ipu")
    assert Path("reports/a/profile.pop").exists()


def test_several_engines_are_all_kept():
    profile = npuprof.run([*TRAIN, "0", "a=good", "b=oversized"], target="ipu", settings={"engine": "a"})
    assert profile.latency.cycles == 1000
    assert "b.pop" in profile.captured.raw


def test_without_pva_the_program_is_not_started(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    with pytest.raises(NpuprofError, match="was not started"):
        npuprof.run([*TRAIN, "0", "a=good"], target="ipu", settings={"python": sys.executable})
    assert not Path("seen.json").exists()


def test_bad_options_and_commands(monkeypatch):
    with pytest.raises(NpuprofError, match="no program 'no-such-program'"):
        npuprof.run(["no-such-program", "x"], target="ipu")
    monkeypatch.setenv("POPLAR_ENGINE_OPTIONS", "{debug}")
    with pytest.raises(NpuprofError, match="must be a JSON object"):
        npuprof.run([*TRAIN, "0"], target="ipu")


def test_a_failed_program_is_an_error_and_its_profile_is_kept():
    with pytest.raises(NpuprofError, match="exited with status 3"):
        npuprof.run([*TRAIN, "3", "a=oversized"], target="ipu")
    assert "Out of memory" in " ".join(npuprof.load().notes)


def test_a_profile_that_pva_cannot_read_is_kept():
    with pytest.raises(NpuprofError, match="malformed"):
        npuprof.run([*TRAIN, "0", "a=junk"], target="ipu")
    assert len(list(Path("npuprof-out").glob("*/a/profile.pop"))) == 1


@posix_only
def test_a_hung_program_is_stopped():
    with pytest.raises(NpuprofError, match="had not finished"):
        npuprof.run([*TRAIN, "hang", "a=good"], target="ipu", settings={"timeout_s": 2})
    with pytest.raises(ProcessLookupError):
        os.kill(seen()["pid"], 0)


@posix_only
def test_ctrl_c_ends_the_training_and_reads_its_profile():
    command = [sys.executable, "-m", "npuprof", "run", "--target", "ipu", "--", *TRAIN, "hang", "a=good"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 - a background job ignores it
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=restore) as process:
        while process.poll() is None and not Path("seen.json").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        process.wait(120)
    profile = npuprof.load()
    assert profile.latency.cycles == 1000
    assert "was interrupted" in " ".join(profile.notes)
