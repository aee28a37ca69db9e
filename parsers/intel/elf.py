"""The section table of a blob. Some of its entries are not valid ELF, so only what is read is checked."""

import struct
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_FILE_HEADER = struct.Struct("<40xQ12xHH")  # the table's offset, its length, the section of names
_SECTION_HEADER = struct.Struct("<I20xQQ24x")  # name, offset, size
_NAME_BYTES = 256


class Section(NamedTuple):
    name: str
    offset: int
    size_bytes: int

    def content(self, data: bytes) -> bytes:
        _check_within(data, self.offset + self.size_bytes, f"its section {self.name}")
        return data[self.offset : self.offset + self.size_bytes]


def read_sections(data: bytes) -> list[Section]:
    _check_within(data, _FILE_HEADER.size, "its header")
    offset, count, names_index = _FILE_HEADER.unpack_from(data)
    _check_within(data, offset + count * _SECTION_HEADER.size, "its section table")
    headers = list(_SECTION_HEADER.iter_unpack(data[offset : offset + count * _SECTION_HEADER.size]))
    names = Section("of names", *headers[names_index][1:]).content(data)
    return [
        Section(names[name : name + _NAME_BYTES].partition(b"\0")[0].decode(errors="replace"), *place)
        for name, *place in headers
    ]


def _check_within(data: bytes, end: int, what: str) -> None:
    if end > len(data):
        raise ValueError(f"{what} needs {end:,} bytes")
