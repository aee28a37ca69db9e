"""The ops that Vela scheduled, and the columns that every one of its files can give for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from npuprof.capture.counters import WHOLE_MODEL
from npuprof.ops.classes import op_class_of
from npuprof.parsers.vela.log import Fallback

ON_CPU = "Passthrough"
ACTIVATIONS = ("Relu", "Relu6", "ReluN", "ReluN1To1", "Relu0To1", "Clamp", "LUT", "Sigmoid", "Tanh")
# Columns of `ops` that only steer the advice, and are left out of the profile.
HINTS = ("is_leading_transpose", "is_starved", "is_float_edge", "weight_bytes")
_COPIES = ("MemoryCopy", "Memcpy")


@dataclass(frozen=True, eq=False)
class Schedule:
    """The ops of one compile, from the best file that lists them."""

    origin: str  # the file that it came from
    ops: pd.DataFrame
    cycles: float | None  # in all, before any rounding
    traffic: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # To find the layer that a tensor belongs to: the `name`, `layer`, `step` and `weight_bytes` of every op.
    outputs: dict[str, Any] = field(default_factory=dict)
    weights_stored_in: np.ndarray | None = None
    cpu_constant_bytes: dict[str, int] = field(default_factory=dict)  # by layer; Vela's totals leave these out
    earlier_subgraphs: int = 0  # Vela's tables list the ops of the last subgraph only


def described(
    names: np.ndarray,
    layers: np.ndarray,
    operators: np.ndarray,
    types: np.ndarray,
    on_cpu: np.ndarray,
    costs: dict[str, np.ndarray],
    fallbacks: Sequence[Fallback],
) -> dict[str, Any]:
    """The columns that every source gives. Vela costs a CPU op at 0, which means unknown."""
    warnings = np.full(len(names), None, object)
    warnings[on_cpu] = _warnings(names[on_cpu], types[on_cpu], fallbacks)
    return {
        "name": names,
        "layer": layers,
        "type": np.where(on_cpu, types, operators),
        "layer_type": types,
        "op_class": np.array([op_class_of(kind) for kind in types], object),
        "engine": np.where(on_cpu, "CPU", "NPU").astype(object),
        "kind": np.select([on_cpu, np.isin(operators, _COPIES)], ["host", "transfer"], "compute").astype(object),
        **_explained(warnings.tolist()),
        **{column: pd.arrays.IntegerArray(values, on_cpu.copy()) for column, values in costs.items()},
    }


def _explained(warnings: Sequence[Fallback | None]) -> dict[str, np.ndarray]:
    return {
        "fallback_reason": np.array([one.reason if one else None for one in warnings], object),
        "precision": np.array(["float32" if one and one.is_float else None for one in warnings], object),
    }


def _warnings(names: np.ndarray, types: np.ndarray, fallbacks: Sequence[Fallback]) -> list[Fallback | None]:
    """Names are not unique, and a warning can name a tensor from before an activation was fused back in."""
    by_name = {one.output.removesuffix("_act"): one for one in reversed(fallbacks)}
    by_name_and_type = {(one.output.removesuffix("_act"), _letters(one.type)[:4]): one for one in reversed(fallbacks)}
    keys = [(name.removesuffix("_act"), _letters(kind)[:4]) for name, kind in zip(names, types, strict=True)]
    return [by_name_and_type.get(key) or by_name.get(key[0]) for key in keys]


def _letters(kind: str) -> str:
    return kind.lower().replace("_", "")


def cpu_ops(layers: Sequence[str], fallbacks: Sequence[Fallback]) -> pd.DataFrame:
    """Rows for ops on the CPU that no table lists."""
    names, types = (np.array([getattr(op, column) for op in fallbacks], object) for column in ("output", "type"))
    columns = described(names, np.array(layers, object), types, types, np.ones(len(names), bool), {}, ())
    return pd.DataFrame(columns | _explained(fallbacks) | {"engine_class": "cpu"})


def lump(name: str, cycles: float | None, macs: int | None) -> pd.DataFrame:
    """One row for work on the NPU whose layers are not listed. Nothing says how much of it is compute."""
    counts = {"cycles": None if cycles is None else round(cycles), "macs": macs}
    labels = {
        "name": name,
        "layer": name,
        "type": "Network",
        "op_class": WHOLE_MODEL,
        "engine": "NPU",
        "kind": "compute",
    }
    return pd.DataFrame(labels | {column: pd.array([count], "Int64") for column, count in counts.items()})
