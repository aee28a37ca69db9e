"""The result of `npuprof tune`: in the terminal, as a page and as JSON."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from npuprof.reports import headline
from npuprof.reports.document import Block, Document, Figure, Figures, Line, Table, Tone
from npuprof.reports.json_report import records
from npuprof.support.privacy import paths_in, with_names_only
from npuprof.support.text import shorten
from npuprof.support.units import format_bytes, format_capacity, format_ns, format_share, plural

if TYPE_CHECKING:
    from npuprof.tuning.result import Tuning

_SHELL_WORD = re.compile(r"""(?:[^\s'"\\]|'[^']*'|"[^"\\]*")+""")
VERSION = 1
_MOST_PROBLEMS = 5
_MOST_LOSSY = 3
_FEW_POINTS = 12  # so few are all shown
_NOTICEABLE = 0.03  # of the cost
MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "duration_ns": ("Latency", format_ns),
    "cycles": ("Cycles", "{:,.0f}".format),
    "slow_bytes": ("Traffic", format_bytes),
}
_SHORT_TAKES = {
    "compiler setting": "flag",
    "runtime setting": "runtime",
    "firmware change": "firmware",
    "model change": "model",
    "other hardware": "hardware",
}


def tuning_data(tuning: "Tuning") -> dict[str, Any]:
    """The limits, the best point and every point, as JSON holds them."""
    points, profile = tuning.points, tuning.profile()
    rows = zip(records(points.drop(columns="settings")), points["settings"], strict=True)
    return {
        "version": VERSION,
        "model": profile.model,
        "target": profile.target.name,
        "settings": profile.captured.settings,
        "tools": profile.captured.tools,
        "measure": tuning.measure,
        "provenance": source_of(tuning),
        "incomplete": list(profile.latency.incomplete),
        "fast_memory": tuning.fast_memory,
        "limits": asdict(tuning.limits),
        "allows_lossy": tuning.tolerance.allows_lossy,
        "max_error": tuning.tolerance.most_error,
        "in_flight": tuning.in_flight,
        "was_busy": tuning.was_busy,
        "notes": list(tuning.notes),
        "edited_models": tuning.edited_models,
        "best": next(iter(points["point"][points["best"]].tolist()), None),
        "points": [row | {"settings": settings} for row, settings in rows],
    }


def shareable(data: dict[str, Any]) -> dict[str, Any]:
    """The same data for a folder that may be shared. A path outside the current folder is cut down to its name."""
    words = (word for point in data["points"] for word in shlex.split(point["command"], posix=os.name != "nt"))
    named = [*(word.strip('"') for word in words), *(point["model_file"] or "" for point in data["points"])]
    paths = {path for path in paths_in([named, [point["settings"] for point in data["points"]]]) if _is_outside(path)}

    def shortened(quoted: re.Match[str]) -> str:
        """Quoting breaks up a path that has an apostrophe, so that a search of the whole command would miss it."""
        (word,) = shlex.split(quoted[0])
        return quoted[0] if (short := with_names_only(word, paths)) == word else shlex.quote(short)

    if os.name != "nt":
        points = [point | {"command": _SHELL_WORD.sub(shortened, point["command"])} for point in data["points"]]
        data = data | {"points": points}
    return with_names_only(data, paths)


def _is_outside(path: str) -> bool:
    return Path(path).is_absolute() or ".." in Path(path).parts


def source_of(tuning: "Tuning") -> str | None:
    """Whether the figure that ranks the points is measured, estimated or derived."""
    profile = tuning.profile()
    return profile.provenance.get("traffic.read_bytes") if tuning.measure == "slow_bytes" else profile.latency.source


def tuning_document(tuning: "Tuning", *, every_point: bool = False) -> Document:
    """The best point and its command, then the points worth knowing of, with the lossy ones apart."""
    points = tuning.points
    # Without memory to trade there is no front, and there are few enough points to show them all.
    every_point = every_point or not _has_memory(tuning) or len(points) <= _FEW_POINTS
    tables, foot = _tables(tuning, points, every_point), _foot(tuning, points, every_point)
    return Document(_title(tuning), [*_head(tuning, points), *tables, *foot, *_saved(tuning)])


