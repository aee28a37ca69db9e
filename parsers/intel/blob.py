"""The compiled model: an ELF file that states its chip and sizes and, with PERF_COUNT, lists its tasks."""

import re
import struct
from dataclasses import dataclass
from typing import Any

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.intel.elf import Section, read_sections
from npuprof.parsers.intel.metadata import CHIPS, MAJOR_VERSION, Metadata, read_metadata, read_version
from npuprof.parsers.intel.traffic import DDR

_PROFILING_HEADER = struct.Struct("<II")  # encoding, length
_ALLOCATIONS = {
    "weights": ("weights", (".data.ConstIO", "buffer.Constant.")),
    "scratch": ("activations", (".data.BuffersIO", "buffer.DDR.")),
}


@dataclass(frozen=True, eq=False)
class Blob:
    chip: str | None
    tiles: int | None
    compiler: str | None
    sizes_bytes: dict[str, int]  # of the weights and the scratch, where it has them
    metadata: Metadata | None

    @property
    def tensors(self) -> dict[str, Any]:
        names = list(self.sizes_bytes)
        return {
            "name": names,
            "memory": [DDR] * len(names),
            "data": [_ALLOCATIONS[name][0] for name in names],
            "size_bytes": list(self.sizes_bytes.values()),
        }


def read_blob(file: SourceFile) -> Blob:
    try:
        sections = read_sections(file.data)
        by_name = {section.name: section for section in sections}
        stated = by_name["compatibility_string"].content(file.data) if "compatibility_string" in by_name else b""
        metadata = _read_profiling(file, by_name[".profiling"]) if ".profiling" in by_name else None
    except (ValueError, IndexError, struct.error) as error:
        raise InputError(
            f"{file.name} ({len(file.data):,} bytes) is not a whole Intel NPU blob: {error}. "
            "Save it again with export_model()."
        ) from error
    facts = dict(re.findall(r"(\w{1,20})=([\w.]{1,20})", stated[:1024].decode("ascii", errors="replace")))
    sizes = {
        name: [section.size_bytes for section in sections if section.name.startswith(prefixes)]
        for name, (_, prefixes) in _ALLOCATIONS.items()
    }
    return Blob(
        chip=facts.get("npu") or (CHIPS[metadata.device] if metadata else None),
        tiles=int(facts["t"]) if facts.get("t", "").isdigit() else None,
        compiler=facts.get("compiler"),
        sizes_bytes={name: sum(found) for name, found in sizes.items() if found},
        metadata=metadata,
    )


def _read_profiling(file: SourceFile, section: Section) -> Metadata:
    content = section.content(file.data)
    encoding, length = _PROFILING_HEADER.unpack_from(content)
    data = content[_PROFILING_HEADER.size :][:length]
    if encoding != 1 or len(data) != length or length < 8:
        raise ValueError("its .profiling section is damaged")
    version, device = read_version(data)
    if version != MAJOR_VERSION or device not in CHIPS:
        raise InputError(
            f"{file.name} has profiling metadata of version {version} for device code {device}; npuprof reads version "
            f"{MAJOR_VERSION} for the NPU {', '.join(CHIPS.values())}. Capture with NPU_PRINT_PROFILING=JSON instead."
        )
    return read_metadata(data)
