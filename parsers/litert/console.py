"""What `benchmark_model` prints: the model's name, the times of whole inferences, and its tables of ops."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.kit.lines import NUMBER, WHOLE_NUMBER, Lines

MAX_TABLES = 10_000
_STATISTICS = (
    rf"(?P<of_table>Timings \(microseconds\):|Memory \(bytes\):)?\s*\bcount=(?P<count>{WHOLE_NUMBER})"
    rf"(?:\s+first={NUMBER})?\s+curr=(?P<last>{NUMBER})"
    rf"(?:\s+min=(?P<least>{NUMBER})\s+max=(?P<most>{NUMBER})\s+avg=(?P<mean>{NUMBER})\s+std=|\(all same\)|\s*$)"
)
_SUMMARY = (
    rf"Inference timings in us:\s+Init:\s+(?P<load>{NUMBER}),\s+First inference:\s+(?P<first>{NUMBER}),"
    rf"(?:.*Inference \(avg\):\s+(?P<mean>{NUMBER})\s*$)?"
)
_HEADER = r"^(?P<prefix>.*?)\[(?P<initial>[nN])ode type\]\s*(?P<start>\[start\])?"
_TITLE = r"==\s+(?P<title>Run Order|Top by \w+)"
_SECTION = r"(?P<section>Profiling Info for|Subgraph \(index|Delegate internal)"
# The type may hold spaces, so a row is found by its run of numbers. Older builds put a start before these.
_ROW = (
    rf"^(?P<before>.*?\S)\s+{NUMBER}\s+(?P<mean_ms>{NUMBER})\s+(?P<percent>{NUMBER})%\s+\S+%\s+-?{NUMBER}"
    r"\s+(?P<calls>\d{1,9})\s+(?P<name>\S.*?)\s*$"
)
_SET_UP = ("AllocateTensors", "ModifyGraphWithDelegate")


@dataclass(frozen=True)
class Benchmark:
    """One start of the program. Each table is indexed by the number of its line, and has times in microseconds."""

    model: str | None
    batches: pd.DataFrame  # the warm-up and then the timed runs: `count`, `least`, `most` and `mean`
    summary: pd.DataFrame  # at most one row: `load`, `first` and `mean`
    tables: "list[Table]"  # of inferences, with the main graph's first

    @property
    def startup_ns(self) -> dict[str, int]:
        """The steps before the timed runs, as `Capture.startup_ns` holds them."""
        steps = {"load": "load", "first inference": "first"}
        return {step: round(time_us * 1000) for step, column in steps.items() for time_us in self.summary[column]}


@dataclass(frozen=True)
class Table:
    """One table of ops."""

    rows: pd.DataFrame  # `type`, `name`, `mean_ms` for each call, `calls` in each run, and `percent`
    is_ranking: bool  # it lists only the slowest ops, and not in the order that they ran
    section: str  # the words that the last heading before it starts with
    timings: pd.DataFrame  # at most one row, as in `Benchmark.batches`, for the sum of its ops


def read_benchmarks(lines: Lines) -> list[Benchmark]:
    """The benchmarks in a log, which a script may have run one after another."""
    graphs = lines.matching(r"\bGraph: \[(?P<path>[^\]]*)\]")
    statistics = lines.matching(_STATISTICS, "count", "last", "least", "most", "mean")
    statistics = statistics.fillna(dict.fromkeys(("least", "most", "mean"), statistics["last"]))
    batches = statistics[statistics["of_table"] == ""]
    summaries = lines.matching(_SUMMARY, "load", "first", "mean")
    tables = _read_tables(lines, statistics[statistics["of_table"].str.startswith("Timings")])

    # An excerpt may lack any of the lines that occur once in each benchmark, so go by the most frequent of them.
    main_lines = [line for line, table in tables.items() if table.section in ("Profiling Info for", "")]
    starts = max(graphs.index.tolist(), summaries.index.tolist(), main_lines, key=len)
    _check_count(lines, len(starts))
    table_lines, listed = np.array(list(tables), int), list(tables.values())
    benchmarks = []
    for first, end in pairwise([0, *starts[1:], len(lines) + 1]):
        paths = graphs["path"].loc[first : end - 1]
        benchmarks.append(
            Benchmark(
                model=PureWindowsPath(paths.iloc[0]).name if len(paths) else None,
                # Unless each benchmark's first line is there, these lines may lie on either side of a boundary.
                batches=batches.loc[first : end - 1] if len(starts) in (len(graphs), 0, 1) else batches[:0],
                summary=summaries.loc[first : end - 1][:1],
                tables=listed[slice(*np.searchsorted(table_lines, [first, end]))],
            )
        )
    return benchmarks


def _check_count(lines: Lines, count: int) -> None:
    if count > MAX_TABLES:
        raise InputError(f"{lines.file_name} is over the limit of {MAX_TABLES:,} tables or benchmarks. Split it.")


def _read_tables(lines: Lines, timings: pd.DataFrame) -> dict[int, Table]:
    """The tables of inferences by their header's line. A ranking is kept only if its whole table is not there."""
    headers, rows = lines.matching(_HEADER), lines.matching(_ROW, "mean_ms", "percent", "calls")
    _check_count(lines, len(headers))
    titles, sections = lines.matching(_TITLE)["title"], lines.matching(_SECTION)["section"]
    tables: dict[int, Table] = {}
    previous_line = 0
    for (line, end), header in zip(pairwise([*headers.index, len(lines) + 1]), headers.itertuples(), strict=True):
        title, section = (_last(marks.loc[previous_line:line]) for marks in (titles, sections))
        is_ranking = title.startswith("Top by")
        is_repeat = is_ranking and previous_line > 0 and not section
        previous_line = line
        if header.initial == "N" or is_repeat or (own := rows.loc[line:end]).empty:
            continue
        types = _types(own["before"], str(header.prefix), has_start=bool(header.start))
        if not types.isin(_SET_UP).any():
            tables[line] = Table(own.assign(type=types), is_ranking, section, timings.loc[line:][:1])
    return tables


def _last(marks: pd.Series) -> str:
    return marks.iloc[-1] if len(marks) else ""


def _types(before: pd.Series, header_prefix: str, *, has_start: bool) -> pd.Series:
    """Each row's type, without what a logger put before it: all up to a tab, or as many words as the header has."""
    if has_start:
        before = before.str.replace(rf"\s-?{NUMBER}$", "", regex=True).str.rstrip()
    words = min(len(header_prefix.split()), 100)
    prefix = r"^.*\t" if "\t" in header_prefix else rf"^\s*(?:\S+\s+){{{words}}}"
    return before.str.replace(prefix, "", regex=True).str.strip()
