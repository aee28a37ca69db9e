"""The latency split by verdict, type, block and engine."""

import numpy as np
import pandas as pd

from npuprof.analysis.attribution import Attribution, union_parts
from npuprof.analysis.latency import Latency
from npuprof.analysis.layers import cost
from npuprof.analysis.sample import Sample
from npuprof.analysis.totals import floats
from npuprof.analysis.verdicts import BOUNDS, UNATTRIBUTED

_SUMMED = ["duration_ns", "cycles", "share", "wait_share", "mem_read_bytes", "mem_write_bytes", "macs", "work_cycles"]
_NUMBERS_TRIED = 3
UNNAMED = "(not given)"


def by_bound(layers: pd.DataFrame) -> pd.DataFrame:
    """A row per verdict that occurs, then the unattributed rest. Their shares make 1."""
    codes = pd.Index(list(BOUNDS)).get_indexer(layers["bound"])
    share = floats(layers["share"])
    counts, timed, shares = (np.bincount(codes, w, len(BOUNDS)) for w in (None, ~np.isnan(share), np.nan_to_num(share)))
    rows = [(name, counts[i], shares[i] if timed[i] else None) for i, name in enumerate(BOUNDS) if counts[i]]
    if timed.any() and shares.sum() > 0 and (rest := 1 - shares.sum()) > 1e-9:
        rows.append((UNATTRIBUTED, 0, rest))
    return pd.DataFrame(rows, columns=["bound", "layers", "share"]).astype({"share": "Float64"})


def by_label(layers: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """Sums over the layers with each label, costliest first. `bound` is the verdict that most of the cost has."""
    labels = labels.fillna(UNNAMED)
    groups = layers.groupby(labels, sort=False)
    table = groups[_SUMMED].sum(min_count=1)
    table.insert(0, "layers", groups.size())
    weights = cost(layers).fillna(0).groupby([labels.array, layers["bound"].array], sort=False).sum()
    leading = weights.sort_values(ascending=False, kind="stable").index.to_frame(name=["label", "bound"])
    table["bound"] = leading.drop_duplicates("label").set_index("label")["bound"].astype("string")
    table = table.rename_axis(labels.name).reset_index()
    return table.loc[cost(table).sort_values(ascending=False, kind="stable").index].reset_index(drop=True)


def blocks(names: pd.Series) -> pd.DataFrame:
    """Each layer's `block`, with repeats folded (`encoder/layer.3/mlp` is in `encoder/layer.*`), and its `repeat`."""
    block, repeat = pd.Series(pd.NA, names.index, "string"), pd.Series(pd.NA, names.index, "string")
    for skipped in range(_NUMBERS_TRIED):
        parts = names[block.isna()].str.extract(rf"(?s)^((?:\D*\d+\D){{{skipped}}}\D*)(\d+)").dropna()
        repeated = parts[parts[1].groupby(parts[0]).transform("nunique") > 1]
        block[repeated.index], repeat[repeated.index] = repeated[0] + "*", repeated[1]
    # The first of a series often has no number: conv, conv_1, conv_2.
    scope = names.str.extract(r"(?s)^(.+)/", expand=False).fillna(names)
    series = pd.Series(block.dropna().unique(), dtype="string")
    series.index = series.str.replace(r"[_.\-]?\*$", "", regex=True)
    series = series[~series.index.duplicated()]
    block = block.fillna(names.map(series).astype("string")).fillna(scope.map(series).astype("string"))
    return pd.DataFrame({"block": block.fillna(scope), "repeat": repeat.fillna("")})


def by_block(layers: pd.DataFrame) -> pd.DataFrame:
    """A row for each block of layers, with how many times it `repeats`."""
    found = blocks(layers["layer"])
    table = by_label(layers, found["block"])
    table.insert(1, "repeats", table["block"].map(found.groupby("block")["repeat"].nunique()))
    return table


def by_engine(sample: Sample, time: Attribution | None, latency: Latency, column: str) -> pd.DataFrame:
    """A row per `engine` or `engine_class`: its `share` of the latency, and the `busy_share` when it runs at all."""
    names = [*sample.ops[column].array.categories, UNNAMED]
    codes = sample.codes(column).astype(np.intp) % len(names)  # -1, for none, becomes the last
    runs = max(sample.run_count, 1)
    table = pd.DataFrame({column: pd.array(names, "string"), "ops": np.bincount(codes, minlength=len(names)) / runs})
    share = busy_share = np.full(len(names), np.nan)
    if time:
        timed = np.where(np.bincount(codes, time.attributed.known, len(names)) > 0, 1, np.nan)
        share = np.bincount(codes, time.share(), len(names)) * timed
        busy_share = share if time.is_serial else _busy_share(sample, time, codes, len(names)) * timed
    table["share"], table["busy_share"] = pd.array(share, "Float64"), pd.array(busy_share, "Float64")
    for name, total in (("duration_ns", latency.shared_ns), ("cycles", latency.shared_cycles)):
        table[name] = pd.array(np.rint(share * (np.nan if total is None else total)), "Int64")
    for name in ("mem_read_bytes", "mem_write_bytes", "macs"):
        totals, known = np.zeros(len(names), np.int64), np.zeros(len(names), bool)
        if counts := sample.counts(name):
            np.add.at(totals, codes, counts.values)
            known = np.bincount(codes, counts.known, len(names)) > 0
        table[name] = pd.arrays.IntegerArray(totals // runs, ~known)
    table = table[table["ops"] > 0]
    return table.sort_values("share", ascending=False, kind="stable").reset_index(drop=True)


def layers_by_engine(sample: Sample, column: str) -> pd.Series:
    """For each `engine` or `engine_class`, the layers that have an op on it."""
    names = np.array([*sample.ops[column].array.categories, UNNAMED], object)
    codes = sample.codes(column)
    # Runs that repeat their layers may still put one on another engine.
    first = codes[sample.head]
    rows = sample.head if np.array_equal(np.resize(first, len(codes)), codes) else slice(None)
    pairs = pd.DataFrame({"engine": codes[rows], "layer": sample.layer[rows]})
    pairs = pairs.drop_duplicates()
    return pairs["layer"].groupby(names[pairs["engine"]]).unique()


def _busy_share(sample: Sample, time: Attribution, codes: np.ndarray, count: int) -> np.ndarray:
    """The union of each group's intervals: ops that run together are not counted twice."""
    if time.start is None:
        return np.full(count, np.nan)

    busy = union_parts(sample.run.astype(np.int64) * count + codes, time.start, time.elapsed.values)
    busy /= (np.maximum(time.run_total, 1.0) * sample.run_count)[sample.run]
    return np.bincount(codes, busy, count)
