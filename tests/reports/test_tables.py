import csv
import json

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import npuprof
from tests.support import profile_of

SUFFIXES = pytest.mark.parametrize("suffix", [".csv", ".parquet"])
AWKWARD = [
    "=1+1",
    "+x",
    "@x",
    "-x",
    "\t=1",
    " =1",
    "'=1",
    "''-",
    "'",
    "",
    "NA",
    "null",
    "007",
    "a\nb",
    "a\r\n",
    '"',
    "é ",
]


def values(frame):
    return {name: column.to_numpy(object, na_value=None).tolist() for name, column in frame.items()}


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@SUFFIXES
@given(names=st.lists(st.text() | st.text("'=-\" \n,;1."), min_size=1, max_size=5))
@example(names=AWKWARD)
@example(names=["7", "-8"])
@example(names=["true", "'1.5"])
def test_text_reads_back_the_same(tmp_path_factory, suffix, names):
    profile = profile_of({"name": names, "type": names, "=note": names})
    path = profile.export(tmp_path_factory.getbasetemp() / f"text{suffix}", force=True)
    assert values(npuprof.load(path).ops) == values(profile.ops)


@SUFFIXES
def test_numbers_read_back_the_same(suffix):
    ops = {
        "name": ["a", "b"],
        "cycles": pd.array([2**61 + 1, None], "Int64"),
        "peak_ratio": [1 / 3, 1.234],
        "offset": pd.array([-(2**63), None], "Int64"),
        "address": pd.array([2**64 - 1, 0], "UInt64"),
        "ratio": [0.1 + 0.2, 1e-300],
        "cached": [True, False],
    }
    profile = profile_of(ops)
    assert values(npuprof.load(profile.export(f"ops{suffix}")).ops) == values(profile.ops)


def test_pandas_reads_counters_with_gaps_exactly():
    profile = profile_of({"name": ["a", "b"], "cycles": pd.array([2**53 + 1, None], "Int64")})
    assert pd.read_parquet(profile.export("ops.parquet"))["cycles"].tolist() == [2**53 + 1, pd.NA]


@SUFFIXES
def test_warm_up_failures_and_latency_survive(suffix):
    runs = {
        "run_id": [7, 3, 9],
        "warmup": [True, False, False],
        "status": ["ok", "=timeout", "ok"],
        "duration_ns": [900, 2, 50],
    }
    profile = profile_of({"run_id": [7, 3, 9, 9], "name": list("aaab"), "duration_ns": [800, 1, 10, 20]}, runs=runs)
    again = npuprof.load(profile.export(f"ops{suffix}"))
    assert values(again.runs) == values(profile.runs)
    assert values(again.ops) == values(profile.ops)
    assert (again.latency.duration_ns, again.latency.runs) == (50, 1)


@pytest.mark.parametrize("table", ["ops", "layers", "findings"])
def test_no_cell_is_a_formula(table):
    ops = {"name": AWKWARD, "type": AWKWARD, "kind": "host", "fallback_reason": "=2", "@extra": AWKWARD, "cycles": 5}
    rows = cells(profile_of(ops).export("table.csv", table))
    assert len(rows) > 1
    assert not [cell for row in rows for cell in row if cell.lstrip(" ").startswith(tuple("=+-@\t\r"))]


def test_lists_are_json_and_an_empty_table_keeps_its_header():
    profile = profile_of({"name": ["a, b"], "kind": ["host"]})
    header, row = cells(profile.export("findings.csv", "findings"))
    assert json.loads(row[header.index("layers")]) == ["a, b"]
    assert cells(profile.export("tensors.csv", "tensors")) == [list(profile.tensors.columns)]
    assert pd.read_parquet(profile.export("tensors.parquet", "tensors")).empty


def test_rows_keep_their_order_over_many_slices_and_blocks():
    profile = profile_of({"name": [f"a\n{n % 999}" for n in range(260_000)], "cycles": range(260_000)})
    again = npuprof.load(profile.export("ops.csv")).ops
    assert values(again[["name", "cycles"]]) == values(profile.ops[["name", "cycles"]])
