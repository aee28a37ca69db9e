"""Faults that the fuzzer found, each in its smallest form."""

import shutil

import pandas as pd

import npuprof
from tests.support import ROOT


def test_an_old_profile_may_have_lists_under_a_name_that_is_now_ours():
    shutil.copytree(ROOT / "tests/npuprof/data/version-1-stacks/records", "old")
    ops = pd.read_parquet("old/ops.parquet")
    ops.assign(module=[["a", "b"]] * len(ops)).to_parquet("old/ops.parquet")
    assert list(npuprof.load("old").ops["module_extra"][0]) == ["a", "b"]
