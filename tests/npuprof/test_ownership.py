"""npuprof deletes only what it wrote, never overwrites an input, and can be run again after it is killed."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import npuprof
from npuprof import NpuprofError
from npuprof.storage import profiles
from npuprof.storage.folders import claimed_folder
from npuprof.support.inputs import guarding
from tests.support import profile_of

VERSION_1 = Path(__file__).parent / "data" / "version-1"


def profile(name, **fields):
    return profile_of({"name": [name], "cycles": [1]}, **({"raw": {f"{name}.log": name.encode()}} | fields))


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file()}


def files_of(name):
    return {"manifest.json", "ops.parquet", "runs.parquet", f"raw/{name}.log"}


def write(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")


def test_exports_do_not_make_a_folder_a_profile():
    write("mine/raw/a", "mine/parts/b", "mine/manifest.json")
    for table in ("ops", "runs"):
        profile("old").export(f"mine/{table}.parquet", table)
    before = files_in("mine")

    with pytest.raises(NpuprofError, match="is not a profile"):
        profile("new").save("mine", force=True)
    assert files_in("mine") == before


def test_force_removes_the_old_files_and_page_and_keeps_the_users():
    with claimed_folder("p", "m") as folder:
        profiles.write_files({"tuning.json": b"{}"}, folder)
        profiles.save(profile("old").captured, folder)
    profile("old").to_html("p/report.html")
    mine = {"raw/notes.txt", "parts/list.txt", "traffic.parquet", "tuning.png"}
    write(*(f"p/{name}" for name in mine))

    profile("new").save("p", force=True)

    assert files_in("p") == files_of("new") | mine
    assert list(npuprof.load("p").captured.raw) == ["new.log"]


def test_a_users_file_that_is_in_the_way_is_renamed(capsys):
    profile("old").save("p")
    write("p/raw/new.log", "p/report.html")

    profile("new").save("p", force=True)

    assert Path("p/raw/new.log.old").read_text() == Path("p/report.html").read_text() == "mine"
    assert "new.log.old" in capsys.readouterr().err


def test_a_version_1_profile_loses_its_own_files_and_its_raw_ones_are_set_aside(capsys):
    shutil.copytree(VERSION_1, "p")
    write("p/raw/notes.txt", "p/tuning.png", "p/edited.tflite", "p/model.tflite")
    Path("p/tuning.json").write_text(json.dumps({"points": [{"model_file": None}, {"model_file": "p/edited.tflite"}]}))

    profile("new").save("p", force=True)

    assert files_in("p") == files_of("new") | {"raw.old/notes.txt", "raw.old/run.bin", "model.tflite"}
    assert "raw/notes.txt" in capsys.readouterr().err


def test_a_manifest_cannot_have_files_outside_its_folder_deleted(tmp_path):
    write("outside.txt")
    manifest = profile("old").save("p") / "manifest.json"
    manifest.write_text(
        json.dumps(json.loads(manifest.read_text()) | {"files": ["../outside.txt", str(tmp_path / "outside.txt")]})
    )

    profile("new").save("p", force=True)

    assert Path("outside.txt").exists()


def test_an_input_is_never_overwritten(cli):
    Path("c.csv").write_text("name,cycles\na,1\n")
    npuprof.load("c.csv").save("p")

    assert "is an input" in cli("export", "c.csv", "-o", "./c.csv", "--table", "findings", "--force", status=2).stderr
    for source, path in (("c.csv", "c.csv"), (".", "p/../c.csv"), ("p", "p/ops.parquet"), ("p", "p/raw/c.csv")):
        with pytest.raises(NpuprofError, match="is an input"):
            npuprof.load(source, clock="1GHz").export(path, "findings", force=True)
    npuprof.load("p/raw").save("p", force=True)
    assert Path("c.csv").read_text() == Path("p/raw/c.csv").read_text() == "name,cycles\na,1\n"


def test_force_spares_an_input_that_npuprof_once_wrote():
    profile("old").save("p")

    with guarding([Path("p/raw/old.log")]):
        profile("new").save("p", force=True)

    assert files_in("p") == files_of("new") | {"raw/old.log"}


@pytest.mark.parametrize("is_replacing", [False, True])
def test_a_killed_command_can_be_run_again(is_replacing):
    if is_replacing:
        profile("old").save("p")
    killed = """
import os
from npuprof.storage.claiming import claimed_folder
from npuprof.storage.ownership import own_path
with claimed_folder("p", "m", force=True) as folder:
    for name in ("raw/half.log", "tuning.json"):
        own_path(folder, name).write_text("half")
    (folder / ".ops.parquet.12.partial").write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    write("p/notes.txt")

    profile("new").save("p", force=is_replacing)

    assert files_in("p") == files_of("new") | {"notes.txt"}


def test_a_full_disk_leaves_nothing_in_the_way(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(pq, "write_table", full)
    with pytest.raises(NpuprofError, match="No space left"), claimed_folder("p", "m") as folder:
        profiles.write_files({"tuning.json": b"{}"}, folder)
        profiles.save(profile("new").captured, folder)

    assert not Path("p").exists()


def test_an_interrupted_replacement_is_not_counted(capsys):
    profile("old").save("all/base")
    profile("old").save("all/base.new-0123abcd")  # as npuprof 0.1 left it

    with pytest.raises(KeyboardInterrupt), claimed_folder("all/base", "m", force=True) as folder:
        profiles.save(profile("cut").captured, folder)
        raise KeyboardInterrupt

    assert len(npuprof.summarize("all")) == 1
    assert "base.new-0123abcd" in capsys.readouterr().err
    assert [npuprof.load(path).layers["layer"][0] for path in ("all/base", folder)] == ["old", "cut"]
    profile("new").save("all/base", force=True)
    assert files_in("all/base") == files_of("new")


@pytest.mark.parametrize(
    "path", ["/home/ada/board.ini", "C:\\Users\\ada\\board.ini", "~/ada/board.ini", "ada/board.ini"]
)
def test_what_is_shared_has_names_and_no_paths(path):
    settings = {"config": path, "options": "A=1,CACHE_DIR=/home/ada/cache", "rate": "1GB/s"}
    shared = profile("a", settings=settings, notes=[f"The figures are from {path}."])
    page, manifest = shared.to_html("page.html"), shared.save("p") / "manifest.json"

    assert shared.to_dict()["settings"] == {"config": "board.ini", "options": "A=1,CACHE_DIR=cache", "rate": "1GB/s"}
    for text in (page.read_text(encoding="utf-8"), manifest.read_text(), json.dumps(shared.to_dict())):
        assert "ada/" not in text and "ada\\" not in text
