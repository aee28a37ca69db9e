"""Costs by module, as the tree that the model's author knows."""

import re
from itertools import islice

import numpy as np
import pandas as pd

from npuprof.analysis import groups

MAX_DEPTH = 32  # a deeper path is counted under its first parts
_PART = re.compile(r"[^./]+")


def module_paths(modules: pd.Series) -> pd.Series:
    """A row for each layer and each module that it lies in, at any depth. The index is the layer's."""
    known = modules.fillna(groups.UNNAMED)
    paths = {module: _paths(module) for module in known.unique()}
    return known.astype(object).map(paths).explode().astype("string")


def by_module(layers: pd.DataFrame) -> pd.DataFrame:
    """A row for each module, with its `depth` and `parent`. Its costs include those of the modules inside it.

    Each module is followed by its children, costliest first. The rows of depth 0 add up to the whole model.
    """
    paths = module_paths(layers["module"])
    table = groups.by_label(layers.loc[paths.index].reset_index(drop=True), paths.reset_index(drop=True))
    ancestry = [_paths(module) for module in table["module"]]
    table.insert(1, "depth", np.array([len(line) - 1 for line in ancestry], np.int64))
    table.insert(2, "parent", pd.array([line[-2] if len(line) > 1 else None for line in ancestry], "string"))
    rank = {module: row for row, module in enumerate(table["module"])}
    in_tree_order = sorted(range(len(table)), key=lambda row: [rank[path] for path in ancestry[row]])
    return table.iloc[in_tree_order].reset_index(drop=True)


def _paths(module: str) -> list[str]:
    """Such as encoder, encoder.layer and encoder.layer.0, for the last of those."""
    return [module[: part.end()] for part in islice(_PART.finditer(module), MAX_DEPTH)] or [module]
