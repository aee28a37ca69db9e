"""Whenever a command is stopped, what is on disk is whole or says that it is not, and the command works again."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import npuprof
from npuprof import NpuprofError
from npuprof.api import compare
from npuprof.collectors.host.worker import Worker
from npuprof.collectors.host.workspace import Workspace
from npuprof.collectors.program import reading
from npuprof.storage.claiming import clear_away
from tests.collectors.test_ssh import write_onnx
from tests.npuprof.test_ownership import files_in, files_of, profile
from tests.support import SAMPLES, is_running, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
CHANGES = ("mkdir", "rmdir", "unlink", "link", "replace", "rename")
RUNS_THEN_WAITS = """
import os, time, numpy, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
for _ in range(7):
    session.run(None, {"0": numpy.ones((1, 32, 28, 28), "float32")})
print(os.getpid(), flush=True)
time.sleep(60)
"""


def layer_in(folder):
    try:
        return npuprof.load(folder).captured.ops["name"][0]
    except NpuprofError:
        return None


def states_while_saving(monkeypatch, **options):
    """Copies of the folder `p` as it is before each change to it, which is what `kill -9` would leave."""
    states, is_copying = [], False

    def watched(change):
        def call(*arguments, **keywords):
            nonlocal is_copying
            if not is_copying and Path("p").exists():
                is_copying = True
                states.append(shutil.copytree("p", Path(f"state-{len(states)}")))
                is_copying = False
            return change(*arguments, **keywords)

        return call

    with monkeypatch.context() as patched:
        for name in CHANGES:
            patched.setattr(os, name, watched(getattr(os, name)))
        profile("new").save("p", **options)
    return list({frozenset(files_in(state)): state for state in states}.values())


def test_a_replacement_has_a_whole_profile_at_every_step_and_can_be_made_again(monkeypatch):
    profile("old").save("p")

    states = states_while_saving(monkeypatch, force=True)

    found = [layer_in(state) or layer_in(state / "npuprof-unfinished") for state in states]
    assert set(found) == {"old", "new"}
    for state in states:
        profile("again").save(state, force=True)
        assert files_in(state) == files_of("again")


def test_a_folder_that_was_never_finished_does_not_open_as_a_vendors_files(monkeypatch):
    states = states_while_saving(monkeypatch)

    unfinished = [state for state in states if files_in(state) and "manifest.json" not in files_in(state)]
    assert any("ops.parquet" in files_in(state) for state in unfinished)
    for state in unfinished:
        with pytest.raises(NpuprofError, match="is damaged"):
            npuprof.load(state)
        clear_away(state)
        assert not state.exists()


def test_ctrl_c_waits_until_a_replacement_is_in_place(monkeypatch):
    profile("old").save("p")
    link = os.link
    monkeypatch.setattr(os, "link", lambda *paths: (signal.raise_signal(signal.SIGINT), link(*paths)))

    with pytest.raises(KeyboardInterrupt):
        profile("new").save("p", force=True)

    assert files_in("p") == files_of("new")


def test_an_export_removes_the_temporary_file_of_a_killed_one_but_not_of_a_live_one():
    with subprocess.Popen(["true"]) as ended:
        pass
    live = f".ops.csv.{os.getppid()}.partial"
    for name in (f".ops.csv.{ended.pid}.partial", live):
        Path(name).write_text("half")

    profile("new").export("ops.csv")

    assert files_in(".") == {"ops.csv", live}


@pytest.mark.parametrize("way", ["record", "command"])
def test_a_killed_recording_is_saved_beside_the_old_profile_and_leaves_nothing_running(way, tmp_path):
    write_onnx()
    profile("old").save("p")
    (scratch := tmp_path / "tmp").mkdir()
    inside = f"import npuprof\nwith npuprof.record(output='p', force=True): exec({RUNS_THEN_WAITS!r})"
    wrapped = ["-m", "npuprof", "run", "-o", "p", "--force", "--", sys.executable, "-c", RUNS_THEN_WAITS]
    command = [sys.executable, *(["-c", inside] if way == "record" else wrapped)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        program = int(process.stdout.readline())
        process.kill()

    wait_until(lambda: not any(scratch.glob("npuprof-*")) and not is_running(program))
    kept = npuprof.load("p/npuprof-unfinished")
    assert (len(kept.runs), kept.captured.stopped_early, layer_in("p")) == (7, True, "old")


def test_a_failure_names_a_temporary_folder_that_is_full(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4000))

    with pytest.raises(OSError, match="No space") as failure, Workspace(), Workspace():
        raise OSError(errno.ENOSPC, "No space left on device")

    (note,) = failure.value.__notes__
    assert "has only 4 kB free" in note.replace(".00", "")


def journal_of_one_model(monkeypatch, meanwhile=lambda: None):
    def read(*_):
        meanwhile()
        return reading.Recorded([reading.RecordedModel(profile("new").captured, None, [])], None, [])

    monkeypatch.setattr(reading, "read_journal", read)


def test_a_second_ctrl_c_does_not_cost_a_recording(monkeypatch):
    journal_of_one_model(monkeypatch, lambda: signal.raise_signal(signal.SIGINT))

    with pytest.raises(KeyboardInterrupt), npuprof.record():
        pass

    assert npuprof.load().layers["layer"].tolist() == ["new"]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [(KeyboardInterrupt(), ["old", "new"]), (ValueError(), ["old", "new"]), (SystemExit(0), ["new", None])],
)
def test_only_a_program_that_ends_well_replaces_a_profile(monkeypatch, ending, expected):
    journal_of_one_model(monkeypatch)
    profile("old").save("p")

    with pytest.raises(type(ending)), npuprof.record(output="p", force=True):
        raise ending

    assert [layer_in("p"), layer_in("p/npuprof-unfinished")] == expected


def test_an_interrupted_compare_keeps_the_targets_that_had_finished(monkeypatch):
    def one_then_ctrl_c(requests, *_):
        for name in itertools.islice(requests, 1):
            yield name, profile("first").save("finished")
            raise KeyboardInterrupt

    monkeypatch.setattr(compare, "run_apart", one_then_ctrl_c)
    with pytest.raises(KeyboardInterrupt) as stopped:
        npuprof.compare(SAMPLES / "model.tflite", ["ethos-u55-128", "ethos-u65-256"])

    (kept,) = Path("npuprof-out").iterdir()
    assert layer_in(kept) == "first"
    assert stopped.value.__notes__ == [f"ethos-u55-128 had finished. To use it again, give `compare` {kept}"]


@pytest.mark.parametrize(("timed_runs", "kept_runs"), [(0, 9), (2, 2)])
def test_an_interrupted_run_says_so_and_has_its_models_graph(monkeypatch, timed_runs, kept_runs):
    """Until ONNX Runtime has made a timed run, those of its profiled session are all that there is."""

    def stop_early(worker, take):
        for _ in range(1 + timed_runs):  # the first message is the profile
            take(worker.receive())
        raise KeyboardInterrupt

    monkeypatch.setattr(Worker, "follow", stop_early)
    with pytest.raises(KeyboardInterrupt):
        npuprof.run(write_onnx(), runtime="onnxruntime", runs=9, warmup=0, settings={"threads": 1})

    kept = npuprof.load().captured
    assert (len(kept.runs), kept.stopped_early) == (kept_runs, True)
    assert "model_graph.json" in kept.raw
