"""The ops of a compile from the debug database, which has their waits, bytes and shapes."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.ops.widths import element_bits
from npuprof.parsers.vela.compute import MOST_SPEED_UP, compute_cycles
from npuprof.parsers.vela.cpu import cpu_work
from npuprof.parsers.vela.log import Fallback, Log
from npuprof.parsers.vela.names import Namer
from npuprof.parsers.vela.plan import Part
from npuprof.parsers.vela.schedule import ACTIVATIONS, ON_CPU, Schedule, described
from npuprof.parsers.vela.tables import Database, Table
from npuprof.parsers.vela.traffic import Traffic, read_traffic

_BEFORE_THE_WORK = ("Quantize", "Transpose", "Pad")
_CONVERSIONS = ("Quantize", "Dequantize", "Cast")
_STARVED = 0.4  # compute over cycles; above it, the arithmetic on more channels outweighs the better bursts
_FULL_BRICK = 16  # channels
_GRAPH_INPUT, _GRAPH_OUTPUT = -1, -2  # the ids that stand for these in the table of connections


def from_database(
    database: Database, log: Log, stated_cycles: Collection[float | None], part: Part, namer: Namer
) -> Schedule:
    """`stated_cycles` are the totals of the summaries at hand."""
    perf, details, source = map(database.table, ("perf", "perf_debug", "source"))
    if not perf.rows:
        raise InputError(f"{database.name} lists no ops. Check that the model has any, and compile it again.")
    if not np.array_equal(perf.ints("id"), details.ints("id")):
        raise InputError(f"{database.name} is damaged: its tables list different ops. Compile the model again.")
    names, operators = perf.text("name"), perf.text("operator")
    parent = _parents(perf, database.table("group"))
    is_op, on_cpu = parent == np.arange(perf.rows), operators == ON_CPU
    layer, labels, types, indices = _model_layers(perf, source, parent, part, namer)
    layers = np.array(labels, object)[layer]

    # Vela 4 costs a fused activation as if it ran alone. Version 4.2 adds that to its total, and 4.5 does not.
    counts = is_op | ~np.isin(operators, ACTIVATIONS) | (perf.ints("op_cycles").sum() in stated_cycles)
    traffic, units = read_traffic(details, parent), database.table("perf_debug_main")
    costs = _costs(perf, details, units, traffic, log, parent, counts)
    precisions = _precisions(details, types)
    is_float = np.array([str(precision).startswith("float") for precision in precisions])
    # Without the log, the commonest reason can still be told from the types.
    floats = [Fallback(*op, "It has float tensors") for op in zip(types[is_float], names[is_float], strict=True)]
    is_leading = layer <= layer[np.isin(types, _BEFORE_THE_WORK).argmin()]
    is_narrow = (details.ints("ifm_shape_c") < _FULL_BRICK) & (details.text("ifm_memory") == "Dram")
    mostly_waits = costs["compute_cycles"] < _STARVED * costs["cycles"]
    ops = described(names, layers, operators, types, on_cpu, costs, log.fallbacks or floats) | {
        "engine_class": _engine_classes(units, perf.ints("id"), on_cpu),
        "shape": _shapes(details),
        "fused": _fused(layers, parent),
        "precision": precisions,
        "module": np.array([part.modules.get(index) for index in indices.tolist()], object),
        "op_index": pd.arrays.IntegerArray(indices, indices < 0),
        "is_leading_transpose": is_leading & (types == "Transpose"),
        "is_starved": is_leading & is_narrow & mostly_waits & (types == "Conv2D"),
        "is_float_edge": is_float & _converts_at_an_edge(database.table("perf_debug_conn"), perf.ints("id"), types),
        "weight_bytes": traffic.weight_bytes,
    }
    cpu_rows = np.flatnonzero(on_cpu & is_op)
    work = cpu_work(details, cpu_rows, types, indices, part)
    ops["macs"][cpu_rows] = pd.array([one.macs for one in work], "Int64")
    keys = source.ints("ext_key")
    return Schedule(
        database.name,
        pd.DataFrame({column: values[is_op] for column, values in ops.items()}),
        int(costs["cycles"].sum()),
        traffic.by_layer(layer[parent], labels, counts),
        outputs=_outputs(names, layers[parent], details, traffic),
        weights_stored_in=traffic.weights_stored_in,
        cpu_constant_bytes={
            name: one.constant_bytes for name, one in zip(layers[cpu_rows], work, strict=True) if one.constant_bytes
        },
        earlier_subgraphs=max(int((keys == 0).sum()) - 1, 0),  # each subgraph numbers its operators from 0
    )


def _costs(
    perf: Table, details: Table, units: Table, traffic: Traffic, log: Log, parent: np.ndarray, counts: np.ndarray
) -> dict[str, np.ndarray]:
    """Each op's figures, with those of the ops that are fused into it. Only the rows in `counts` add to them."""

    def summed(values: np.ndarray) -> np.ndarray:
        totals = np.zeros(perf.rows, np.int64)
        np.add.at(totals, parent, values * counts)
        return totals

    cycles, is_op = summed(perf.ints("op_cycles")), parent == np.arange(perf.rows)
    compute = compute_cycles(units, perf.ints("id"), details, traffic.weights_read_from, log.read_latency_cycles)
    return {
        "cycles": cycles,
        "compute_cycles": summed(np.where(is_op, compute, perf.ints("npu_cycles"))).clip(
            cycles // MOST_SPEED_UP, cycles
        ),
        "macs": summed(perf.ints("mac_count")),
        "mem_read_bytes": summed(traffic.crossing("read_bytes")),
        "mem_write_bytes": summed(traffic.crossing("write_bytes")),
        "npu_cycles": summed(perf.ints("npu_cycles")),
        "staging_bytes": perf.ints("staging_usage"),
        "cascade": details.ints("cascade"),
    }


