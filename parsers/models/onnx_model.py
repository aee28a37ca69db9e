"""An ONNX model as a graph. Weights are never loaded, whether they are in the file or beside it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from operator import attrgetter

import onnx
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto

from npuprof.parsers.models.graph import (
    UNKNOWN,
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
)
from npuprof.parsers.models.modules import module_from_name, module_from_scopes
from npuprof.parsers.models.onnx_ops import MULTIPLYING, QUANTISE_AS_THEY_RUN, count_macs
from npuprof.parsers.models.onnx_shapes import Shapes, attribute_of, bodies_of, declared_sizes
from npuprof.parsers.models.onnx_weights import Data, without_weights

_SHAPE_READERS = frozenset(["Shape", "Size", "Constant"])
_CONTROL_FLOW = frozenset(["If", "Loop", "Scan", "SequenceMap", "BeamSearch", "GreedySearch"])
_COMPILED = frozenset(["EPContext"])
_SCOPES_KEY = "pkg.torch.onnx.name_scopes"
_ONNX_FAULTS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ValueError, IndexError)


def read_onnx(name: str, data: Data) -> Model:
    """Read the file's structure. Its shapes are worked out when the graph is asked for."""
    try:
        model = ModelProto.FromString(without_weights(data))
    except (ValueError, DecodeError) as error:
        raise damaged(name, "ONNX", error) from error
    if not model.graph.node or not model.opset_import:
        raise damaged(name, "ONNX", "it has no nodes" if not model.graph.node else "it names no operator set")
    check_size(name, _inlined_count(model) if model.functions else len(model.graph.node))
    weights = {one.name for one in model.graph.initializer}  # older files list these among the inputs too
    inputs = [
        Input(one.name, declared_sizes(one.type), tuple(str(dim.dim_param) for dim in one.type.tensor_type.shape.dim))
        for one in model.graph.input
        if one.name not in weights
    ]
    _check_text(name, [one.name for one in inputs])
    return Model(name, inputs, partial(_graph, name, model, inputs))


def _graph(name: str, declared: ModelProto, inputs: Sequence[Input], input_shapes: Mapping[str, Shape]) -> ModelGraph:
    model = _inferred(_with_input_shapes(declared, inputs, input_shapes))
    reader = _Reader(name, model)
    nodes = reader.nodes_of(model.graph)
    tensors = reader.shapes.tensors
    shaped = {"", *(name for name, tensor in tensors.items() if tensor.shape is not None)}
    if not shaped.issuperset(chain.from_iterable(map(attrgetter("outputs"), nodes))):
        reader.shapes.complete(model.graph)
    for node, proto in reader.multiplying:
        reads, writes = ([tensors.get(one, UNKNOWN).shape for one in side] for side in (node.inputs, node.outputs))
        node.macs = counted(partial(count_macs, node.type, reads, writes, partial(attribute_of, proto)))
    varying, folded = split_folded(nodes, reader.constants, _SHAPE_READERS)
    stored_as = _stored_forms(varying, folded)
    _set_precisions(varying, tensors, stored_as, reader.constants)
    settled = [Input(one.name, input_shapes.get(one.name, one.shape)) for one in inputs]
    outputs = [one.name for one in model.graph.output]
    _check_text(name, [*outputs, *tensors])
    return ModelGraph(name, "onnx", settled, outputs, varying, folded, tensors, reader.constants, stored_as)


def _with_input_shapes(declared: ModelProto, inputs: Sequence[Input], shapes: Mapping[str, Shape]) -> ModelProto:
    changed = [one for one in inputs if shapes.get(one.name, one.shape) != one.shape]
    if not changed:
        return declared
    model = ModelProto()
    model.CopyFrom(declared)
    for value in model.graph.input:
        if value.name in shapes:
            value.type.CopyFrom(
                onnx.helper.make_tensor_type_proto(value.type.tensor_type.elem_type, shapes[value.name])
            )
    # What the exporter recorded may hold only for the sizes of its example.
    del model.graph.value_info[:]
    for value in model.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return model


def _inlined_count(model: ModelProto) -> int:
    """The nodes that putting functions in line would make. Thirty that each call the next twice make a billion."""

    def calls(nodes: Iterable[NodeProto]) -> Iterator[tuple[str, str, str]]:
        for node in nodes:
            yield node.domain, node.op_type, node.overload
            for attribute in node.attribute:
                yield from calls(chain(attribute.g.node, *(graph.node for graph in attribute.graphs)))

    bodies = {(one.domain, one.name, one.overload): list(calls(one.node)) for one in model.functions}
    counts: dict[tuple[str, str, str], int] = {}
    with suppress(CycleError):  # `onnx` refuses to put such functions in line
        for key in TopologicalSorter(bodies).static_order():
            counts[key] = sum(counts[callee] for callee in bodies[key]) if key in bodies else 1
    return sum(counts.get(key, 1) for key in calls(model.graph.node))


