"""Each layer's cost, split among the engines that it ran on."""

import numpy as np
import pandas as pd

from npuprof.analysis import Analysis
from npuprof.analysis.groups import UNNAMED


def layer_engines(analysis: Analysis, column: str = "engine") -> pd.DataFrame:
    """A row for each `layer_row` and each `engine` or `engine_class` that it uses, with the largest share first.

    An engine's rows add up to its row in `analysis.by(column)`, so times here are means over runs.
    """
    sample, time, latency = analysis._sample, analysis._time, analysis.latency
    names = np.array([*sample.ops[column].array.categories, UNNAMED], object)
    engine = sample.codes(column).astype(np.int64) % len(names)  # -1, for none, becomes the last
    pair, pairs = pd.factorize(sample.layer.astype(np.int64) * len(names) + engine)

    def sums(values: np.ndarray, known: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(pair, values, len(pairs))
        return totals if known is None else np.where(np.bincount(pair, known, len(pairs)) > 0, totals, np.nan)

    table = pd.DataFrame({"layer_row": pairs // len(names), column: names[pairs % len(names)]})
    table["share"] = sums(time.share(), time.attributed.known) if time else np.nan
    for name, total in (("duration_ns", latency.shared_ns), ("cycles", latency.shared_cycles)):
        table[name] = (table["share"] * (np.nan if total is None else total)).round()
    for name in ("mem_read_bytes", "mem_write_bytes", "macs"):
        counts = sample.counts(name)
        table[name] = sums(counts.values, counts.known) // sample.run_count if counts else np.nan
    return table.sort_values("share", ascending=False, kind="stable").reset_index(drop=True)


def main_engines(analysis: Analysis, split: pd.DataFrame, column: str = "engine") -> pd.Series:
    """For each layer, the engine that has most of its time in `split`; with no time, the one that does its work."""
    leading = split[split["share"] > 0].drop_duplicates("layer_row").set_index("layer_row")[column]
    leading = leading[leading != UNNAMED].astype("string")
    return leading.reindex(analysis.layers.index).fillna(analysis.layers[column])
