"""One side of a comparison: one or more captures of the same thing, taken together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from npuprof.analysis import Analysis
from npuprof.analysis.totals import floats, moved_bytes
from npuprof.comparison.gaps import Blanks, blanks_of
from npuprof.errors import InputError

_DIMENSIONS = re.compile(r"(?<!\d)\d+(?:x\d+)+|(?<=[\[(])\d+(?:, ?\d+)+")  # as 1x8x8 or as (1, 8, 8)


@dataclass(frozen=True)
class Side:
    """The captures of one model, before or after a change."""

    captures: Sequence[Analysis]
    name: str | None = None  # of the file or folder that the user gave

    @classmethod
    def of(cls, role: str, analyses: Sequence[Analysis], name: str | None = None) -> "Side":
        """The side that is made of these captures, each counted once. `role` is "before" or "after"."""
        # A capture given twice is no evidence about drift.
        distinct = {
            (one.latency, one.runs["duration_ns"].to_numpy(float, na_value=0).tobytes()): one for one in analyses
        }
        if len({one.latency.source == "estimated" for one in distinct.values()}) > 1:
            raise InputError(f"The {role} side mixes estimates with measurements. Give it one kind.")
        return cls(list(distinct.values()), name)

    @property
    def first(self) -> Analysis:
        """The capture that stands for the side in whatever does not vary between captures."""
        return self.captures[0]

    @property
    def is_estimate(self) -> bool:
        """True if its latency is a compiler's figure, which has no noise."""
        return self.first.latency.source == "estimated"

    @property
    def created(self) -> str | None:
        """When its newest capture was made, in ISO 8601."""
        return max(filter(None, (one.capture.created for one in self.captures)), default=None)

    @property
    def incomplete(self) -> tuple[str, ...]:
        """The reasons that its sources give why the true latency is higher."""
        return tuple(dict.fromkeys(reason for one in self.captures for reason in one.capture.incomplete))

    @property
    def stopped_early(self) -> bool:
        """True if any of its captures was interrupted."""
        return any(one.capture.stopped_early for one in self.captures)

    @cached_property
    def blanks(self) -> Blanks:
        """The most that any of its captures has no time for."""
        each = [blanks_of(one) for one in self.captures]
        return Blanks(
            max(one.bounded_share for one in each),
            frozenset().union(*(one.uncosted for one in each)),
            any(one.is_partial for one in each),
        )

    @cached_property
    def fast_bytes(self) -> int | None:
        """The most fast memory that any of its captures needs, or None if none says."""
        return max((size for one in self.captures if (size := one.memory.fast_bytes) is not None), default=None)

    @cached_property
    def misfit(self) -> str | None:
        """What the model needs beyond its target's memory, in words, or None if it is not known to need more."""
        return next((finding.title for finding in self.first.findings if finding.cause == "does_not_fit"), None)

    @property
    def input_shape(self) -> str | None:
        """The sizes of the first tensor that a layer names, such as 1x224x224x3."""
        found = next(filter(None, map(_DIMENSIONS.search, self.first.layers["shape"].dropna())), None)
        return re.sub(", ?", "x", found[0]) if found else None

    def latencies(self, column: str) -> list[float]:
        """Each capture's "duration_ns" or "cycles"; empty unless all have it."""
        values = [getattr(one.latency, column) for one in self.captures]
        return values if all(values) else []

    def latency(self, column: str) -> float | None:
        """The geometric mean, since drift multiplies."""
        values = self.latencies(column)
        return (values[0] if len(values) == 1 else float(np.exp(np.log(values).mean()))) if values else None

    def layers(self, column: str) -> pd.DataFrame:
        """Each layer's part of the latency as `time`, its bytes and its verdict, over the captures."""
        total = self.latency(column) or np.nan
        rows = pd.concat([one.layers for one in self.captures], ignore_index=True)
        rows["time"] = floats(rows["share"]) * total
        rows["bytes"] = floats(moved_bytes(rows))
        groups = rows.groupby("layer", sort=False)
        described = groups[["type", "op_class", "precision", "shape", "macs", "footprint_bytes", "evidence"]].first()
        table = described.join(groups[["time", "bytes"]].mean())
        table["uncosted"] = table.index.isin(self.blanks.uncosted)
        commonest = rows.value_counts(["layer", "bound"]).index.to_frame(index=False).drop_duplicates("layer")
        table["bound"] = commonest.set_index("layer")["bound"]
        table["working_set_bytes"] = groups["working_set_bytes"].max()
        return table.reset_index()

    @cached_property
    def memory(self) -> pd.DataFrame:
        """By memory: the `bytes` that the compiler set aside, or else the peak, its capacity, and the peak's layer."""
        memory = self.first.memory
        usage = memory.usage.assign(bytes=memory.needed_bytes).set_index("memory")
        return usage[["bytes", "capacity_bytes", "peak_layer"]]
