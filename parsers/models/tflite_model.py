"""A TFLite model as a graph, with all of its subgraphs. The file states every shape, and weights are not read."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from npuprof.ops.macs import convolution_macs, inner_size, matmul_macs, recurrent_macs
from npuprof.parsers.kit.flatbuffer import Buffer, Tables
from npuprof.parsers.kit.names import unique_names
from npuprof.parsers.models.graph import (
    CompiledModelError,
    Input,
    Model,
    ModelGraph,
    Node,
    Shape,
    Tensor,
    check_size,
    counted,
    damaged,
    split_folded,
    tensor_of,
)
from npuprof.parsers.models.modules import module_from_tensor
from npuprof.parsers.models.tflite_names import ELEMENT_TYPES, OPERATORS

MAX_SUBGRAPHS = 10_000
_COMPILED = ("ethos-u", "edgetpu-custom-op", "NeutronGraph", "DISPATCH_OP")  # custom ops that hold a compiled model
_BUILT_IN = frozenset(OPERATORS.values())
_RECURRENT_WEIGHTS = {
    "LSTM": (*range(1, 9), 16),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (*range(1, 9), 16),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (*range(1, 9), 16, *range(18, 26), 33),
    "RNN": (1, 2),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (1, 2),
    "BIDIRECTIONAL_SEQUENCE_RNN": (1, 2, 5, 6),
    "SVDF": (1, 2),
}
_MULTIPLYING = {"CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "TRANSPOSE_CONV", "CONV_3D_TRANSPOSE"} | {
    *("FULLY_CONNECTED", "BATCH_MATMUL", *_RECURRENT_WEIGHTS)
}
# These may multiply, by an amount that their shapes do not show.
_OPAQUE = ("IF", "WHILE", "CALL", "STABLEHLO_COMPOSITE", "STABLEHLO_CONVOLUTION", "STABLEHLO_DOT_GENERAL")


def read_tflite(name: str, data: Buffer) -> Model:
    """The graph is for the shapes that the file states, which are those that a compiler uses."""
    try:
        graph = _read(name, Tables.root(data))
    except (ValueError, IndexError) as error:
        problem = "an offset points past its end" if isinstance(error, IndexError) else str(error)
    else:
        return Model(name, graph.inputs, lambda input_shapes: graph)
    raise damaged(name, "TFLite", problem)  # here, so that no traceback keeps a view of the file open


def holds_compiled_op(data: Buffer) -> bool:
    """Whether a compiler wrote this file. Only the ops' types are read, and a damaged file counts as a model."""
    try:
        root = Tables.root(data)
        types, operators = _operator_types(root.tables(1)[1]), root.tables(2)[1].tables(3)[1]
        return any(types[code] in _COMPILED for code in np.unique(operators.number(0, "<u4")))
    except (ValueError, IndexError):
        return False


