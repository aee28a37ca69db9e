"""Whatever a model's file is called or refers to, its name stays text and nothing outside its folder is read."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import npuprof
from npuprof.collectors.host.model_files import files_of
from npuprof.collectors.host.tunable import command_line, quoted_for_windows
from npuprof.errors import InputError
from npuprof.reports.tuning import shareable
from npuprof.support.files import stem_for_copies
from tests.collectors.test_ssh import write_onnx
from tests.npuprof.test_ownership import profile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
NOT_UTF_8 = os.fsdecode(b"k\xff")
LONGEST = "\N{ROCKET}" * 62  # with a suffix, nearly the 255 bytes that a name may have


def naming_weights(path, location):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"\x08\x08\x12\x03abc\x0a\x08location\x12%c%b" % (len(location), location.encode()))
    return Path(path).absolute()


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_printed_command_is_one_line_that_a_shell_reads_back_exactly():
    words = ["it's $(touch x) `touch x`;", "a\nb\x1b[2Jc", NOT_UTF_8, "", "é\u202e"]

    command = command_line(["printf", "<%s>", *words])

    assert command.isprintable()
    assert subprocess.check_output(["bash", "-c", command]) == os.fsencode("".join(f"<{word}>" for word in words))


def test_on_windows_a_word_with_the_shells_signs_is_quoted():
    words = [r"C:\m-1.onnx", "a&calc.onnx", "a=1;b=2", "my model", "a&\\"]

    assert list(map(quoted_for_windows, words)) == [words[0], '"a&calc.onnx"', '"a=1;b=2"', '"my model"', r'"a&\\"']


@pytest.mark.parametrize("user", ["ada", "o'brien", "a b", NOT_UTF_8])
def test_a_shared_command_has_no_folder_of_the_users(user):
    command = command_line(["vela", Path(f"/home/{user}/my model.tflite"), "--optimise", "Size"])

    (point,) = shareable({"points": [{"command": command, "model_file": None, "settings": {}}]})["points"]

    assert point["command"] == "vela 'my model.tflite' --optimise Size"


def test_onnx_runtime_runs_a_file_whose_name_is_not_utf_8():
    ran = npuprof.run(write_onnx(f"{NOT_UTF_8}.onnx"), runtime="onnxruntime", runs=1, settings={"threads": 1})

    assert (ran.model, ran.latency.runs) == ("k\ufffd.onnx", 1)
    assert "model_graph.json" in ran.captured.raw


def test_the_longest_name_can_be_written_and_added_to():
    assert profile("p").export(f"{LONGEST}.csv").is_file()
    assert stem_for_copies(Path(f"{LONGEST}.onnx")) == LONGEST[:40]
    assert stem_for_copies(Path(f"{NOT_UTF_8}.onnx")) == "k\ufffd"


@pytest.mark.parametrize("location", ["link", "up/secret"])
def test_weights_behind_a_link_out_of_the_folder_reach_no_board_and_no_tool(location, tmp_path):
    model = naming_weights("model/m.onnx", location)
    Path("secret").write_text("x")
    Path("model/link").symlink_to(tmp_path / "secret")
    Path("model/up").symlink_to(tmp_path)

    with pytest.raises(InputError, match="leads out of its folder"):
        files_of(model)
    for options in ({"target": "rk3588"}, {"target": "ethos-u55-128", "prepare": True}):
        with pytest.raises(InputError, match="leads out of its folder"):
            npuprof.run(model, **options)


def test_a_model_in_hugging_faces_cache_is_sent_with_its_weights():
    blob = naming_weights("blobs/1", "m.onnx_data")
    Path("blobs/2").write_text("x")
    Path("snapshot").mkdir()
    Path("snapshot/m.onnx").symlink_to(blob)
    Path("snapshot/m.onnx_data").symlink_to("../blobs/2")

    assert list(files_of(Path("snapshot/m.onnx").absolute())) == ["m.onnx", "m.onnx_data"]
