import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import npuprof
from tests.support import profile_of


@pytest.fixture
def history():
    for night, duration_ns in ((2, 300), (1, 100), (3, 200)):
        ops = {"name": ["a"], "duration_ns": [duration_ns]}
        profile_of(ops, model="$x^$", created=f"2027-01-0{night}T00:00:00+00:00").save(f"nightly/{duration_ns}")
    Path("nightly/200/ops.parquet").write_bytes(b"junk")


def test_a_row_per_profile_oldest_first_and_a_broken_one_is_reported(history, capsys):
    with ThreadPoolExecutor() as executor:
        summary = npuprof.summarize("nightly", executor)

    assert summary["duration_ns"].tolist() == [100, 300]
    assert "damaged" in summary.attrs["skipped"][str(Path("nightly/200"))]
    assert "Skipped" in capsys.readouterr().err
    assert npuprof.plot_trend(summary).axes[0].lines[0].get_ydata().tolist() == pytest.approx([1e-4, 3e-4])


def test_the_command_writes_a_table_and_a_plot(history, cli):
    result = cli("summarize", "nightly", "-o", "all.parquet", "--plot", "trend.png")

    assert "300 ns" in result.stdout
    assert pd.read_parquet("all.parquet")["duration_ns"].tolist() == [100, 300]
    assert Path("trend.png").read_bytes().startswith(b"\x89PNG")


def test_it_runs_on_a_dask_cluster(history, cli):
    distributed = pytest.importorskip("distributed")

    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        result = cli("summarize", "nightly", "--json", "--scheduler", cluster.scheduler_address)
        tasks_run = cluster.scheduler.n_tasks

    assert [row["duration_ns"] for row in json.loads(result.stdout)["profiles"]] == [100, 300]
    assert tasks_run == 3
