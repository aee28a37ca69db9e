"""Finding the layer tables in a log, and telling which of them are runs of one model."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from operator import itemgetter

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.rknn.layouts import FIELDS, HEADERLESS, ROW_START, row_pattern
from npuprof.parsers.rknn.log import Log
from npuprof.parsers.rknn.mending import unwrapped, with_plain_numbers
from npuprof.parsers.rknn.ranking import ANY_TYPE, Ranking, read_ranking
from npuprof.parsers.rknn.ranking import HEADER as RANKING_HEADER
from npuprof.support.text import shorten
from npuprof.support.units import plural

MAX_MODELS = 1000
_VARYING = 3  # the first of FIELDS are the ID and what changes from run to run; the rest describe the layer

_HEADER = re.compile(rb"optype(\W++(?:datatype|target)\b[^\n]{0,1000})")
_FOOTER = re.compile(rb"total operator elapsed (?:per frame )?time\(us\)\W++(\d{1,15})")
# The compiler states no total: it ends its table with a rule, or by leaving the pass that printed it.
_ENDING = re.compile(rb"outputoperator:[^\n]{0,1000}+\n[\s,;]*+[^\n]{0,200}?(?:-{9}|={9}|<{8})")
_SUBGRAPH_TITLE = b"subgraph op layer information table"
_WRAPPED_HEADER_BYTES = 400
_NOTHING_UNLISTED = pd.DataFrame({"type": [], "engine": [], "calls": [], "time_us": []})


@dataclass(frozen=True, eq=False)
class Table:
    """One layer table, or as much of it as the log holds."""

    file: Log
    ids: np.ndarray
    layers: np.ndarray  # rows of `Tables.layers`
    time_us: np.ndarray  # NaN where there is none
    mac_usage: np.ndarray  # as printed
    total_us: int | None  # as stated under the table
    ended: bool
    # The types of the rows that are missing, with their calls and time, where a ranking gives them.
    unlisted: pd.DataFrame = field(default_factory=lambda: _NOTHING_UNLISTED)

    @cached_property
    def timed(self) -> bool:
        """The 1.x compiler prints a time of 0 in every row."""
        return bool((self.time_us > 0).any())

    @property
    def has_gaps(self) -> bool:
        """Whether rows are missing before or between those that are there."""
        first_id = 1 if self.timed else 0
        return bool(self.ids[0] > first_id or (np.diff(self.ids) != 1).any())

    @cached_property
    def whole(self) -> bool:
        """Whether every row is there."""
        return self.ended and not self.has_gaps and (self.total_us or 0) <= 1.001 * np.nansum(self.time_us)

    def has_rows_of(self, other: "Table") -> bool:
        """Whether the two hold the same parts of a model's table, and so can be runs of one capture."""
        same_types = self.unlisted is other.unlisted or self.unlisted["type"].equals(other.unlisted["type"])
        return np.array_equal(self.ids, other.ids) and self.whole == other.whole and same_types


@dataclass(frozen=True)
class Tables:
    """All the tables in some logs."""

    tables: list[Table]
    layers: pd.DataFrame  # each distinct row once, as text: a long log repeats the same rows in every run
    unreadable: dict[Log, str]  # a sentence on each file's first row that fits no layout
    rankings: list[tuple[Log, Ranking]]  # those that follow no table

    def by_model(self, timed: bool) -> list[list[Table]]:
        """In the order of the log. A part of a table goes with the first fuller table that has all of its rows."""
        alike = self.layers.assign(load=cores_used(self.layers["load"]))  # on any core, it is the same run
        if timed:  # on a board, bytes can be counted, and DDR cycles follow the clocks of the moment
            alike = alike.drop(columns=["rw", "ddr"])
        kind = alike.groupby(list(alike), dropna=False).ngroup().to_numpy()
        tables = [table for table in self.tables if table.timed == timed]
        models: list[tuple[set[int], list[Table]]] = []
        seen: dict[bytes, list[Table]] = {}
        for table in sorted(tables, key=lambda table: (not table.whole, -len(table.ids))):
            key = kind[table.layers].tobytes()
            if key not in seen:
                # The last row of a table that was cut off may itself be cut.
                rows = kind[table.layers[: None if table.ended else -1]]
                fuller = (runs for known, runs in models if not table.whole and known.issuperset(rows))
                seen[key] = next(fuller, [])
                if not seen[key]:
                    models.append((set(kind[table.layers]), seen[key]))
                if len(models) > MAX_MODELS:
                    raise InputError(f"The log holds over {MAX_MODELS:,} different tables, which is the limit.")
            seen[key].append(table)
        place = {table: index for index, table in enumerate(tables)}
        return sorted((sorted(runs, key=place.__getitem__) for _, runs in models), key=lambda runs: place[runs[0]])

    def describe(self, runs: Sequence[Table]) -> str:
        """A line by which a user can tell this model from the others in the log."""
        table = fullest(runs)
        rows = self.layers.iloc[table.layers]
        cores = cores_used(rows["load"]).max()
        on = "" if pd.isna(cores) else f", up to {plural(cores, 'core')}"
        size = f"{plural(len(rows), 'layer')} from {rows['output'].iloc[0]}"
        return f"{size}{on}, {plural(len(runs), 'table')} in {table.file.name}"


