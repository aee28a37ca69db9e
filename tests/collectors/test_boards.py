"""What a capture on a board does whatever the link, through the stand-ins for adb and for Rockchip's library."""

import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

import npuprof
from npuprof.collectors.agent.protocol import GREETING, encode
from npuprof.collectors.host import sensors, worker
from npuprof.collectors.host.model_files import files_of
from npuprof.collectors.host.workspace import Workspace
from npuprof.collectors.remote import model_cache
from npuprof.collectors.remote.board import connected
from npuprof.collectors.remote.links import link_to
from npuprof.errors import CollectError, DeadlineError, InputError
from tests.collectors.boards import ADB, write_program
from tests.collectors.test_rknn_runtime import library, write_model  # noqa: F401
from tests.fuzz_cases import worker_protocol
from tests.parsers.rknn_tables import ROWS, table
from tests.support import is_running, wait_until

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs Linux and a C compiler"
)
# All that a board is expected to have. NPUPROF_BOARD_TOOLS may name a folder with BusyBox's or Android's own.
TOOLS = "sh cat chmod df du find head id ls mkdir mv printf rm sleep stty tail touch tr uname wc kill".split()  # noqa: SIM905
SENSORS = {
    "class/devfreq/fdab0000.npu/cur_freq": "800000000",
    "class/devfreq/fdab0000.npu/load": "100@800000000Hz",
    "class/devfreq/dmc/cur_freq": "2112000000",
    "class/devfreq/dmc/load": "30@2112000000Hz",
    "kernel/debug/rknpu/load": "NPU load:  Core0: 12%, Core1:  0%,",
    "class/thermal/thermal_zone0/type": "npu-thermal",
    "class/thermal/thermal_zone0/temp": "61500",
    "devices/system/cpu/cpufreq/policy0/scaling_cur_freq": "408000",
    "devices/system/cpu/cpufreq/policy4/scaling_cur_freq": "2256000",
}
READINGS = {
    "NPU clock": 800e6,
    "DDR clock": 2112e6,
    "DDR load": 30,
    "NPU core 0 load": 12,
    "NPU core 1 load": 0,
    "NPU temperature": 61.5,
    "CPU clock": 2256e6,
}


@dataclass
class Device:
    home: Path
    tools: Path
    listing: Path
    sys: Path

    @property
    def models(self):
        return sorted(path.name for path in self.home.glob(".cache/npuprof-board/models/*/*"))

    def replace_tool(self, name, script):
        (self.tools / name).unlink(missing_ok=True)
        write_program(self.tools / name, script)

    def run(self, model=None, **options):
        return npuprof.run(model or write_model(), **{"on": "adb", "runs": 4, "warmup": 1} | options)


