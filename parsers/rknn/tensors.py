"""The compiler's meminfo: its tables of feature and constant tensors, and its totals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from npuprof.parsers.rknn.layers import DDR
from npuprof.parsers.rknn.log import Log

_FEATURES, _CONSTANTS = re.compile(b"feature tensor information table"), b"const tensor information table"
_HEX = r"0[xX]([0-9a-fA-F]{8,15})"
# No op's type is a single letter, as the level that follows a thread's number in Android's log is.
_ROW = re.compile(
    r"(?m)^[^\n]{0,200}?(?<![\w.:/])(\d{1,9})[ \t]++([A-Za-z]\w{1,99})[ \t]++(?!RKNN\b)(\S.{0,999}?)[ \t]++"
    r"(?i:u?int|b?float|tf|bool)\w*+"
    rf"(?:[ \t]++\w++)?[ \t]++(\([\d,]*+\))[^|\n]{{0,200}}+\|[ \t]*+{_HEX}[ \t*]++{_HEX}[ \t*]++{_HEX}"
)
_TOTAL = re.compile(rb"total (internal|weight) memory size: *(\d{1,12}(?:\.\d+)?(?:e\+?0\d)?) ?kb")
_EVALUATED_TOTAL = re.compile(rb"total memory: *(\d{1,9}(?:\.\d+)?) mib")


@dataclass(frozen=True, eq=False)
class TensorTables:
    """One compile's."""

    file: Log
    uses: pd.DataFrame  # a row per tensor and op that reads it
    total_bytes: int | None  # None if the log ends before the totals

    def agreement(self, steps: pd.DataFrame) -> float:
        """The part of the feature tensors whose reader, among these layers by ID, has their type and shape."""
        uses = self.uses[self.uses["data"] == "activations"].drop_duplicates("step")
        uses = uses.join(steps[["type", "shape"]], on="step", how="inner")
        same_type = uses["user"].str.lower() == uses["type"].str.lower()
        same_shape = np.char.find(uses["shape"].fillna("").to_numpy(str), uses["tensor_shape"].to_numpy(str)) >= 0
        return float((same_type & same_shape).mean()) if len(uses) else np.nan


def find_tensor_tables(files: Sequence[Log]) -> Iterator[TensorTables]:
    """The tables of each different compile in these logs."""
    for file in files:
        lower = file.lower
        starts = [match.start() for match in _FEATURES.finditer(lower)]
        if not starts and _CONSTANTS in lower:
            starts = [0]
        seen = set()
        for start, end in pairwise([*starts, len(lower)]):
            totals = list(_TOTAL.finditer(lower, start, end))[:2]
            end = totals[0].start() if totals else end
            middle = lower.find(_CONSTANTS, start, end)
            middle = end if middle < 0 else middle
            rows = [(*row, "activations") for row in _ROW.findall(file.text, start, middle)]
            rows += [(*row, "weights") for row in _ROW.findall(file.text, middle, end)]
            if rows and (key := tuple(rows)) not in seen:
                seen.add(key)
                total_bytes = round(sum(float(total[2]) for total in totals) * 1024) if len(totals) == 2 else None
                yield TensorTables(file, _uses(rows), total_bytes)


def evaluated_bytes(files: Sequence[Log]) -> int | None:
    """What `eval_memory` found on the device."""
    matches = (_EVALUATED_TOTAL.search(file.lower) for file in files)
    return next((round(float(match[1]) * 2**20) for match in matches if match), None)


def _uses(rows: list[tuple[str, ...]]) -> pd.DataFrame:
    uses = pd.DataFrame(rows, columns=["step", "user", "name", "tensor_shape", "address", "end", "size_bytes", "data"])
    sizes = {column: [int(cell, 16) for cell in uses[column].tolist()] for column in ("address", "size_bytes")}
    return uses.astype({"step": np.int64}).assign(**sizes)


def tensors_of(tables: TensorTables, steps: pd.DataFrame | None) -> pd.DataFrame:
    """The `tensors` table. `steps` are the layers by ID, where the layer table of the same compile is known."""
    by_tensor = tables.uses.groupby(["data", "name", "address"], sort=False, as_index=False)
    tensors = by_tensor.agg(
        size_bytes=("size_bytes", "max"),
        tensor_shape=("tensor_shape", "first"),
        first_step=("step", "min"),
        last_step=("step", "max"),
    )
    is_feature = tensors["data"] == "activations"
    if steps is not None:
        # A table lists only readers. The writer is no later than the last layer before them with such an output.
        is_output = is_feature & ~tensors["name"].str.endswith("_exSecondary")  # those are an op's own scratch space
        outputs = steps["shape"].fillna("").str.extract(r"-> (\([\d,]*\))")[0].fillna("")
        writers = pd.DataFrame({"tensor_shape": outputs.to_numpy(object), "writer": steps.index})
        readers = tensors.loc[is_output, ["tensor_shape", "first_step"]].sort_values("first_step")
        written = pd.merge_asof(
            readers.astype({"tensor_shape": object}),
            writers.astype({"tensor_shape": object}),
            left_on="first_step",
            right_on="writer",
            by="tensor_shape",
            allow_exact_matches=False,
        )
        tensors["first_step"] = (
            written["writer"].set_axis(readers.index).reindex(tensors.index).fillna(tensors["first_step"])
        )
        tensors["layer"] = tensors["first_step"].map(steps["layer"])
    return tensors.drop(columns="tensor_shape").assign(
        memory=DDR,
        first_step=tensors["first_step"].where(is_feature),
        last_step=tensors["last_step"].where(is_feature),
        region=np.where(is_feature, "internal", "weights"),  # each counts its addresses from 0
    )
