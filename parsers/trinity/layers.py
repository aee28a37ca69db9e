"""Filing the driver's records under layers, and adding up each layer's traffic."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.capture.schema import ints
from npuprof.errors import InputError
from npuprof.parsers.kit.columns import first_rows, numbered, ranks, spread
from npuprof.parsers.trinity.driver import signed
from npuprof.parsers.trinity.model import Model

_MEMORY_COLUMNS = {"DRAM": ("mem_read_bytes", "mem_write_bytes"), "SRAM": ("sram_read_bytes", "sram_write_bytes")}
_USUAL_INSTRUCTIONS = 4096  # a hash table sized for every record would not fit in the processor's cache
MEMORIES = {"memory": list(_MEMORY_COLUMNS), "on_npu": [False, True], "fast": [False, True]}


class OtherModelError(InputError):
    """The records name instructions that the model's map does not have."""


def layer_columns(ops: pd.DataFrame, counts: np.ndarray, model: Model | None) -> dict[str, pd.Categorical]:
    """`layer`; and `fused` as well, if the model's map was used. Without one, each instruction is its own layer."""
    names = ops["name"].array
    sequence = signed(ops["prog_seq"])
    codes, rows = _instructions(names, sequence)
    # Firmware that leaves the position unfilled gives one position to several opcodes.
    if not (placed := sequence[rows].min() >= 0 and pd.Index(sequence[rows]).is_unique):
        sequence = ranks(counts)
        codes, rows = _instructions(names, sequence)
    labels = numbered(names[rows], sequence[rows])
    if not (placed and model and model.layers):
        return {"layer": spread(labels, codes)}
    instructions = sequence[rows].tolist()
    if strangers := set(instructions) - model.layers.keys():
        raise OtherModelError(
            f"The records are not from {model.name}: they include instruction {min(strangers):,}, which is not among "
            f"its {len(model.layers):,}. Give the model that was run, or leave it out (--set layer_map=false)."
        )
    nodes = [model.layers[instruction] for instruction in instructions]
    leading = pa.array([own[0] if own else None for own in nodes], pa.string())
    fused = pa.array([", ".join(own) if len(own) > 1 else None for own in nodes], pa.string())
    return {"layer": spread(pc.coalesce(leading, labels), codes), "fused": spread(fused, codes)}


def _instructions(names: pd.Categorical, sequence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which distinct instruction each record is, and the first record of each."""
    codes, keys = pd.factorize(sequence * len(names.categories) + names.codes, size_hint=_USUAL_INSTRUCTIONS)
    return codes, first_rows(codes, len(keys))


def traffic(ops: pd.DataFrame) -> pd.DataFrame:
    """Each layer's bytes in one inference, from the ops of one run: a program moves the same bytes every time."""
    layers, parts = ops["layer"].array, []
    codes = layers.codes.astype(np.intp)
    row_counts = np.bincount(codes, minlength=len(layers.categories))
    for memory, columns in _MEMORY_COLUMNS.items():
        read, written = (_totals(ops[column].array, codes, row_counts) for column in columns)
        moved = np.flatnonzero(((read > 0) | (written > 0)).to_numpy(bool, na_value=False))
        own = {"layer": layers.categories.astype("string")[moved], "read_bytes": read[moved]}
        parts.append(pd.DataFrame(own | {"write_bytes": written[moved], "memory": memory}))
    return pd.concat(parts, ignore_index=True)


def _totals(values: pd.arrays.IntegerArray, codes: np.ndarray, row_counts: np.ndarray) -> pd.arrays.IntegerArray:
    totals = np.zeros(len(row_counts), np.int64)
    np.add.at(totals, codes, ints(values))
    return pd.arrays.IntegerArray(totals, np.bincount(codes[values.isna()], minlength=len(totals)) == row_counts)
