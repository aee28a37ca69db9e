"""A file gives the same profile however it was saved or pasted."""

import json
import re
from pathlib import Path

import pytest

import npuprof
from npuprof.errors import InputError
from tests.parsers.damage import load_text
from tests.support import ROOT

DATA = ROOT / "tests/parsers/data"


def test_a_qnn_trace_may_be_a_bare_list_of_events():
    path = DATA / "onnxruntime/chrometrace.json"
    profile = load_text(json.dumps(json.loads(path.read_text())["traceEvents"]), name="trace.json")
    assert profile.latency.cycles == 100_000
    assert profile.ops.equals(npuprof.load(path).ops)


@pytest.mark.parametrize("prefix", ["05-01 12:00:01.123  4321  4321 I app     : ", "app-1  | "])
@pytest.mark.parametrize(
    "path", [DATA / "onnxruntime/viewer.txt", ROOT / "samples/captures/rknn/small_rk3588_build.log"]
)
def test_what_a_log_puts_before_each_line_changes_nothing(path, prefix):
    plain = npuprof.load(path)
    logged = load_text("".join(prefix + line for line in path.read_text().splitlines(keepends=True)))
    for table in ("runs", "ops", "tensors"):
        assert logged.table(table).equals(plain.table(table))


def test_velas_table_may_be_saved_with_decimal_commas():
    path = DATA / "vela/vela_fallbacks/heron_per-layer.csv"
    saved = re.sub(r"(\d)\.(\d)", r"\1,\2", path.read_text().replace(",", ";"))
    assert load_text(saved, name="layers.csv").ops.equals(npuprof.load(path).ops)
    for grouped in (
        saved.replace("500000", "500.000"),
        path.read_text().replace(",", ";").replace("500000", "500,000"),
    ):
        with pytest.raises(InputError, match="could not convert"):
            load_text(grouped, name="layers.csv")


def test_a_log_copied_from_a_web_page_keeps_its_ops():
    path = DATA / "gxnpuc/leo.txt"
    ops = load_text(path.read_text().replace("  ", "\xa0 ")).ops
    assert len(ops) and ops.equals(npuprof.load(path).ops)


def test_doubled_carriage_returns_make_no_blank_lines():
    folder = DATA / "vela/vela_fallbacks"
    Path("vela.log").write_bytes((folder / "vela.log").read_bytes().replace(b"\n", b"\r\r\n"))
    ops = npuprof.load("vela.log", *folder.glob("*.csv")).ops
    assert ops["fallback_reason"].notna().any() and ops.equals(npuprof.load(folder).ops)


def test_a_name_in_velas_database_may_hold_a_line_break():
    path = ROOT / "samples/captures/vela/model_debug.xml"
    plain = npuprof.load(path).ops
    name = plain["name"][0]
    ops = load_text(path.read_text().replace(f'"{name}"', '"first\nsecond, third"'), name="model_debug.xml").ops
    assert ops["name"][0] == "first\nsecond, third"
    assert ops["cycles"].equals(plain["cycles"])
