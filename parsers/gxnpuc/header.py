"""The generated model: a C header, or LEO's raw file."""

import json
import re
from dataclasses import dataclass
from typing import Any

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.gxnpuc.config import core_named
from npuprof.parsers.gxnpuc.files import RAW_MODEL_MAGIC

# C_CODE_PREFIX puts the user's own prefix on every name.
_ARRAY = re.compile(rb"_content\[(\d{1,12})\]")
_ARRAY_NAME = re.compile(rb"(ops|data|cpu|cmd|npu|cache|tmp|weight)$")
_REGION_OF_ARRAY = {"ops": 0, "data": 1, "cpu": 1, "cmd": 2, "npu": 2, "cache": 5, "tmp": 5, "weight": 6}
_OPTION = re.compile(r"^[ *\t]*([A-Z][A-Z0-9_]+)[ \t]*: (.*)$", re.MULTILINE)
_STRING = re.compile(r'(version|npu_unit) = "([^"\n]*)"')
_TOTAL = re.compile(r"total_size = (\d{1,12})")
_COMMENT = re.compile(rb"//[^\n]*|/\*[^*]*\*/")


@dataclass(frozen=True)
class Header:
    name: str
    core: str
    options: dict[str, Any]
    version: str | None
    total_bytes: int | None
    region_bytes: dict[int, int]  # by the n of the log's Mem<n>
    commands: bytes


def read_header(file: SourceFile) -> Header:
    if file.data.startswith(RAW_MODEL_MAGIC):
        return _read_raw_model(file)
    preamble = SourceFile(file.name, file.head[:8192]).text
    options: dict[str, Any] = {key: _option_value(value.strip()) for key, value in _OPTION.findall(preamble)}
    strings, total = dict(_STRING.findall(preamble)), _TOTAL.search(preamble)
    sizes, core, commands = {}, core_named(options.get("CORENAME")), None
    for array in _ARRAY.finditer(file.data):
        if named := _ARRAY_NAME.search(file.data[max(array.start() - 6, 0) : array.start()]):
            sizes[_REGION_OF_ARRAY[named[1].decode()]] = int(array[1])
            if named[1] == b"cmd" and commands is None:
                commands = _array_content(file, array.end(), int(array[1]))
            elif named[1] == b"npu":
                core, commands = "LEO", b""
    if commands is None:
        raise InputError(f"{file.name} has no cmd_content array, so it is cut short. Give the whole header.")
    if "npu_unit" in strings:
        options["NPU_UNIT"] = strings["npu_unit"]
    if core is None:  # APUS's commands have a signature, and only GRUS is as old as APUS
        core = "APUS" if commands[1:4:2] == b"\xdc\xfe" else "GRUS"
    return Header(file.name, core, options, strings.get("version"), int(total[1]) if total else None, sizes, commands)


def _option_value(text: str) -> Any:
    return int(text) if text.isdecimal() else {"True": True, "False": False}.get(text, text)


def _array_content(file: SourceFile, start: int, size_bytes: int) -> bytes:
    opening, closing = file.data.find(b"{", start), file.data.find(b"}", start)
    digits = _COMMENT.sub(b"", file.data[opening + 1 : max(closing, 0)]).lower().replace(b"0x", b"").replace(b",", b" ")
    try:
        content = bytes.fromhex(digits.decode("ascii"))
    except ValueError:
        content = b""
    if len(content) != size_bytes:
        raise InputError(
            f"{file.name} is damaged or cut short: cmd_content does not hold the {size_bytes:,} bytes that it "
            "declares. Give the header as gxnpuc wrote it."
        )
    return content


def _read_raw_model(file: SourceFile) -> Header:
    info = json.loads(file.data[8 : 8 + int.from_bytes(file.data[4:8], "big")])
    keys = ("ops_content", "cpu_content", "npu_content", "cpu_in", "cpu_out", "tmp_content")
    sizes = {region: int(info[f"{key}_len"]) for region, key in enumerate(keys)}
    options = {"COMPRESS": bool(info["compress"]), "NPU_UNIT": str(info["npu_unit"])}
    return Header(file.name, "LEO", options, str(info["version"]), int(info["total_size"]), sizes, b"")
