"""The bytes that each node reads and writes, and the nearest memory that can have held them.

These are tensor sizes, each byte once. A cache holds a tensor if all that was touched since its last use fits there.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

from npuprof.ops.widths import element_bits, packed_bytes
from npuprof.parsers.openvino_cpu.graph import Node, Tensor

# Of their first input, they read only as much as they give.
_SELECTING = frozenset(["Gather", "GatherND", "GatherElements", "StridedSlice", "Slice", "EmbeddingBagOffsetsSum"])
_STATE = ("MemoryInput", "MemoryOutput")  # these hand over a state's memory, and do not copy it
_FLOATS = ("f16", "bf16", "f32")
# Caches are shared and imperfect, and begin to miss well before they are full.
USABLE_CACHE = 0.75


@dataclass(frozen=True)
class Access:
    """One node's reading or writing of one tensor."""

    tensor: Tensor
    size_bytes: int
    is_write: bool

    @property
    def data(self) -> str:
        """What the `traffic` table calls these bytes."""
        return "weights" if self.tensor.producer.constant else "activations"


def accesses(node: Node) -> list[Access] | None:
    """None if the size of any is unknown."""
    if node.is_view or node.type in _STATE:
        return []
    tensors = [tensor for tensor in (*dict.fromkeys(node.inputs), *node.outputs) if tensor.elements != 0]
    found = []
    for tensor in tensors[len(tensors) - 1 if node.type == "ShapeOf" else 0 :]:
        elements, bits = tensor.elements, _stored_bits(node, tensor)
        if node.type in _SELECTING and node.inputs[:1] == [tensor] and node.outputs:
            elements = node.outputs[0].elements
        elif node.keeps_cache and tensor in node.outputs[1:]:  # only the new keys or values are written
            elements = node.inputs[node.outputs.index(tensor)].elements
        if elements is None or bits is None:
            return None
        found.append(Access(tensor, packed_bytes(elements, bits), tensor.producer is node))
    return found


def weight_bits(node: Node) -> int | None:
    """How wide each of a product's weights is in memory. None if its second input is not a constant."""
    has_weights = len(node.inputs) > 1 and node.inputs[1].producer.constant
    return _stored_bits(node, node.inputs[1]) if has_weights else None


def _stored_bits(node: Node, tensor: Tensor) -> int | None:
    """A kernel repacks float weights in its own precision on loading, and their port does not show it."""
    if node.keeps_cache and node.cache_precision and tensor in (*node.inputs[-2:], *node.outputs[1:]):
        return element_bits(node.cache_precision)  # its ports do not show this either
    data = node.inputs[0] if node.inputs else tensor
    is_weights = node.inputs[1:2] == [tensor] and tensor.producer.constant
    if is_weights and tensor.precision in _FLOATS and data.precision in _FLOATS:
        if node.type in ("Convolution", "Deconvolution"):
            return data.bits
        if node.type == "FullyConnected":  # which can also widen them as it goes
            return min(filter(None, (data.bits, tensor.bits)))
    return tensor.bits


def place(steps: Mapping[Node, list[Access]], capacities: Mapping[str, int], rest: str) -> dict[Node, list[str]]:
    """The memory of each access. `steps` are in order; `capacities` are the caches', nearest first."""

    def nearest(touched_bytes: int) -> str:
        return next((name for name, size in capacities.items() if touched_bytes <= USABLE_CACHE * size), rest)

    buffers = _buffers(access.tensor for found in steps.values() for access in found)
    uses: dict[Tensor, list[int]] = {}
    sizes: dict[Tensor, int] = {}
    for step, found in enumerate(steps.values()):
        for access in found:
            uses.setdefault(buffers[access.tensor], []).append(step)
            sizes[buffers[access.tensor]] = max(access.size_bytes, sizes.get(buffers[access.tensor], 0))
    # Weights, inputs and outputs have memory of their own. The rest share an arena as large as the most that is live.
    own = {tensor for tensor in sizes if _has_own_memory(tensor)}
    changes = [0] * (len(steps) + 1)
    for tensor in sizes.keys() - own:
        changes[uses[tensor][0]] += sizes[tensor]
        changes[uses[tensor][-1] + 1] -= sizes[tensor]
    inference_bytes = sum(sizes[tensor] for tensor in own) + max(accumulate(changes))
    touched = [0, *accumulate(sum(access.size_bytes for access in found) for found in steps.values())]

    placed, last_use = {}, dict[Tensor, int]()
    for step, (node, found) in enumerate(steps.items()):
        distances = []
        for buffer in (buffers[access.tensor] for access in found):
            if buffer in last_use:
                # About half of each end's work lies between the two uses.
                since = (
                    touched[step] + touched[step + 1] - touched[last_use[buffer]] - touched[last_use[buffer] + 1]
                ) // 2
                distances.append(min(max(since, touched[step + 1] - touched[step]), inference_bytes))
            else:
                distances.append(inference_bytes if buffer in own else touched[step + 1] - touched[step])
        placed[node] = list(map(nearest, distances))
        last_use |= {buffers[access.tensor]: step for access in found}
    return placed


def _buffers(tensors: Iterable[Tensor]) -> dict[Tensor, Tensor]:
    """For each tensor, the one whose memory it lies in: a reshape has none of its own."""
    buffers: dict[Tensor, Tensor] = {}
    for tensor in tensors:
        path = []
        while tensor not in buffers:  # which also ends the search where a damaged graph goes round in a circle
            buffers[tensor] = tensor
            path.append(tensor)
            if tensor.producer.type == "Reshape" and tensor.producer.inputs:
                tensor = tensor.producer.inputs[0]
        buffers |= dict.fromkeys(path, buffers[tensor])
    return buffers


def _has_own_memory(tensor: Tensor) -> bool:
    node = tensor.producer
    return node.constant or node.type in ("Input", "MemoryInput") or any(n.type == "Output" for n in node.consumers)