def tuning_page(tuning: "Tuning") -> Document:
    """Every point, with its change as a bar. A page may be shared, so its commands name no folder but the output's."""
    points = tuning.points.assign(command=[row["command"] for row in shareable(tuning_data(tuning))["points"]])
    ranked = points[points["problem"].isna()].sort_values(tuning.measure)
    commands: list[Block] = [Line("How to repeat each point", "heading")]
    for _, row in ranked[ranked["point"] > 0].iterrows():
        commands += [Line(_description(row)), Line(row["command"], "command")]
    return Document(
        _title(tuning),
        [
            Figures(list(_key_figures(tuning, ranked))),
            *_head(tuning, points),
            *_tables(tuning, points, every_point=True, with_bars=True),
            *_foot(tuning, points, every_point=True),
            *(commands if len(ranked) > 1 else ()),
        ],
    )


def _title(tuning: "Tuning") -> str:
    profile = tuning.profile()
    return f"{profile.model} on {headline.target_text(profile.analysis)}"


def _has_memory(tuning: "Tuning") -> bool:
    return bool(tuning.points["fast_bytes"].fillna(0).any())


def _key_figures(tuning: "Tuning", ranked: pd.DataFrame) -> Iterator[Figure]:
    cost = MEASURES[tuning.measure][1]
    yield Figure("Now", cost(ranked[ranked["point"] == 0].iloc[0][tuning.measure]), str(source_of(tuning)))
    lossy_best = tuning.best if tuning.best is not None and tuning.best["lossy"] else None
    for label, row in (("Best with the same outputs", tuning.best_lossless), ("Best that you allowed", lossy_best)):
        if row is not None and row["point"]:
            tone: Tone = "warning" if row["lossy"] else "good" if row["change"] < 0 else "bad"
            yield Figure(label, f"{cost(row[tuning.measure])} ({_signed(row['change'])})", row["changes"], tone)
        elif row is not None:
            yield Figure(label, "As now", "No gain was shown")


def _head(tuning: "Tuning", points: pd.DataFrame) -> Iterator[Line]:
    start, profile = points.iloc[0], tuning.profile()
    count = plural(len(points), "point" if tuning.is_measured else "compile")
    yield from _rescue(start)
    at_least = "at least " if profile.latency.incomplete and tuning.measure != "slow_bytes" else ""
    yield Line(f"Now: {at_least}{_figures(tuning, start)} ({source_of(tuning)}; {count})")
    for finding in profile.analysis.findings:
        if finding.cause == "does_not_fit":
            yield Line(f"{finding.title}.", "warning")
    if tuning.was_busy:
        yield Line(
            "The machine was busy, so these times are too long, and a gain may differ when it is quiet.", "warning"
        )
    yield from _answer(tuning, points)
    yield from _alternatives(tuning, points)


def _rescue(start: "pd.Series[Any]") -> Iterator[Line]:
    if pd.notna(start["changes"]):
        yield Line(f"Your own settings do not compile. Point 0, shown as now, uses {start['changes']}.", "warning")
        yield Line(start["command"], "command")


def _figures(tuning: "Tuning", point: "pd.Series[Any]") -> str:
    cost = MEASURES[tuning.measure][1](point[tuning.measure])
    unit = {"cycles": " cycles", "slow_bytes": " of traffic"}.get(tuning.measure, "")
    change = f" ({_signed(point['change'])})" if point["point"] else ""
    if (tuning.in_flight or 1) > 1:
        unit = f" an inference with {tuning.in_flight} in flight"
    memory = f" with {format_capacity(point['fast_bytes'])} of {tuning.fast_memory}" if _has_memory(tuning) else ""
    return f"{cost}{unit}{change}{memory}"


def _signed(change: float) -> str:
    return f"{'-' if change < 0 else '+'}{format_share(abs(change))}" if abs(change) >= 0.0005 else "0%"


def _goal(tuning: "Tuning") -> str:
    limits = tuning.limits
    within = (
        "" if limits.fast_bytes is None or not _has_memory(tuning) else f" within {format_capacity(limits.fast_bytes)}"
    )
    if limits.duration_ns is not None:
        return f"{'Least memory' if _has_memory(tuning) else 'Easiest'} for {format_ns(limits.duration_ns)}{within}"
    return f"{'Least traffic' if tuning.measure == 'slow_bytes' else 'Fastest'}{within}"


