"""What a task's name tells: `<layer>?t_<Type>/<step>/.../cluster_<n>`."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.parsers.intel.labels import to_labels

# The compiler files all of an attention block under one layer. These steps are other work than its type says.
_FUSED_STEPS = {"softmax": "Softmax", "mask_add": "Add", "scale_query": "Multiply"}
_FUSED_STEP = re.compile(rf"/({'|'.join(_FUSED_STEPS)})(?:/|$)")
_LAYER_NORM = re.compile(r"layer_?norm|(?<![a-z])ln(?![a-z])", re.IGNORECASE)
_TYPE = re.compile(r"t_([^/]*)")
_FILE_SUFFIXES = re.compile(r"(?:\.(?:schedule|trace|raw|tasks|layers|meta))?\.\w+$")
_PIECE_SUFFIX = r"(?:(?:/_?|_)cluster_\d+|/(?:part|tile|slice)_\d+)+$"
_CLUSTER = r"\?[^?]*cluster_(?P<tile>\d{1,3})[^?]*$"


class Step(NamedTuple):
    """One stage in the lowering of a layer. Its tasks differ only in the tile or piece that they cover."""

    layer: str
    type: str | None  # as the compiler files it
    real_type: str | None  # only where that differs
    is_setup: bool  # no part of the model's own work
    has_constant_operand: bool  # a second matrix operand would be weights
    is_depthwise: bool
    data: str | None  # what its transfers carry, where the name says


def describe_layer(layer: str, layer_type: str | None) -> str | None:
    """The type that users know, if it is not `layer_type`. OpenVINO turns every normalisation into MVN."""
    return "LayerNorm" if layer_type == "MVN" and _LAYER_NORM.search(layer) else None


def read_step(name: str) -> Step:
    layer, mark, steps = name.rpartition("?")
    if not mark or not layer:  # fetch_dma and the like
        return Step(name, None, None, name.endswith("_dma") or name.startswith("Profiling"), False, False, None)
    stated = _TYPE.match(steps)
    layer_type = stated[1] or None if stated else None
    real_type = describe_layer(layer, layer_type)
    if (fused := _FUSED_STEP.search(steps)) and _FUSED_STEPS[fused[1]].lower() not in (layer_type or "").lower():
        layer, real_type = f"{layer}/{fused[1]}", _FUSED_STEPS[fused[1]]
    # A batched product is cut into slices first, and attention multiplies activations by activations.
    batched = "/attention_" in steps or (layer_type == "MatMul" and "/slice_" in steps)
    data = None
    if "/fused_constant" in steps:
        data = "weights"
    elif "/spill_" in steps or layer_type in ("Parameter", "Result"):
        data = "activations"
    return Step(
        layer,
        layer_type,
        real_type,
        is_setup="/prefetch_" in steps or "Profiling" in steps or layer.startswith("ProfilingCMX2DDR"),
        has_constant_operand=not batched,
        is_depthwise="/as_gconv" in steps or "/as_scaleshift" in steps,
        data=data,
    )


def read_names(names: pd.Categorical) -> pd.DataFrame:
    """For each name: the fields of `Step`, and a number for the `step`."""
    distinct = pa.array(names.categories.array, pa.large_string())
    distinct = distinct.combine_chunks() if isinstance(distinct, pa.ChunkedArray) else distinct
    trimmed = pc.replace_substring_regex(distinct, _PIECE_SUFFIX, "", max_replacements=1)
    encoded = pc.if_else(pc.match_substring(distinct, "?"), trimmed, distinct).dictionary_encode()
    step = encoded.indices.to_numpy()[names.codes]
    steps = zip(*map(read_step, encoded.dictionary.to_pylist()), strict=True)
    columns = {
        field: (np.array(values, bool) if Step.__annotations__[field] is bool else to_labels(values))[step]
        for field, values in zip(Step._fields, steps, strict=True)
    }
    return pd.DataFrame(columns | {"step": step}, copy=False)


def tiles_in_names(names: pd.Categorical) -> np.ndarray:
    """NaN where a name has none."""
    found = pc.extract_regex(pa.array(names.categories.array, pa.large_string()), _CLUSTER)
    return pc.struct_field(found, "tile").cast(pa.float64()).to_numpy(zero_copy_only=False)[names.codes]


def model_name(file_name: str) -> str:
    """No file of Intel's names its model."""
    return _FILE_SUFFIXES.sub("", file_name) or file_name
