"""A stand-in for the Poplar SDK's `pva`. Written for these tests; no number in it is a real IPU's.

A "profile" is an SQLite header followed by a word that says how to behave. The machine has 2 IPUs of 4 tiles.
"""

import os
import time
from enum import Enum
from pathlib import Path
from types import SimpleNamespace as Members

HEADER = b"SQLite format 3\0"
Type = Enum("Type", "OnTileExecute DoExchange GlobalExchange StreamCopyBegin StreamCopyMid Sync Repeat")
Compute = Enum("Compute", "Off Tile")

# Name, type, the cycles by tile, and for each IPU: from, to, bytes in and bytes out.
MODEL = [
    ("x", "StreamCopyBegin", [], [(0, 100, 0, 0), (0, 0, 0, 0)]),
    ("x", "StreamCopyMid", [], [(100, 400, 4096, 0), (0, 0, 0, 0)]),
    ("MatMul/0", "DoExchange", [], [(400, 500, 9000, 9000), (0, 0, 0, 0)]),
    ("MatMul/0", "OnTileExecute", [300, 250, 200, 0, 0, 0, 0, 0], [(500, 800, 7, 7), (0, 0, 0, 0)]),
    ("", "GlobalExchange", [], [(800, 850, 0, 512), (800, 850, 512, 0)]),
    ("Relu/1", "OnTileExecute", [0, 0, 0, 0, 150, 150, 150, 150], [(0, 0, 0, 0), (850, 1000, 0, 0)]),
]
WEIGHTS = [("w", "StreamCopyMid", [], [(0, 50_000, 10**6, 0), (0, 0, 0, 0)])]


def _ipu(origin, start, end, data_in, data_out):
    start, end = (start + origin, end + origin) if end else (0, 0)
    active = Members(cyclesFrom=Members(min=max(start - 5, 0), max=start), cyclesTo=Members(min=start, max=end))
    return Members(activeCycles=active, cycles=end - start, dataIn=data_in, dataOut=data_out)


def _run(name, steps, origin):
    return Members(
        name=name,
        microseconds=Members(start=10, end=35),
        steps=[
            Members(
                program=Members(name=label, type=Type[kind], _id=f"{label} {kind}"),
                cyclesByTile=by_tile,
                ipus=[_ipu(origin, *ipu) for ipu in ipus],
            )
            for label, kind, by_tile, ipus in steps
        ],
    )


def openReport(profile, debug_cbor=None):
    print("chatter on standard output")
    how = Path(profile).read_bytes().removeprefix(HEADER).decode().strip()
    if how == "crash":
        os.abort()
    if how == "hang":
        time.sleep(600)
    if how not in ("good", "uninstrumented", "oversized"):
        raise RuntimeError("database disk image is malformed")
    used = [1000, 900, 800, 700, 600, 500, 400, 2000 if how == "oversized" else 300]
    runs = [_run("WeightsFromHost", WEIGHTS, 0), *(_run("Program", MODEL, 60_000 + 2000 * n) for n in range(3))]
    return Members(
        poplarVersion=Members(string="3.1.0 (stand-in)"),
        instrumentationSettings=Members(compute=Compute.Off if how == "uninstrumented" else Compute.Tile),
        compilation=Members(
            target=Members(clockFrequency=1e9, tilesPerIpu=4, bytesPerTile=1024),
            tiles=[Members(memory=Members(total=Members(includingGaps=size), alwaysLiveBytes=200)) for size in used],
            livenessProgramSteps=[
                Members(program=Members(name=name), notAlwaysLiveMemory=Members(bytes=size))
                for name, size in (("x", 500), ("MatMul/0", 2500), ("Relu/1", 900))
            ],
        ),
        execution=Members(runs=[] if how == "oversized" else runs),
    )
