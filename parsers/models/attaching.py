"""Setting a model's graph beside a capture. It fills in what the vendor left unknown, and changes nothing else."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from npuprof.capture import Capture, schema
from npuprof.capture.filling import leading_ops
from npuprof.capture.provenance import weakest
from npuprof.ops.classes import op_class_of
from npuprof.ops.widths import element_bits
from npuprof.parsers.kit.columns import to_counts, to_labels
from npuprof.parsers.models.checking import check_same_model, covers_the_model, hides_layers, lost_work_note, match_note
from npuprof.parsers.models.flow import layer_bytes, layer_edges, reader_counts
from npuprof.parsers.models.fusion import NONE, PRODUCT_CLASSES
from npuprof.parsers.models.graph import MAX_COUNT, ModelGraph, Node
from npuprof.parsers.models.layers import Layers, layers_of, lists_every_layer
from npuprof.parsers.models.matching import Match, match_layers
from npuprof.parsers.models.partitions import with_partitions_opened
from npuprof.parsers.models.stored import GRAPH_FILE, encode_graph
from npuprof.support.units import plural

_MUCH_OF_THE_WORK = 0.25  # of the model's MACs


def with_graph(capture: Capture, graph: ModelGraph) -> Capture:
    """The capture with what the graph adds to it. Raises InputError if it is of another model."""
    capture = replace(capture, raw={**capture.raw, GRAPH_FILE: encode_graph(graph)})
    is_one_row = capture.ops.empty or bool((capture.ops["op_class"] == "model").all())
    if is_one_row or capture.provenance.get("ops.layer") == "derived":
        return _noted(capture, [f"The capture names no layers, so {graph.model} could not be checked against it."])
    graph = _subgraphs_that_ran(capture, graph)
    capture = with_partitions_opened(capture, graph)
    layers, is_whole = layers_of(capture), lists_every_layer(capture)
    match = match_layers(layers, graph, _stated_nodes(capture, layers, graph), is_whole=is_whole)
    is_whole = is_whole and not hides_layers(layers, match)
    macs = np.array([_macs_of(members) for members in match.members])
    # The capture has a body's ops once for each time that they ran, and the graph has them once.
    repeats = np.array([bool(members and members[0].subgraph) for members in match.members])
    # A language model's phases run on different shapes, so no one count is true of them all.
    is_sized = not schema.has_data(capture.runs["phase"])
    check_same_model(capture, graph, layers, match, np.where(repeats | (not is_sized), np.nan, macs), is_whole=is_whole)

    filler = _Filler(capture, layers, repeats)
    filler.describe(graph, match)
    notes, narrowing = [match_note(graph, layers, match)], _narrowing(layers, match)
    if is_sized:
        filler.count("macs", _wanted_macs(layers, match, macs))
        notes += filler.count_bytes(graph, match, narrowing)
    notes += filler.number_partitions()
    if capture.edges.empty:
        edges = layer_edges(graph, match, layers, narrowing, is_whole=is_whole or covers_the_model(graph, match))
        filler.tables["edges"] = schema.conform("edges", edges)
        filler.provenance["edges"] = "derived"
    capture = filler.result()
    lost_share, lost_note = lost_work_note(graph, match)
    if is_whole and lost_share > _MUCH_OF_THE_WORK:
        capture = replace(capture, alerts=tuple(dict.fromkeys((*capture.alerts, lost_note))))
    elif is_whole and lost_share:
        notes.append(lost_note)
    return _noted(capture, notes)


def _noted(capture: Capture, notes: Sequence[str]) -> Capture:
    return replace(capture, notes=tuple(dict.fromkeys((*capture.notes, *notes))))


def _subgraphs_that_ran(capture: Capture, graph: ModelGraph) -> ModelGraph:
    """A TFLite model may have several entry points, of which the user profiled only some."""
    if graph.format != "tflite" or "subgraph_index" not in capture.ops:
        return graph
    ran = set(capture.ops["subgraph_index"].fillna(0))
    return msgspec.structs.replace(graph, nodes=[node for node in graph.nodes if node.subgraph_index in ran])


def _stated_nodes(capture: Capture, layers: Layers, graph: ModelGraph) -> list[int] | None:
    """Vela gives each op's index in its TFLite subgraph, which tells apart ops whose tensors have no names."""
    if graph.format != "tflite" or "op_index" not in capture.ops:
        return None
    main = capture.ops.iloc[layers.main_rows]
    subgraphs = main["subgraph_index"].fillna(0) if "subgraph_index" in main else [0] * len(main)
    by_place = {(node.subgraph_index, node.index): at for at, node in enumerate(graph.nodes)}
    stated = []
    for subgraph, index, op_class in zip(subgraphs, main["op_index"], layers.op_classes, strict=True):
        at = NONE if pd.isna(index) else by_place.get((subgraph, index), NONE)
        stated.append(at if at != NONE and op_class_of(graph.nodes[at].type) == op_class else NONE)
    return stated


