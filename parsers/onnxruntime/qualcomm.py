"""Merging what Qualcomm's provider records of its own partitions, whether inside the profile or in files beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from npuprof.capture import Capture, conform_runs, schema
from npuprof.parsers.base import SourceFile
from npuprof.parsers.onnxruntime.events import Events
from npuprof.parsers.onnxruntime.layers import PARTITION_TYPE, fallback_reason
from npuprof.parsers.onnxruntime.partitions import partition_notes
from npuprof.parsers.onnxruntime.remedies import OFFLOAD_REMEDIES
from npuprof.parsers.onnxruntime.session import CPU_PROVIDER, Session, Subgraph, short_name
from npuprof.parsers.qnn.calls import Calls, read_calls
from npuprof.parsers.qnn.compiled import Compile, compiled_capture, read_compile
from npuprof.parsers.qnn.events import EMULATED_ALERT
from npuprof.parsers.qnn.op_trace import Refusal
from npuprof.parsers.qnn.reading import files_of
from npuprof.parsers.qnn.rows import event_rows, read_rows

PROVIDER = "QNNExecutionProvider"
CALL_TYPE = "Call"  # of the op for what a partition's call takes beyond the NPU's own time


@dataclass(frozen=True)
class QnnRecords:
    """All that the provider recorded."""

    calls: Calls | None
    compiled: Compile

    def added_to(self, session: Session) -> Session:
        """The session, with each partition's nodes and each fallback's reason from the provider's trace."""
        if (trace := self.compiled.trace) is None:
            return session
        graphs = [Subgraph(PROVIDER, [(n, "") for n in one.nodes], one.graph_name) for one in trace.subgraph_traces]
        subgraphs, reasons = [*session.subgraphs, *graphs], trace.reasons | session.reasons
        return msgspec.structs.replace(session, requested=PROVIDER, subgraphs=subgraphs, reasons=reasons)


def read_records(files: Sequence[SourceFile], profile: SourceFile | None, events: Events | None) -> QnnRecords:
    """The event CSV has all that the profile has of QNN, and older builds write only the CSV."""
    rows = [read_rows(file) for file in files_of(files, "events")]
    if not rows and profile and events:
        rows = _rows_in_profile(profile.name, events)
    return QnnRecords(read_calls(rows), read_compile(rows, files_of(files, "log"), files_of(files, "op trace")))


def _rows_in_profile(name: str, events: Events) -> list[pd.DataFrame]:
    rows = events.rows_where([bool(event.args.qnn_operation) for event in events.examples])
    if not len(rows):
        return []
    examples = events.example[rows]

    def column(texts: list[str | None]) -> pa.Array:
        return pa.array(texts, pa.string()).take(examples)

    arguments = [event.args for event in events.examples]
    # A time is the event's duration. Any other number is an argument.
    stated = column([None if args.value is None else str(args.value) for args in arguments])
    values = stated.fill_null(pa.array(events.duration_us[rows]).cast(pa.string()))
    units, levels = (column([getattr(args, field) for args in arguments]) for field in ("unit", "level"))
    return [event_rows(name, values, units, levels, column([event.name for event in events.examples]), None)]


def compile_only_capture(model: str, session: Session, records: QnnRecords) -> Capture:
    """For a session that no device ran. What is on the CPU comes from its assignment, which alone can be trusted."""
    session = records.added_to(session)
    nodes = [node for subgraph in session.subgraphs if subgraph.provider == CPU_PROVIDER for node in subgraph.nodes]
    on_cpu = [Refusal(name, kind, fallback_reason(name, PROVIDER, session)) for name, kind in nodes]
    has_assignment = any(subgraph.name is None for subgraph in session.subgraphs)
    capture = compiled_capture(
        model, records.compiled, on_cpu=on_cpu if has_assignment else None, was_emulated=records.calls is not None
    )
    return replace(capture, remedies=(*capture.remedies, *OFFLOAD_REMEDIES), tools=session.tools)


