"""The ranking under a layer table: the time of each op type. It covers rows that were left out of a pasted table."""

import re
from dataclasses import dataclass

import pandas as pd

from npuprof.parsers.rknn.layouts import FIELDS, GAP
from npuprof.support.units import plural

HEADER = re.compile(rb"optype\W++call ?number\b([^\n]{0,300})")
ANY_TYPE = "Unknown"  # of rows that are missing, where no ranking gives their types
_ENGINE_TITLE = re.compile(r"([cgn]pu) ?time")
_COUNT = r"([0-9]{1,12}+)"
_ROUNDED_PERCENT = 0.1  # each type's ratio may have lost this much


@dataclass(frozen=True, eq=False)
class Ranking:
    """One inference, by op type."""

    times_us: dict[tuple[str, str, int], int]  # by type, engine and calls, which are 0 for a type on several engines
    whole: bool  # whether the ratios add up to 100%

    @property
    def types(self) -> pd.DataFrame:
        """The same as a table: `type`, `engine`, `calls` and `time_us`."""
        rows = [(*key, time_us) for key, time_us in self.times_us.items()]
        return pd.DataFrame(rows, columns=["type", "engine", "calls", "time_us"])

    @property
    def total_us(self) -> int:
        """The time of all the types that are listed."""
        return sum(self.times_us.values())

    def without(self, rows: pd.DataFrame) -> pd.DataFrame | None:
        """What remains of `types` beside these timed rows. None if they cannot be from the same inference."""
        listed = rows.groupby(["type", rows["engine"].str.upper()])["time_us"].agg(calls="size", time_us="sum")
        rest = self.types.set_index(["type", "engine"]).sub(listed, fill_value=0)
        if self.whole and (rest["time_us"] < 0).any():
            return None
        return rest[rest["time_us"] > 0].reset_index()


def read_ranking(titles: str, text: str) -> Ranking | None:
    """`titles` are the rest of its header, in lower case, and `text` follows that. None if it has no row."""
    engines = [engine.upper() for engine in dict.fromkeys(_ENGINE_TITLE.findall(titles))]
    counts = (GAP + _COUNT) * (len(engines) + 2)
    row = re.compile(rf"(?<![\w.:/])([A-Za-z]\w{{0,99}}+){counts}{GAP}([0-9]{{1,3}}+(?:[.,][0-9]{{1,9}}+)?)")
    records, percents = {}, {}
    for name, calls, *times, total_us, percent in row.findall(text):
        spent = {engine: int(time_us) for engine, time_us in zip(engines, times, strict=True) if int(time_us)}
        if sum(spent.values()) == int(total_us):
            percents[name] = float(percent.replace(",", "."))
            for engine, time_us in spent.items():
                records[name, engine] = (name, engine, int(calls) if len(spent) == 1 else 0, time_us)
    if not records:
        return None
    times_us = {record[:3]: record[3] for record in records.values()}
    return Ranking(times_us, sum(percents.values()) >= 100 - min(_ROUNDED_PERCENT * len(percents), 1))


def as_rows(types: pd.DataFrame, noun: str) -> pd.DataFrame:
    """Rows of a layer table that each stand for all the layers of a type, such as `Conv (28 unlisted layers)`."""
    names = [
        f"{kind} ({_how_many(int(calls), noun, engine)})"
        for kind, engine, calls in zip(types["type"], types["engine"], types["calls"], strict=True)
    ]
    rows = pd.DataFrame("", types.index, list(FIELDS), dtype=str)
    return rows.assign(type=types["type"], engine=types["engine"], name=pd.Series(names, types.index, str))


def layer_counts(listed: int, types: pd.DataFrame) -> pd.Series:
    """The `layer_count` of so many listed rows, and then of a row for each of these types."""
    calls = pd.Series([0] * listed + types["calls"].tolist(), dtype="Int64")
    return calls.mask(calls <= 0)


def _how_many(calls: int, noun: str, engine: str) -> str:
    if calls > 0:
        return plural(calls, noun)
    return f"{noun}s on the {engine}" if engine else f"{noun}s"
