import struct

from tests.fuzz_cases import CORPUS, DATA, read_set

KEPT = ("decimal*", "shifted*", "wrapped*", "trimmed*", "ranking*", "toolkit1*", "gelu*", "*counters*")


def cases():
    yield "rknn", read_set(f"{DATA}/rknn/fallbacks*.log")
    for case in KEPT:
        yield "rknn", read_set(f"{DATA}/rknn/kept/{case}")
    for case in ("*3rows.txt", "*2rows.txt", "*3core.txt"):
        yield "rknn", read_set(f"{CORPUS}/public/rknn/{case}")
    description = b'{"target_platform": ["rk3588"], "version": "2.3.0"}'
    header = struct.pack("<8sQQ", b"RKNN", 6, 8).ljust(72, b"\0")
    yield "rknn-file", [header + struct.pack("<Q", len(description)) + description]