def _engine_classes(units: Table, ids: np.ndarray, on_cpu: np.ndarray) -> np.ndarray:
    row = units.positions(ids)
    uses_array, uses_output = (np.append(units.floats(f"{unit}_cycles"), 0)[row] > 0 for unit in ("mac", "ao"))
    return np.select([on_cpu, uses_array, uses_output], ["cpu", "matrix", "vector"], "dma").astype(object)


def _precisions(details: Table, types: np.ndarray) -> np.ndarray:
    """The type of each op's input as numpy spells it. A conversion to a wider type computes in that of its output."""
    first, output = details.text("ifm_dtype"), details.text("ofm_dtype")
    is_wider = [(element_bits(to) or 0) > (element_bits(start) or 0) for start, to in zip(first, output, strict=True)]
    spellings = np.where(np.isin(types, _CONVERSIONS) & is_wider | (first == ""), output, first)
    return np.array([spelling.lower().replace("bool8", "bool") or None for spelling in spellings], object)


def _converts_at_an_edge(connections: Table, ids: np.ndarray, types: np.ndarray) -> np.ndarray:
    """Which ops quantise one of the graph's inputs, or dequantise one of its outputs."""
    readers, writers = connections.ints("id"), connections.ints("input_op_id")
    reads_input = np.isin(ids, readers[writers == _GRAPH_INPUT])
    writes_output = np.isin(ids, writers[readers == _GRAPH_OUTPUT])
    if not connections.rows:  # Vela 4.2 has no such table
        reads_input, writes_output = ids == ids[0], ids == ids[-1]
    return (reads_input & (types == "Quantize")) | (writes_output & (types == "Dequantize"))


def _model_layers(
    perf: Table, source: Table, parent: np.ndarray, part: Part, namer: Namer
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
    numbers = np.where(indices >= 0, indices, perf.ints("id"))[last].tolist()
    labels = namer.names(part, perf.text("name")[last], types[last], numbers)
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
    members: dict[int, list[str]] = {}
    for row in np.flatnonzero(layers != layers[parent]):
        members.setdefault(parent[row], [layers[parent[row]]]).append(layers[row])
    fused = np.full(len(layers), None, object)
    for leader, names in members.items():
        fused[leader] = ",".join(dict.fromkeys(names))
    return fused
