"""The ops that Vela scheduled, from the best of its files: the database, the per-layer CSV or the summary."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.vela.compute import MOST_SPEED_UP, compute_cycles
from npuprof.parsers.vela.log import Fallback, Log
from npuprof.parsers.vela.names import layer_names
from npuprof.parsers.vela.summary import Summary
from npuprof.parsers.vela.tables import Database, Table
from npuprof.parsers.vela.traffic import Traffic, read_traffic

ON_CPU = "Passthrough"
_ACTIVATIONS = ("Relu", "Relu6", "ReluN", "ReluN1To1", "Relu0To1", "Clamp", "LUT", "Sigmoid", "Tanh")
_BEFORE_THE_WORK = ("Quantize", "Transpose", "Pad")
_NEED_NO_COMMAND = (
    *("Const", "Placeholder", "SubgraphInput", "Identity", "Shape", "Reshape", "Squeeze", "ExpandDims", "Pad"),
    *("Split", "Slice", "StridedSlice", "Unpack", "Concat", "Pack", "Relu"),
)
_STARVED = 0.4  # compute over cycles; above it, the arithmetic on more channels outweighs the better bursts
_COPIES = ("MemoryCopy", "Memcpy")


@dataclass(frozen=True)
class Schedule:
    origin: str  # the file that it came from
    ops: dict[str, Any]
    cycles: float  # in all, before any rounding
    traffic: dict[str, Any] | None = None
    notes: tuple[str, ...] = ()
    # To find the layer that a tensor belongs to: the `name`, `layer`, `step` and `weight_bytes` of every op.
    outputs: dict[str, Any] = field(default_factory=dict)
    weights_stored_in: np.ndarray | None = None
    leading_transposes: tuple[str, ...] = ()
    starved_input_layers: tuple[str, ...] = ()  # convolutions that mostly wait for the model's few input channels


def from_database(database: Database, log: Log, stated_cycles: Collection[float]) -> Schedule:
    """`stated_cycles` are the totals of the summaries at hand."""
    perf, details, units, source = map(database.table, ("perf", "perf_debug", "perf_debug_main", "source"))
    ids = perf.ints("id")
    if not perf.rows:
        raise InputError(f"{database.name} lists no ops. Check that the model has any, and compile it again.")
    if not np.array_equal(ids, details.ints("id")):
        raise InputError(f"{database.name} is damaged: its tables list different ops. Compile the model again.")
    names, operators = perf.text("name"), perf.text("operator")
    parent = _parents(perf, database.table("group"))
    is_op = parent == np.arange(perf.rows)

    layer, labels, types, indices = _model_layers(perf, source, parent)
    layers = np.array(labels, object)[layer]

    # Vela 4 costs a fused activation as if it ran alone. Version 4.2 adds that to its total, and 4.5 does not.
    counts = is_op | ~np.isin(operators, _ACTIVATIONS) | (perf.ints("op_cycles").sum() in stated_cycles)

    def summed(values: np.ndarray) -> np.ndarray:
        totals = np.zeros(perf.rows, np.int64)
        np.add.at(totals, parent, values * counts)
        return totals

    traffic = read_traffic(details, parent)
    on_cpu, cycles = operators == ON_CPU, summed(perf.ints("op_cycles"))
    compute = compute_cycles(units, ids, details, traffic.weights_read_from, log.read_latency_cycles)
    compute = summed(np.where(is_op, compute, perf.ints("npu_cycles"))).clip(cycles // MOST_SPEED_UP, cycles)
    unit_row = units.positions(ids)
    uses_array, uses_output = (np.append(units.floats(f"{unit}_cycles"), 0)[unit_row] > 0 for unit in ("mac", "ao"))
    costs = {
        "cycles": cycles,
        "compute_cycles": compute,
        "macs": summed(perf.ints("mac_count")),
        "mem_read_bytes": summed(traffic.crossing("read_bytes")),
        "mem_write_bytes": summed(traffic.crossing("write_bytes")),
        "npu_cycles": summed(perf.ints("npu_cycles")),
        "staging_bytes": perf.ints("staging_usage"),
        "cascade": details.ints("cascade"),
    }
    # Without the log, the commonest reason can still be told from the types.
    is_float = np.array(["Float" in both for both in details.text("ifm_dtype") + details.text("ofm_dtype")])
    floats = [Fallback(*op, "It has float tensors") for op in zip(types[is_float], names[is_float], strict=True)]
    ops = _described(names, layers, operators, types, on_cpu, costs, log.fallbacks or floats) | {
        "engine_class": np.select([on_cpu, uses_array, uses_output], ["cpu", "matrix", "vector"], "dma").astype(object),
        "shape": _shapes(details),
        "fused": _fused(layers, parent),
        "op_index": pd.arrays.IntegerArray(indices, indices < 0),
    }
    is_leading = layer <= layer[np.isin(types, _BEFORE_THE_WORK).argmin()]
    is_narrow = (details.ints("ifm_shape_c") < 16) & (details.text("ifm_memory") == "Dram")
    is_starved = is_op & is_narrow & (compute < _STARVED * cycles)
    return Schedule(
        database.name,
        {column: values[is_op] for column, values in ops.items()},
        int(cycles.sum()),
        traffic.by_layer(layer[parent], labels, counts),
        outputs=_outputs(names, layers[parent], details, traffic),
        weights_stored_in=traffic.weights_stored_in,
        leading_transposes=tuple(dict.fromkeys(layers[is_leading & (types == "Transpose")])),
        starved_input_layers=tuple(dict.fromkeys(layers[is_leading & is_starved & (types == "Conv2D")])),
    )


def _model_layers(
    perf: Table, source: Table, parent: np.ndarray
) -> tuple[np.ndarray, list[str], np.ndarray, np.ndarray]:
    """Each row's layer, the layers' names, and each row's type and index in the user's model.

    Ops that Vela added on its own have no source, and stand alone.
    """
    source_row = source.positions(perf.ints("source_id"))
    layer, _ = pd.factorize(np.where(source_row >= 0, source_row, -1 - parent))
    types = np.where(source_row >= 0, np.append(source.text("operator"), "")[source_row], perf.text("operator"))
    indices = np.append(source.ints("ext_key"), -1)[source_row]
    last = np.zeros(layer.max() + 1, np.int64)
    np.maximum.at(last, layer, np.arange(perf.rows))
    labels = layer_names(perf.text("name")[last], types[last], np.where(indices >= 0, indices, perf.ints("id"))[last])
    return layer, labels, types, indices


def _outputs(names: np.ndarray, layers: np.ndarray, details: Table, traffic: Traffic) -> dict[str, Any]:
    steps = details.ints("time_index")
    return {"name": names, "layer": layers, "step": steps, "weight_bytes": traffic.weight_bytes}


def _parents(perf: Table, groups: Table) -> np.ndarray:
    own, leader = perf.positions(groups.ints("id")), perf.positions(groups.ints("group_id"))
    known = (own >= 0) & (leader >= 0)
    parent = np.arange(perf.rows)
    parent[own[known]] = leader[known]
    if (parent[parent] != parent).any():
        raise InputError(f"{groups.origin} is damaged: an op is fused into one that is itself fused.")
    return parent


def _shapes(details: Table) -> np.ndarray:
    first, second, output = (
        [
            "x".join(map(str, size))
            for size in np.transpose([details.ints(f"{port}_shape_{axis}") for axis in "nhwc"]).tolist()
        ]
        for port in ("ifm", "ifm2", "ofm")
    )
    absent = "0x0x0x0"
    shapes = [f"{a}{'' if b == absent else f', {b}'} -> {c}" for a, b, c in zip(first, second, output, strict=True)]
    return np.array([None if shape.endswith(absent) else shape for shape in shapes], object)


def _fused(layers: np.ndarray, parent: np.ndarray) -> np.ndarray:
    fused = np.full(len(layers), None, object)
    for row in np.flatnonzero(layers != layers[parent]):
        known = (fused[parent[row]] or layers[parent[row]]).split(",")
        fused[parent[row]] = ",".join(dict.fromkeys([*known, layers[row]]))
    return fused


def _described(
    names: np.ndarray,
    layers: np.ndarray,
    operators: np.ndarray,
    types: np.ndarray,
    on_cpu: np.ndarray,
    costs: dict[str, np.ndarray],
    fallbacks: Sequence[Fallback],
) -> dict[str, Any]:
    """The columns that every source gives. Vela costs a CPU op at 0, which means unknown."""
    reasons = np.full(len(names), None, object)
    reasons[on_cpu] = _reasons(names[on_cpu], types[on_cpu], fallbacks)
    return {
        "name": names,
        "layer": layers,
        "type": np.where(on_cpu, types, operators),
        "layer_type": types,
        "engine": np.where(on_cpu, "CPU", "NPU").astype(object),
        "kind": np.select([on_cpu, np.isin(operators, _COPIES)], ["host", "transfer"], "compute").astype(object),
        "fallback_reason": reasons,
        **{column: pd.arrays.IntegerArray(values, on_cpu.copy()) for column, values in costs.items()},
    }


def _reasons(names: np.ndarray, types: np.ndarray, fallbacks: Sequence[Fallback]) -> list[str | None]:
    """Names are not unique, and a warning can name a tensor from before an activation was fused back in."""
    by_name: dict[str, list[Fallback]] = defaultdict(list)
    for fallback in fallbacks:
        by_name[fallback.output.removesuffix("_act")].append(fallback)
    reasons = []
    for name, kind in zip(names, types, strict=True):
        candidates = by_name.get(name.removesuffix("_act"), [])
        same_type = (one for one in candidates if _letters(one.type)[:4] == _letters(kind)[:4])
        chosen = next(same_type, candidates[0] if candidates else None)
        reasons.append(chosen.reason if chosen else None)
    return reasons


def _letters(kind: str) -> str:
    return kind.lower().replace("_", "")


def from_per_layer(table: Table, database: Database | None, log: Log) -> Schedule:
    is_legacy = "tflite_operator" in table
    exact = table.floats("op cycles")
    if not table.rows and not is_legacy:
        raise InputError(f"{table.origin} lists no ops: it is cut short. Compile the model again.")
    shares = table.floats("network%" if is_legacy else "network% (cycles)")
    if shares.sum() > 100.001:  # Vela 4.5 lists fused activations at a cost that its total leaves out
        counts = ~np.isin(table.text("nng operator"), _ACTIVATIONS)
        exact, shares = exact * counts, shares * counts
    if exact.any() and abs(shares.sum() - 100) > 1e-4:
        raise InputError(f"{table.origin} is cut short or edited: its layers add up to {shares.sum():.6g}%, not 100%.")

    unlisted = _legacy_cpu_ops(database, log) if is_legacy else []
    names = np.append(table.text("name"), np.array([op.output for op in unlisted], object))
    types = table.text("tflite_operator" if is_legacy else "original operator")
    types = np.append(types, np.array([op.type for op in unlisted], object))
    operators = np.append(table.text("nng operator"), np.full(len(unlisted), ON_CPU, object))

    def padded(values: np.ndarray) -> np.ndarray:
        return np.append(values, np.zeros(len(unlisted), np.int64))

    # Rounding the running sum keeps the total.
    cycles = padded(np.diff(np.rint(np.cumsum(exact)), prepend=0).astype(np.int64))
    npu_cycles = np.minimum(padded(table.ints("npu")), cycles)
    costs = {
        "cycles": cycles,
        "compute_cycles": npu_cycles,
        "macs": padded(table.ints("mac count")),
        "npu_cycles": npu_cycles,
        "staging_bytes": padded(table.ints("sram usage" if is_legacy else "staging usage")),
    }
    on_cpu = operators == ON_CPU
    layers = _layers_without_ids(names, types, (cycles == 0) & ~on_cpu)
    ops = _described(names, layers, operators, types, on_cpu, costs, log.fallbacks)
    ops["engine_class"] = np.select([on_cpu, costs["macs"] > 0], ["cpu", "matrix"], "vector").astype(object)
    better = "Compile with Vela 5 and" if is_legacy else "Compile with"
    note = (
        f"{'The legacy core gives' if is_legacy else 'The per-layer CSV has'} no bytes per op, and counts waits for "
        f"buffered weights as compute, so some layers shown as compute wait on memory. {better} --enable-debug-db."
    )
    return Schedule(table.origin, ops, float(exact.sum()), notes=(note,), outputs={"name": names, "layer": layers})


def _legacy_cpu_ops(database: Database | None, log: Log) -> list[Fallback]:
    """The legacy core leaves them out of its table. Without the log, they are the ops that got no command."""
    if log.legacy_cpu_ops or log.fallbacks or log.compiled or database is None:
        return log.legacy_cpu_ops or log.fallbacks
    source, optimised = database.table("source"), database.table("optimised")
    commanded = np.isin(optimised.ints("id"), database.table("queue").ints("optimised_id"))
    types = source.text("operator")[~np.isin(source.ints("id"), optimised.ints("source_id")[commanded])]
    return [Fallback(kind, "<unnamed>", None) for kind in types if not kind.startswith(_NEED_NO_COMMAND)]


def _layers_without_ids(names: np.ndarray, types: np.ndarray, is_fused: np.ndarray) -> np.ndarray:
    """A row continues its neighbour's layer if it is a fused activation, or one of a softmax's many steps."""
    same_type = np.append(False, types[1:] == types[:-1])[: len(types)]
    is_step = np.array([kind.lower() in ("softmax", "transpose", "mean") for kind in types], bool)
    layer = np.cumsum(~(same_type & (is_fused | is_step))) - 1
    last = np.flatnonzero(np.diff(layer, append=len(layer)))
    labels = layer_names(names[last], types[last], range(len(last)))
    return np.array(labels, dtype=object)[layer]


def from_summary(summary: Summary) -> Schedule:
    """The whole model as one op: all that Vela writes by default."""
    name = np.array([summary.network or "model"], object)
    kind, on_cpu = np.array(["Network"], object), np.array([not summary.cycles])
    totals = {"cycles": round(summary.cycles), "compute_cycles": summary.npu_cycles, "macs": summary.macs}
    costs = {column: np.array([total]) for column, total in totals.items()}
    note = "The summary has no layers, and leaves out any op on the CPU. Compile with --enable-debug-db to see them."
    traffic = summary.traffic | {"layer": name.repeat(len(summary.traffic["memory"]))}
    hint = Fallback(kind[0], name[0], "Vela placed no op on the NPU, as happens to a float model")
    ops = _described(name, name, kind, kind, on_cpu, costs, [hint])
    return Schedule(summary.file_name, ops, summary.cycles, traffic, (note,))
