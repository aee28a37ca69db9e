import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import npuprof
from npuprof import NpuprofError
from npuprof.collectors import collectors
from tests.parsers.gxnpuc_support import SAMPLE, stated_bandwidth, traffic_by_region
from tests.support import SAMPLES, is_running, wait_until

REAL_COMPILER = os.environ.get("NPUPROF_GXNPUC")
needs_real = pytest.mark.skipif(not REAL_COMPILER, reason="set NPUPROF_GXNPUC to the gxnpuc command")
needs_scripts = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")

# Replays the sample's real output, and records how it was called.
# Started as pip starts a script, since a shebang cannot hold a path with a space.
STAND_IN = """#!/bin/sh
'''exec' "{python}" "$0" "$@"
' '''
import json, os, pathlib, shutil, subprocess, sys, time, yaml
if sys.argv[1] == "-V":
    sys.exit(print("gxnpuc 0.0"))
config = yaml.safe_load(open(sys.argv[1]))
with open({calls!r}, "a") as calls:
    print(json.dumps([sys.argv[2:], config, sorted(os.listdir())]), file=calls)
pathlib.Path(config["MODEL_FILE"]).with_name("optimized_model.pth").touch()
{misbehaviour}
if "-q" in sys.argv:
    pathlib.Path(config["QUANT_FILE"]).write_text("new")
else:
    shutil.copy({sample!r} + "/npu.h", config["OUTPUT_FILE"])
    print(open({sample!r} + "/gxnpuc.txt").read())
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.delenv("NPUPROF_GXNPUC", raising=False)
    (scratch := tmp_path / "scratch é").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    folder = shutil.copytree(SAMPLES / "models" / "gxnpuc", tmp_path / "my modèle 模型")
    (folder / "quant.yaml").write_text("the user's own")
    (folder / "npu.h").write_text("the user's own")
    yield folder / "config.yaml"
    assert not list(scratch.iterdir())


@pytest.fixture
def stand_in(tmp_path):
    def install(misbehaviour=""):
        (tmp_path / "bin").mkdir()
        command = tmp_path / "bin" / "gxnpuc"
        fields = {"python": sys.executable, "calls": str(tmp_path / "calls"), "sample": str(SAMPLE)}
        command.write_text(STAND_IN.format(**fields, misbehaviour=misbehaviour))
        command.chmod(0o755)
        return command

    return install


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit(config, old, new):
    config.write_text(config.read_text().replace(old, new))


@needs_scripts
def test_it_quantizes_then_compiles_and_leaves_the_users_folder_alone(config, stand_in, monkeypatch):
    monkeypatch.setenv("PATH", str(stand_in().parent), prepend=os.pathsep)
    edit(config, "npu.h", json.dumps(str(config.parent / "npu.h")))
    before = contents(config.parent)
    profile = npuprof.run(config)
    assert [flags for flags, *_ in calls()] == [["-q"], ["-v", "-m"]]
    assert contents(config.parent) == before
    assert profile.model == "model.pb"
    assert traffic_by_region(profile)["WEIGHT"] == (694424, 0)


@needs_scripts
def test_settings_override_the_config_and_unset_ones_do_not(config, stand_in):
    edit(config, "FRAMEWORK", "MAX_CACHE_SIZE: 1\nCOMPRESS: true\nSPLIT_CMD: false\nFRAMEWORK")
    chosen = {"MAX_CACHE_SIZE": "20KiB", "use_data_cache": "true", "compress": "false"}
    npuprof.run(config, settings={"gxnpuc": stand_in(), **chosen})
    for _, seen, _ in calls():
        options = [seen[key] for key in ("MAX_CACHE_SIZE", "USE_DATA_CACHE", "COMPRESS", "SPLIT_CMD")]
        assert options == [20480, True, False, False]


@needs_scripts
@pytest.mark.parametrize("by_setting", [True, False])
def test_a_saved_quant_file_can_stand_for_the_features(config, stand_in, by_setting):
    if not by_setting:
        config.with_name("feats.txt").unlink()
    npuprof.run(config, settings={"gxnpuc": stand_in(), "quantize": not by_setting})
    [(flags, _, files)] = calls()
    assert flags == ["-v", "-m"]
    assert "quant.yaml" in files


@needs_scripts
def test_pytorch_without_graphviz_is_compiled_without_the_listing(config, stand_in, monkeypatch):
    edit(config, "FRAMEWORK: TF", "FRAMEWORK: PT")
    monkeypatch.setenv("PATH", str(stand_in().parent))
    profile = npuprof.run(config)
    assert calls()[-1][0] == ["-m"]
    assert any("Graphviz" in note for note in profile.notes)


@needs_scripts
@pytest.mark.parametrize(
    ("misbehaviour", "message"),
    [
        ("print('[ERROR] MaxPool is not supported!'); sys.exit(1)", "-q failed.*MaxPool is not supported"),
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("sys.exit(0)", "wrote no model"),
    ],
)
def test_a_failure_gives_its_reason(config, stand_in, misbehaviour, message):
    with pytest.raises(NpuprofError, match=message):
        npuprof.run(config, settings={"gxnpuc": stand_in(misbehaviour)})


@needs_scripts
def test_a_compiler_that_hangs_is_stopped_with_its_children(config, stand_in, tmp_path):
    pid_file = tmp_path / "child"
    hang = f"open({str(pid_file)!r}, 'w').write(str(subprocess.Popen(['sleep', '600']).pid)); time.sleep(600)"
    with pytest.raises(NpuprofError, match=r"had not finished after 3 s.*split_cmd=false"):
        npuprof.run(config, settings={"gxnpuc": stand_in(hang), "timeout_s": 3})
    # Only its parent can wait for a killed process, so a grandchild takes a moment to go.
    wait_until(lambda: not is_running(pid_file.read_text()), timeout_s=2)


@needs_scripts
@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (("model.pb", "gone.pb"), {}, "MODEL_FILE: gone.pb"),
        (("APUS", "CYGNUS"), {}, "CORENAME must be"),
        (("", ""), {"target": "gx8002"}, "gx8002 does not have"),
        (("", ""), {"settings": {"weight_cache_size": 100}}, "APUS ignores WEIGHT_CACHE_SIZE"),
        (("", ""), {"settings": {"gxnpuc": "no-such-compiler"}}, "pip install npu-compiler"),
    ],
)
def test_mistakes_are_named_before_compiling(config, stand_in, monkeypatch, change, options, message):
    monkeypatch.setenv("NPUPROF_GXNPUC", str(stand_in()))
    edit(config, *change)
    with pytest.raises(NpuprofError, match=message):
        npuprof.run(config, **options)
    assert not Path("calls").exists()


@needs_scripts
def test_doctor_finds_the_version_or_says_how_to_install(config, stand_in, monkeypatch):
    monkeypatch.setenv("PATH", str(config.parent))
    assert not collectors()["gxnpuc"].check().ready
    monkeypatch.setenv("NPUPROF_GXNPUC", str(stand_in()))
    assert collectors()["gxnpuc"].check().detail.startswith("gxnpuc 0.0")


@needs_real
def test_real_compiler_confirms_the_finding_and_its_remedy(config):
    before = contents(config.parent)
    plain = npuprof.run(config, settings={"gxnpuc": REAL_COMPILER})
    finding = plain.analysis.findings[0]
    assert "64,552 bytes of weights cause 694,424 bytes of reads" in finding.detail

    cached = npuprof.run(config, settings={"gxnpuc": REAL_COMPILER, **finding.remedies[0].settings})
    stated = stated_bandwidth(cached.analysis.capture.raw["gxnpuc.log"].decode())
    assert traffic_by_region(cached) == stated
    assert stated["WEIGHT"][0] <= 64552
    assert "weights_reread" not in set(cached.findings["cause"])
    assert contents(config.parent) == before


@needs_real
def test_real_compiler_for_grus_from_the_command_line(config, cli):
    edit(config, "APUS", "GRUS\nNPU_UNIT: NPU32\nCOMPRESS: false")
    assert "gx8002" in cli("run", config, "--set", f"gxnpuc={REAL_COMPILER}").stdout
    failed = cli("run", config, "--set", f"gxnpuc={REAL_COMPILER}", "--set", "compress=true", status=2)
    assert "ZeroDivisionError" in failed.stderr