def emulated_capture(profiled: Capture, session: Session, records: QnnRecords) -> Capture:
    """What is left of a profile once the emulator's times are taken out. The compiler's estimate may replace them."""
    if records.compiled.costs:
        if not session.subgraphs or all(subgraph.name for subgraph in session.subgraphs):
            on_cpu = profiled.ops[profiled.ops["kind"] == "host"].drop_duplicates("name")
            nodes = list(zip(on_cpu["name"], on_cpu["type"].astype(schema.TEXT).fillna(""), strict=True))
            session = msgspec.structs.replace(session, subgraphs=[Subgraph(CPU_PROVIDER, nodes)])
        return compile_only_capture(profiled.model, session, records)
    ops = profiled.ops[profiled.ops["type"] != CALL_TYPE].drop(columns=["start_ns", "duration_ns", "work_cycles"])
    runs, ops = conform_runs(profiled.runs[["run_id", "warmup"]], ops.reset_index(drop=True))
    notes = tuple(partition_notes(ops))
    return replace(profiled, runs=runs, ops=ops, notes=notes, alerts=(EMULATED_ALERT,), startup_ns={})


def device_ns(ops: pd.DataFrame, runs: pd.DataFrame) -> pd.api.extensions.ExtensionArray:
    """The NPU's own time in each run, over all of its partitions."""
    return ops[ops["type"] == PARTITION_TYPE].groupby("run_id")["duration_ns"].sum().reindex(runs["run_id"]).array


def with_inner_ops(ops: pd.DataFrame, runs: pd.DataFrame, calls: Calls) -> pd.DataFrame | None:
    """The ops, with each of QNN's calls split into the NPU's own time and the rest, and followed by the ops inside.

    None if the calls are not this profile's.
    """
    if not {"type", "engine", "partition"} <= set(ops):  # a column that nothing fills is left out
        return None
    partitions = ops[(ops["type"] == PARTITION_TYPE) & (ops["engine"] == short_name(PROVIDER))]
    call = _calls_of(partitions, runs, calls)
    if call is None:
        return None
    own_ns = calls.table["duration_ns"].array.take(call)
    own_ns = np.minimum(own_ns.to_numpy(np.int64, na_value=0), partitions["duration_ns"].to_numpy())
    rest_ns = partitions["duration_ns"] - own_ns
    names = "call into " + partitions["partition"].astype(str)
    placed = ["run_id", "engine", "partition", "start_ns"]
    entering = partitions[placed].assign(
        name=names, layer=names, type=CALL_TYPE, kind="other", duration_ns=rest_ns, at_crossing=True
    )
    # Where in the call the NPU's own time lies is not recorded.
    own = partitions.assign(duration_ns=own_ns, start_ns=partitions["start_ns"] + rest_ns)
    inner = calls.ops.merge(partitions[placed[:-1]].assign(call=call).reset_index()).set_index("index")
    inner = inner.drop(columns="call").assign(kind="compute", at_crossing=False)
    if len(inner):  # they now stand for the model's nodes
        own = own.drop(columns="fused", errors="ignore")
    parts = [ops.drop(partitions.index), entering, own, inner]
    counts = dict.fromkeys(("start_ns", "duration_ns", "work_cycles"), schema.INT)
    merged = pd.concat([part.astype({n: t for n, t in counts.items() if n in part}) for part in parts if len(part)])
    return merged.sort_index(kind="stable", ignore_index=True)


def _calls_of(partitions: pd.DataFrame, runs: pd.DataFrame, calls: Calls) -> np.ndarray | None:
    """Each execution's call: a partition's nth execution is the nth call that ran its graph."""
    ended_ns = runs["start_ns"].to_numpy()[partitions["run_id"]] + partitions["start_ns"] + partitions["duration_ns"]
    order = np.argsort(ended_ns.to_numpy(), kind="stable")
    graph, graphs = pd.factorize(partitions["partition"].to_numpy()[order])
    # An earlier session may have written to the same CSV.
    table = calls.table[-len(partitions) :]
    if not 0 < len(partitions) == len(table) or not table["whole"].all():
        return None
    called = pd.factorize(table["content"])[0] if len(calls.ops) else graph
    if not np.array_equal(np.bincount(graph), np.bincount(called, minlength=len(graphs))):
        return None
    call = np.empty(len(order), np.int64)
    call[order[np.argsort(graph, kind="stable")]] = table.index[np.argsort(called, kind="stable")]
    return call
