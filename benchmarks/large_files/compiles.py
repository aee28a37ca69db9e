"""What compilers write. A compile has one run."""

import re
import struct

from benchmarks.harness import ROOT
from benchmarks.large_files import Files, channels, layer_name

_VELA_SAMPLE = ROOT / "samples" / "captures" / "vela"
_VELA_TABLE = re.compile(r"(?<=<!\[CDATA\[\n)([^\n]*)\n(.*?)\n(?=\]\]>)", re.DOTALL)
_VELA_OPS = 75  # in the sample
_VELA_STRIDE = 1000  # more than any id or step in the sample
_VELA_SHIFTED = ("id", "source_id", "optimised_id", "scheduled_id", "group_id", "input_op_id", "ext_key")
_VELA_STEPS = ("time_index", "start_time", "end_time")
_ALLOCATION = re.compile(r" *(\d+) - +(\d+)(: .*)")


def vela(layers: int, runs: int) -> Files:
    """The sample's database and log, block after block, each with ids, steps and names of its own."""
    blocks = range(max(layers // _VELA_OPS, 1))

    def repeated_table(table: re.Match[str]) -> str:
        titles, rows = table[1].replace('"', "").split(","), [row.split(",") for row in table[2].split("\n")]
        lines = (
            ",".join(_vela_cell(title, cell, block) for title, cell in zip(titles, row, strict=True))
            for block in blocks
            for row in rows
        )
        return "\n".join([table[1], *lines, ""])

    log = []
    for line in (_VELA_SAMPLE / "vela.log").read_text().partition("Performance for NPU")[0].split("\n"):
        if row := _ALLOCATION.match(line):
            shifts = (block * _VELA_STRIDE for block in blocks)
            log += [f"{int(row[1]) + shift:10} - {int(row[2]) + shift:10}{row[3]}_{shift}" for shift in shifts]
        else:
            log.append(line)
    database = _VELA_TABLE.sub(repeated_table, (_VELA_SAMPLE / "model_debug.xml").read_text())
    return {"model_debug.xml": database, "vela.log": "\n".join(log)}


def _vela_cell(title: str, cell: str, block: int) -> str:
    if title in (*_VELA_SHIFTED, *_VELA_STEPS) and cell.strip('"').isdigit():
        return str(int(cell.strip('"')) + block * _VELA_STRIDE)
    return f'"stage{block}/{cell[1:]}' if title == "name" else cell


def gxnpuc(layers: int, runs: int) -> Files:
    """The log of `-v` and the header, for a chain of activations on APUS."""
    sizes_bytes = [2 * channels(layer) for layer in range(layers)]
    blocks, commands = [_gx_block(0, "Placeholder io_type: in", sizes_bytes[0], 0)], []
    for layer, size_bytes in enumerate(sizes_bytes):
        blocks.append(_gx_block(layer + 1, "Relu io_type:", size_bytes, 16))
        source, destination = (1 << 28 | 1024 * (side % 2) for side in (layer, layer + 1))
        commands.append(struct.pack("<4I", 0xFE00DC43, size_bytes // 2, source, destination))
    regions = {"1(data)": 2048, "2(instruction)": 16 * layers, "3(in)": 32, "4(out)": 0, "5(cache)": 0, "6(weights)": 0}
    summary = [f"total ops num: {len(blocks)}", "Memory allocation info:"]
    summary += [
        *(f"Mem{name}: {size}" for name, size in regions.items()),
        f"Total Memory Size: {sum(regions.values())}",
    ]
    values = ",\n".join(", ".join(map("0x{:02x}".format, command)) for command in commands)
    header = (
        f'const char *pb_md5 = "";\nconst unsigned int total_size = {sum(regions.values())};\n'
        f"const unsigned char cmd_content[{16 * layers}] = {{\n{values}\n}};\n"
    )
    return {"gxnpuc.txt": "\n".join(["-----------OPS----------", *blocks, *summary, ""]), "npu.h": header}


def _gx_block(node: int, kind: str, size_bytes: int, command_bytes: int) -> str:
    source = f"    {node - 1} {layer_name(node - 1)}\n" if node else ""
    return (
        f"{'=' * 72}\nname: {node} {layer_name(node)} ref_mode: 0\n"
        f"type: {kind} prepared: False res_mem: False, Q: 14\nshape: [1, {size_bytes // 2}] device: npu value: None\n"
        f"input:\n{source}output:\n    {node + 1} {layer_name(node + 1)}\n"
        f"data_addr: {1024 * (node % 2):#x} tmp_addr: 0x-1\n"
        f"data_size: {size_bytes:#x} tmp_size: 0x0 cmd_size: {command_bytes:#x}\n{'=' * 72}\n"
    )