def _narrowing(layers: Layers, match: Match) -> np.ndarray:
    """For each layer, how much narrower its elements were than the file's floats, as when a compiler quantises."""
    factors = np.ones(len(layers))
    for layer, precision in enumerate(layers.precisions):
        if precision and (members := match.members[layer]):
            declared = _main_node(members).precision or ""
            if declared.startswith("float") and (bits := element_bits(precision)):
                factors[layer] = min(bits / (element_bits(declared) or bits), 1)
    return factors


def _macs_of(members: Sequence[Node]) -> float:
    total = 0 if members else math.nan
    for node in members:
        total += math.nan if node.macs is None else node.macs
    return total


def _wanted_macs(layers: Layers, match: Match, macs: np.ndarray) -> np.ndarray:
    """Each layer's MACs, where the vendor does not count the same node's in this layer or another."""
    counted = {node for layer in np.flatnonzero(layers.macs > 0).tolist() for node in match.named[layer]}
    wanted = np.where(np.isnan(layers.macs) & ((macs > 0) | layers.on_host), macs, np.nan)
    wanted[[match.owner[node] for node in counted if match.owner[node] != NONE and match.nodes[node].macs]] = np.nan
    # A layer that is known to multiply has not been found in full if its nodes do not.
    wanted[(wanted == 0) & np.array([one in PRODUCT_CLASSES for one in layers.op_classes])] = np.nan
    return wanted


class _Filler:
    """Gathers the new columns and tables, and where their numbers came from."""

    def __init__(self, capture: Capture, layers: Layers, repeats: np.ndarray) -> None:
        self.tables: dict[str, pd.DataFrame] = {}
        self.provenance = dict(capture.provenance)
        self._capture, self._layers = capture, layers
        self._columns: dict[str, Any] = {}
        names = capture.ops["name"].array.codes
        is_repeat = repeats[layers.of_op] & (names == names[layers.main_rows][layers.of_op])
        self._counts_here = leading_ops(capture.ops) | is_repeat

    def result(self) -> Capture:
        """The capture with all that was filled in."""
        ops = self._capture.ops.assign(**self._columns)
        return replace(self._capture, ops=ops, **self.tables, provenance=self.provenance)

    def describe(self, graph: ModelGraph, match: Match) -> None:
        """Give every op its layer's module, precision in the model's file, shapes and class."""
        mains = [
            _main_node(members) if members else match.nodes[named[0]] if named else None
            for members, named in zip(match.members, match.named, strict=True)
        ]
        # A copy that the compiler added is in its neighbour's module, but does not do its neighbour's work.
        doers = [node if members else None for node, members in zip(mains, match.members, strict=True)]
        self._label(
            "module", [_shared_module(members, node) for node, members in zip(mains, match.members, strict=True)]
        )
        precisions = [node.precision if node else None for node in doers]
        self._label("model_precision", precisions)
        if graph.format == "tflite":  # its runtimes compute in the file's types, while others may choose their own
            self._label("precision", precisions)
        alone = [node if len(members) == 1 else None for node, members in zip(doers, match.members, strict=True)]
        self._label("op_class", [op_class_of(node.type) if node else None for node in alone])
        if not schema.has_data(self._capture.ops["shape"]):
            whole = [node if _is_found_whole(self._layers, match, at) else None for at, node in enumerate(doers)]
            self._label("shape", _shape_texts(graph, whole))

    def count(self, column: str, per_layer: np.ndarray) -> None:
        """A count goes to one op of its layer in each run, so that it is added up once."""
        values = np.where(
            self._counts_here & (per_layer < MAX_COUNT)[self._layers.of_op], per_layer[self._layers.of_op], np.nan
        )
        if np.nansum(values) >= schema.MAX_TOTAL or np.isnan(values).all():
            return
        own = self._capture.ops[column].array
        self._columns[column] = to_counts(values) if own.isna().all() else own.fillna(to_counts(values))
        self.provenance[f"ops.{column}"] = weakest("derived", self._capture.source_of(f"ops.{column}"))

    def count_bytes(self, graph: ModelGraph, match: Match, narrowing: np.ndarray) -> list[str]:
        """Give bytes to the layers of which the source states none. Returns a note on what they mean."""
        capture, layers = self._capture, self._layers
        is_stated = capture.ops["mem_read_bytes"].notna().to_numpy() | capture.ops["mem_write_bytes"].notna().to_numpy()
        if len(capture.traffic) and not is_stated.any():
            return []  # the layers' bytes come from the traffic table, and would not if any op had its own
        is_open = np.bincount(layers.of_op[is_stated], minlength=len(layers)) == 0
        is_open &= layers.works & ~pd.Index(layers.names, dtype=object).isin(capture.traffic["layer"])
        wanted = [layer for layer in np.flatnonzero(is_open).tolist() if _is_found_whole(layers, match, layer)]
        readers = reader_counts(graph) if any(len(match.members[layer]) > 1 for layer in wanted) else {}
        sizes = np.full((len(layers), 3), np.nan)
        sizes[wanted] = np.reshape([layer_bytes(graph, match.members[one], readers) for one in wanted], (-1, 3))
        sizes *= narrowing[:, None]
        sizes[~(sizes.sum(axis=1) < MAX_COUNT)] = np.nan
        activations, weights, written = sizes.T
        if not (filled := np.flatnonzero(~np.isnan(written))).size:
            return []
        self.count("mem_read_bytes", activations + weights)
        self.count("mem_write_bytes", written)
        self._add_traffic([layers.names[layer] for layer in filled], *sizes[filled].T)
        if layers.on_host[filled].all():
            return []
        return [f"Bytes from the graph are tensor sizes in {graph.model}, not counted traffic."]

    def number_partitions(self) -> list[str]:
        """Where CPU layers cut the model, number the NPU's stretches between them. Returns a note on how many."""
        layers = self._layers
        on_host = layers.on_host[layers.works]
        if on_host.all() or not on_host.any() or schema.has_data(self._capture.ops["partition"]):
            return []
        numbers = np.zeros(len(layers), int)
        numbers[layers.works] = np.cumsum(~on_host & np.r_[True, on_host[:-1]]) * ~on_host
        self._label("partition", [f"NPU {number}" if number else None for number in numbers.tolist()])
        return [f"With {plural(on_host.sum(), 'layer')} on the CPU, the NPU runs {plural(numbers.max(), 'partition')}."]

    def _label(self, column: str, per_layer: Sequence[str | None]) -> None:
        own, new = self._capture.ops[column].array, to_labels(per_layer)
        is_unknown = own.isna()
        if not is_unknown.any() or not len(new.categories):
            return
        labels = own.categories.append(new.categories).unique()
        new_codes = np.append(labels.get_indexer(new.categories), -1)[new.codes]
        codes = np.where(is_unknown, new_codes[self._layers.of_op], own.codes)
        self._columns[column] = pd.Categorical.from_codes(codes, labels, validate=False)

    def _add_traffic(self, names: list[str], activations: np.ndarray, weights: np.ndarray, written: np.ndarray) -> None:
        """A traffic table that was itself worked out from shapes gets the rows that its source could not make."""
        traffic = self._capture.traffic
        if self._capture.source_of("traffic.read_bytes") != "derived" or traffic["memory"].nunique() != 1:
            return
        reads, writes = np.r_[activations, weights], np.r_[written, 0 * weights]
        rows = {
            "layer": names * 2,
            "memory": traffic["memory"].dropna().iloc[0],
            "data": np.repeat(["activations", "weights"], len(names)),
            "read_bytes": reads,
            "write_bytes": writes,
            "footprint_bytes": reads + writes,
        }
        added = schema.conform("traffic", rows)[reads + writes > 0]
        self.tables["traffic"] = pd.concat([traffic, added], ignore_index=True)


