"""Large inputs take other paths than small ones: threads, arrays in place of bytes, and a grid of runs by ops."""

import pickle

import numpy as np
import pandas as pd
import pytest

import npuprof

RUNS = 5_000
LAYERS = [f"layer{index % 50}" for index in range(60)]  # the first ten have a second op at the end of each run


def many_runs():
    random = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "run_id": np.repeat(np.arange(RUNS), len(LAYERS)),
            "name": pd.Categorical(LAYERS * RUNS),
            "duration_ns": random.integers(1, 10**6, RUNS * len(LAYERS)),
            "macs": random.integers(1, 10**9, RUNS * len(LAYERS)),
        }
    )


@pytest.mark.parametrize("runs_are_alike", [True, False])
def test_each_layers_figures_are_those_of_a_group_by(runs_are_alike):
    ops = many_runs() if runs_are_alike else many_runs().drop(index=[5, 70_000])
    by_run = ops.groupby(["name", "run_id"], observed=False)[["duration_ns", "macs"]].sum().groupby("name")
    parts = ops["duration_ns"] / ops.groupby("run_id")["duration_ns"].transform("sum")

    layers = npuprof.from_frame(ops).layers.set_index("layer")

    for column, quantile in (("duration_p05_ns", 0.05), ("duration_ns", 0.5), ("duration_p95_ns", 0.95)):
        assert layers[column].to_dict() == pytest.approx(by_run["duration_ns"].quantile(quantile).to_dict(), abs=1)
    assert layers["macs"].to_dict() == pytest.approx(by_run["macs"].mean().to_dict(), abs=1)
    assert layers["share"].to_dict() == pytest.approx((parts.groupby(ops["name"]).sum() / RUNS).to_dict())


def test_a_large_file_is_read_kept_and_sent_to_another_process_whole(tmp_path):
    ops, path = many_runs().astype({"name": str}), tmp_path / "ops.csv"
    ops.loc[len(ops) - 1, "name"] = "two\nlines"  # so the file's only quotes are at its end
    ops.to_csv(path, index=False)
    assert path.stat().st_size > 4 * 2**20

    saved = pickle.loads(pickle.dumps(npuprof.load(path))).save(tmp_path / "profile")

    assert (saved / "raw" / "ops.csv").read_bytes() == path.read_bytes()
    assert npuprof.load(saved).ops[ops.columns].astype(ops.dtypes).equals(ops)


def test_filling_one_unknown_column_leaves_the_others_unknown():
    # No profile is kept, so nothing but the table itself holds these columns.
    ops = npuprof.from_frame(pd.DataFrame({"name": ["a", "b"], "cycles": [1, 2]})).ops
    traffic = npuprof.from_frame(ops).traffic

    ops.loc[0, "macs"] = 7
    traffic["own"] = 1

    assert (ops.loc[0, "macs"], ops["cores"].isna().all(), ops["mem_read_bytes"].isna().all()) == (7, True, True)
    assert "own" not in npuprof.from_frame(ops).traffic
