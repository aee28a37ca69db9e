"""Faults that the fuzzer found, each in its smallest form."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from onnx import helper

import npuprof
from npuprof.errors import InputError
from npuprof.parsers.models import read_graph
from tests.parsers.damage import load_text
from tests.parsers.onnx_models import node, save_model
from tests.parsers.test_qnn_files import SPLIT
from tests.support import ROOT

DATA = ROOT / "tests/parsers/data"


def test_an_old_profile_may_have_lists_under_a_name_that_is_now_ours():
    shutil.copytree(ROOT / "tests/npuprof/data/version-1-stacks/records", "old")
    ops = pd.read_parquet("old/ops.parquet")
    ops.assign(module=[["a", "b"]] * len(ops)).to_parquet("old/ops.parquet")
    assert list(npuprof.load("old").ops["module_extra"][0]) == ["a", "b"]


def test_qnns_events_beside_a_profile_with_no_partition_are_not_used():
    Path("events.csv").write_text(SPLIT)
    profile = npuprof.load(DATA / "onnxruntime/par_1.32.0.json", "events.csv")
    assert "do not match" in " ".join(profile.notes)
    assert profile.ops.equals(npuprof.load(DATA / "onnxruntime/par_1.32.0.json").ops)


def test_a_convolution_with_a_scalar_for_weights_has_unknown_macs():
    model = save_model([node("ConvTranspose", "x w", "y")], {"x": [1, 3, 8, 8]}, {"w": ()})
    assert read_graph(model).macs is None


def test_a_dequantize_with_no_input_is_read():
    nodes = [
        helper.make_node("DequantizeLinear", [], ["a"]),
        node("Relu", "a", "b"),
        node("QuantizeLinear", "b s", "c"),
    ]
    assert len(read_graph(save_model(nodes, {"x": [1]}, {"s": ()})).nodes) == 3


def test_a_ratio_too_small_to_divide_by_is_refused():
    with pytest.raises(InputError, match="peak_ratio"):
        load_text("name,cycles,macs,peak_ratio\na,9,100,1e-320\n", name="ops.csv")