def fullest(runs: Sequence[Table]) -> Table:
    """The first of the tables that have the most rows."""
    return max(runs, key=lambda table: (table.whole, len(table.ids)))


def cores_used(loads: pd.Series) -> pd.Series:
    """From each core's share, as in `50.0%/50.0%/0.0%`. Null where no core has any."""
    counts = loads.str.count(r"[1-9][\d.]*%").astype("Int64")
    return counts.mask(counts == 0)


def find_tables(files: Sequence[Log]) -> Tables:
    """Read every layer table and ranking in these logs."""
    finder = _Finder()
    for file in files:
        finder.read(file)
    layers = pd.DataFrame(list(finder.known), columns=FIELDS[_VARYING:], dtype=str)
    layers = layers.assign(name=layers["name"].str.rstrip(' \t\xa0|,;"'))
    tables = [_completed(table, finder.ranking_of.get(table), layers) for table in finder.tables]
    return Tables(tables, layers, finder.unreadable, finder.lone_rankings)


def _completed(table: Table, ranking: Ranking | None, layers: pd.DataFrame) -> Table:
    """A part of a table, with what its ranking says of the other rows."""
    if ranking is None or ranking.total_us > 1.001 * (table.total_us or np.inf):
        return _with_remainder(table, layers)
    unlisted = ranking.without(layers.iloc[table.layers].assign(time_us=table.time_us))
    if unlisted is None:
        return _with_remainder(table, layers)
    total_us = table.total_us or (ranking.total_us if ranking.whole else None)
    return replace(table, unlisted=unlisted, total_us=total_us, ended=table.ended or ranking.whole)


def _with_remainder(table: Table, layers: pd.DataFrame) -> Table:
    """With no ranking, the stated total still gives the time of the missing rows, which must not pass for idle time."""
    if table.total_us is None or not table.timed or table.whole:
        return table
    has_last_row = layers["type"].iloc[table.layers[-1]] == "OutputOperator"
    rest_us = table.total_us - np.nansum(table.time_us)
    if rest_us <= 0 or (has_last_row and not table.has_gaps):
        return table
    calls = table.ids[-1] - len(table.ids) if has_last_row else 0
    return replace(table, unlisted=pd.DataFrame({"type": [ANY_TYPE], "engine": "", "calls": calls, "time_us": rest_us}))


