"""benchmark_app's counters and its measured latency, as it saves them in CSV files and prints them to the console."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile

_NUMBER = r"[0-9]{1,12}(?:[.,][0-9]{1,20})?(?:[eE][+-]?0?[0-6])?"
_COLUMNS = ("layername", "execstatus", "layertype", "exectype", "realtimems")
_HEADER = re.compile(r'^(?:"proportion.*\n)?.{0,200}?(?:layer.?name|exec.?status).*', re.IGNORECASE | re.MULTILINE)
_TOTAL = re.compile(rf"Total\stime:\s*({_NUMBER})\s*(milli|micro)seconds", re.IGNORECASE)
_STATUS = re.compile(r"\s(?:Status\.)?(EXECUTED|NOT_RUN|OPTIMIZED_OUT)\s+layerType:\s*(\S*)")
_KERNEL = re.compile(r"execType:\s*(\S*)")
_TIME = re.compile(rf"realTime(\s\(ms\))?:\s*({_NUMBER})")  # older releases print microseconds, with no unit
_LOG_PREFIX = re.compile(r"^\s*(?:(?:\[[^\]]{0,60}\]|\d{4}-\d\d-\d\d[T ][\d:.,]+Z?|INFO:?)\s+)*")
_LATENCY = re.compile(
    rf"(?:^\"?latency \(ms\)\"?[;,\t] ?\"?|\bMedian: +)({_NUMBER}) ?(us)?", re.IGNORECASE | re.MULTILINE
)
_LONGEST_NS = 1e15
_ROW_ROUNDING_NS, _TOTAL_ROUNDING_NS = 500, 5000


class Counter(NamedTuple):
    """One op's mean time. An op that did not run has None."""

    name: str
    type: str
    kernel: str
    duration_ns: int | None


@dataclass(frozen=True)
class Counters:
    """The tables of one file: there is one for each of benchmark_app's requests."""

    file: SourceFile
    requests: list[list[Counter]]
    is_printed: bool  # then long names are cut short
    is_sorted: bool  # by time, and not in the order that the ops ran


def read_latency_ns(file: SourceFile) -> int | None:
    """The median latency that benchmark_app measured, if this file states it."""
    lower = file.text.lower()  # plain words are found many times faster than the pattern
    stated = _LATENCY.search(file.text) if "median:" in lower or "latency (ms)" in lower else None
    return _nanoseconds(stated[1], in_ms=not stated[2]) if stated else None


def read_counters(file: SourceFile) -> Counters | None:
    """None if the file has no table of counters."""
    is_printed = _is_printed(file)
    if is_printed:
        rows = _printed_rows(file)
    elif header := _HEADER.search(file.text):
        rows = _saved_rows(file, header)
    else:
        return None
    return Counters(file, list(_whole_tables(file, rows)), is_printed, is_sorted="proportion" in file.text.lower())


def without_setup(file: SourceFile) -> SourceFile:
    """The copy for a profile to keep. A log and the summary begin with the command line, which has the user's paths."""
    if not _is_printed(file) and _HEADER.search(file.text):
        return file
    marks = (_STATUS, _TOTAL, _LATENCY)
    lines = [line for line in file.text.split("\n") if any(mark.search(line) for mark in marks)]
    return SourceFile(file.name, "\n".join([*lines, ""]).encode())


def _is_printed(file: SourceFile) -> bool:
    return "layerType:" in file.text and bool(_STATUS.search(file.text))


def _printed_rows(file: SourceFile) -> Iterator[Counter | int]:
    """The ops, and after each table its total."""
    for line in file.text.split("\n"):
        if status := _STATUS.search(line):
            kernel, time = _KERNEL.search(line), _TIME.search(line)
            if not (kernel and time):
                raise InputError(f"{file.name} has a line that is cut or wrapped: {line[:60]!r}. Save it to a file.")
            duration_ns = _nanoseconds(time[2], in_ms=bool(time[1])) if status[1] == "EXECUTED" else None
            name = _LOG_PREFIX.sub("", line[: status.start()]).strip()
            yield Counter(name or "unnamed", status[2], kernel[1], duration_ns)
        elif total := _TOTAL.search(line):
            yield _nanoseconds(total[1], in_ms=total[2].lower() == "milli")


def _saved_rows(file: SourceFile, header: re.Match[str]) -> Iterator[Counter | int]:
    """As `_printed_rows`. The sorted report has a line break in its header, and ends as a printed table does."""
    text = io.StringIO(file.text[header.start() :])
    reader = csv.reader(text, delimiter=max(";,\t|", key=header[0].count), skipinitialspace=True)
    titles = _plain(next(reader))
    if missing := [column for column in _COLUMNS if column not in titles]:
        raise InputError(f"{file.name} has no column {missing[0]}. Give the CSV as benchmark_app wrote it.")
    places = [titles.index(column) for column in _COLUMNS]
    wanted, width = itemgetter(*places), max(places) + 1
    for row in reader:
        if ":" in (line := " ".join(row)) and (total := _TOTAL.search(line)):
            yield _nanoseconds(total[1], in_ms=total[2].lower() == "milli")
        elif len(row) >= width:
            name, status, layer_type, kernel, time_ms = cells = list(map(str.strip, wanted(row)))
            is_total = not status and name.lower() == "total"
            if is_total or status.upper().endswith("EXECUTED"):
                if (duration_ns := _saved_time_ns(time_ms)) is None:
                    raise InputError(f"{file.name} has {time_ms[:20]!r} as the time of {name[:60]}. Write it again.")
                yield duration_ns if is_total else Counter(name or "unnamed", layer_type, kernel, duration_ns)
            elif status and _plain(cells) != list(_COLUMNS):
                yield Counter(name, layer_type, kernel, None)


@lru_cache(maxsize=4096)  # times are whole microseconds, so they repeat
def _saved_time_ns(time_ms: str) -> int | None:
    return _nanoseconds(time_ms, in_ms=True) if re.fullmatch(_NUMBER, time_ms) else None


def _whole_tables(file: SourceFile, rows: Iterable[Counter | int]) -> Iterator[list[Counter]]:
    """A table that has lost rows would pass for a faster model, so each is held against its own total."""
    table: list[Counter] = []
    has_any = False
    for row in rows:
        if isinstance(row, Counter):
            table.append(row)
            continue
        if has_any and not table:  # a second total for the same table
            continue
        times_ns = [counter.duration_ns for counter in table if counter.duration_ns is not None]
        if not times_ns:
            raise InputError(f"{file.name} has no executed op. Give benchmark_app -report_type detailed_counters.")
        if sum(times_ns) < row - _ROW_ROUNDING_NS * len(times_ns) - _TOTAL_ROUNDING_NS:
            raise InputError(
                f"{file.name} has lost rows: a table adds up to {sum(times_ns) / 1e6:,.3f} ms, but its total says "
                f"{row / 1e6:,.3f} ms. Give the whole table."
            )
        yield table
        table, has_any = [], True
    if table or not has_any:
        raise InputError(f"{file.name} is cut short: its rows do not end with the Total. Write it again.")


def _plain(titles: Iterable[str]) -> list[str]:
    return [re.sub("[^a-z]", "", title.lower()) for title in titles]


def _nanoseconds(number: str, *, in_ms: bool) -> int:
    time_ns = float(number.replace(",", ".")) * (1e6 if in_ms else 1e3)
    if time_ns > _LONGEST_NS:
        raise InputError(f"A time of {number} is far beyond any real one, so the file is damaged.")
    return round(time_ns)
