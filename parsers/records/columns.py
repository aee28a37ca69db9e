"""Which of a user's columns are ours, however they are spelled."""

import difflib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa

from npuprof.capture.schema import INT, RECORD_TYPES
from npuprof.errors import InputError
from npuprof.support.text import shorten

MAX_COLUMNS = 1000
MAX_CELLS = 2_000_000_000

_ALIASES = {"latency_cycles": "cycles", "latency_ns": "duration_ns", "warmup": "run_warmup"}
# Where there is no run_id, the first of these that a table has says which run a row is from.
_RUN_HEADINGS = (
    "run",
    "runindex",
    "runidx",
    "runnumber",
    "runno",
    "runnum",
    "inference",
    "inferenceid",
    "iteration",
    "iterationid",
    "iter",
    "trial",
    "repeat",
    "repetition",
    "rep",
    "frame",
    "frameid",
    "frameidx",
    "frameindex",
)
# Where no heading says duration or latency, the first of these that a table has, with a unit, is each op's time.
_TIME_HEADINGS = (
    *("selftime", "exectime", "executiontime", "elapsedtime", "optime", "layertime", "kerneltime"),
    *("avgtime", "averagetime", "meantime", "time"),
)
_NS_IN = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_NS_IN |= {f"{unit}ec{end}": size for unit, size in _NS_IN.items() for end in ("", "s")}
_NS_IN |= {"nanoseconds": 1, "microseconds": 10**3, "milliseconds": 10**6, "seconds": 10**9}
_BYTES_IN = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
# The columns whose heading may end in another unit: how the heading starts, and each unit's size in ours.
_WITH_UNITS = {
    "duration_ns": (("duration", "latency", "dur", "elapsed", *_TIME_HEADINGS), _NS_IN),
    "start_ns": (("start", "starttime"), _NS_IN),
    "run_duration_ns": (("runduration", "runlatency"), _NS_IN),
    "run_start_ns": (("runstart",), _NS_IN),
    "mem_read_bytes": (("memread",), _BYTES_IN),
    "mem_write_bytes": (("memwrite",), _BYTES_IN),
}
_SCALED = {
    start + unit: (name, size)
    for name, (starts, units) in _WITH_UNITS.items()
    for start in starts
    for unit, size in units.items()
    # These would be plurals, once the spaces are gone.
    if not (unit == "s" and start in ("start", "duration", *_TIME_HEADINGS))
}
_SECONDS = re.compile(r"(duration|start|time)[\W_]+s\W*", re.IGNORECASE)
_END = re.compile(r"^\W*(end|stop|finish)", re.IGNORECASE)
LENGTH_OF = {"start_ns": "duration_ns", "start_cycles": "cycles"}


@dataclass(frozen=True)
class Headings:
    """What a table's headings stand for."""

    names: list[str]  # ours, where a heading has one
    notes: tuple[str, ...]  # on those that only look like ours
    scales: Mapping[str, int]  # what to multiply by, where a heading has another unit
    ends: tuple[str, ...]  # the columns of lengths whose cells are ends, from which the starts must be taken


@dataclass(frozen=True)
class Records:
    """A table as it was read: its columns have our names, and its cells are as the user wrote them."""

    origin: str  # for messages
    table: pa.Table
    headings: Headings
    is_text: bool = False  # the source has no types, and its text may be escaped
    keeps_spaces: bool = True  # false where spaces around a cell are only padding
    separator: str | None = None
    open_column: str | None = None  # of the last cell, if no line break shows that it is whole


