"""What benchmark_app writes: the executed graph, and the counters as a CSV. Both hold means over all its runs."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.openvino_cpu.graph import read_graph
from npuprof.parsers.openvino_cpu.remedies import REMEDIES
from npuprof.parsers.openvino_cpu.tables import CpuTables
from npuprof.targets import Target

_MEANS = "Times are benchmark_app's means, warm-up included, and the latency is their sum."
_HEADER = re.compile(r"layer.?name|exec.?status", re.IGNORECASE)
_NPU_ENGINES = ("DPU", "Shave", "SW", "DMA")
_COLUMNS = ["layername", "execstatus", "layertype", "exectype", "realtimems"]


def parse(graphs: Sequence[SourceFile], tables: Sequence[SourceFile]) -> Capture:
    for files in (graphs, tables):
        if len(files) > 1:
            raise InputError(f"{files[0].name} and {files[1].name} are two captures. Compare them with `npuprof diff`.")
    counters = _read_counters(tables[0]) if tables else None
    if graphs:
        capture = _from_graph(graphs[0])
        if counters is not None and (strangers := set(counters["name"]) - set(capture.ops["name"])):
            raise InputError(f"{tables[0].name} is not from the same run as {graphs[0].name}: it has {min(strangers)}.")
        return capture
    return make_capture(
        model=_model_name(tables[0]),
        source="openvino-cpu",
        ops=counters,
        provenance={"ops": "measured"},
        notes=(_MEANS, "For bytes and MACs, give the graph from benchmark_app's -exec_graph_path too."),
        remedies=REMEDIES,
    )


def _from_graph(file: SourceFile) -> Capture:
    nodes = read_graph(file.text, file.name)
    if not any(node.mean_us for node in nodes if not node.constant):
        raise InputError(f"{file.name} has no times. Give benchmark_app -pc as well as -exec_graph_path.")
    tables = CpuTables([(nodes, [])], np.ones(1), Target(), {})
    duration_ns = np.array([[1000 * (node.mean_us or 0) for node in tables.nodes]], np.int64)
    ops = tables.ops(np.zeros(1, np.int64), np.zeros(1, np.int64), {"duration_ns": duration_ns})
    capture = tables.header(_model_name(file), "measured", ops=ops)
    return replace(capture, source="openvino-cpu", notes=(_MEANS, "Bytes are tensor sizes, not counted traffic."))


def _read_counters(file: SourceFile) -> pd.DataFrame:
    """The first table. One follows for each further request, and they share their counters."""
    lines = file.text.splitlines()
    first = next((index for index, line in enumerate(lines) if _HEADER.search(line)), None)
    if first is None:
        raise InputError(f"{file.name} is neither an executed graph nor benchmark_app's counters CSV.")
    header, *rows = csv.reader(lines[first:], delimiter=max(";,\t|", key=lines[first].count), skipinitialspace=True)
    header = [re.sub("[^a-z]", "", title.lower()) for title in header]
    if missing := [column for column in _COLUMNS if column not in header]:
        raise InputError(f"{file.name} has no column {missing[0]}. Give the CSV as benchmark_app wrote it.")
    rows = [[cell.strip() for cell in row] for row in rows if any(map(str.strip, row))]
    name, status = header.index("layername"), header.index("execstatus")
    whole = [row for row in rows if len(row) >= len(header)]
    end = next((index for index, row in enumerate(whole) if row[name].lower() == "total" and not row[status]), None)
    if end is None or whole[:end] != rows[:end]:
        raise InputError(f"{file.name} is cut short: its rows do not end with the Total. Write it again.")
    table = pd.DataFrame([[row[header.index(column)] for column in _COLUMNS] for row in rows[:end]], columns=_COLUMNS)
    table = table[table["execstatus"].str.upper().str.endswith("EXECUTED")]
    if table.empty:
        raise InputError(f"{file.name} has no executed op. Give benchmark_app -report_type detailed_counters.")
    if table["exectype"].isin(_NPU_ENGINES).any():
        raise InputError(
            f"{file.name} is from an NPU, whose layers overlap, so these times do not add up. "
            "Capture with `npuprof run`, or with NPU_PRINT_PROFILING=JSON."
        )
    duration_ns = table["realtimems"].str.replace(",", ".").astype(float) * 1e6
    if duration_ns.isna().any():
        raise InputError(f"{file.name} has an executed op with no time. Write it again.")
    columns = {"name": table["layername"], "type": table["layertype"], "kernel": table["exectype"]}
    return pd.DataFrame(columns | {"duration_ns": duration_ns}).reset_index(drop=True)


def _model_name(file: SourceFile) -> str:
    return Path(file.name).name.partition(".")[0] or file.name