def _answer(tuning: "Tuning", points: pd.DataFrame) -> Iterator[Line]:
    if not points["best"].any():
        usable = points[points["problem"].isna() & (~points["lossy"] | tuning.tolerance.allows_lossy)]
        usable = usable[usable["confirmed"].fillna(True)]
        tried = "no confirmed point" if tuning.is_measured else "none of the compiles"
        yield Line(f"{_goal(tuning)}: {tried} meets that.", "strong")
        extremes = {"smallest": "fast_bytes"} if _has_memory(tuning) else {}
        for word, column in (extremes | {"fastest": tuning.measure}).items():
            row = usable.loc[usable[column].idxmin()]
            yield Line(f"The {word} is point {row['point']}: {_figures(tuning, row)}.")
        return
    best = points[points["best"]].iloc[0]
    if not best["point"]:
        yield Line(f"{_goal(tuning)}: what you have now.", "strong")
        return
    yield Line(f"{_goal(tuning)}: {_figures(tuning, best)}", "strong")
    yield Line(_description(best), "detail")
    yield Line(best["command"], "command")


def _description(point: "pd.Series[Any]") -> str:
    takes = " and ".join(word if word == "other hardware" else f"a {word}" for word in point["takes"].split(", "))
    sentences = [
        f"Point {point['point']}: {point['changes']}. It takes {takes}.",
        *point[["caller", "caveat"]].dropna(),
    ]
    if pd.notna(point["caller_ns"]):
        sentences.append(f"That work took {format_ns(point['caller_ns'])} on this machine, which its time includes.")
    if point["lossy"] and pd.notna(point["output_error"]):
        sentences.append(f"Its outputs moved by {_error(point['output_error'])}.")
    if pd.notna(point["pairs"]):
        sentences.append(_evidence(point))
    return " ".join(sentences)


def _evidence(point: "pd.Series[Any]") -> str:
    bounds = f"{_signed(point['lowest_change'])} and {_signed(point['highest_change'])}"
    return f"{point['pairs']} fresh pairs of captures put the change between {bounds}."


def _alternatives(tuning: "Tuning", points: pd.DataFrame) -> Iterator[Line]:
    """What the user should know of although it was not picked."""
    usable, best, lossless = points[points["problem"].isna()], tuning.best, tuning.best_lossless
    if best is not None and best["lossy"] and lossless is not None and lossless["point"]:
        yield Line(f"With the same outputs: point {lossless['point']}, {_figures(tuning, lossless)}.")
    for _, row in usable[usable["pairs"].notna() & ~usable["confirmed"].fillna(True)].iterrows():
        yield Line(f"Point {row['point']} looked faster at first, but is not claimed as a gain. {_evidence(row)}")
    cheapest = usable.loc[usable[tuning.measure].idxmin()]
    is_better = best is None or cheapest["change"] < best["change"] - _NOTICEABLE
    if cheapest["lossy"] and is_better and not tuning.tolerance.allows_lossy:
        yield Line(
            f"Point {cheapest['point']} gave {_figures(tuning, cheapest)}, but changes the outputs. "
            "To let such a point be picked, give --max-error PERCENT or --allow-lossy."
        )
    alone_ns = (usable["duration_ns"] - usable["caller_ns"]).dropna()
    if best is not None and len(alone_ns) and alone_ns.min() < best["duration_ns"] * (1 - _NOTICEABLE):
        row = usable.loc[alone_ns.idxmin()]
        if not row["best"]:
            yield Line(
                f"Point {row['point']} ({row['changes']}) itself takes {format_ns(alone_ns.min())}, but hands the "
                f"caller {format_ns(row['caller_ns'])} of work. It pays only if your program can skip that work."
            )
    counted = usable.dropna(subset="cpu_layers").sort_values(["cpu_layers", tuning.measure], kind="stable")
    fewest, own = counted.iloc[0], points["cpu_layers"].iloc[0]
    if not tuning.is_measured and fewest["cpu_layers"] < (own if best is None else best["cpu_layers"]):
        yield Line(
            f"Point {fewest['point']} ({fewest['changes']}) leaves {plural(fewest['cpu_layers'], 'layer')} on the CPU, "
            f"not {own}. The CPU's time is in no estimate, so only a device can show what that saves."
        )


def _error(error: float) -> str:
    return "unknown" if pd.isna(error) else f"{100 * error:.2g}%" if error < 0.1 else format_share(error)


