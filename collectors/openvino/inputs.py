"""Settling the model's input shapes, and making a tensor for each port."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from npuprof.collectors.openvino.messages import Note, Request
from npuprof.collectors.openvino.runtime import explained, ov
from npuprof.collectors.openvino.settings import EVERY_INPUT, parse_shapes
from npuprof.collectors.openvino.tensors import to_tensor, value_range
from npuprof.errors import InputError

Shape = tuple[int, ...]
Feed = list[ov.Tensor]  # one for each port
# An index keeps its value through these.
_KEEP_VALUES = frozenset(["Convert", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "StridedSlice"])
_EXAMPLE_SIZE = 128


def port_name(port: ov.Output) -> str:
    own = port.node.friendly_name
    return own if own in port.names or not port.names else min(port.names)


def shapes_of(feed: Feed) -> tuple[Shape, ...]:
    return tuple(tuple(tensor.shape) for tensor in feed)


def reshape(model: ov.Model, shapes: Mapping[int, Shape]) -> None:
    text = ", ".join(f"{port_name(model.input(index))}{list(shape)}" for index, shape in shapes.items())
    with explained(f"The model does not take the shapes {text}", kind=InputError):
        model.reshape({index: ov.PartialShape(list(shape)) for index, shape in shapes.items()})


def prepare(model: ov.Model, request: Request, tell: Callable[[Note], None]) -> list[Feed]:
    """The feeds to cycle through. A shape that is set or assumed is fixed in the model; one that is given is not."""
    given = [{_index_of(model, name): array for name, array in arrays.items()} for arrays in request.inputs] or [{}]
    if request.settings.shape:
        reshape(model, _stated_shapes(model, request.settings.shape))
    generated = [index for index in range(len(model.inputs)) if not all(index in arrays for arrays in given)]
    if dynamic := [index for index in generated if model.input(index).partial_shape.is_dynamic]:
        reshape(model, _batches_of_one(model, dynamic))
        tell(Note("The batch size is dynamic, and 1 was used. To change it, give --set shape=... or --input."))
    if request.inputs and generated:
        tell(Note(f"Values were generated for {', '.join(port_name(model.input(index)) for index in generated)}."))
    random = np.random.default_rng(0)
    made = {index: _checked(model.input(index), _generate(model.input(index), random)) for index in generated}
    return [
        [_checked(port, arrays[index]) if index in arrays else made[index] for index, port in enumerate(model.inputs)]
        for arrays in given
    ]


def _index_of(model: ov.Model, name: str | int) -> int:
    for index, port in enumerate(model.inputs):
        # `numpy.savez` calls an array with no name arr_0.
        if name in port.names or name in (port.node.friendly_name, index, f"arr_{index}"):
            return index
    raise InputError(f"The model has no input {name!r}. Its inputs are {_listing(model.inputs)}.")


def _listing(ports: Sequence[ov.Output]) -> str:
    return ", ".join(f"{port_name(port)}{port.partial_shape}" for port in ports) or "none"


def _stated_shapes(model: ov.Model, text: str) -> dict[int, Shape]:
    stated = parse_shapes(text)
    shapes = {}
    if common := stated.pop(EVERY_INPUT, None):
        alike = {i: p for i, p in enumerate(model.inputs) if p.partial_shape.rank.compatible(ov.Dimension(len(common)))}
        dynamic = [index for index, port in alike.items() if port.partial_shape.is_dynamic]
        if not dynamic and len(alike) != 1:
            raise InputError(f"shape={text} does not say which input it is for. Name one of {_listing(model.inputs)}.")
        shapes = dict.fromkeys(dynamic or alike, common)
    return shapes | {_index_of(model, name): shape for name, shape in stated.items()}


def _batches_of_one(model: ov.Model, indices: list[int]) -> dict[int, Shape]:
    """Any other size changes the answer too much to be guessed."""
    ports = {index: model.input(index) for index in indices}
    examples = {index: _example_shape(port.partial_shape) for index, port in ports.items()}
    shapes = [port.partial_shape for port in ports.values()]
    if all(shape.rank.is_static and all(size.is_static for size in list(shape)[1:]) for shape in shapes):
        return examples
    texts = {port_name(ports[index]): ",".join(map(str, shape)) for index, shape in examples.items()}
    common, *others = set(texts.values())
    example = f'"{",".join(f"{name}[{text}]" for name, text in texts.items())}"' if others else common
    raise InputError(
        f"The model's inputs have dynamic shapes: {_listing(list(ports.values()))}. "
        f"Choose the sizes to profile, such as --set shape={example}, or give real inputs with --input."
    )


def _example_shape(shape: ov.PartialShape) -> Shape:
    if shape.rank.is_dynamic:
        return (1, _EXAMPLE_SIZE)
    bounds = [(size.min_length, size.max_length if size.max_length >= 0 else _EXAMPLE_SIZE) for size in shape]
    return tuple(max(low, min(high, _EXAMPLE_SIZE if axis else 1)) for axis, (low, high) in enumerate(bounds))


def _checked(port: ov.Output, array: np.ndarray) -> ov.Tensor:
    if not port.partial_shape.compatible(ov.PartialShape(list(array.shape))):
        raise InputError(
            f"The input {port_name(port)} takes the shape {port.partial_shape}, and was given {list(array.shape)}. "
            "To reshape the model, add --set shape=..."
        )
    element = port.element_type
    return to_tensor(array, ov.Type(array.dtype) if element.is_dynamic() else element, port_name(port))


def _generate(port: ov.Output, random: np.random.Generator) -> np.ndarray:
    shape, element = tuple(port.shape), port.element_type
    if element == ov.Type.string:
        return np.full(shape, "text")
    if element.is_real() or element.is_dynamic():
        return np.asarray(random.random(shape, np.float32))
    if element == ov.Type.boolean:
        return np.ones(shape, bool)
    lowest, highest = value_range(element)
    if sizes := _table_sizes(port):
        return np.asarray(random.integers(0, min(*sizes, highest + 1), shape))
    if element.bitwidth <= 16 and len(shape) > 1:  # pixels, or quantised values
        return random.integers(lowest, highest + 1, shape, np.int32)
    return np.ones(shape, np.int8)  # valid as a mask, a size and a divisor


def _table_sizes(output: ov.Output) -> list[int]:
    """The rows of each table that these values index. Where that is not known, only row 0 is safe."""
    sizes = []
    for use in output.get_target_inputs():
        node, position = use.get_node(), use.get_index()
        if node.get_type_name() in _KEEP_VALUES and position == 0:
            sizes += _table_sizes(node.output(0))
        elif node.get_type_name().startswith(("Gather", "Embedding", "Scatter")) and position == 1:
            table, size = node.get_input_partial_shape(0), ov.Dimension(1)
            axis = node.input_value(2).node if node.get_type_name() == "Gather" else None
            if axis is not None and axis.get_type_name() == "Constant" and table.rank.is_static:
                size = list(table)[axis.get_data().item()]
            sizes.append(max(size.min_length, 1))
    return sizes
