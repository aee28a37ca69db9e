"""Trinity buffers and models, packed field by field from the driver's declarations. No real ones are public."""

import struct

ADMA_IN, ADMA_OUT, CONV_I8, PDMA_IN, TRANSPOSE_I8, SOFTMAX_I8, HALT = 0x02, 0x03, 0x14, 0x40, 0x46, 0x5C, 0x01


def record(opcode, start, end, seq, *, name=b"", cycles=None, dram=(0, 0), sram=(0, 0)):
    cycles = end - start if cycles is None else cycles
    return struct.pack("<128s7qI2q52s", name, cycles, *dram, *sram, start, end, opcode, seq, seq, b"\xee" * 52)


def program(zero=0):
    """1,000 cycles. The first load and the store are waited for; the second load hides behind a convolution."""
    steps = [
        (ADMA_IN, 0, 300, {"dram": (2400, 0), "sram": (0, 2400), "name": b"ADMA_IN"}),
        (CONV_I8, 300, 500, {"sram": (5000, 700), "name": b"CONV_I8"}),
        (ADMA_IN, 320, 480, {"dram": (1280, 0), "sram": (0, 1280), "name": b"ADMA_IN"}),
        (CONV_I8, 500, 850, {"sram": (3000, 400), "name": b"CONV_I8"}),
        (ADMA_OUT, 850, 900, {"dram": (0, 400), "sram": (400, 0), "name": b"ADMA_OUT"}),
        (SOFTMAX_I8, 900, 1000, {"dram": (-1, -1), "sram": (40, 40), "name": b"SOFTMAX_I8"}),
    ]
    return b"".join(record(op, zero + a, zero + b, seq, **rest) for seq, (op, a, b, rest) in enumerate(steps))


def framed(records, total_cycles):
    return struct.pack("<qI", total_cycles, len(records) // 256) + records


def library_op(name, latency_ms, cycles, read, written):
    return struct.pack("<32sI4x3Q", name, latency_ms, cycles, read, written)


NODES = {5: "stem", 6: "head", 7: "head/relu", 9: "probabilities"}
INSTRUCTIONS = [[5], [5], [6], [6, 7], [6], [9]]


def layer_map(nodes=NODES, instructions=INSTRUCTIONS):
    names = [(node, name.encode() + b"\0") for node, name in nodes.items()]
    first = b"".join(struct.pack("<II", node, len(name)) + name for node, name in names)
    second = b"".join(struct.pack(f"<II{len(ids)}I", seq, len(ids), *ids) for seq, ids in enumerate(instructions))
    sizes = (20 + len(first) + len(second), len(first), len(second), len(nodes), len(instructions))
    return struct.pack("<5I", *sizes) + first + second


def model(extended=b"", *, in_blocks=False, program_bytes=640, weight_bytes=3000):
    if in_blocks:
        extended = extended.ljust(-(-len(extended) // 4096) * 4096, b"\0")
    header = bytearray(4096)
    struct.pack_into("<Q", header, 0, 0x53524E5055000003 | (len(extended) // 4096 * in_blocks) << 8)
    struct.pack_into("<Q", header, 176, 4096 + len(extended) + program_bytes + weight_bytes)
    struct.pack_into("<I", header, 188, 0 if in_blocks else len(extended))
    struct.pack_into("<QQI4I", header, 224, program_bytes, weight_bytes, 4, weight_bytes, 10, 48, 500)
    struct.pack_into("<II", header, 1272, 1, 2)
    return bytes(header) + extended + b"P" * program_bytes + b"W" * weight_bytes
