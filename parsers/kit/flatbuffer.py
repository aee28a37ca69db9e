"""Reading a FlatBuffer by column, one field of many tables at a time, and editing one where it lies.

A field goes by its slot, which is its number in the schema.
"""

import struct
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from npuprof.parsers.kit.columns import ranks

Buffer: TypeAlias = bytes | bytearray
MAX_ELEMENTS = 20_000_000  # in one field, over all tables
# Tables may share a vector or a string, so a small file could list gigabytes. A real one hardly shares any.
_MAX_INFLATION = 8
_ABSENT = -1
_ALIGNMENT = 16  # of an appended vector's items, which is enough for any type


@dataclass(frozen=True, eq=False)
class Tables:
    """Tables of one type. A bad offset raises ValueError or IndexError."""

    data: Buffer
    at: np.ndarray

    @classmethod
    def root(cls, data: Buffer) -> "Tables":
        """The one table that a FlatBuffer starts from."""
        return cls(data, _read(data, np.zeros(1, np.int64), "<u4"))

    def __len__(self) -> int:
        return len(self.at)

    def __getitem__(self, rows: np.ndarray | list[int]) -> "Tables":
        return Tables(self.data, self.at[rows])

    def number(self, slot: int, dtype: str, absent: int = 0) -> np.ndarray:
        """Each table's number in this field, which is stored as `dtype`."""
        return self._read_or(self._field(slot), dtype, absent)

    def table(self, slot: int) -> "Tables":
        """The table that each one holds in this field."""
        return Tables(self.data, self._follow(self._field(slot)))

    def tables(self, slot: int) -> tuple[np.ndarray, "Tables"]:
        """Each vector's length, and all their tables."""
        lengths, places = self._vectors(slot)
        return lengths, Tables(self.data, self._follow(places))

    def numbers(self, slot: int) -> tuple[np.ndarray, np.ndarray]:
        """Each vector's length, and all their 32-bit numbers."""
        lengths, places = self._vectors(slot)
        return lengths, _read(self.data, places, "<u4")

    def text(self, slot: int) -> np.ndarray:
        """An absent string is empty."""
        places, string = np.unique(self._follow(self._field(slot)), return_inverse=True)
        firsts, lengths = places + 4, self._read_or(places, "<u4", 0)
        if lengths.sum() > len(self.data) or (firsts + lengths > len(self.data)).any():
            raise ValueError("a string runs past its end")
        self._check_inflation(lengths[string].sum())
        bounds = zip(firsts.tolist(), (firsts + lengths).tolist(), strict=True)
        return np.array([self.data[first:end].decode(errors="replace") for first, end in bounds], object)[string]

    def vector(self, slot: int, dtype: str = "<i4") -> np.ndarray:
        """The first table's vector of numbers. An absent one is empty."""
        head = int(self._follow(self._field(slot))[0])
        if head == _ABSENT:
            return np.empty(0, dtype)
        return np.frombuffer(self.data, dtype, int(_read(self.data, np.array([head]), "<u4")[0]), head + 4).copy()

    def lengths(self, slot: int) -> np.ndarray:
        """How many items each table's vector holds. They are not read."""
        return self._read_or(self._follow(self._field(slot)), "<u4", 0)

    def has(self, slot: int) -> np.ndarray:
        """Which tables have this field."""
        return self._field(slot) != _ABSENT

    def replace_vector(self, slot: int, values: np.ndarray) -> None:
        """Edit the first table, in a bytearray. Offsets point forwards, so the new vector is appended."""
        field = int(self._field(slot)[0])
        assert isinstance(self.data, bytearray) and field != _ABSENT
        self.data.extend(bytes(-(len(self.data) + 4) % _ALIGNMENT))
        struct.pack_into("<I", self.data, field, len(self.data) - field)
        self.data.extend(struct.pack("<I", values.size) + values.tobytes())

    def remove_table(self, slot: int, index: int) -> None:
        """Edit the first table, in a bytearray: drop one item of its vector of tables."""
        assert isinstance(self.data, bytearray)
        places = self[[0]]._vectors(slot)[1]
        kept = np.delete(self._follow(places), index)
        struct.pack_into(f"<{1 + len(kept)}I", self.data, int(places[0]) - 4, len(kept), *(kept - places[:-1]).tolist())

    def _read_or(self, places: np.ndarray, dtype: str, absent: int) -> np.ndarray:
        present = places != _ABSENT
        return np.where(present, _read(self.data, places * present, dtype), absent)

    def _field(self, slot: int) -> np.ndarray:
        vtable = np.where(self.at == _ABSENT, _ABSENT, self.at - self._read_or(self.at, "<i4", 0))
        entry = 4 + 2 * slot
        offset = self._read_or(np.where(entry < self._read_or(vtable, "<u2", 0), vtable + entry, _ABSENT), "<u2", 0)
        return np.where(offset > 0, self.at + offset, _ABSENT)

    def _follow(self, places: np.ndarray) -> np.ndarray:
        return places + self._read_or(places, "<u4", 0)

    def _vectors(self, slot: int) -> tuple[np.ndarray, np.ndarray]:
        heads = self._follow(self._field(slot))
        lengths = self._read_or(heads, "<u4", 0)
        if (heads + 4 * lengths >= len(self.data)).any():
            raise ValueError("a list runs past its end")
        if lengths.sum() > MAX_ELEMENTS:
            raise ValueError(f"it lists more than {MAX_ELEMENTS:,} items")
        self._check_inflation(4 * lengths.sum())
        return lengths, np.repeat(heads + 4, lengths) + 4 * ranks(lengths)

    def _check_inflation(self, listed_bytes: int) -> None:
        if listed_bytes > _MAX_INFLATION * len(self.data):
            raise ValueError(f"one of its fields lists over {_MAX_INFLATION} times as many bytes as the file has")


def _read(data: Buffer, places: np.ndarray, dtype: str) -> np.ndarray:
    if places.min(initial=0) < 0:
        raise ValueError("an offset points before its start")
    at_every_byte: np.ndarray = np.ndarray(len(data) - np.dtype(dtype).itemsize + 1, dtype, data, strides=(1,))
    return at_every_byte[places].astype(np.int64)
