"""Pairing the layers of two profiles: by name, then by structure where a recompile renamed them."""

import numpy as np
import pandas as pd

# Tried in turn on the layers still unpaired. `follows` is the nearest paired layer before it.
_STRUCTURES = (("type", "shape", "macs"), ("type", "shape"), ("type", "macs"), ("type", "follows"))
_MOST = 0.75


def match_layers(before: pd.DataFrame, after: pd.DataFrame) -> np.ndarray:
    """For each row of `after`, its row in `before`, or -1. Both are in the order that the layers ran."""
    partner = pd.Index(before["layer"]).get_indexer(after["layer"])
    # A name such as op_7 can pass to another op when the model is renumbered.
    named = np.flatnonzero(partner >= 0)
    retyped = (before["type"].array[partner[named]] != after["type"].array[named]).to_numpy(bool, na_value=False)
    by_name, partner[named[retyped]] = partner.copy(), -1
    if _is_renumbered(before, after, by_name):
        partner[after["layer"].str.contains(r"\d$").to_numpy(bool)] = -1

    for structure in _STRUCTURES:
        own = np.where(np.isin(np.arange(len(before)), partner), np.arange(len(before)), -1)
        old, new = _unpaired(before, own, structure), _unpaired(after, partner, structure)
        if len(old) and len(new):
            pairs = new.merge(old, on=[*structure, "occurrence"], suffixes=("_after", "_before"))
            partner[pairs["row_after"]] = pairs["row_before"]
    # Otherwise it is the same layer, fused or lowered another way.
    return np.where((partner < 0) & ~np.isin(by_name, partner), by_name, partner)


def _is_renumbered(before: pd.DataFrame, after: pd.DataFrame, by_name: np.ndarray) -> bool:
    """Most layers are still there, by type and shape, but some of their names have passed to others."""
    old, new = (side["type"] + " " + side["shape"] for side in (before, after))
    named = np.flatnonzero(by_name >= 0)
    agrees = (old.array[by_name[named]] == new.array[named]).to_numpy(bool, na_value=True)
    still_there = pd.concat([old.value_counts(), new.value_counts()], axis=1, join="inner").min(axis=1).sum()
    return bool(not agrees.all() and still_there > agrees.sum() and still_there >= _MOST * min(len(old), len(new)))


def _unpaired(layers: pd.DataFrame, partner: np.ndarray, structure: tuple[str, ...]) -> pd.DataFrame:
    follows = pd.Series(partner).where(partner >= 0).ffill().fillna(-1)
    free = layers.assign(row=np.arange(len(layers)), follows=follows, macs=layers["macs"].where(layers["macs"] > 0))
    free = free.loc[partner < 0, [*structure, "row"]].dropna()
    return free.assign(occurrence=free.groupby(list(structure)).cumcount())
