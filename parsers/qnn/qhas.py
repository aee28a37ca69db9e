"""The QNN HTP analysis summary: one inference, by model op and, where it is listed, by hardware op."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import msgspec
import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.provenance import Source
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.columns import to_labels
from npuprof.parsers.kit.json import json_error, read_json
from npuprof.parsers.kit.runs import check_one_model
from npuprof.parsers.qnn.names import layer_names, layer_of_each
from npuprof.parsers.qnn.remedies import REMEDIES
from npuprof.parsers.qnn.tasks import BYTE_FIELDS, WEIGHT_TRANSFER, Count, Node, Task, Timeline, frame_of, timeline_ops
from npuprof.support.units import format_bytes_per_s, format_hz, format_ns, format_share
from npuprof.targets import Target

_Row = TypeVar("_Row")
_TYPES_NAMED = 3
_BYTE_COLUMNS = ("mem_read_bytes", "mem_write_bytes", "vtcm_read_bytes", "vtcm_write_bytes")
_PROVENANCE: dict[str, Source] = {
    "runs": "measured",
    "ops": "measured",
    # Qualcomm does not say whether bytes are counted or modelled, so they get the weaker word.
    **dict.fromkeys(("traffic", "memories", *(f"ops.{column}" for column in _BYTE_COLUMNS)), "estimated"),
}


class _Table(msgspec.Struct, Generic[_Row]):
    data: list[_Row] = []


class _Thread(msgspec.Struct):
    type: str
    tid: Count


class _Core(msgspec.Struct):
    timeline_cycles: Count
    htp: Count = 0
    graph_execute_us: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None
    time_us: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None
    percent_idle: Annotated[float, msgspec.Meta(ge=0, le=100)] | None = None
    total_dram: Count | None = None
    peak_vtcm_alloc: Count | None = None
    qnn_nodes: Count = 0
    htp_nodes: Count = 0
    htp_resources: _Table[_Thread] = msgspec.field(default_factory=_Table)


class _Tables(msgspec.Struct):
    htp_overall_summary: _Table[_Core]
    # As dictionaries, because a field's name holds the number of its core.
    qnn_op_instances_nodes: _Table[dict[str, Any]] = msgspec.field(default_factory=_Table)
    qnn_op_types: _Table[dict[str, Any]] = msgspec.field(default_factory=_Table)
    htp_op_types: _Table[dict[str, Any]] = msgspec.field(default_factory=_Table)
    htp_op_instances: _Table[Task] = msgspec.field(default_factory=_Table)


class _Summary(msgspec.Struct):
    data: _Tables


def parse_qhas(files: Sequence[SourceFile]) -> Capture:
    """Each file is a run."""
    runs = [_Run(file) for file in files]
    first = runs[0]
    check_one_model([file.name for file in files], [(run.layers, run.timeline is None) for run in runs])
    if timelines := [run.timeline for run in runs if run.timeline]:
        ops = timeline_ops(timelines)
    else:
        ops = pd.concat([run.node_ops.assign(run_id=index) for index, run in enumerate(runs)], ignore_index=True)
    ops = ops.rename(columns=dict(zip(BYTE_FIELDS, _BYTE_COLUMNS, strict=True)))
    cycles = [run.core.timeline_cycles for run in runs]
    times_us = np.array([run.core.graph_execute_us or np.nan for run in runs])
    clock_hz = float(np.median(cycles / times_us * 1e6))
    return make_capture(
        model=Path(first.file.name).stem.removesuffix("_qnn_htp_analysis_summary"),
        source="qnn",
        runs={"cycles": cycles, "duration_ns": times_us * 1000},
        ops=ops.drop(columns="data"),
        traffic=_traffic(ops, len(runs)),
        memories={
            "memory": ["DRAM", "VTCM"],
            "on_npu": [False, True],
            "fast": [False, True],
            "used_bytes": pd.array([None, first.core.peak_vtcm_alloc], "Int64"),
        },
        provenance=_PROVENANCE,
        target=Target(clock_hz=clock_hz if clock_hz > 0 else None),
        notes=first.notes(clock_hz),
        alerts=first.alerts(),
        remedies=REMEDIES,
    )


class _Run:
    def __init__(self, file: SourceFile) -> None:
        self.file = file
        what, remedy = "a whole QHAS file", "Make it again with qnn-profile-viewer."
        tables: _Tables = read_json(file, _Summary, what, remedy).data
        self.cores = tables.htp_overall_summary.data
        nodes, tasks = tables.qnn_op_instances_nodes.data, tables.htp_op_instances.data
        # A timeline with ops missing would show waits that were not there.
        has_timeline = len(tasks) >= max(1, sum(core.htp_nodes for core in self.cores))
        if not (self.cores and (nodes or has_timeline)):
            raise InputError(f"{file.name} lists no ops. Profile with profiling_level=optrace.")
        self.core = max(self.cores, key=attrgetter("timeline_cycles"))
        self.timeline: Timeline | None = None
        self.hardware_types: pd.DataFrame | None = None
        if has_timeline:
            units = {(core.htp, thread.tid): thread.type for core in self.cores for thread in core.htp_resources.data}
            self.timeline = Timeline(tasks, units, self.core.htp, name_cores=len(self.cores) > 1)
            self.layers = set(layer_names({task.qnn_op for task in tasks}))
            return
        try:
            self._read_sums(tables)
        except msgspec.ValidationError as error:
            raise json_error(file, what, remedy, error) from error

    def _read_sums(self, tables: _Tables) -> None:
        """Without a timeline, there are only the totals of each model op and of each type."""
        ops = self._by_node(tables.qnn_op_instances_nodes.data)
        self.listed = ops["qnn_op"].nunique()
        if self.listed < self.core.qnn_nodes and (by_type := self._by_type(tables.qnn_op_types.data)) is not None:
            ops = self._with_unlisted(ops, by_type)
        self.hardware_types = self._by_type(tables.htp_op_types.data)
        layers = layer_of_each(ops.pop("qnn_op").tolist())
        self.node_ops, self.layers = ops.assign(layer=to_labels(layers)), set(layers)

    def _by_type(self, rows: list[dict[str, Any]]) -> pd.DataFrame | None:
        """A table of sums by type, in the form of ops."""
        named = [row | dict.fromkeys(("qnn_op", "qnn_op_type"), row.get("op")) for row in rows]
        return self._by_node(named) if rows else None

    def _with_unlisted(self, ops: pd.DataFrame, by_type: pd.DataFrame) -> pd.DataFrame:
        """A trimmed file still has its totals by type, so what it leaves out becomes one row for each type."""
        counts = [*BYTE_FIELDS, "critical_cycles", "work_cycles"]
        listed = ops.groupby("type")[counts].sum().reindex(by_type["type"], fill_value=0).reset_index(drop=True)
        names = "unlisted " + by_type["type"] + " ops"
        rest = by_type.assign(qnn_op=names, name=names, **(by_type[counts] - listed).clip(lower=0))
        ops = pd.concat([ops, rest[rest["critical_cycles"].fillna(0) > 0]], ignore_index=True)
        if self.core.percent_idle is not None:
            active_cycles = round(self.core.timeline_cycles * (1 - self.core.percent_idle / 100))
            if (cycles := active_cycles - ops["critical_cycles"].sum()) > 0:
                name = "unlisted ops of other types"
                others = {"qnn_op": name, "name": name, "kind": "compute", "data": "other", "critical_cycles": cycles}
                ops = pd.concat([ops, pd.DataFrame([others])], ignore_index=True)
        return ops

    def _by_node(self, rows: list[dict[str, Any]]) -> pd.DataFrame:
        nodes = frame_of(msgspec.convert(rows, list[Node], strict=False))
        critical = [row.get(f"num_dominant_path_cycles_htp_{self.core.htp}") for row in rows]
        return nodes[["qnn_op", *BYTE_FIELDS]].assign(
            name=nodes["qnn_op"],
            type=nodes["qnn_op_type"],
            kind=np.where(nodes["qnn_op_type"].str.startswith("SystemService"), "other", "compute"),
            critical_cycles=pd.array(msgspec.convert(critical, list[Count | None], strict=False), "Int64"),
            work_cycles=nodes["cycles"],
            data="other",
        )

    def alerts(self) -> list[str]:
        """Without a timeline, the totals by hardware op are all that shows the waits for weights."""
        if (types := self.hardware_types) is None:
            return []
        cycles = types["critical_cycles"][types["type"].str.contains(WEIGHT_TRANSFER)].sum()
        active_cycles = self.core.timeline_cycles * (1 - (self.core.percent_idle or 0) / 100)
        if not 0 < cycles <= active_cycles:
            return []
        share = f"{cycles / active_cycles:.1%}"
        return [
            f"Moving weights and biases into VTCM takes {share} of the time, which weights of fewer bits would cut. "
            "Only a whole QHAS file, with its htp_op_instances, says which layers wait."
        ]

    def notes(self, clock_hz: float) -> list[str]:
        """How the figures were come by."""
        core, notes = self.core, []
        if self.timeline is None and self.listed < core.qnn_nodes:
            rest = "summed by type" if len(self.layers) > self.listed else "unattributed"
            notes.append(f"The file lists {self.listed:,} of the graph's {core.qnn_nodes:,} ops; the rest are {rest}.")
        if (types := self.hardware_types) is not None and core.timeline_cycles:
            longest = types.dropna(subset="critical_cycles").nlargest(_TYPES_NAMED, "critical_cycles")
            shares = longest["critical_cycles"] / core.timeline_cycles
            listed = ", ".join(map("{} {}".format, longest["type"], map(format_share, shares)))
            notes += [f"By hardware op, most time goes to {listed}."] if listed else []
        notes.append("A layer's time is its part of the dominant path; work_cycles is its sum over threads.")
        if core.graph_execute_us and clock_hz > 0:
            waited = f" With waits it takes {format_ns(core.time_us * 1000)}." if core.time_us else ""
            notes.append(f"The clock, {format_hz(clock_hz)}, is the timeline's cycles over the graph's time.{waited}")
            if moved_bytes := sum(each.total_dram or 0 for each in self.cores):
                rate = format_bytes_per_s(moved_bytes / core.graph_execute_us * 1e6)
                notes.append(f"DRAM traffic averages {rate} over the inference.")
        return notes


def _traffic(ops: pd.DataFrame, run_count: int) -> pd.DataFrame:
    totals = ops.groupby(["layer", "data"], observed=True, sort=False)[list(_BYTE_COLUMNS)].sum(min_count=1)
    memories = {
        memory: (totals[list(columns)] // run_count).set_axis(["read_bytes", "write_bytes"], axis=1)
        for memory, columns in (("DRAM", _BYTE_COLUMNS[:2]), ("VTCM", _BYTE_COLUMNS[2:]))
    }
    traffic = pd.concat(memories, names=["memory"])
    return traffic[traffic.sum(axis=1) > 0].reset_index()