def _inferred(model: ModelProto) -> ModelProto:
    """With functions put in line and shapes inferred, as far as `onnx` can."""
    if model.functions:
        from onnx.inliner import inline_local_functions

        with suppress(*_ONNX_FAULTS):
            model = inline_local_functions(model)
    with suppress(*_ONNX_FAULTS):
        model = onnx.shape_inference.infer_shapes(model)
    return model


class _Reader:
    """Lists the nodes of a graph and its subgraphs, each subgraph before the node that calls it."""

    def __init__(self, name: str, model: ModelProto) -> None:
        self.shapes = Shapes(model)
        self.constants: set[str] = set()
        self.multiplying: list[tuple[Node, NodeProto]] = []
        self._name = name
        self._count = 0

    def nodes_of(self, graph: GraphProto, subgraph: str = "", depth: int = 0) -> list[Node]:
        """The nodes, with their MACs still to be counted."""
        self._count += len(graph.node)
        check_size(self._name, self._count, depth)
        self.constants.update(self.shapes.read(graph))
        protos = graph.node[:]
        # Tuples of text are quick to make, since the garbage collector soon stops tracking them.
        nodes = [
            Node(one.name, one.op_type, tuple(one.input[:]), tuple(one.output[:]), at, subgraph)
            for at, one in enumerate(protos)
        ]
        for field in ("name", "type"):
            _check_text(self._name, map(attrgetter(field), nodes))
        for field in ("inputs", "outputs"):
            _check_text(self._name, chain.from_iterable(map(attrgetter(field), nodes)))
        has_scopes = any(_scopes_of(proto) for proto in protos[:: len(protos) // 16 + 1])
        listed = []
        for node, proto in zip(nodes, protos, strict=True):
            node.module = module_from_scopes(_scopes_of(proto)) if has_scopes else module_from_name(node.name)
            node.name = node.name or f"{node.type}_{node.index}"  # as ONNX Runtime calls it
            if node.type in MULTIPLYING:
                self.multiplying.append((node, proto))
            elif node.type in _CONTROL_FLOW:
                listed += self._bodies(node, proto, depth)
            elif node.type in _COMPILED:
                raise CompiledModelError(self._name)
            listed.append(node)
        return listed

    def _bodies(self, node: Node, proto: NodeProto, depth: int) -> list[Node]:
        inner = []
        for attribute, body in bodies_of(proto):
            inner += self.nodes_of(body, f"{node.name}/{attribute!s}", depth + 1)
        # A body reads the tensors around it without listing them.
        made = {tensor for one in inner for tensor in one.outputs}
        made.update(value.name for _, body in bodies_of(proto) for value in body.input)
        node.inputs = [*node.inputs, *dict.fromkeys(name for one in inner for name in one.inputs if name not in made)]
        if any(one.type in MULTIPLYING for one in inner):
            node.macs = None  # which branch runs, or how often, is known only when it runs
        return inner


def _scopes_of(node: NodeProto) -> str:
    return next((str(one.value) for one in node.metadata_props if one.key == _SCOPES_KEY), "")


def _check_text(name: str, texts: Iterable[str]) -> None:
    """Protobuf hands over bytes where a name is not UTF-8."""
    try:
        "".join(texts)
    except TypeError:
        raise damaged(name, "ONNX", "a name in it is not text") from None


def _stored_forms(varying: Sequence[Node], folded: Sequence[Node]) -> dict[str, str]:
    """In the QDQ form, the floats between a DequantizeLinear and the next QuantizeLinear never exist."""
    stored: dict[str, str] = {}
    for node in folded:
        if node.type in ("DequantizeLinear", "Cast", "Identity", "Transpose") and node.inputs and node.outputs:
            stored[node.outputs[0]] = stored.get(node.inputs[0], node.inputs[0])
        elif node.type == "QuantizeLinear" and node.outputs:
            stored[node.outputs[0]] = node.outputs[0]
    quantising = [node for node in varying if node.type == "QuantizeLinear" and node.inputs and node.outputs]
    stored |= {node.inputs[0]: node.outputs[0] for node in quantising}
    restoring = [node for node in varying if node.type == "DequantizeLinear" and node.inputs and node.outputs]
    return stored | {node.outputs[0]: node.inputs[0] for node in restoring}


def _set_precisions(
    nodes: Sequence[Node], tensors: Mapping[str, Tensor], stored_as: Mapping[str, str], constants: set[str]
) -> None:
    """An op computes in the type of the activations that it reads. Quantised weights alone only save space."""
    restored = {node.outputs[0] for node in nodes if node.type == "DequantizeLinear" and node.outputs}
    for node in nodes:
        if not node.inputs or not node.outputs:
            continue
        data = node.inputs[0]
        if data in constants or node.type == "Where":
            data = node.outputs[0] if node.type in ("Gather", "Where") else node.inputs[-1]
        if data in restored:
            # A product is quantised only if its other operand is too, and any other op only if its result is.
            others = node.inputs[:2] if node.type in MULTIPLYING else node.outputs[:1]
            data = stored_as.get(data, data) if all(one in stored_as for one in others) else data
        node.precision = "uint8" if node.type in QUANTISE_AS_THEY_RUN else tensors.get(data, UNKNOWN).element_type
