"""Reading and writing a million of a user's own records, against pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import npuprof
from benchmarks.harness import Row, side_by_side


def records(runs: int = 2000, layers: int = 500) -> pd.DataFrame:
    random, layer = np.random.default_rng(0), np.tile(np.arange(layers), runs)
    counters = ("cycles", "mem_read_bytes", "mem_write_bytes", "macs")
    return pd.DataFrame(
        {
            "run_id": np.repeat(np.arange(runs), layers),
            "name": pd.Categorical.from_codes(layer, [f"model/block_{n // 5}/op_{n}" for n in range(layers)]),
            "type": pd.Categorical.from_codes(layer % 3, ["Conv", "Relu", "Add"]),
            **{name: random.integers(1000, 10**7, len(layer)) for name in counters},
        }
    )


def measure() -> list[Row]:
    frame = records()
    profile = npuprof.from_frame(frame)
    with tempfile.TemporaryDirectory() as folder:
        given, written = Path(folder, "given.csv"), Path(folder, "written.csv")
        frame.to_csv(given, index=False)
        by_pandas = side_by_side(lambda: npuprof.load(given), lambda: pd.read_csv(given), 25)
        export = side_by_side(lambda: profile.export(written, force=True), lambda: profile.ops.to_csv(written), 3)
    return [
        Row(
            "Loading a million records from CSV",
            "`pandas.read_csv`",
            str(by_pandas),
            "1.3 times",
            by_pandas.ratio <= 1.3,
        ),
        Row("Exporting a million ops as CSV", "`DataFrame.to_csv`", str(export), "2 times faster", export.ratio <= 0.5),
    ]