@pytest.fixture
def device(library, tmp_path, monkeypatch):  # noqa: F811
    device = Device(*(tmp_path / name for name in ("home", "tools", "devices.txt", "sys")))
    device.home.mkdir()
    device.listing.write_text("SERIAL1 device")
    python = os.environ.get("NPUPROF_PYTHON38", sys.executable)
    write_program(device.tools / "python3", f'exec {shlex.quote(python)} -I -S "$@"')
    for name in TOOLS:
        if found := shutil.which(name, path=os.environ.get("NPUPROF_BOARD_TOOLS")):
            (device.tools / name).symlink_to(found)
    for name, text in SENSORS.items():
        (device.sys / name).parent.mkdir(parents=True, exist_ok=True)
        (device.sys / name).write_text(f"{text}\n")
    (tmp_path / "table.txt").write_text(table())
    write_program(tmp_path / "bin/adb", f'exec {shlex.join([sys.executable, "-I", "-S", str(ADB)])} "$@"')
    variables = {
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "ADB_DEVICES": device.listing,
        "ADB_HOME": device.home,
        "ADB_PATH": device.tools,
        "LD_LIBRARY_PATH": library.parent,
        "STAND_IN_TABLE": tmp_path / "table.txt",
        "STAND_IN_EVENTS": tmp_path / "events.txt",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(sensors, "SYS", str(device.sys))
    return device


def readings_of(profile):
    readings = profile.sensors[profile.sensors["name"] != "CPU load"]
    return dict(zip(readings["name"], readings["value"], strict=True))


@pytest.mark.parametrize("protocol", ["", "old"])
def test_a_rockchip_model_gets_its_layers_and_the_clock_that_was_read(device, monkeypatch, protocol):
    monkeypatch.setenv("ADB_OLD", protocol)
    path = Path(write_model())
    path.write_bytes(path.read_bytes().replace(b"WEIGHTS", b"\r\n\x03\x04\x11\x1a\xff"))

    device.run(path, target="rk3588", output="out")

    profile = npuprof.load("out")
    assert profile.runs["duration_ns"].tolist() == [2_000_000] * 5
    assert len(profile.ops) == 5 * len(ROWS)
    assert readings_of(profile) == READINGS
    assert (profile.target.clock_hz, profile.captured.source_of("sensors.value")) == (800e6, "measured")
    assert not any("assumed" in note or "implies" in note for note in profile.notes)
    assert next(device.home.rglob("model.rknn")).read_bytes() == path.read_bytes()


def test_a_stated_clock_wins_and_a_capture_on_the_board_itself_is_sampled_too(device):
    profile = device.run(on=None, clock="500MHz")

    assert (profile.target.clock_hz, readings_of(profile)) == (500e6, READINGS)


def test_a_clock_that_falls_during_the_runs_is_in_the_table_on_the_runs_own_time(device, monkeypatch):
    def fall():
        events = Path(os.environ["STAND_IN_EVENTS"])
        wait_until(lambda: events.exists() and events.read_text().count("in-flight") > 100)
        (device.sys / "lower").write_text("300000000\n")
        (device.sys / "lower").replace(device.sys / "class/devfreq/fdab0000.npu/cur_freq")

    threading.Thread(target=fall, daemon=True).start()
    profile = device.run(runs=250, settings={"layers": False})

    clock = profile.sensors[profile.sensors["name"] == "NPU clock"]
    assert clock["value"].unique().tolist() == [800e6, 300e6]
    assert clock["start_ns"][clock["value"] == 300e6].min() > profile.runs["start_ns"][99]


@pytest.mark.parametrize("protocol", ["", "old"])
def test_a_program_needs_only_a_shell_and_its_status_survives_any_adb(device, monkeypatch, protocol):
    monkeypatch.setenv("ADB_OLD", protocol)
    (device.tools / "python3").unlink()
    write_program(device.home / "app", '[ "$RKNN_LOG_LEVEL" = 4 ] && cat "$STAND_IN_TABLE"; sleep 0.1; exit $1')

    profile = device.run(["./app", "0"], target="rk3588")

    assert len(profile.ops) == len(ROWS)
    assert (profile.target.clock_hz, readings_of(profile)) == (800e6, READINGS)
    assert not any("assumed" in note or "implies" in note for note in profile.notes)
    with pytest.raises(CollectError, match=r"exited with status 7. What it had finished is in"):
        device.run(["./app", "7"], target="rk3588")


def test_a_clock_that_falls_beside_a_program_is_found_throttled(device):
    clock = device.sys / "class/devfreq/fdab0000.npu/cur_freq"
    write_program(device.home / "app", f'sleep 0.1; echo 300000000 >{clock}; sleep 0.8; cat "$STAND_IN_TABLE"')

    findings = device.run(["./app"], target="rk3588").findings

    assert "NPU clock fell from 800 MHz to 300 MHz" in findings["title"][findings["cause"] == "throttled"].item()


def test_ctrl_c_reaches_the_program_and_what_it_then_prints_is_kept(device):
    write_program(device.home / "app", """trap 'cat "$STAND_IN_TABLE"; exit 9' INT; echo ready; sleep 60""")
    command = [sys.executable, "-m", "npuprof", "run", "--on", "adb", "--runtime", "rknn", "-o", "out", "--", "./app"]

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(signal.SIGINT)
        process.communicate()

    assert (process.returncode, len(npuprof.load("out").ops)) == (9, len(ROWS))


def test_a_scratch_folder_that_a_reboot_left_is_removed_and_a_live_one_is_not(device):
    root = device.home / ".cache/npuprof-board"
    for name in ("run-99999999-dead", f"run-{os.getpid()}-live"):
        (root / name).mkdir(parents=True)
        os.utime(root / name, (0, 0))

    with Workspace() as workspace, connected(link_to("adb"), workspace):
        pass

    assert sorted(path.name for path in root.iterdir()) == ["models", f"run-{os.getpid()}-live"]


def test_on_android_the_table_is_taken_from_the_programs_own_lines_in_logcat(device):
    write_program(device.home / "app", "echo $$ >pid")
    device.replace_tool("logcat", '[ "$4" = "--pid=$(cat pid)" ] && cat "$STAND_IN_TABLE"')

    assert len(device.run(["./app"], runtime="rknn").ops) == len(ROWS)


@pytest.mark.parametrize("protocol", ["", "old"])
def test_a_crash_is_told_from_a_lost_connection(device, monkeypatch, protocol):
    monkeypatch.setenv("ADB_OLD", protocol)
    device.replace_tool("python3", 'case $2 in *version*) echo version=3.9 ;; *) echo "no room" >&2; exit 255 ;; esac')

    with pytest.raises(CollectError, match="librknnrt exited with status 255: no room"):
        device.run()


def test_a_hung_worker_is_ended_though_its_sensors_still_report(device):
    hang = "import sys,time; sys.stdout.buffer.write({!r}); sys.stdout.flush()\nwhile 1: sys.stdout.buffer.write({!r}); sys.stdout.flush(); time.sleep(0.05)"  # noqa: E501
    (device.home / "hang.py").write_text(hang.format(GREETING, encode("sensors", [1, {}])))
    start = (
        f'echo $$ >"$HOME/pid"; trap "" TERM; sleep 60 & echo $! >"$HOME/child"; exec {sys.executable} "$HOME/hang.py"'
    )
    device.replace_tool("python3", f"case $2 in *version*) echo version=3.9 ;; *) {start} ;; esac")

    with pytest.raises(DeadlineError, match=r"gave no answer for 0.5 s"):
        device.run(settings={"timeout_s": 0.5})
    wait_until(lambda: not any(is_running(int((device.home / name).read_text())) for name in ("pid", "child")), 10)


def test_the_cache_drops_the_model_that_was_used_longest_ago_and_mends_a_short_one(device, monkeypatch, capsys):
    monkeypatch.setattr(model_cache, "LIMIT_BYTES", 250_000)

    def place(name):
        Path(name).write_bytes(name.encode() * 100_000)
        with Workspace() as workspace, connected(link_to("adb"), workspace) as board:
            placed = Path(board.place(Path(name).absolute()))
        for entry in placed.parent.parent.iterdir():  # some tools sort by whole seconds
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        return placed

    for name in "aba":
        place(name)
    place("c").write_bytes(b"")
    assert (device.models, capsys.readouterr().err.count("Sending")) == (["a", "c"], 3)
    assert place("c").read_bytes() == b"c" * 100_000


@pytest.mark.parametrize(
    ("tool", "script", "message"),
    [
        ("python3", None, "has no python3 on its PATH"),
        ("python3", "echo version=3.7", "is Python 3.7. Name one of 3.8 or later"),
        ("df", "echo '/dev/root 1000 990 10 99% /'", r"disk of the adb device is full: model.rknn needs 16\.8 MB"),
        ("head", "echo 'write error: No space left on device' >&2", "could not store model.rknn.*No space left"),
        ("mkdir", "echo 'Permission denied' >&2; exit 1", r"no folder .* may write to \(Permission denied\)"),
    ],
)
def test_each_thing_that_a_board_lacks_has_its_own_message(device, tool, script, message):
    has_own = subprocess.run([device.tools / "sh", "-c", f"PATH= command -v {tool}"], capture_output=True).stdout
    if has_own:
        pytest.skip(f"this shell has its own {tool}, which no program can replace")
    device.replace_tool(tool, script) if script else (device.tools / tool).unlink()

    with pytest.raises(CollectError, match=message):
        device.run()
    assert device.models == []


def test_a_missing_library_and_a_missing_device_are_named(device, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "no-device")
    with pytest.raises(CollectError, match=r"librknnrt does not load on the adb device: other.so"):
        device.run(settings={"library": "other.so"})
    assert device.models == []
    with pytest.raises(CollectError, match="failed to open rknpu module"):
        device.run()
    with pytest.raises(InputError, match=r"There is no program './absent' on the adb device"):
        device.run(["./absent"], runtime="rknn")


@pytest.mark.parametrize(
    ("listing", "address", "message"),
    [
        ("", "adb", "no devices/emulators found. Check the cable"),
        ("A device\nB device", "adb", "as --on adb://SERIAL"),
        ("A unauthorized", "adb://A", "Allow USB debugging"),
        ("", "adb://127.0.0.1:1", "Connection refused"),
    ],
)
def test_a_device_that_adb_cannot_reach_says_why(device, listing, address, message):
    device.listing.write_text(listing)
    with pytest.raises(CollectError, match=message):
        device.run(on=address)


def test_a_device_on_the_network_is_connected_to(device):
    device.listing.write_text("")
    assert device.run(on="adb://127.0.0.1:5555", settings={"layers": False}).latency.runs == 4


@pytest.mark.parametrize(
    "address",
    [
        *("ssh://-oProxyCommand=id", "ssh://-l@board", "ssh://a b", "ssh://$(id)", "ssh://`id`", "ssh://a;id"),
        *("ssh://board\n", "ssh://me:secret@board", "ssh://board:0", "ssh://board:70000", "ssh://board/path", "ssh://"),
        *("adb://-H", "adb://a|id", "board", ""),
    ],
)
def test_an_address_that_could_be_more_than_a_name_is_refused_before_anything_runs(address, monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", None)
    with pytest.raises(InputError, match="is not a board's address") as refusal:
        npuprof.run(write_model(), on=address)
    assert "secret" not in str(refusal.value)


def test_ssh_gets_the_host_after_its_options_and_no_word_on_host_keys():
    command = link_to("ssh://me@[::1]:2222").command("true") if shutil.which("ssh") else pytest.skip("needs ssh")

    assert command[-7:] == ["-l", "me", "-p", "2222", "--", "::1", "true"]
    assert "host" not in " ".join(command[1:]).lower()


def test_a_compilers_estimate_is_not_passed_off_as_a_boards(device):
    Path("m.onnx").write_bytes(b"\x08\x07\x12\x00")
    with pytest.raises(InputError, match="rknn gives a compiler's estimate, and needs no board"):
        device.run("m.onnx", target="rk3588")


def test_a_model_cannot_name_a_file_outside_its_folder(tmp_path):
    (tmp_path / "model").mkdir()
    for name in ("secret", "model/weights"):
        Path(name).write_text("x")
    names = [b"../secret", b"..\\secret", bytes(tmp_path / "secret")[:127], b"weights", b"absent"]
    Path("model/m.onnx").write_bytes(b"".join(b"\x0a\x08location\x12%c%b" % (len(name), name) for name in names))

    assert list(files_of(tmp_path / "model/m.onnx")) == ["m.onnx", "weights"]


def with_one_odd_value(body, dice):
    if isinstance(body, dict | list) and dice.random() < 0.85:
        key = dice.choice(list(body) if isinstance(body, dict) else range(len(body)))
        body = body.copy()
        body[key] = with_one_odd_value(body[key], dice)
        return body
    return dice.choice([None, 0, -1, 2**40, 2**70, -(2**70), float("nan"), "", "\ud800", b"x", [], {}, [1] * 99, [[0]]])


def test_whatever_a_worker_sends_ends_in_runs_or_in_an_error_of_ours():
    dice, outcomes = random.Random(0), set()
    for _ in range(300):
        kind, body = dice.choice(worker_protocol.FRAMES)
        odd = encode(kind, with_one_odd_value(body, dice))
        outcomes.add(type(worker_protocol.follow(GREETING + odd + worker_protocol.FRAME_BYTES)))

    assert outcomes == {list, CollectError, InputError}


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ([("note", "x")] * 1001, "limit on notes"),
        ([("Run", {"index": 0, "start_ns": 0, "duration_ns": 1, "profile": bytes(2**20)})], "far more than"),
        ([("inputs", [{"name": "x", "shape": [2**29], "element": "float32"}] * 3)], "input values"),
    ],
)
def test_what_a_board_sends_or_asks_for_is_bounded(frames, message, monkeypatch):
    monkeypatch.setattr(worker, "_BOARD_BYTES", 2**19)
    monkeypatch.setattr(worker, "_BOARD_BYTES_PER_RUN", 1)

    assert message in str(worker_protocol.follow(GREETING + b"".join(encode(*one) for one in frames)))
