"""The hardware ops of one inference, which the QHAS summary and the viewer's Chrome trace both list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Annotated

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from npuprof.parsers.kit.columns import owners, relabel, spread, to_labels
from npuprof.parsers.qnn.names import layer_of_each

Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
BYTE_FIELDS = ("dram_read", "dram_write", "vtcm_read", "vtcm_write")
WEIGHT_TRANSFER = "(?:weights|bias)_to_vtcm"  # in a hardware op's name
_CONSTANT = "$Const"  # the type of a model op that only holds weights


class Node(msgspec.Struct, gc=False):
    """One of the model's ops."""

    qnn_op: str
    qnn_op_type: str
    cycles: Count
    dram_read: Count | None = None
    dram_write: Count | None = None
    vtcm_read: Count | None = None
    vtcm_write: Count | None = None


class Task(Node, kw_only=True):
    """One hardware op, which does a part of a model op on one thread."""

    htp_op: str
    tid: Count
    start_cycle: Count
    num_dominant_path_cycles: Count | None
    htp: Count = 0
    dtype: str = ""
    dims: tuple[Count, ...] = ()
    hmx: bool = False
    hvx: bool = False
    dma: bool = False
    dma_wait: bool = False
    dma_set: bool = False
    sync: bool = False


def frame_of(rows: Sequence[Node]) -> pd.DataFrame:
    """A column for each field but `dims`. There must be a row."""
    fields = [name for name in rows[0].__struct_fields__ if name != "dims"]
    counts = [name for name in fields if name in (*BYTE_FIELDS, "num_dominant_path_cycles")]
    columns = {name: pa.array(map(attrgetter(name), rows), pa.int64() if name in counts else None) for name in fields}
    return pa.table(columns).to_pandas(integer_object_nulls=True).astype(dict.fromkeys(counts, "Int64"))


@dataclass(frozen=True)
class Timeline:
    """The hardware ops of one inference."""

    tasks: Sequence[Task]
    units: Mapping[tuple[int, int], str] = field(default_factory=dict)  # the kind of each core's threads
    longest_core: int = 0
    name_cores: bool = False


def timeline_ops(timelines: Sequence[Timeline]) -> pd.DataFrame:
    """The `ops` of a run for each timeline, with each one's `data`. All runs are worked out together."""
    runs = [sorted(timeline.tasks, key=attrgetter("start_cycle")) for timeline in timelines]
    rows = [task for run in runs for task in run]
    tasks = frame_of(rows).assign(
        run_id=owners(np.array([len(run) for run in runs])),
        layer=to_labels([layer for run in runs for layer in layer_of_each([task.qnn_op for task in run])]),
    )
    names = tasks["htp_op"].astype("category")
    # A wait for DMA carries the name of the op that it waits for.
    moves, signals = tasks["dma"] | tasks["dma_wait"], tasks["dma_set"] | tasks["sync"]
    is_constant = tasks["qnn_op_type"] == _CONSTANT
    is_bias = tasks["dtype"].str.endswith("Int32") | names.str.contains("bias")
    longest_core = np.array([timeline.longest_core for timeline in timelines])[tasks["run_id"]]
    return tasks[["run_id", "layer", *BYTE_FIELDS]].assign(
        name=names,
        type=names,
        layer_type=tasks["qnn_op_type"].mask(is_constant, np.where(is_bias, "Bias", "Weights")),
        engine=_engines(tasks, timelines),
        kind=_labels({"transfer": moves, "other": signals, "compute": ~moves}),
        engine_class=_labels({"dma": moves, "matrix": tasks["hmx"], "vector": tasks["hvx"]}),
        start_cycles=tasks["start_cycle"] - tasks.groupby("run_id")["start_cycle"].transform("min"),
        cycles=tasks["cycles"],
        work_cycles=tasks["cycles"],
        # Every core has a dominant path of its own, and the latency is the longest.
        critical_cycles=tasks["num_dominant_path_cycles"].where(tasks["htp"] == longest_core, 0),
        precision=relabel(tasks["dtype"].astype("category").array, _numpy_type),
        shape=_shapes(rows, tasks, ~moves & ~signals),
        data=_labels({"weights": names.str.contains("weights|bias") | is_constant, "activations": tasks["tid"] >= 0}),
    )


def _numpy_type(dtype: str) -> str | None:
    return dtype.removeprefix("Q").lower() or None


def _shapes(rows: Sequence[Task], tasks: pd.DataFrame, works: pd.Series) -> pd.Categorical:
    """Only each part's output has its sizes listed, so layers count as alike only if they also read as many bytes."""
    by_layer = tasks.groupby(["run_id", "layer"], observed=True)
    working = tasks.assign(key=by_layer.ngroup(), row=tasks.index)
    layers = working[works].groupby("key").agg(row=("row", "first"), parts=("row", "size"), read=("vtcm_read", "sum"))
    shapes: list[str | None] = [None] * by_layer.ngroups
    for key, row, parts, read_bytes in layers.itertuples():
        if dims := rows[row].dims:
            shapes[key] = f"{parts} x ({','.join(map(str, dims))}), reading {read_bytes:,} B"
    return spread(shapes, working["key"].to_numpy())


def _engines(tasks: pd.DataFrame, timelines: Sequence[Timeline]) -> pd.Categorical:
    threads = tasks.groupby(["run_id", "htp", "tid"])
    names: list[str | None] = []
    for run_id, htp, tid in threads.size().index:
        core = f"HTP {htp} " if timelines[run_id].name_cores or htp else ""
        names.append(f"{core}{timelines[run_id].units.get((htp, tid), 'thread')} {tid}")
    return spread(names, threads.ngroup().to_numpy())


def _labels(conditions: dict[str, pd.Series]) -> pd.Categorical:
    """The first label whose condition holds, or null."""
    codes = np.select([holds.to_numpy(bool) for holds in conditions.values()], range(len(conditions)), -1)
    return pd.Categorical.from_codes(codes, list(conditions)).remove_unused_categories()
