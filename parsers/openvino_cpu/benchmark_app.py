"""One session of benchmark_app: its executed graph, its counters and its latency. All are means over its runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.provenance import Source
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile, raw_files
from npuprof.parsers.kit.columns import owners, relabel, to_labels
from npuprof.parsers.kit.names import unique_names
from npuprof.parsers.kit.precisions import numpy_name
from npuprof.parsers.kit.runs import check_repeats
from npuprof.parsers.openvino_cpu.counter_tables import Counter, Counters, read_counters, read_latency_ns, without_setup
from npuprof.parsers.openvino_cpu.graph import read_graph
from npuprof.parsers.openvino_cpu.remedies import REMEDIES
from npuprof.parsers.openvino_cpu.tables import CpuTables
from npuprof.targets import Target

_SOURCE = "openvino-cpu"
_NPU_ENGINES = ("DPU", "Shave", "SW", "DMA")


def parse(graphs: Sequence[SourceFile], reports: Sequence[SourceFile]) -> Capture:
    """Each request is a run. Its latency is the measured one if a file has it, else the ops' sum."""
    _check_one(graphs)
    tables, latencies_ns = [read_counters(file) for file in reports], [read_latency_ns(file) for file in reports]
    for file, table, latency_ns in zip(reports, tables, latencies_ns, strict=True):
        if table is None and latency_ns is None:
            raise InputError(f"{file.name} has neither benchmark_app's counters nor its median latency.")
    _check_one([file for file, table in zip(reports, tables, strict=True) if table is None])
    counters, latency_ns = _fullest(list(filter(None, tables))), next(filter(None, latencies_ns), None)
    requests = len(counters.requests) if counters and not (graphs and counters.is_printed) else 1
    runs = {"run_id": np.arange(requests), "duration_ns": latency_ns} if latency_ns else None
    capture = _from_graph(graphs[0], counters, runs) if graphs else _from_counters(reports[0], counters, runs)
    notes = []
    if not capture.ops.empty:
        latency = "the median that it measured" if latency_ns else "their sum"
        notes.append(f"Times are benchmark_app's means, warm-up included, and the latency is {latency}.")
    if requests > 1:
        notes.append(f"Each of its {requests} requests is shown as a run.")
    kept = raw_files([*graphs, *map(without_setup, reports)])
    return replace(capture, notes=(*notes, *capture.notes), raw=kept)


def _check_one(files: Sequence[SourceFile]) -> None:
    if len(files) > 1:
        raise InputError(f"{files[0].name} and {files[1].name} are two captures. Compare them with `npuprof diff`.")


def _fullest(tables: Sequence[Counters]) -> Counters | None:
    """One session may leave the same counters in several forms. Two of one form are two sessions."""
    for table in tables:
        _check_one([t.file for t in tables if (t.is_printed, t.is_sorted) == (table.is_printed, table.is_sorted)])
        if any(counter.kernel in _NPU_ENGINES for counter in table.requests[0]):
            raise InputError(
                f"{table.file.name} is from an NPU, whose layers overlap, so these times do not add up. "
                "Capture with `npuprof run`, or with NPU_PRINT_PROFILING=JSON."
            )
    return min(tables, key=lambda table: (table.is_printed, table.is_sorted), default=None)


def _from_graph(file: SourceFile, counters: Counters | None, runs: dict[str, Any] | None) -> Capture:
    nodes = read_graph(file.text, file.name)
    if not any(node.mean_us for node in nodes if not node.constant):
        raise InputError(f"{file.name} has no times. Give benchmark_app -pc as well as -exec_graph_path.")
    tables = CpuTables([(nodes, [])], np.ones(1), Target(), {})
    duration_ns = [[1000 * (node.mean_us or 0) for node in tables.nodes]]
    if counters and not counters.is_printed:
        duration_ns, names = [], [node.name for node in tables.nodes]
        check_repeats(len(names), len(counters.requests), "Listing the graph for each request", "Give the graph alone.")
        known, distinct_names = set(names), unique_names(names)
        for request in counters.requests:
            ran = [counter for counter in request if counter.duration_ns is not None]
            if strangers := {counter.name for counter in ran} - known:
                raise InputError(
                    f"{counters.file.name} is not from the same run as {file.name}: it has {min(strangers)}."
                )
            by_name = dict(zip(unique_names(c.name for c in ran), (c.duration_ns or 0 for c in ran), strict=True))
            duration_ns.append([by_name.get(name, 0) for name in distinct_names])
    run_ids = np.arange(len(duration_ns))
    ops = tables.ops(run_ids, np.zeros_like(run_ids), {"duration_ns": np.array(duration_ns, np.int64)})
    capture = tables.header(_model_name(file), "measured", runs=runs, ops=ops)
    return replace(capture, source=_SOURCE, notes=("Bytes are tensor sizes, not counted traffic.",))


def _from_counters(file: SourceFile, counters: Counters | None, runs: dict[str, Any] | None) -> Capture:
    ops, note = None, "For each op's time, give benchmark_app -report_type detailed_counters."
    if counters:
        ran = [[counter for counter in request if counter.duration_ns is not None] for request in counters.requests]
        ops = pd.DataFrame([counter for request in ran for counter in request], columns=Counter._fields).assign(
            run_id=owners(np.array([len(request) for request in ran])),
            layer=[layer for request in ran for layer in unique_names(counter.name for counter in request)],
            engine="CPU",
            engine_class="cpu",
        )
        ops["precision"] = relabel(to_labels(ops["kernel"]), lambda kernel: numpy_name(kernel.rpartition("_")[2]))
        note = "For bytes and MACs, give the graph from benchmark_app's -exec_graph_path too."
    provenance: dict[str, Source] = {"runs": "measured", "ops": "measured"}
    return make_capture(
        model=_model_name(file),
        source=_SOURCE,
        runs=runs,
        ops=ops,
        provenance=provenance,
        notes=[note],
        remedies=REMEDIES,
    )


def _model_name(file: SourceFile) -> str:
    return Path(file.name).name.partition(".")[0] or file.name
