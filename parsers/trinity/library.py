"""The records that libnpuhost's `getNPU_profile` returns, `npu_profile_op`."""

import codecs
from collections.abc import Sequence

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.columns import counter, first_rows, numbered, spread
from npuprof.parsers.trinity import driver
from npuprof.parsers.trinity.opcodes import OPCODES, lane_columns

_NUMBERS = ("latency_ms", "latency_cycles", "mem_read_bytes", "mem_write_bytes")


class Layout(msgspec.Struct, frozen=True):
    """The record's size, and each field's offset and size. The defaults are those of the published header."""

    record_bytes: int = 64
    name: tuple[int, int] = (0, 32)
    latency_ms: tuple[int, int] = (32, 4)
    latency_cycles: tuple[int, int] = (40, 8)
    mem_read_bytes: tuple[int, int] = (48, 8)
    mem_write_bytes: tuple[int, int] = (56, 8)

    def __post_init__(self) -> None:
        places = [getattr(self, field) for field in ("name", *_NUMBERS)]
        is_inside = all(0 <= offset < offset + size <= self.record_bytes <= 2**16 for offset, size in places)
        if not is_inside or any(size not in (1, 2, 4, 8) for _, size in places[1:]):
            raise ValueError("its fields do not fit its record")  # which msgspec reports with the place in the file

    def dtype(self) -> np.dtype:
        """The record, for numpy."""
        numbers = {field: (f"<u{getattr(self, field)[1]}", getattr(self, field)[0]) for field in _NUMBERS}
        fields = {"name": (f"S{self.name[1]}", self.name[0])} | numbers
        formats, offsets = zip(*fields.values(), strict=True)
        return np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": self.record_bytes})


def fits(file: SourceFile) -> bool:
    """Whether its length is that of an array of the published records."""
    return file.size_bytes % Layout().record_bytes == 0 and b"\0" in file.head


def records_of(file: SourceFile, record: np.dtype) -> np.ndarray:
    """A view of one run's records."""
    size = file.size_bytes
    if size % record.itemsize or not size:
        raise InputError(
            f"{file.name} has {size:,} bytes. Expected whole npu_profile_op records of {record.itemsize} bytes, such "
            f"as {(size // record.itemsize + 1) * record.itemsize:,}. It is cut short, or has another record size."
        )
    if size % driver.RECORD_BYTES == 0 and record.itemsize == 64 and not any(file.head[32:128]):
        raise InputError(
            f"{file.name} ({size:,} bytes) does not hold records of 64 bytes: the first two have no counters. "
            f"If it has the driver's records of {driver.RECORD_BYTES} bytes, read it with --format trinity-driver."
        )
    return np.frombuffer(file.content, record)


def decode_ops(runs: Sequence[np.ndarray], where: str) -> pd.DataFrame:
    """A row for each record. `where` names the files, for errors."""
    columns = {field: np.concatenate([records[field] for records in runs]) for field in ("name", *_NUMBERS)}
    size = sum(records.nbytes for records in runs)
    names = _names(columns["name"], f"{where} ({size:,} bytes) does not hold records of {runs[0].itemsize} bytes")
    # All ones is an unsigned field's -1.
    numbers = {
        field: counter(np.where(columns[field] == np.iinfo(columns[field].dtype).max, -1, columns[field].astype("i8")))
        for field in _NUMBERS
    }
    types = spread([name if name in OPCODES else None for name in names.categories], names.codes)
    layers = _layers(names, np.array([len(records) for records in runs]))
    ops = {"name": names, "layer": layers, "type": types, **lane_columns(names), **numbers}
    return pd.DataFrame(ops, copy=False).rename(columns={"latency_cycles": "cycles"})


def _names(fields: np.ndarray, complaint: str) -> pd.Categorical:
    distinct = pa.Array.from_buffers(pa.binary(fields.itemsize), len(fields), [None, pa.py_buffer(fields)])
    distinct = distinct.dictionary_encode()
    names = []
    for field in distinct.dictionary.to_pylist():
        try:
            # Not final: the field may end in the middle of a character.
            name = codecs.utf_8_decode(field.partition(b"\0")[0], "strict", False)[0]
        except UnicodeDecodeError:
            name = "\0"
        if not name.isprintable() or (not name and any(field)):
            raise InputError(f"{complaint}: a name reads {field.rstrip(bytes(1))!r}. Its records have another size.")
        names.append(name or "unnamed")
    return spread(names, distinct.indices.to_numpy())


def _layers(names: pd.Categorical, counts: np.ndarray) -> pd.Categorical:
    """Names are cut to 32 bytes and may be mere mnemonics, so a name's later uses in a run are layers of their own."""
    kinds = len(names.categories)
    in_run = np.repeat(np.arange(len(counts)) * kinds, counts) + names.codes
    repeat = pd.Series(in_run).groupby(in_run, sort=False).cumcount().to_numpy()
    if not repeat.any():
        return names.copy()
    codes, keys = pd.factorize(repeat * kinds + names.codes)
    rows = first_rows(codes, len(keys))
    labels = numbered(names[rows], repeat[rows] + 1).to_numpy(zero_copy_only=False)
    return spread(pa.array(np.where(repeat[rows], labels, names[rows])), codes)