def _is_found_whole(layers: Layers, match: Match, layer: int) -> bool:
    """False for a layer that is named after one step of a pattern, as a LayerNorm may be after its ReduceMean."""
    members, op_class = match.members[layer], layers.op_classes[layer]
    if len(members) != 1:
        return bool(members)
    return op_class is None or members[0].macs != 0 or op_class_of(members[0].type) in (op_class, None)


def _main_node(members: Sequence[Node]) -> Node:
    """The node that does most of a layer's work. Quantising around it is the least of that."""
    if len(members) == 1:
        return members[0]
    return max(members, key=lambda node: (node.macs != 0, node.macs or 0, op_class_of(node.type) != "conversion"))


def _shared_module(members: Sequence[Node], main: Node | None) -> str | None:
    """A layer is where its main node is. One with several products is in the module that holds them all."""
    if len(members) > 1 and len(paths := [one.module.split(".") for one in members if one.macs and one.module]) > 1:
        shared = next((depth for depth, steps in enumerate(zip(*paths, strict=False)) if len(set(steps)) > 1), None)
        return ".".join(min(paths, key=len)[:shared]) or None
    return main.module if main else None


def _shape_texts(graph: ModelGraph, nodes: Sequence[Node | None]) -> list[str | None]:
    """Such as `1x3x224x224 64x3x7x7 -> 1x64x112x112`. Single numbers, such as scales, are left out."""
    by_shape = {shape: "x".join(map(str, shape)) for shape in {one.shape for one in graph.tensors.values()} if shape}
    texts = {name: by_shape[tensor.shape] for name, tensor in graph.tensors.items() if tensor.shape}
    described: list[str | None] = []
    for node in nodes:
        written = node and " ".join([texts[name] for name in node.outputs if name in texts])
        if node and written:
            described.append(f"{' '.join([texts[name] for name in node.inputs if name in texts])} -> {written}")
        else:
            described.append(None)
    return described
