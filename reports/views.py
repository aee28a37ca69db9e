"""The analysis, reshaped in the ways that several charts and the page need."""

from typing import Any

import numpy as np
import pandas as pd

from npuprof.analysis import Analysis
from npuprof.analysis.totals import floats
from npuprof.units import format_ns

SYSTEM_MEMORY = "system memory"


def layer_rows(analysis: Analysis, names: pd.Series) -> np.ndarray:
    """The row of each name in `analysis.layers`, or -1."""
    return pd.Index(analysis.layers["layer"].to_numpy(object)).get_indexer(names.to_numpy(object, na_value=None))


def format_time(amount: float, unit: str) -> str:
    return format_ns(amount) if unit == "ns" else f"{amount:,.0f} cycles"


def first_source(analysis: Analysis, *columns: str) -> Any:
    return next(filter(None, map(analysis.provenance.get, columns)), None)


def typical_ops(analysis: Analysis) -> pd.DataFrame:
    """The typical run's ops, each with its `layer_row`, and its `start` and `length` in the layout's unit."""
    ops, run_row, layout = analysis.capture.ops, analysis.typical_run_row, analysis.layout
    rows = np.empty(0, int)
    if run_row is not None:
        rows = np.flatnonzero(ops["run_id"].to_numpy(np.int64) == analysis.runs["run_id"].iloc[run_row])
    start = length = np.full(len(rows), np.nan)
    if layout and len(rows):
        timed = np.where(layout.op_timed[rows], 1, np.nan)
        start = (layout.op_start[rows] - layout.run_start[run_row]) * timed
        length = (layout.op_end[rows] - layout.op_start[rows]) * timed
    ops = ops.iloc[rows].reset_index(drop=True)
    return ops.assign(layer_row=layer_rows(analysis, ops["layer"]), start=start, length=length)


def traffic_rows(analysis: Analysis) -> pd.DataFrame:
    """The traffic table in floats, with each memory's `bandwidth`; failing that, the layers' own bytes."""
    capture = analysis.capture
    table = capture.traffic
    if table.empty:
        renamed = analysis.layers.rename(columns={"mem_read_bytes": "read_bytes", "mem_write_bytes": "write_bytes"})
        table = renamed.assign(memory=SYSTEM_MEMORY, data=None)
    memory = table["memory"].to_numpy(object, na_value="memory")
    described = pd.Index(capture.memories["memory"].to_numpy(object)).get_indexer(memory)
    bandwidth, on_npu = (
        np.r_[floats(capture.memories[c]), np.nan][described] for c in ("bandwidth_bytes_per_s", "on_npu")
    )
    shared = np.where(on_npu == 1, np.nan, capture.target.bandwidth_bytes_per_s or np.nan)
    rows = pd.DataFrame(
        {
            "layer_row": layer_rows(analysis, table["layer"]),
            "memory": memory,
            "data": table["data"].to_numpy(object, na_value=None),
            **{name: floats(table[name]) for name in ("read_bytes", "write_bytes", "footprint_bytes")},
            "bandwidth": np.where(np.isnan(bandwidth), shared, bandwidth),
            "on_npu": on_npu == 1,
        }
    )
    rows["moved_bytes"] = rows["read_bytes"].fillna(0) + rows["write_bytes"].fillna(0)
    return rows[rows["moved_bytes"] > 0]


def bytes_by_memory(analysis: Analysis) -> pd.DataFrame:
    """A row per layer and memory, with `busy_s`: how long its bytes take at that memory's peak."""
    rows = traffic_rows(analysis)
    pairs = rows[rows["layer_row"] >= 0].groupby(["layer_row", "memory"], sort=False)
    table = pairs[["bandwidth", "on_npu"]].first().assign(moved_bytes=pairs["moved_bytes"].sum()).reset_index()
    return table.assign(busy_s=table["moved_bytes"] / table["bandwidth"])