def letters(heading: str) -> str:
    """A heading in lower case, without its spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).lower())


_BY_LETTERS = {letters(name): _ALIASES.get(name, name) for name in (*RECORD_TYPES, *_ALIASES)}


@lru_cache(maxsize=4096)
def column_for(heading: str) -> str | None:
    """`Duration (ns)`, `durationNs` and `duration_ms` are all `duration_ns`."""
    if letters(heading) in _RUN_HEADINGS:
        return "run_id"
    return _BY_LETTERS.get(letters(heading)) or _with_unit(heading)[0]


def _with_unit(heading: str) -> tuple[str | None, int]:
    """The column that a heading with a unit stands for, and that unit's size in the column's own."""
    if seconds := _SECONDS.fullmatch(heading):
        return "start_ns" if seconds[1].lower() == "start" else "duration_ns", _NS_IN["s"]
    return _SCALED.get(letters(heading), (None, 1))


def _rank(heading: str) -> int:
    """Of several headings for one column, that with the lowest rank is used. The others are the user's extras."""
    if letters(heading) in _BY_LETTERS:
        return 0 if heading in RECORD_TYPES else 1
    if letters(heading) in _RUN_HEADINGS:
        return 2 + _RUN_HEADINGS.index(letters(heading))
    return next((rank for rank, start in enumerate(_TIME_HEADINGS, 3) if letters(heading).startswith(start)), 2)


def match_columns(headings: Sequence[str], origin: str) -> Headings:
    """Find our columns among a table's headings."""
    if len(headings) > MAX_COLUMNS:
        raise InputError(f"{origin} has {len(headings):,} columns, over the limit of {MAX_COLUMNS:,}.")
    ours = {heading: name for heading in headings if (name := column_for(heading))}
    best = {name: _rank(heading) for heading, name in sorted(ours.items(), key=lambda pair: -_rank(pair[0]))}
    ours = {heading: name for heading, name in ours.items() if _rank(heading) == best[name]}
    ends = _ends(headings, set(ours.values()))
    scales = {name: _with_unit(heading)[1] for heading, name in ours.items()}
    scales |= {name: _with_unit(_END.sub("start", heading))[1] for heading, name in ends.items()}
    names = [ours.get(heading) or ends.get(heading, heading) for heading in headings]
    for position, name in enumerate(names):
        if (first := names.index(name)) != position:
            raise InputError(
                f"{origin} has two columns for {name}: {headings[first]!r} and {headings[position]!r}. "
                "Remove or rename one."
            )
    if "name" not in names:
        found = shorten(", ".join(headings), 200) or "none"
        raise InputError(f"{origin} has no column `name`, which every op needs. Its columns are: {found}.")
    notes = tuple(filter(None, (_near_miss(name, names) for name in names if name not in RECORD_TYPES)))
    return Headings(names, notes, {name: size for name, size in scales.items() if size > 1}, tuple(ends.values()))


def _ends(headings: Sequence[str], found: set[str]) -> dict[str, str]:
    """A heading such as `end_us` stands for the op's length, in a table that has starts and no lengths."""
    starts = {heading: column_for(_END.sub("start", heading)) for heading in headings if _END.match(heading)}
    return {
        heading: LENGTH_OF[start]
        for heading, start in starts.items()
        if start in LENGTH_OF and start in found and LENGTH_OF[start] not in found
    }


def _near_miss(extra: str, names: Sequence[str]) -> str | None:
    if ours := column_for(extra):
        return f"The column {extra!r} is not analysed, since there is also {ours}."
    missing = [name for name in (*RECORD_TYPES, *_ALIASES) if _ALIASES.get(name, name) not in names]
    close = difflib.get_close_matches(extra.lower(), missing, n=1, cutoff=0.8)
    if "duration_ns" not in names and letters(extra).startswith(("duration", "latency", "time", "elapsed")):
        close = ["duration_ns"]
    if not close:
        return None
    advice = f"The column {extra!r} is not analysed. If it holds {close[0]}, call it that"
    if close[0].endswith("_ns"):
        return f"{advice}, or {close[0][:-2]}us or {close[0][:-2]}ms, whichever unit its numbers are in."
    is_count = RECORD_TYPES[_ALIASES.get(close[0], close[0])] == INT
    return f"{advice}, and give the whole count, not thousands or millions." if is_count else f"{advice}."
