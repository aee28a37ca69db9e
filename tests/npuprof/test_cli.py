import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import npuprof
from npuprof.support.extras import install_hint
from tests.support import ROOT, SAMPLES, profile_of


@pytest.mark.parametrize(
    ("runtime", "words", "source"),
    [
        ("openvino", ["model.bin", "--runs", 5], "measured"),
        ("ethosu", ["model.tflite", "--target", "ethos-u65-256"], "estimated"),
    ],
)
def test_the_main_job(cli, runtime, words, source):
    pytest.importorskip(runtime)

    summary = cli("run", SAMPLES / words[0], *words[1:]).stdout
    page = Path(cli("report", "--html").stdout.strip())
    cli("report", "--html")  # the default path may be written again
    data = json.loads(cli("report", "--json", "--by", "type").stdout)
    for name in ("t.pftrace", "ops.csv", "ops.parquet"):
        cli("export", "-o", name)

    assert source in summary.splitlines()[1]
    assert max(data["layers"], key=lambda layer: layer["share"] or 0)["layer"] in page.read_text(encoding="utf-8")
    assert (data["version"], data["latency"]["source"]) == (1, source)
    assert sum(row["share"] for row in data["bounds"]) == pytest.approx(1)
    assert len(pd.read_csv("ops.csv")) == len(pd.read_parquet("ops.parquet")) == len(npuprof.load().ops)
    assert "already exists" in cli("export", "-o", "ops.csv", status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "absent.bin"], "absent.bin does not exist"),
        (["run", "junk.bin"], "not a model"),
        (["run", "junk.bin", "--runs", 0], "at least 1"),
        (["run", "junk.bin", "--target", "tpu"], "neither a known target"),
        (["run", "junk.bin", "--target", "ethos-u55-128", "--set", "nope=1"], "no setting 'nope'"),
        (["import", "junk.bin"], "not in a format"),
        (["import", "empty"], "empty is empty"),
        (["import", "junk.bin", "--format", "nope"], "no format 'nope'"),
        (["report"], "no profile in"),
        (["report", "--html", "--json"], "Choose one"),
        (["report", "--nope"], "No such option"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(cli, words, message):
    Path("junk.bin").write_bytes(bytes(range(251)))
    Path("empty").touch()

    result = cli(*words, status=2)

    assert message in result.stderr
    assert not result.stdout
    assert not Path("npuprof-out").exists()


@pytest.mark.parametrize(
    ("module", "model", "extra"), [("openvino", "model.bin", "openvino"), ("ethosu", "model.tflite", "vela")]
)
def test_a_missing_runtime_says_how_to_get_it(module, model, extra):
    code = f"import sys; sys.modules[{module!r}] = None; from npuprof.cli import main; main()"

    result = subprocess.run([sys.executable, "-c", code, "run", SAMPLES / model], capture_output=True, text=True)

    assert (result.returncode, result.stderr.count("npuprof: ")) == (2, 1)
    assert install_hint(extra) in result.stderr


def test_standard_input_and_figures_given_at_report_time(cli):
    cli("import", "-", stdin="name,latency_cycles,mem_read_bytes\nconv,1000,12000\n")

    assert "1,000 cycles" in cli("report").stdout
    layer = json.loads(cli("report", "--json", "--clock", "1GHz", "--bandwidth", "12GB/s").stdout)["layers"][0]
    assert (layer["duration_ns"], layer["bound"]) == (1000, "memory")


def test_targets_and_doctor(cli):
    assert "ethos-u85-2048" in cli("targets").stdout
    assert "memory_mode" in cli("targets", "ethos-u65-256").stdout
    assert "openvino" in cli("doctor").stdout


def test_a_closed_pipe_is_no_failure():
    profile_of({"name": [f"op{i}" for i in range(2000)], "cycles": 1}).save("p")
    command = [sys.executable, "-m", "npuprof", "report", "p"]

    for extra in (["--json"], ["--top", "2000"]):
        with subprocess.Popen([*command, *extra], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    "code", ["import npuprof", "import npuprof.cli, npuprof.api.run; npuprof.api.run.collectors()"]
)
def test_starting_loads_no_heavy_library(code):
    check = "; import sys; print(*{'pandas', 'numpy', 'matplotlib', 'pyarrow'} & set(sys.modules))"

    assert subprocess.run([sys.executable, "-c", code + check], capture_output=True, check=True).stdout.strip() == b""


def test_a_checkout_without_links_works():
    for name in ("npuprof", "collectors", "parsers", "reports"):
        shutil.copytree(ROOT / name, name, ignore=shutil.ignore_patterns("collectors", "parsers", "reports"))
        if name != "npuprof":
            Path("npuprof", name).write_text(f"../{name}")
    code = "import npuprof.parsers as parsers; print(parsers.__file__)"

    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.strip()

    assert Path(found).samefile("parsers/__init__.py")


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["packages"]
    folders = [
        p.parent.relative_to(ROOT).parts
        for top in ("npuprof", "collectors", "parsers", "reports")
        for p in (ROOT / top).rglob("__init__.py")
    ]

    assert set(listed) == {".".join(parts if parts[0] == "npuprof" else ("npuprof", *parts)) for parts in folders}
