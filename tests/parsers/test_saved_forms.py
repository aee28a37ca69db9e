"""A file gives the same profile however it was saved or pasted."""

import json

import npuprof
from tests.parsers.damage import load_text
from tests.support import ROOT

DATA = ROOT / "tests/parsers/data"


def test_a_qnn_trace_may_be_a_bare_list_of_events():
    path = DATA / "onnxruntime/chrometrace.json"
    profile = load_text(json.dumps(json.loads(path.read_text())["traceEvents"]), name="trace.json")
    assert profile.latency.cycles == 100_000
    assert profile.ops.equals(npuprof.load(path).ops)
