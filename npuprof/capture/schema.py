"""The captured tables: their columns, their types and the words allowed in them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.support.threads import in_parallel

INT, FLOAT, BOOL, TEXT, LABEL = "Int64", "Float64", "boolean", "string", "category"

COLUMNS: dict[str, dict[str, str]] = {
    "runs": {
        "run_id": INT,
        "warmup": BOOL,
        "status": TEXT,  # "ok", or what went wrong
        "start_ns": INT,  # from the start of the capture
        "duration_ns": INT,
        "cycles": INT,
        "phase": TEXT,  # of a language model: "prefill" or "decode"
        "estimated_cycles": INT,  # the compiler's figure, where `cycles` is measured and the ops are estimates
    },
    "ops": {
        "run_id": INT,
        "name": LABEL,  # the vendor's own text, whole
        "layer": LABEL,  # unique within the model, and readable
        "type": LABEL,
        "engine": LABEL,
        "kind": LABEL,
        "start_ns": INT,  # from the start of the run
        "duration_ns": INT,
        "start_cycles": INT,
        "cycles": INT,  # elapsed on one engine
        "compute_cycles": INT,  # what it would take if data were always ready
        "critical_cycles": INT,  # its part of the critical path
        "cores": INT,  # how many of the target's cores it ran on
        "mem_read_bytes": INT,  # across the NPU's boundary
        "mem_write_bytes": INT,
        "macs": INT,
        "engine_class": LABEL,
        "layer_type": LABEL,  # the type in the user's model, where lowering changed it
        "op_class": LABEL,  # the vendor-neutral kind of work; see npuprof/ops/classes.py
        "shape": LABEL,  # tensor shapes as text: equal for layers that do the same work
        "fused": LABEL,  # the user's layers that this op stands for, comma-separated
        "layer_count": INT,  # how many layers it sums, where a source gives only totals by type
        "fallback_reason": LABEL,
        "work_cycles": INT,  # summed over threads or tiles, so never a latency
        "vector_ops": INT,  # arithmetic other than MACs, each as long as one MAC at the target's peak
        "peak_ratio": FLOAT,  # MAC rate at this op's precision, over the target's peak
        "precision": LABEL,  # the element type that it really computed in, such as int8 or float32
        "model_precision": LABEL,  # the element type that the model's file asks it to compute in
        "module": LABEL,  # its place in the source model, such as encoder.layer.0.attention
        "partition": LABEL,  # the piece of the model that it is in, where a runtime cut the model up
    },
    "traffic": {
        "layer": TEXT,
        "memory": TEXT,
        "data": TEXT,
        "read_bytes": INT,
        "write_bytes": INT,
        "useful_bytes": INT,  # read and written, without burst padding
        "footprint_bytes": INT,  # each byte once
        "busy_cycles": INT,  # how long it keeps the memory busy
    },
    "tensors": {
        "name": TEXT,
        "layer": TEXT,
        "memory": TEXT,
        "data": TEXT,
        "size_bytes": INT,
        "address": INT,
        "first_step": INT,  # both steps null: resident throughout
        "last_step": INT,  # inclusive
    },
    "memories": {
        "memory": TEXT,
        "on_npu": BOOL,
        "fast": BOOL,  # the memory that a working set should fit in
        "capacity_bytes": INT,
        "used_bytes": INT,  # as the compiler states it
        "bandwidth_bytes_per_s": FLOAT,
    },
    "edges": {
        "source": TEXT,  # the layer that writes the tensor
        "target": TEXT,  # a layer that reads it
        "tensor": TEXT,
        "size_bytes": INT,
    },
    "spans": {
        "name": LABEL,  # a stretch of the program's own work
        "start_ns": INT,  # from the start of the capture
        "duration_ns": INT,
    },
    "sensors": {
        "name": LABEL,  # such as "NPU clock"
        "unit": LABEL,  # "Hz", "°C" or "%"
        "start_ns": INT,  # when it was read, from the start of the capture
        "value": FLOAT,
    },
}
TABLES = tuple(COLUMNS)
# Extra columns that only some sources add, and that analysis reads where they are present.
_EXTRA_NUMBERS = {
    "runs": ("profiled_ns", "mean_of"),
    "traffic": ("read_beats", "write_beats"),
    "memories": ("counted_bytes", "expected_bytes"),
}
_EXTRA_TEXTS = {"traffic": ("phase", "region"), "tensors": ("region",)}
# What an op's row may say of its whole run, and the column of `runs` that it fills.
RUN_COLUMNS = {f"run_{name}": name for name in COLUMNS["runs"] if name != "run_id"}
# The columns of a table that holds both ops and runs, as an export and a user's own records do.
RECORD_TYPES = COLUMNS["ops"] | {ours: COLUMNS["runs"][name] for ours, name in RUN_COLUMNS.items()}

KINDS = ("compute", "transfer", "host", "other")
ENGINE_CLASSES = ("matrix", "vector", "dma", "cpu")
DATA_KINDS = ("weights", "activations", "other")
_VOCABULARY = {"kind": KINDS, "engine_class": ENGINE_CLASSES, "data": DATA_KINDS}
IDENTIFIERS = ("run_id",)
_UNCHECKED = (*IDENTIFIERS, "value")  # these may be negative, and are never added up
_POSITIONS = ("start_ns", "start_cycles", "address", "first_step", "last_step")
MAX_TOTAL = 2**62
_NO_LABELS = pd.CategoricalDtype(pd.Index([], dtype=str))


def has_data(column: pd.Series) -> bool:
    """Whether any of its values is known."""
    return len(column) > 0 and not (column.array[:1].isna()[0] and column.array.isna().all())


def ints(values: Any) -> np.ndarray:
    """A nullable array as int64, with 0 for unknown. Not copied if all are known."""
    return values.to_numpy(np.int64, na_value=0) if values.isna().any() else np.asarray(values, np.int64)


def null_column(dtype: str, rows: int) -> Any:
    """An all-unknown column. Its zeros are never touched, so they take no real memory."""
    if dtype == LABEL:
        return pd.Categorical.from_codes(np.full(rows, -1, np.int8), dtype=_NO_LABELS, validate=False)
    if dtype == TEXT:
        return pd.array([None], dtype=TEXT).take(np.zeros(rows, np.intp))
    array_type = pd.api.types.pandas_dtype(dtype)
    return array_type.construct_array_type()(np.zeros(rows, array_type.numpy_dtype), np.ones(rows, bool))


def constant_label(text: str, rows: int) -> pd.Categorical:
    """A column that has the same label in every row."""
    return pd.Categorical.from_codes(np.zeros(rows, np.int8), [text], validate=False)


def conform(table: str, given: pd.DataFrame | Mapping[str, Any] | None) -> pd.DataFrame:
    """Give a table all its columns, in order and with their types. The vendor's extras follow them."""
    if given is None:
        return _empty_table(table).copy(deep=False)
    frame = given if isinstance(given, pd.DataFrame) else pd.DataFrame(given, copy=False)
    if not frame.columns.is_unique:
        raise InputError(f"{table} has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    _check_extras(table, frame)
    types, rows = COLUMNS[table], len(frame)
    named = [(name, frame[name]) for name in types if name in frame]
    checked = in_parallel(lambda one: _typed(one[1], types[one[0]], f"{table}.{one[0]}"), named, rows)
    known = {name: values for (name, _), values in zip(named, checked, strict=True) if values is not None}
    # Most columns are unknown, and those of one type share their memory. pandas copies one before it is changed.
    unknown = cache(lambda dtype: pd.Series(null_column(dtype, rows), copy=False))
    columns = {name: known[name] if name in known else unknown(dtype) for name, dtype in types.items()}
    extras = {str(name): frame[name].array for name in frame.columns if name not in columns}
    return pd.DataFrame(columns | extras, copy=False)


@cache
def _empty_table(table: str) -> pd.DataFrame:
    return conform(table, {})


def _check_extras(table: str, frame: pd.DataFrame) -> None:
    for name in (name for name in _EXTRA_NUMBERS.get(table, ()) if name in frame):
        if has_data(frame[name]) and frame[name].dtype.kind not in "iuf":
            raise InputError(f"{table}.{name} must hold numbers.")
        _typed(frame[name], FLOAT, f"{table}.{name}")
    for name in (name for name in _EXTRA_TEXTS.get(table, ()) if name in frame):
        if pd.api.types.infer_dtype(frame[name].dropna().astype(object)) not in ("string", "empty"):
            raise InputError(f"{table}.{name} must hold text.")


def _typed(column: pd.Series, dtype: str, label: str) -> Any:
    """The column's checked values, or None if none is known."""
    try:
        values = _convert(column, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        wanted = {INT: "whole numbers below 2^63", FLOAT: "numbers", BOOL: "true or false"}.get(dtype, "text")
        raise InputError(f"{label} must hold {wanted}: {error}") from error
    if allowed := _VOCABULARY.get(str(column.name)):
        present = values.categories if dtype == LABEL else values.dropna().unique()
        if strangers := set(present) - set(allowed):
            raise InputError(f"{label} holds {min(strangers)!r}; it must be one of {', '.join(allowed)}.")
    if (unknown := values.isna()).all():
        return None
    if dtype in (INT, FLOAT) and column.name not in _UNCHECKED:
        _check_range(
            values.to_numpy(values.dtype.numpy_dtype, na_value=0) if unknown.any() else np.asarray(values), label
        )
    return values


def _check_range(numbers: np.ndarray, label: str) -> None:
    # Read as unsigned, a negative number is huge, so one pass clears nearly every column of both faults.
    if numbers.dtype == np.int64 and int(numbers.view(np.uint64).max()) * len(numbers) < MAX_TOTAL:
        return
    if (lowest := numbers.min()) < 0:
        raise InputError(f"{label} holds {lowest}, and cannot be negative. Leave an unknown value empty.")
    # Analysis adds these up in 64 bits, which must not wrap.
    with np.errstate(over="ignore"):
        reach = numbers.max() if label.partition(".")[2] in _POSITIONS else numbers.sum(dtype=float)
    if not reach < MAX_TOTAL:
        raise InputError(
            f"{label} reaches {reach:.3g}, over the limit of 2^62. The source is damaged, or in another unit."
        )
    # Analysis divides by rates and ratios.
    if numbers.dtype.kind == "f" and (tiny := numbers[(numbers > 0) & (numbers < 1 / MAX_TOTAL)]).size:
        raise InputError(f"{label} holds {tiny[0]:.3g}, which is too small to be real. The source is damaged.")


def _convert(column: pd.Series, dtype: str) -> Any:
    if dtype == LABEL:
        labels = column.astype(LABEL).array
        if labels.categories.inferred_type != "string":
            labels = labels.rename_categories(labels.categories.astype(str))
        return labels
    if column.dtype == dtype:
        return column.array
    if dtype == INT and column.dtype == np.int64:
        return pd.arrays.IntegerArray(column.to_numpy().copy(), np.zeros(len(column), bool))
    if dtype == INT and column.dtype.kind == "f":
        column = column.round()
        if (column.abs() >= 2.0**63).any():
            raise OverflowError(f"it holds {column.abs().max():.3g}")
    return column.astype(dtype).array
