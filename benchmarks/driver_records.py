"""A million Trinity driver records: into a DataFrame, and through the whole of `npuprof.load`.

The records are generated, in the driver's layout.
"""

import struct
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import npuprof
from benchmarks.harness import Row, side_by_side
from npuprof.parsers.base import SourceFile
from npuprof.parsers.trinity import driver
from npuprof.parsers.trinity.opcodes import MNEMONICS

RECORDS, RUNS = 1_000_000, 1_000
GOAL, LOAD_GOAL = 15, 25
_BASELINE = "`struct.iter_unpack` into pandas"
_COUNTERS = ("cycles", "dram_read", "dram_write", "sram_read", "sram_write", "start", "end")
_FIELDS = [("name", "S128"), *((c, "<i8") for c in _COUNTERS), ("opcode", "<u4"), ("prog", "<i8"), ("exec", "<i8")]


def generate(runs: int, records: int) -> bytes:
    """Runs of one program, end to end, whose ops take random times and overlap."""
    random, per_run = np.random.default_rng(0), records // runs
    table = np.zeros((runs, per_run), [*_FIELDS, ("reserved", "V52")])
    chosen = random.integers(2, len(MNEMONICS), per_run)
    opcodes = np.where(random.random(per_run) < 0.5, np.array(sorted(MNEMONICS))[chosen], 2 + chosen % 2)
    table["opcode"], table["name"] = opcodes, np.array([MNEMONICS[opcode] for opcode in opcodes], "S128")
    table["prog"] = table["exec"] = np.arange(per_run)
    for counter in _COUNTERS[1:5]:
        table[counter] = random.integers(-1, 100_000, per_run)
    table["cycles"] = random.integers(100, 10_000, table.shape)
    table["start"] = (table["cycles"] * 0.7).astype(np.int64).cumsum(axis=1)
    table["end"] = table["start"] + table["cycles"]
    return table.tobytes()


def looped(data: bytes) -> bytes:
    """Runs that follow one another on one timeline, as a single file of them does."""
    table = np.frombuffer(bytearray(data), [*_FIELDS, ("reserved", "V52")])
    table["exec"], table["start"] = np.arange(len(table)), (table["cycles"] * 0.7).astype(np.int64).cumsum()
    table["end"] = table["start"] + table["cycles"]
    return table.tobytes()


def unpacked(data: bytes) -> pd.DataFrame:
    """It leaves the names as padded bytes and the negative counters as they are, so it does less than we do."""
    return pd.DataFrame(struct.iter_unpack("<128s7qI2q52x", data), columns=[name for name, _ in _FIELDS])


def decoded(data: bytes) -> pd.DataFrame:
    return driver.decode_records([driver.split_frame(SourceFile("records", data))[0]])


def _load_row(work: str, data: bytes, files: int, goal: int = 1) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        paths, size = [Path(folder, f"run{index}.bin") for index in range(files)], len(data) // files
        for index, path in enumerate(paths):
            path.write_bytes(data[index * size : (index + 1) * size])
        pair = side_by_side(
            lambda: npuprof.load(folder, format="trinity-driver").ops,
            lambda: unpacked(b"".join(path.read_bytes() for path in paths)),
            repeats=7 if goal > 1 else 3,
        )
    return Row(
        work,
        f"reading the files, and {_BASELINE}",
        str(pair),
        f"{goal} times faster" if goal > 1 else "faster",
        pair.ratio < 1 / goal,
    )


def measure() -> list[Row]:
    data = generate(RUNS, RECORDS)
    assert np.array_equal(decoded(data[:256_000])["cycles"], unpacked(data[:256_000])["cycles"])
    pair = side_by_side(lambda: decoded(data), lambda: unpacked(data))
    work = f"{RECORDS:,} Trinity driver records"
    return [
        Row(f"{work} into a DataFrame", _BASELINE, str(pair), f"{GOAL} times faster", pair.ratio <= 1 / GOAL),
        _load_row(f"`npuprof.load` of {work}, as {RUNS:,} runs", data, RUNS),
        _load_row(f"`npuprof.load` of {work}, as one file of 1,000 distinct ops", looped(data), 1, LOAD_GOAL),
        _load_row(f"`npuprof.load` of {work}, as one run of as many layers", generate(1, RECORDS), 1),
    ]
