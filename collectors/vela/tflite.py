"""Just enough of the TFLite flatbuffer to edit a model where it lies, so that all else stays byte for byte.

Offsets in a flatbuffer point forwards, so a vector is replaced by appending the new one and pointing at it.
"""

import struct
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

_ALIGNMENT = 16  # TFLite's, for a buffer's data


class Code(IntEnum):
    CONV_2D = 3
    PAD = 34
    TRANSPOSE = 39
    QUANTIZE = 114


class Table:
    """Fields go by their number in the schema."""

    def __init__(self, data: bytearray, position: int) -> None:
        self._data, self._position = data, position

    def scalar(self, field: int, code: str = "I") -> int:
        at = self._field(field)
        return self._read(code, at) if at else 0

    def table(self, field: int) -> "Table | None":
        at = self._field(field)
        return Table(self._data, self._follow(at)) if at else None

    def tables(self, field: int) -> list["Table"]:
        return [Table(self._data, self._follow(at)) for at in self._slots(field)]

    def vector(self, field: int, dtype: str = "<i4") -> np.ndarray:
        if not (at := self._field(field)):
            return np.empty(0, dtype)
        start = self._follow(at)
        return np.frombuffer(self._data, dtype, self._read("I", start), start + 4).copy()

    def replace_vector(self, field: int, values: np.ndarray) -> None:
        at = self._field(field)
        assert at
        self._data += bytes(-(len(self._data) + 4) % _ALIGNMENT)
        struct.pack_into("<I", self._data, at, len(self._data) - at)
        self._data += struct.pack("<I", values.size) + values.tobytes()

    def remove_table(self, field: int, index: int) -> None:
        slots = self._slots(field)
        for at in slots[index:-1]:
            struct.pack_into("<I", self._data, at, self._follow(at + 4) - at)
        struct.pack_into("<I", self._data, slots[0] - 4, len(slots) - 1)

    def _slots(self, field: int) -> range:
        if not (at := self._field(field)):
            return range(0)
        start = self._follow(at)
        return range(start + 4, start + 4 + 4 * self._read("I", start), 4)

    def _field(self, field: int) -> int:
        """Where the field is, or 0 if it has its default."""
        vtable = self._position - self._read("i", self._position)
        offset = self._read("H", vtable + 4 + 2 * field) if 4 + 2 * field < self._read("H", vtable) else 0
        return offset and self._position + offset

    def _follow(self, at: int) -> int:
        return at + self._read("I", at)

    def _read(self, code: str, at: int) -> int:
        return struct.unpack_from(f"<{code}", self._data, at)[0]


@dataclass(frozen=True)
class Operator:
    index: int
    code: int
    inputs: list[int]
    outputs: list[int]


class Graph:
    """The main subgraph of a model. Tensors go by their index."""

    def __init__(self, model: bytes) -> None:
        self._data = bytearray(model)
        root = Table(self._data, struct.unpack_from("<I", model)[0])
        self._codes = [max(code.scalar(0, "b"), code.scalar(3, "i")) for code in root.tables(1)]
        self._buffers = root.tables(4)
        self._graph = root.tables(2)[0]
        self._tensors = self._graph.tables(0)
        self._buffer_users = [tensor.scalar(2) for graph in root.tables(2) for tensor in graph.tables(0)]
        self.inputs: list[int] = self._graph.vector(1).tolist()
        self.outputs: list[int] = self._graph.vector(2).tolist()

    def to_bytes(self) -> bytes:
        return bytes(self._data)

    def readers(self, tensor: int) -> list[Operator]:
        return [
            Operator(index, self._codes[op.scalar(0)], inputs, op.vector(2).tolist())
            for index, op in enumerate(self._graph.tables(3))
            if tensor in (inputs := op.vector(1).tolist())
        ]

    def name(self, tensor: int) -> str:
        return self._tensors[tensor].vector(3, "u1").tobytes().decode(errors="replace")

    def shape(self, tensor: int) -> list[int]:
        return self._tensors[tensor].vector(0).tolist()

    def dtype(self, tensor: int) -> str | None:
        """As numpy names it, for the integer types."""
        return {2: "<i4", 3: "u1", 4: "<i8", 7: "<i2", 9: "i1"}.get(self._tensors[tensor].scalar(1, "b"))

    def quantization(self, tensor: int) -> tuple[list[float], list[int]]:
        """Scales and zero points."""
        table = self._tensors[tensor].table(4)
        return (table.vector(2, "<f4").tolist(), table.vector(3, "<i8").tolist()) if table else ([], [])

    def constant(self, tensor: int) -> np.ndarray | None:
        """The values of a dense integer constant."""
        own, dtype = self._tensors[tensor], self.dtype(tensor)
        data = self._buffers[own.scalar(2)].vector(0, "u1")
        return data.view(dtype).reshape(self.shape(tensor)) if dtype and data.size and not own.table(6) else None

    def shares_buffer(self, tensor: int) -> bool:
        return self._buffer_users.count(self._tensors[tensor].scalar(2)) > 1

    def set_constant(self, tensor: int, values: np.ndarray) -> None:
        self._buffers[self._tensors[tensor].scalar(2)].replace_vector(0, values.ravel().view("u1"))
        self.set_channels(tensor, values.shape[-1])

    def set_channels(self, tensor: int, channels: int) -> None:
        for field, shape in self._shapes(tensor):
            self._tensors[tensor].replace_vector(field, np.array([*shape[:-1], channels], "<i4"))

    def permute(self, tensor: int, order: np.ndarray) -> None:
        for field, shape in self._shapes(tensor):
            self._tensors[tensor].replace_vector(field, shape[order])

    def bypass(self, op: Operator) -> None:
        """Remove an op, and give its first input to those that read its output."""
        for reader in self.readers(op.outputs[0]):
            inputs = [op.inputs[0] if tensor == op.outputs[0] else tensor for tensor in reader.inputs]
            self._graph.tables(3)[reader.index].replace_vector(1, np.array(inputs, "<i4"))
        self._graph.remove_table(3, op.index)

    def _shapes(self, tensor: int) -> list[tuple[int, np.ndarray]]:
        """Its shape, and its signature if it has one."""
        return [(field, shape) for field in (0, 7) if (shape := self._tensors[tensor].vector(field)).size]
