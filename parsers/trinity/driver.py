"""The kernel driver's 256-byte records, `triv2_op_profile`."""

import re
import struct
from collections.abc import Sequence

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.columns import counter, spread
from npuprof.parsers.trinity.opcodes import MNEMONICS, OPCODES, lanes_by_code
from npuprof.support.threads import in_parallel, thread_count

RECORD_BYTES = 256
FRAME = struct.Struct("<qI")  # total cycles and the number of records, before the records in device memory
MAX_OPCODE = 0xFFF
MAX_SEQUENCE = 2**32
_COUNTERS = ("cycles", "mem_read_bytes", "mem_write_bytes", "sram_read_bytes", "sram_write_bytes")
_NUMBERS = (*_COUNTERS, "start_cycles", "end_cycles", "prog_seq", "exec_seq")
_RECORD = np.dtype(
    {
        "names": ["name", "counters", "opcode", "sequences"],
        "formats": ["S128", ("<i8", 7), "<u4", ("<i8", 2)],
        "offsets": [0, 128, 184, 188],
        "itemsize": RECORD_BYTES,
    }
)
_RECORDS_PER_PASS = 8192  # each is fetched from memory once, and its columns are then copied from the cache
_MNEMONIC = re.compile(rb"[A-Z][A-Z0-9_]+(?=\0)")
# In the library's 64-byte records a name starts where the driver has padding, and again where it has cycles.
_LIBRARY_RECORDS = re.compile(rb"(?:[!-\xf4].{63}){4}", re.DOTALL)


def fits(file: SourceFile) -> bool:
    """Whether its length is that of whole records, with or without the frame."""
    return file.size_bytes >= RECORD_BYTES and file.size_bytes % RECORD_BYTES in (0, FRAME.size) and b"\0" in file.head


def starts_with_record(file: SourceFile) -> bool:
    """Whether a known mnemonic stands where the first record's name belongs."""
    names = (_MNEMONIC.match(file.head, offset) for offset in (0, FRAME.size))
    return any(name and name[0].decode() in OPCODES for name in names)


def split_frame(file: SourceFile) -> tuple[np.ndarray, int | None]:
    """A view of one run's records, and its total cycles if the file has the frame: negative where unsupported."""
    size = file.size_bytes
    if size % RECORD_BYTES == FRAME.size or _has_frame(file.head):
        total_cycles, count = FRAME.unpack_from(file.head)
        if size != (expected := FRAME.size + count * RECORD_BYTES):
            if not _has_frame(file.head):
                raise _wrong_length(file)
            raise InputError(
                f"{file.name} has {size:,} bytes, but its header counts {count:,} records of {RECORD_BYTES} bytes, "
                f"which make {expected:,}. Save the run's whole buffer, and nothing after it."
            )
        if not count:
            raise InputError(f"{file.name} holds no records: profiling was off, or the device has no profiler.")
        return np.frombuffer(file.content, _RECORD, offset=FRAME.size), total_cycles
    if size % RECORD_BYTES or not size:
        raise _wrong_length(file)
    if _LIBRARY_RECORDS.match(file.head):
        raise InputError(
            f"{file.name} ({size:,} bytes) has a name every 64 bytes, where the driver's records have one every "
            f"{RECORD_BYTES}. Read it with --format trinity-ops."
        )
    return np.frombuffer(file.content, _RECORD), None


def _has_frame(data: bytes) -> bool:
    """A bare array has a name where the frame has its two numbers: eight letters, or zeros for the count."""
    if len(data) < FRAME.size:
        return False
    total_cycles, count = FRAME.unpack_from(data)
    return -1 <= total_cycles < 2**48 and 0 < count < 2**24


def _wrong_length(file: SourceFile) -> InputError:
    size = file.size_bytes
    whole = size // RECORD_BYTES * RECORD_BYTES
    return InputError(
        f"{file.name} has {size:,} bytes. Expected whole records of {RECORD_BYTES} bytes, such as "
        f"{whole + RECORD_BYTES:,}, alone or after a {FRAME.size}-byte header that counts them. "
        "It is cut short, or its records have another size."
    )