class _Finder:
    """Goes through logs from one header or footer to the next."""

    def __init__(self) -> None:
        self.known: dict[tuple[str, ...], int] = {}
        self.unreadable: dict[Log, str] = {}
        self.tables: list[Table] = []
        self.ranking_of: dict[Table, Ranking] = {}
        self.lone_rankings: list[tuple[Log, Ranking]] = []

    def read(self, file: Log) -> None:
        """Add one file's tables and rankings."""
        lower = file.lower
        found = (mark for pattern in (_HEADER, _FOOTER, RANKING_HEADER) for mark in pattern.finditer(lower))
        layouts: Sequence[str] = HEADERLESS
        unranked: Table | None = None
        for before, after in pairwise([None, *sorted(found, key=lambda mark: mark.start()), None]):
            start, end = before.end() if before else 0, after.start() if after else len(lower)
            if before and before.re is _HEADER:
                layouts = _layouts_under(before)
                if _SUBGRAPH_TITLE in lower[max(before.start() - 1000, 0) : before.start()]:
                    continue  # the body of a loop or branch, whose cost is in its parent's row
            elif before and before.re is RANKING_HEADER:
                self._take_ranking(file, before[1].decode(), slice(start, end), unranked)
                unranked = None
            if lower.find(b"pu", start, end) >= 0:
                total_us = int(after[1]) if after and after.re is _FOOTER else None
                for table in self._tables_between(file, layouts, start, end, total_us):
                    self.tables.append(table)
                    unranked = table if table.timed else None

    def _take_ranking(self, file: Log, titles: str, place: slice, table: Table | None) -> None:
        if table and table.whole:
            return  # it would only repeat the table
        if ranking := read_ranking(titles, file.text[place]):
            if table:
                self.ranking_of[table] = ranking
            else:
                self.lone_rankings.append((file, ranking))

    def _tables_between(
        self, file: Log, layouts: Sequence[str], start: int, end: int, total_us: int | None
    ) -> Iterator[Table]:
        text, patterns = with_plain_numbers(file.text[start:end]), [*map(row_pattern, layouts)]
        pattern, rows = max(((one, one.findall(text)) for one in patterns), key=lambda found: len(found[1]))
        if _seems_damaged(pattern, rows) and ROW_START.search(text):
            mended = ((one, unwrapped(text, one)) for one in patterns)
            readings = ((one, whole, one.findall(whole)) for one, whole in mended)
            pattern, text, rows = max(readings, key=lambda found: len(found[2]))
            if file not in self.unreadable and (complaint := _unreadable_row(file, pattern, text, start, end)):
                self.unreadable[file] = complaint
        if not rows:
            return
        places = [pattern.groupindex[name] - 1 for name in FIELDS]
        ids, times, usage = (np.array(list(map(itemgetter(place), rows)), object) for place in places[:_VARYING])
        described = map(itemgetter(*places[_VARYING:]), rows)
        layers = np.array([self.known.setdefault(row, len(self.known)) for row in described])
        ids, time_us = ids.astype(np.int64), times.astype(float) if times[0] else np.full(len(rows), np.nan)
        ended = total_us is not None or bool(_ENDING.search(file.lower, start, end))
        # Without a header between them, tables part where the IDs start again.
        cuts = [0, *np.flatnonzero(np.diff(ids) <= 0) + 1, len(rows)]
        for first, last in pairwise(cuts):
            ending = (total_us, ended) if last == len(rows) else (None, False)
            part = slice(first, last)
            yield Table(file, ids[part], layers[part], time_us[part], usage[part], *ending)


def _layouts_under(header: re.Match[bytes]) -> Sequence[str]:
    """A header that was wrapped gives only the first columns, so its rows are read as if they had none."""
    below = header.string[header.end() : header.end() + _WRAPPED_HEADER_BYTES]
    is_wrapped = b"fullname" not in header[1] and b"fullname" in header[1][-8:] + below.replace(b"\n", b"")
    return HEADERLESS if is_wrapped else [header[1].decode().replace("?", " ")]


def _seems_damaged(pattern: re.Pattern[str], rows: list[tuple[str, ...]]) -> bool:
    """Whether rows may have been passed over, or have lost their ends."""
    if not rows or int(rows[-1][0]) != len(rows) - 1 + min(int(rows[0][0]), 1):
        return True
    names = [*map(itemgetter(pattern.groupindex["name"] - 1), rows)]
    return not all(names) or not names[-1].startswith("OutputOperator")


def _unreadable_row(file: Log, pattern: re.Pattern[str], mended: str, start: int, end: int) -> str | None:
    """A sentence on the first row that does not fit, in the mended text of the file from `start` to `end`."""
    originals = ROW_START.finditer(file.text, start, end)
    for row, original in zip(ROW_START.finditer(mended), originals, strict=False):
        # The last line of a file that was cut off is missing, not damaged.
        if original.end() < len(file.text) and not pattern.match(row[0]):
            line = file.text.count("\n", 0, original.start()) + 1
            cells = shorten(" ".join(original[0].split()), 200)
            return f"Line {line} of {file.name} does not fit the table's columns: {cells}"
    return None