def _tables(tuning: "Tuning", points: pd.DataFrame, every_point: bool, with_bars: bool = False) -> Iterator[Table]:
    usable = points[points["problem"].isna()].sort_values(["fast_bytes", tuning.measure])
    wanted = usable["on_front"] | usable["best"] | usable["point"].isin([0, *tuning.easier]) | every_point
    lossy = usable[usable["lossy"]]
    title = "With the same outputs" if len(lossy) else ""
    yield _table(tuning, usable[wanted & ~usable["lossy"]], title, with_bars)
    if len(lossy):
        is_among_best = lossy[tuning.measure].rank(method="first") <= _MOST_LOSSY
        yield _table(tuning, lossy[is_among_best | wanted[lossy.index]], "Lossy: these change the outputs", with_bars)


def _table(tuning: "Tuning", points: pd.DataFrame, title: str, with_bars: bool) -> Table:
    heading, format = MEASURES[tuning.measure]
    has_memory, is_start = _has_memory(tuning), points["point"] == 0
    numbers = {heading: list(map(format, points[tuning.measure]))}
    change = {"Change": ["" if own else _signed(one) for own, one in zip(is_start, points["change"], strict=True)]}
    if has_memory:
        numbers[tuning.fast_memory] = list(map(format_capacity, points["fast_bytes"]))
    if points["lossy"].any():
        numbers["Error"] = list(map(_error, points["output_error"]))
    marks = points["confirmed"].fillna(False) if tuning.is_measured else points["on_front"] & has_memory
    names = {"Point": [f"{number}{'*' * bool(mark)}" for number, mark in zip(points["point"], marks, strict=True)]}
    texts = {
        "Takes": ["+".join(_short_takes(takes)) for takes in points["takes"].fillna("")],
        "What": points["changes"].mask(is_start, "now").tolist(),
    }
    # A page draws its bars from the last column, and the terminal wraps that one.
    first, *others = numbers.items()
    columns = names | (texts | numbers | change if with_bars else dict([first]) | change | dict(others) | texts)
    return Table(
        list(zip(*columns.values(), strict=True)),
        list(columns),
        title,
        numbers=[index for index, name in enumerate(columns) if name in numbers | change],
        strong_rows=[index for index, is_best in enumerate(points["best"]) if is_best],
        wraps=True,
        changes=points["change"].tolist() if with_bars else (),
    )


def _short_takes(takes: str) -> list[str]:
    """Every point is compiled again, so a flag is worth naming only when it is all."""
    words = list(filter(None, takes.split(", ")))
    return [_SHORT_TAKES[word] for word in [one for one in words if one != "compiler setting"] or words]


def _foot(tuning: "Tuning", points: pd.DataFrame, every_point: bool) -> Iterator[Line]:
    failed = points.dropna(subset="problem")
    listed = failed if every_point else failed.head(_MOST_PROBLEMS)
    for row in listed.itertuples():
        yield Line(f"Point {row.point} ({row.changes}) failed. {shorten(str(row.problem), 240)}")
    if len(failed) > len(listed):
        yield Line(f"{len(failed) - len(listed)} more failed: see --all.")
    yield from map(Line, tuning.notes)
    if tuning.is_measured:
        yield Line("* Confirmed in fresh captures. The other times may be luck: each is one short capture.", "faint")
    elif _has_memory(tuning):
        others = "" if every_point else " Other rows are the best that take less; --all shows every point."
        yield Line(f"* On the Pareto front.{others}", "faint")
    if points["caller_ns"].notna().any():
        yield Line("Where an edit hands work to the caller, its time on this machine is included.", "faint")
    if tuning.measure == "slow_bytes":
        yield Line(f"The compiler gives no time, so points are ranked by bytes outside {tuning.fast_memory}.", "faint")
    # What a measured capture says of itself is about its profiler, which the points were timed without.
    if not tuning.is_measured:
        profile = tuning.profile()
        for note in (*profile.captured.alerts, *profile.latency.incomplete, *profile.captured.notes):
            yield Line(note, "faint")


def _saved(tuning: "Tuning") -> Iterator[Line]:
    if tuning.path:
        yield Line(f"Each point's command is in {tuning.path / 'tuning.html'}, and in tuning.json.", "faint")
        if tuning.edited_models:
            models = plural(len(tuning.edited_models), "edited model")
            yield Line(f"That folder also holds {models}, with your weights. Share it only as you would the model.")
