"""What becomes of the files that users name: each is read, named as left out, or refused with the next step."""

import gzip
import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import npuprof
from npuprof import NpuprofError
from npuprof.collectors import collectors
from npuprof.parsers import formats
from tests.parsers import trinity_files
from tests.support import SAMPLES

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices, signals and file names")
RECORDS = b"name,cycles\nconv,100\n"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"


@pytest.mark.parametrize("fault", [TypeError, KeyError, ValueError, ZeroDivisionError])
def test_a_bug_in_a_parser_is_not_blamed_on_the_file(monkeypatch, fault):
    def parse(files, settings):
        raise fault

    monkeypatch.setitem(formats(), "csv", replace(formats()["csv"], parse=parse))
    Path("a.csv").write_bytes(RECORDS)

    with pytest.raises(fault, match=r"while reading a\.csv"):
        npuprof.load("a.csv")


def test_a_parser_chooses_what_is_kept(monkeypatch):
    csv = formats()["csv"]
    slim = replace(csv, parse=lambda *given: replace(csv.parse(*given), raw={"slim": b"1"}))
    monkeypatch.setitem(formats(), "csv", slim)
    Path("a.csv").write_bytes(RECORDS)

    assert npuprof.load("a.csv").captured.raw == {"slim": b"1"}


@pytest.mark.parametrize("stack", ["vela", "gxnpuc", "intel", "rknn"])
def test_utf_16_gives_the_same_profile(stack):
    Path("wide").mkdir()
    for path in (SAMPLES / "captures" / stack).iterdir():
        data = path.read_bytes()
        Path("wide", path.name).write_bytes(data if b"\0" in data else data.decode().encode("utf-16"))

    assert npuprof.load("wide").layers.equals(npuprof.load(SAMPLES / "captures" / stack).layers)


@pytest.mark.parametrize(
    ("name", "content", "step"),
    [
        ("model.onnx", POINTER, "git lfs pull"),
        ("trace.json", b"<!DOCTYPE html><html>", "download the raw file"),
        ("run.log.gz", gzip.compress(RECORDS, mtime=0), "Unpack it"),
        ("layers.xlsx", b"PK\x03\x04", "Save its sheet as CSV"),
        ("model.pth", b"PK\x03\x04", "Export the model"),
        ("qnn-profiling-data_0.log", bytes(range(251)), "qnn-profile-viewer"),
        ("trace.json", b'{"traceEvents": []}', "ui.perfetto.dev"),
        ("notes.txt", b"it was slow", "table of layers"),
    ],
)
def test_a_file_that_cannot_be_read_gets_the_next_step(name, content, step):
    Path(name).write_bytes(content)

    with pytest.raises(NpuprofError, match=step) as error:
        npuprof.load(name)
    assert "mobilint" not in str(error.value)


def test_a_pointer_is_named_in_run_too():
    Path("model.tflite").write_bytes(POINTER)

    with pytest.raises(NpuprofError, match="Git LFS pointer"):
        npuprof.run("model.tflite", target="ethos-u55-128")


@posix_only
def test_what_a_folder_holds_and_is_not_read_is_named():
    Path("runs/older").mkdir(parents=True)
    for name, content in {
        "1.csv": RECORDS,
        "2.csv": b"",
        "3.csv": POINTER,
        "4.csv": b"junk",
        "README.md": b"x",
    }.items():
        Path("runs", name).write_bytes(content)
    with Path("runs/disk.img").open("wb") as sparse:
        sparse.truncate(5 * 10**9)

    profile = npuprof.load("runs")

    assert profile.latency.cycles == 100
    assert "not read: 2.csv, 3.csv, 4.csv, disk.img, older/." in " ".join(profile.notes)


def test_a_profiles_raw_folder_needs_no_format():
    Path("ops.bin").write_bytes(trinity_files.library_op(b"conv", 1, 1000, 64, 32) * 3)
    first = npuprof.load("ops.bin", format="trinity-ops")
    first.save("p")
    Path("p/raw/mine.csv").write_bytes(RECORDS)

    assert npuprof.load("p/raw").layers.equals(first.layers)


@posix_only
def test_a_device_is_refused_at_once():
    with pytest.raises(NpuprofError, match="zero is a device"):
        npuprof.load("/dev/zero")


@posix_only
def test_names_in_latin_1(monkeypatch):
    name = os.fsdecode("modèle".encode("latin-1"))
    Path(name).mkdir()
    monkeypatch.chdir(name)
    Path(f"{name}.csv").write_bytes(RECORDS)

    profile = npuprof.load(npuprof.load(f"{name}.csv").save(name))
    for suffix in ("csv", "parquet", "pftrace"):
        profile.export(f"{name}-ops.{suffix}")

    assert profile.to_dict()["model"] == "mod\ufffdle"


def test_reading_a_database_or_looking_for_pva_runs_nothing_from_this_folder():
    Path("pva.py").write_text(f"open({str(Path('ran').absolute())!r}, 'w')")
    Path("notes.db").write_bytes(b"SQLite format 3\0" + bytes(100))

    with pytest.raises(NpuprofError, match="convert=true"):
        npuprof.load("notes.db")
    with pytest.raises(NpuprofError, match="pva"):
        npuprof.load("notes.db", settings={"convert": True})
    with pytest.raises(NpuprofError, match="was not started"):
        npuprof.run([sys.executable, "train.py"], target="ipu")
    assert not collectors()["graphcore"].check().ready
    assert not Path("ran").exists()


def run_command(body, **options):
    code = (
        f"import os, signal, click\nfrom npuprof.cli import app, main\n@app.command()\ndef act():\n    {body}\nmain()"
    )
    return subprocess.run([sys.executable, "-c", code, "act"], stderr=subprocess.PIPE, timeout=60, **options)


@posix_only
def test_an_output_that_nobody_reads_leaves_the_status_alone():
    fails = "print('x' * 100_000); print('y'); raise click.exceptions.Exit(1)"
    reader, writer = os.pipe()
    os.close(reader)

    results = [run_command(fails, stdout=writer), run_command(fails, preexec_fn=lambda: os.close(1))]
    os.close(writer)

    assert [(result.returncode, result.stderr) for result in results] == [(1, b"")] * 2
    with Path("/dev/full").open("w") as full:
        assert run_command("print('x')", stdout=full).returncode == 2


@posix_only
def test_a_hang_up_stops_a_command_tidily_except_under_nohup():
    hangs_up = "os.kill(os.getpid(), signal.SIGHUP)"

    stopped = run_command(hangs_up, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    ignored = run_command(hangs_up, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))

    assert (stopped.returncode, stopped.stderr, ignored.returncode) == (2, b"npuprof: interrupted.\n", 0)
