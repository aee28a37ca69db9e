"""Ryzen AI's files as one capture: the NPU's layers from its timers, and the CPU's from the provider's report."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.remedy import Remedy
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.json import read_json
from npuprof.parsers.kit.names import unique_names
from npuprof.parsers.kit.runs import check_repeats
from npuprof.parsers.onnxruntime.profile import parse_profile
from npuprof.parsers.ryzen_ai import kind_of
from npuprof.parsers.ryzen_ai.timers import Timers, read_timers
from npuprof.support.text import some_of
from npuprof.support.units import format_ns, plural
from npuprof.targets import Target

_QUANTISING = ("QuantizeLinear", "DequantizeLinear")
_REASON = "the VitisAI provider did not take it, and gives no reason"
_FOR_TIMES = "For the layers' times, run with ai_analyzer_profiling on, and give its two timer files as well."


class _Node(msgspec.Struct, rename="camel", gc=False):
    op_type: str
    device: str
    output: list[str] = []


class _Report(msgspec.Struct, rename="camel"):
    node_stat: list[_Node]


def parse_files(files: Sequence[SourceFile]) -> Capture:
    """At most one file of each kind. The one of no kind is ONNX Runtime's own profile."""
    by_kind: dict[str | None, SourceFile] = {}
    for file in files:
        if (other := by_kind.setdefault(kind_of(file), file)) is not file:
            raise InputError(f"{other.name} and {file.name} are from separate sessions. Open them one at a time.")
    if ("timer" in by_kind) != ("names" in by_kind) or not by_kind.keys() & {"timer", "report"}:
        raise InputError("Ryzen AI's layer times take two files: record_timer_ts.json and dpu_timestamp_info.json.")
    timers = read_timers(by_kind["timer"], by_kind["names"]) if "timer" in by_kind else None
    nodes = _placed_nodes(by_kind["report"]) if "report" in by_kind else None
    ops, notes = nodes, _timer_notes(timers) if timers else [_FOR_TIMES]
    if timers:
        ops = timers.ops.assign(kind="compute")
        ops = ops if nodes is None else _with_cpu_nodes(ops, nodes[nodes["kind"] == "host"], len(timers.runs))
    if profile := by_kind.get(None):
        calls = parse_profile(profile).runs
        median_ns = calls["duration_ns"][~calls["warmup"]].median()
        notes.append(f"In {profile.name}, a whole inference with the nodes on the CPU takes {format_ns(median_ns)}.")
    return make_capture(
        model=Path(by_kind.get("timer", files[0]).name).stem,
        source="ryzen-ai",
        runs=timers.runs if timers else None,
        ops=ops,
        provenance={"runs": "measured", "ops": "measured"},
        target=Target(name="Ryzen AI", clock_hz=timers.clock_hz if timers else None),
        notes=notes,
        remedies=[] if nodes is None else _remedies(nodes),
    )


def _with_cpu_nodes(ops: pd.DataFrame, nodes: pd.DataFrame, run_count: int) -> pd.DataFrame:
    """Each run's ops, followed by the nodes that stayed on the CPU."""
    check_repeats(len(nodes), run_count, "Listing the CPU's nodes in each run", "Give the timers without the report.")
    # The NPU's last layer and the node that dequantises its result go by the same tensor.
    listed = pd.concat([ops, nodes.assign(layer=nodes["name"] + " on the CPU")], ignore_index=True)
    listed = listed.astype(dict.fromkeys(listed.select_dtypes(exclude="number").columns, "category"))
    rows = np.r_[np.arange(len(ops)), np.tile(np.arange(len(ops), len(listed)), run_count)]
    run_ids = np.r_[ops["run_id"], np.repeat(np.arange(run_count), len(nodes))]
    order = np.argsort(run_ids, kind="stable")
    return listed.take(rows[order]).assign(run_id=run_ids[order])


def _remedies(nodes: pd.DataFrame) -> list[Remedy]:
    """Quantising nodes are on the CPU only because a neighbour is, or because the model's ends are float."""
    on_cpu = nodes["type"][nodes["kind"] == "host"]
    if len(on_cpu) == len(nodes) or on_cpu.empty:
        return []
    if types := [kind for kind in on_cpu.unique() if kind not in _QUANTISING]:
        text = f"replace {some_of(types)}, or move that work out of the model. The quantising nodes beside it then go."
    else:
        text = "give the model integer inputs and outputs, so that the CPU converts nothing."
    return [Remedy("fallback", "model change", text)]


def _placed_nodes(file: SourceFile) -> pd.DataFrame:
    """The report names no node, so each goes by its output. On the NPU, quantising nodes only state a precision."""
    listed = read_json(file, _Report, "a whole report from the VitisAI provider", "Make it again.").node_stat
    nodes = [node for node in listed if node.device == "CPU" or node.op_type not in _QUANTISING]
    if not nodes:
        raise InputError(f"{file.name} lists no nodes.")
    return pd.DataFrame(
        {
            "name": unique_names(next(filter(None, node.output), node.op_type) for node in nodes),
            "type": [node.op_type for node in nodes],
            "engine": [node.device for node in nodes],
            "kind": ["host" if node.device == "CPU" else "compute" for node in nodes],
            "fallback_reason": [_REASON if node.device == "CPU" else None for node in nodes],
        }
    )


def _timer_notes(timers: Timers) -> list[str]:
    notes = ["The latency is the NPU's own, from the start of its first layer to the end of its last."]
    if timers.has_wrapped:
        notes.append(
            f"The timer's buffer filled up, so it holds only the last {plural(len(timers.runs), 'inference')}."
        )
    if timers.untimed_layers:
        notes.append(f"{plural(timers.untimed_layers, 'layer')} that the compiler lists went untimed.")
    return notes
