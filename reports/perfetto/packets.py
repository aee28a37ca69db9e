"""Encoding many protobuf messages of one shape at once, a column of numbers at a time.

Field numbers and types come from the message's descriptor. Within a batch a varint is padded to the width of its
column's largest value, which protobuf allows, so that every row has the same layout.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.descriptor import Descriptor, FieldDescriptor

_ROWS_AT_ONCE = 16384  # a batch stays in the processor's cache
_VARINT, _FIXED64, _DELIMITED = 0, 1, 2

# By field name: a number for all rows, an array with one per row, a nested mapping, an `Only`, or a list of these.
Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Only:
    """A field that only some rows have."""

    where: np.ndarray
    value: Any


@dataclass(frozen=True)
class _Piece:
    content: bytes | np.ndarray
    width: int
    where: np.ndarray | None = None


def encode_rows(message: Descriptor, fields: Fields, rows: int) -> Iterator[memoryview]:
    """One `message` per row, in batches. Messages that follow each other read as one, with their lists joined."""
    for first in range(0, rows, _ROWS_AT_ONCE):
        batch = slice(first, min(first + _ROWS_AT_ONCE, rows))
        yield _assemble(_message(message, fields, batch), batch.stop - first).data


def _message(message: Descriptor, fields: Fields, batch: slice) -> list[_Piece]:
    return [
        piece
        for name, values in fields.items()
        for value in (values if isinstance(values, list) else [values])
        for piece in _field(message.fields_by_name[name], value, batch)
    ]


def _field(field: FieldDescriptor, value: Any, batch: slice) -> list[_Piece]:
    if isinstance(value, Only):
        where = value.where[batch]
        pieces = _field(field, value.value, batch) if where.any() else []
        if where.all():
            return pieces
        return [_Piece(p.content, p.width, where if p.where is None else where & p.where) for p in pieces]
    if isinstance(value, Mapping):
        body = _message(field.message_type, value, batch)
        length = sum(piece.width if piece.where is None else piece.width * piece.where for piece in body)
        return [_varint(field.number << 3 | _DELIMITED), _varint(length), *body]
    numbers = value[batch] if isinstance(value, np.ndarray) else value
    if field.type == FieldDescriptor.TYPE_DOUBLE:
        return [_varint(field.number << 3 | _FIXED64), _Piece(numbers.astype("<f8"), 8)]
    return [_varint(field.number << 3 | _VARINT), _varint(numbers)]


def _varint(numbers: int | np.ndarray) -> _Piece:
    if isinstance(numbers, np.ndarray):
        unsigned = numbers.astype(np.int64, copy=False).view(np.uint64)
        return _Piece(unsigned, _width(int(unsigned.max())))
    width = _width(numbers)
    return _Piece(
        bytes(numbers >> 7 * index & 0x7F | (0x80 if index < width - 1 else 0) for index in range(width)), width
    )


def _width(number: int) -> int:
    return max(1, -(-number.bit_length() // 7))


def _assemble(pieces: list[_Piece], rows: int) -> np.ndarray:
    template = b"".join(p.content if isinstance(p.content, bytes) else bytes(p.width) for p in pieces)
    matrix = np.tile(np.frombuffer(template, np.uint8), (rows, 1))
    kept = np.ones(matrix.shape, bool) if any(piece.where is not None for piece in pieces) else None
    offset = 0
    for piece in pieces:
        columns = slice(offset, offset + piece.width)
        if isinstance(piece.content, np.ndarray):
            _fill(matrix[:, columns], piece.content)
        if kept is not None and piece.where is not None:
            kept[:, columns] = piece.where[:, None]
        offset += piece.width
    return matrix.ravel() if kept is None else matrix[kept]


def _fill(columns: np.ndarray, numbers: np.ndarray) -> None:
    if numbers.dtype.kind == "f":
        columns[:] = numbers.view(np.uint8).reshape(-1, 8)
        return
    for index in range(columns.shape[1] - 1):
        columns[:, index] = numbers.astype(np.uint8) | 0x80
        numbers = numbers >> np.uint64(7)
    columns[:, -1] = numbers