def decode_records(runs: Sequence[np.ndarray], where: str = "The buffer") -> pd.DataFrame:
    """A row for each record of `split_frame`'s arrays. Starts and ends are the device's own counter."""
    ends = np.cumsum([len(records) for records in runs])
    rows = int(ends[-1])
    numbers, opcodes = np.empty((len(_NUMBERS), rows), np.int64), np.empty(rows, np.int64)

    def copy(passes: Sequence[tuple[int, np.ndarray]]) -> None:
        for row, records in passes:
            own = slice(row, row + len(records))
            opcodes[own] = records["opcode"]
            numbers[:7, own] = records["counters"].T
            numbers[7:, own] = records["sequences"].T

    passes = [
        (end - len(records) + first, records[first : first + _RECORDS_PER_PASS])
        for end, records in zip(ends.tolist(), runs, strict=True)
        for first in range(0, len(records), _RECORDS_PER_PASS)
    ]
    share = -(-len(passes) // thread_count())
    in_parallel(copy, [passes[first : first + share] for first in range(0, len(passes), share)], rows)
    if opcodes.max() > MAX_OPCODE or numbers[7:].max() >= MAX_SEQUENCE:
        bad = int(((opcodes > MAX_OPCODE) | (numbers[7:] >= MAX_SEQUENCE).any(axis=0)).argmax())
        raise InputError(
            f"{where} ({rows * RECORD_BYTES:,} bytes of records) does not hold the driver's {RECORD_BYTES}-byte "
            f"records: record {bad + 1:,} would have opcode {opcodes[bad]:#x} and be instruction {numbers[7, bad]:,}. "
            "It is damaged, or its records have another size."
        )
    mnemonics = _names_by_opcode(runs, ends, opcodes)
    names = spread(mnemonics, opcodes)
    return pd.DataFrame(
        {
            "name": names,
            "type": names.copy(),
            **lanes_by_code(mnemonics, opcodes),
            "opcode": pd.arrays.IntegerArray(opcodes, np.zeros(rows, bool)),
            **{column: counter(values) for column, values in zip(_NUMBERS, numbers, strict=True)},
        },
        copy=False,
    )


def _names_by_opcode(runs: Sequence[np.ndarray], ends: np.ndarray, opcodes: np.ndarray) -> list[str | None]:
    """The driver writes each name from its opcode, so one record speaks for all that share it."""
    example = np.full(opcodes.max() + 1, -1)
    example[opcodes] = np.arange(len(opcodes))
    names: list[str | None] = [None] * len(example)
    for opcode in np.flatnonzero(example >= 0).tolist():
        run = int(np.searchsorted(ends, example[opcode], "right"))
        written = _MNEMONIC.match(runs[run]["name"][example[opcode] - ends[run]] + b"\0")
        names[opcode] = written[0].decode() if written else MNEMONICS.get(opcode, f"OPCODE_0x{opcode:02X}")
    return names


def from_run_start(ops: pd.DataFrame, counts: np.ndarray) -> pd.DataFrame:
    """Count starts and ends from each run's first start, since the counter may run on. Unfilled ones become null."""
    start, end, cycles = (signed(ops[column]) for column in ("start_cycles", "end_cycles", "cycles"))
    spans, firsts = (start >= 0) & (end > start), np.cumsum(counts) - counts
    all_span = spans.all()
    origins = np.minimum.reduceat(start if all_span else np.where(spans, start, np.iinfo(np.int64).max), firsts)
    origin = origins[0] if len(counts) == 1 else np.repeat(origins, counts)
    unknown = ~spans if all_span else ~(spans | ((end == start) & (cycles <= 0) & (start >= origin)))
    columns = {}
    for column, values in (("start_cycles", start - origin), ("end_cycles", end - origin)):
        values[unknown] = 0
        columns[column] = pd.Series(pd.arrays.IntegerArray(values, unknown.copy()), ops.index, copy=False)
    return ops.assign(**columns)


def signed(column: pd.Series) -> np.ndarray:
    """A counter as the driver wrote it, with -1 for unknown. It is not copied if every value is known."""
    return column.to_numpy(np.int64, na_value=-1) if column.hasnans else np.asarray(column.array, np.int64)
