"""Filling in what a profile does not know of a layer from another source that does. Known values never change."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from npuprof.capture import Capture, schema
from npuprof.capture.provenance import weakest

# These say where and when an op ran, which only the profile itself can know.
_OWN_COLUMNS = (
    *("run_id", "name", "layer", "type", "engine", "engine_class", "kind", "cores"),
    *("start_ns", "duration_ns", "start_cycles", "cycles", "compute_cycles", "critical_cycles", "work_cycles"),
)


def fill_by_layer(profile: Capture, other: Capture, layer_of: Mapping[str, str]) -> Capture:
    """`layer_of` gives the profile's name for each of the other's layers that is called something else.

    A count, such as MACs, is the other's total for the layer. It goes to one op of the layer in each run, so that it
    is counted once. A description, such as the shape, goes to all of the layer's ops.
    """
    ops, provenance = profile.ops, dict(profile.provenance)
    if ops.empty or other.ops.empty:
        return profile
    theirs = other.ops[other.ops["run_id"] == other.ops["run_id"].iloc[0]]
    theirs = theirs.iloc[np.argsort((theirs["kind"] != "compute").to_numpy(), kind="stable")]
    names = theirs["layer"].astype(str)
    by_layer, layers = theirs.groupby(names.map(layer_of).astype(object).fillna(names).to_numpy()), ops["layer"].array
    filled = {}
    for column, dtype in schema.COLUMNS["ops"].items():
        if column in _OWN_COLUMNS or not schema.has_data(theirs[column]):
            continue
        per_layer = by_layer[column].sum(min_count=1) if dtype == schema.INT else by_layer[column].first()
        is_known = np.bincount(layers.codes[ops[column].notna().to_numpy()], minlength=len(layers.categories)) > 0
        values = per_layer.reindex(layers.categories).mask(is_known).array[layers.codes]
        if dtype == schema.INT:
            values[~leading_ops(ops)] = pd.NA
        elif column == "fallback_reason":
            values[(ops["kind"] != "host").to_numpy()] = None
        if values.isna().all():
            continue
        if dtype == schema.LABEL:
            filled[column] = ops[column].astype(schema.TEXT).fillna(pd.Series(values, ops.index, schema.TEXT))
        else:
            filled[column] = ops[column].fillna(pd.Series(values, ops.index))
            provenance[f"ops.{column}"] = weakest(other.source_of(f"ops.{column}"), profile.source_of(f"ops.{column}"))
    return replace(profile, ops=schema.conform("ops", ops.assign(**filled)), provenance=provenance)


def leading_ops(ops: pd.DataFrame) -> np.ndarray:
    """In each run, each layer's first op that does work, or else its first op."""
    order = np.argsort(~ops["kind"].isin(["compute", "host"]).to_numpy(), kind="stable")
    leads = np.zeros(len(ops), bool)
    leads[order] = ~ops[["run_id", "layer"]].iloc[order].duplicated().to_numpy()
    return leads
