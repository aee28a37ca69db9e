"""The compiler's reasons for leaving ops on the CPU. They name a type at best, never a layer."""

import re
from collections.abc import Sequence

import pandas as pd

from npuprof.parsers.kit.columns import to_labels
from npuprof.parsers.rknn.log import Log
from npuprof.support.text import shorten

MAX_REASONS = 1000
_MAX_LENGTH = 2000  # of all of one layer's reasons together
_FALLBACK = re.compile(rb"fallback (?:to )?cpu.*")
_LOG_PREFIX = re.compile(r"^(?:.*?\bRKNN\s*(?:\(\s*\d+\))?:\s*(?:\[[\d:.]+\])?|\s*[WEID] )")
_PLANE = re.compile(r"height\((\d+)\) \* width\((\d+)\)")
_COMPILER_WORDS = {"convtranspose": "deconv", "maxpool": "pool"}


def find_reasons(files: Sequence[Log]) -> list[str]:
    """Each different warning about a fallback, without its log prefix."""
    reasons: dict[str, None] = {}
    for file in files:
        for match in _FALLBACK.finditer(file.lower):
            line = file.text[file.text.rfind("\n", 0, match.start()) + 1 : match.end()][:500]
            reason = _LOG_PREFIX.sub("", line).strip(" \t!.")
            reasons[re.sub(r" will fallback to CPU, because", ":", reason, flags=re.IGNORECASE)] = None
            if len(reasons) == MAX_REASONS:
                return list(reasons)
    return list(reasons)


def assign_reasons(layers: pd.DataFrame, reasons: Sequence[str]) -> tuple[pd.Series, list[str]]:
    """Each CPU layer's reasons, and the reasons that fit no layer."""
    on_host = layers.loc[layers["kind"] == "host", ["type", "shape"]].fillna("")
    # A reason fits all layers of one type and shape alike, so each such kind of layer is looked at once.
    kind_of_layer = on_host.groupby(["type", "shape"], sort=False).ngroup()
    kinds = [(re.sub(r"^ex|\d+$", "", name.lower()), shape) for name, shape in on_host.drop_duplicates().to_numpy()]
    found: list[list[str]] = [[] for _ in kinds]
    unplaced = []
    for reason in reasons:
        words = set(re.findall("[a-z]+", re.sub(r"\bex(?=[A-Z])", "", reason).lower()))
        # A reason that opens with a type is about that type, whichever others it goes on to name.
        if opening := re.match(r"(?:ex)?([A-Z][A-Za-z]+):", reason):
            words = {opening[1].lower()}
        fits = [at for at, (name, _) in enumerate(kinds) if name in words or _COMPILER_WORDS.get(name) in words]
        if plane := _PLANE.search(reason):
            fits = [at for at in fits if f"{plane[1]},{plane[2]})" in kinds[at][1]] or fits
        for at in fits:
            found[at].append(reason)
        if not fits:
            unplaced.append(reason)
    joined = to_labels([shorten("; ".join(own), _MAX_LENGTH) or None for own in found])
    return pd.Series(joined[kind_of_layer.to_numpy()], on_host.index).reindex(layers.index), unplaced