def _read(name: str, root: Tables) -> ModelGraph:
    types, subgraphs, buffers = _operator_types(root.tables(1)[1]), root.tables(2)[1], root.tables(4)[1]
    if not 0 < len(subgraphs) <= MAX_SUBGRAPHS:
        raise ValueError(f"it has {len(subgraphs):,} subgraphs, and npuprof reads 1 to {MAX_SUBGRAPHS:,}")
    tensor_counts, listed = subgraphs.tables(0)
    op_counts, operators = subgraphs.tables(3)
    check_size(name, max(len(operators), len(listed) // 4))
    stated_names = listed.text(3).tolist()
    names = unique_names(stated_names, (f"{text}#{at}" for at, text in enumerate(stated_names)))
    described = zip(_lists(listed, 0), listed.number(1, "i1").tolist(), strict=True)
    tensors = dict(zip(names, (tensor_of(tuple(s), ELEMENT_TYPES.get(kind)) for s, kind in described), strict=True))
    # A buffer's bytes are in the flatbuffer, or in a model over 2 GB at an offset after it.
    is_filled = np.append((buffers.lengths(0) > 0) | (buffers.number(1, "<i8") > 1), False)
    is_constant = is_filled[listed.number(2, "<u4").clip(0, len(buffers))] & (listed.number(5, "u1") == 0)
    constants = {names[at] for at in np.flatnonzero(is_constant).tolist()}

    firsts = (np.cumsum(tensor_counts) - tensor_counts).tolist()

    def named(indices: Sequence[int], subgraph: int) -> list[str]:
        if max(indices, default=-1) >= tensor_counts[subgraph]:
            raise ValueError("an op uses a tensor that is not listed")
        return [names[firsts[subgraph] + at] if at >= 0 else "" for at in indices]

    labels = ["", *unique_names(subgraphs.text(4).tolist(), (f"subgraph {at}" for at in range(len(subgraphs))))[1:]]
    places = [(subgraph, at) for subgraph, count in enumerate(op_counts.tolist()) for at in range(count)]
    nodes = []
    for (subgraph, index), code, reads, writes in zip(
        places, operators.number(0, "<u4").tolist(), _lists(operators, 1), _lists(operators, 2), strict=True
    ):
        outputs = named(writes, subgraph)
        node_name = outputs[0] if outputs else f"{types[code]}#{index}"
        nodes.append(Node(node_name, types[code], named(reads, subgraph), outputs, index, labels[subgraph]))
        nodes[-1].subgraph_index = subgraph
        _describe(nodes[-1], tensors, constants)
    if not nodes:
        raise ValueError("it has no ops")
    if any(node.type in _COMPILED for node in nodes):
        raise CompiledModelError(name)
    varying, folded = split_folded(nodes, constants, frozenset(["SHAPE", "RANK"]))
    stored_as = {node.outputs[0]: node.inputs[0] for node in folded if node.type == "DEQUANTIZE" and node.outputs}
    inputs, outputs = (named(_lists(subgraphs[[0]], slot)[0], 0) for slot in (1, 2))
    ports = [Input(one, tensors[one].shape) for one in inputs if one]
    return ModelGraph(name, "tflite", ports, outputs, varying, folded, tensors, constants, stored_as)


def _operator_types(codes: Tables) -> list[str]:
    """The schema has two fields for an operator's number, since the first ran out of room at 127."""
    numbers = np.maximum(codes.number(0, "i1"), codes.number(3, "<i4")).tolist()
    return [custom or OPERATORS.get(one, f"OPERATOR_{one}") for one, custom in zip(numbers, codes.text(1), strict=True)]


def _lists(tables: Tables, slot: int) -> list[list[int]]:
    """Each table's vector of signed 32-bit numbers."""
    lengths, values = tables.numbers(slot)
    flat, ends = values.astype(np.int32).tolist(), np.cumsum(lengths).tolist()
    return [flat[end - length : end] for end, length in zip(ends, lengths.tolist(), strict=True)]


def _describe(node: Node, tensors: Mapping[str, Tensor], constants: set[str]) -> None:
    data = next((one for one in node.inputs if one and one not in constants), None)
    if node.outputs and node.outputs[0] and node.type in ("GATHER", "EMBEDDING_LOOKUP", "SELECT", "SELECT_V2"):
        data = node.outputs[0]
    node.precision = tensors[data].element_type if data else None
    node.module = module_from_tensor(node.name, node.type)
    if node.type in _MULTIPLYING:
        inputs, outputs = ([tensors[one].shape if one else () for one in side] for side in (node.inputs, node.outputs))
        is_known = None not in inputs and None not in outputs
        node.macs = counted(partial(_count_macs, node.type, inputs, outputs)) if is_known else None  # type: ignore[arg-type]
    elif node.type in _OPAQUE or node.type not in _BUILT_IN:
        node.macs = None


def _count_macs(kind: str, inputs: Sequence[Shape], outputs: Sequence[Shape]) -> int:
    first, weights, result = inputs[0], inputs[1], outputs[0]
    if kind in _RECURRENT_WEIGHTS:
        matrices = [inputs[at] for at in _RECURRENT_WEIGHTS[kind] if at < len(inputs) and len(inputs[at]) == 2]
        return recurrent_macs(math.prod(first[:-1]), sum(map(math.prod, matrices)))
    if kind == "FULLY_CONNECTED":
        return matmul_macs(math.prod(result), weights[-1])
    if kind == "BATCH_MATMUL":
        return matmul_macs(math.prod(result), inner_size(first, weights, result))
    if "TRANSPOSE" in kind:  # its inputs are the output's shape, the weights, and then the data
        return convolution_macs(math.prod(inputs[2]), inputs[2][-1], math.prod(weights))
    return convolution_macs(math.prod(result), result[-1], math.prod(weights))
