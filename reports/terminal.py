"""The terminal report. The answer comes first, and fits one screen of 80 columns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from npuprof.analysis import Analysis
from npuprof.analysis.groups import UNNAMED
from npuprof.analysis.layers import cost
from npuprof.reports import headline
from npuprof.reports.console import captured_text, cell, fitted, make_table, plain, verdict
from npuprof.reports.generation import generation_lines, latency_label
from npuprof.reports.palette import BOUND_COLOURS
from npuprof.support.text import shorten
from npuprof.support.units import format_bytes, format_capacity, format_count, format_ns, format_share, plural

SCREEN_LINES = 24
MIN_LAYERS = 5
MAX_WIDTH = 120
# Each verdict has its own character too, so the bar reads without colour.
_BAR_CHARACTERS = dict(zip(BOUND_COLOURS, "█▓▒#@?·", strict=True))


def print_report(analysis: Analysis, console: Console, *, by: str | None = None, top: int | None = None) -> None:
    """With neither `by` nor `top`, as many findings and layers as fit the first screen; otherwise `top` of each."""
    width = min(console.width, MAX_WIDTH)
    head = list(_head(analysis, width))
    if by:
        rows = analysis.by(by)
        table = _module_tree(rows, top or 20, width) if by == "module" else _rows(rows, by, top or 20, width)
        body: list[RenderableType] = [Text(), *table]
    elif top:
        findings = [_finding(analysis, rank, remedies=None) for rank in range(min(top, len(analysis.findings)))]
        body = [Text(), *(line for finding in findings for line in finding), Text()]
        body += _rows(analysis.ranked_layers, "layer", top, width)
    else:
        body = _first_screen(analysis, console, width, SCREEN_LINES - _height(console, head, width))
    for part in (*head, *body, *_foot(analysis, memory=not by)):
        console.print(part, width=width)


def plain_summary(analysis: Analysis) -> str:
    """The report as plain text, for `repr`."""
    return captured_text(lambda console: print_report(analysis, console))


def _height(console: Console, parts: list[Any], width: int) -> int:
    options = console.options.update(width=width)
    return sum(len(console.render_lines(part, options, pad=False)) for part in parts)


def _first_screen(analysis: Analysis, console: Console, width: int, lines: int) -> list[RenderableType]:
    body: list[RenderableType] = [Text()] if analysis.findings else []
    lines -= len(body) + 2  # a blank line and the heading of the layers
    shown = 0
    # Whole findings while they leave room for the layers, then only their titles.
    for brief in (False, True):
        while shown < len(analysis.findings):
            finding = _finding(analysis, shown, remedies=1, brief=brief)
            height = _height(console, finding, width)
            if shown and lines - height < min(MIN_LAYERS, len(analysis.layers)):
                break
            body += finding
            lines -= height
            shown += 1
    if len(analysis.layers):
        body += [Text(), _table(analysis.ranked_layers.head(max(lines, MIN_LAYERS)), "layer", width)]
    counts = (("finding", len(analysis.findings) - shown), ("layer", len(analysis.layers) - max(lines, MIN_LAYERS)))
    if hidden := [plural(count, f"more {noun}") for noun, count in counts if count > 0]:
        body += [plain(f"{f.title}.") for f in analysis.findings[shown:] if f.cause == "suspect"]
        body.append(plain(f"{' and '.join(hidden)}: see `npuprof report --top 20`, or --html.", "dim"))
    return body


def _head(analysis: Analysis, width: int) -> Iterator[RenderableType]:
    model = fitted(analysis.capture.model, max(width - cell_len(headline.target_text(analysis)) - 4, 30))
    yield Text.assemble((model.plain, "bold"), plain(f" on {headline.target_text(analysis)}"))
    label = latency_label(analysis)
    yield Text.assemble(f"{label} ", (str(analysis.latency), "bold"), f" ({headline.latency_detail(analysis)})")
    yield from map(plain, generation_lines(analysis))
    for alert in analysis.alerts:
        yield _hanging("!", plain(alert, "yellow"))
    if startup := headline.startup_text(analysis):
        yield plain(startup)
    bounds = analysis.bounds[analysis.bounds["share"].fillna(0) >= 0.0005]
    if len(bounds):
        edges = np.rint(bounds["share"].cumsum().to_numpy(float) * min(width, 80)).astype(int)
        cells = zip(bounds["bound"], np.diff(edges, prepend=0), strict=True)
        yield Text.assemble(*((_BAR_CHARACTERS[bound] * count, BOUND_COLOURS[bound]) for bound, count in cells))
        yield from _legend(bounds, width, is_partial=bool(analysis.latency.incomplete))


def _legend(bounds: pd.DataFrame, width: int, *, is_partial: bool) -> list[Text]:
    """Wrapped between entries: rich would break at any space, even a no-break one."""
    entries = [
        Text.assemble((_BAR_CHARACTERS[bound], BOUND_COLOURS[bound]), f" {bound} {format_share(share)}")
        for bound, share in zip(bounds["bound"], bounds["share"], strict=True)
    ]
    if is_partial:
        entries.append(Text("(of the time that is known)"))
    lines: list[Text] = []
    for entry in entries:
        if lines and len(lines[-1]) + 2 + len(entry) <= width:
            lines[-1].append("  ").append(entry)
        else:
            lines.append(entry)
    return lines


def _finding(analysis: Analysis, rank: int, *, remedies: int | None, brief: bool = False) -> list[RenderableType]:
    finding = analysis.findings[rank]
    detail = f"{finding.detail} {headline.saving_text(analysis, finding)}".strip()
    rest = [*[plain(detail)] * bool(detail), *(plain(remedy, "italic") for remedy in finding.remedies[:remedies])]
    return [_hanging(f"{rank + 1}.", Text("\n").join([plain(finding.title, "bold"), *([] if brief else rest)]))]


def _hanging(mark: str, text: Text) -> RenderableType:
    grid = Table.grid(padding=(0, 1))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(mark, text)
    return Padding(grid, 0, expand=False)


def _module_tree(rows: pd.DataFrame, top: int, width: int) -> list[RenderableType]:
    """The costliest modules, each under its parent. One that holds nothing but one other shares that one's line."""
    only_children = rows["layers"] == rows["parent"].map(rows.set_index("module")["layers"])
    branches = rows[~rows["module"].isin(rows["parent"][only_children.fillna(False)])]
    # A module costs at least as much as any inside it, so the costliest come with all their ancestors.
    shown = branches.loc[cost(branches).sort_values(ascending=False, kind="stable").index[:top].sort_values()]
    labels, above = [], [(-1, "")]
    for module, depth in zip(shown["module"], shown["depth"], strict=True):
        above = [(level, path) for level, path in above if level < depth and module.startswith(path)]
        labels.append("  " * (len(above) - 1) + module.removeprefix(above[-1][1]).lstrip("./"))
        above.append((depth, module))
    hidden = [plain(f"{len(branches) - top:,} more: raise --top.", "dim")] if len(branches) > top else []
    if set(rows["module"]) == {UNNAMED}:
        hidden = [plain("The capture names no modules. Give the model's file beside it.", "dim")]
    return [_table(shown.assign(module=labels), "module", width), *hidden] if len(shown) else []


def _rows(rows: pd.DataFrame, label: str, top: int, width: int) -> list[RenderableType]:
    hidden = [plain(f"{len(rows) - top:,} more: raise --top.", "dim")] if len(rows) > top else []
    return [_table(rows.head(top), label, width), *hidden] if len(rows) else []


def _table(rows: pd.DataFrame, label: str, width: int) -> Table:
    def has(column: str) -> bool:
        return column in rows and bool(rows[column].notna().any())

    def cells(column: str, format: Callable[[Any], str]) -> list[Any]:
        return [cell(value, format) for value in rows[column]]

    columns: dict[str, list[Any]] = {}
    if label == "layer" and has("type"):
        columns["Type"] = [fitted("-" if pd.isna(kind) else kind, 15 if width < 100 else 22) for kind in rows["type"]]
    # The first that the rows have stands for time. Cycles summed over threads fill in where a row has no other.
    time = next(filter(has, ("duration_ns", "cycles", "work_cycles")), None)
    worked = rows.dropna(subset="work_cycles") if has("work_cycles") else None
    only_work = worked is not None and (time == "work_cycles" or worked[time].hasnans)
    per_mac = time == "work_cycles" and has("work_cycles_per_mac")
    for column, heading, format, wanted in (
        ("repeats", "Repeats", str, True),
        ("layers", "Layers", str, True),
        ("duration_ns", "Time", format_ns, True),
        ("cycles", "Cycles", "{:,}".format, time == "cycles"),
        ("work_cycles", "Thread cycles", "{:,}".format, only_work),
        ("work_cycles_per_mac", "Per 1k MACs", lambda cycles: f"{1000 * cycles:,.3g}", per_mac),
        ("share", "Share", format_share, True),
        ("busy_share", "Busy", format_share, True),
        ("wait_share", "Wait", format_share, True),
        ("mem_read_bytes", "Read", format_bytes, width >= 100 or not (has("wait_share") or per_mac)),
        ("mem_write_bytes", "Written", format_bytes, width >= 100 or not (has("share") or per_mac)),
        ("traffic_ratio", "Re-reads", "{:,.1f}x".format, not has("share")),
        ("crossing_bytes", "Crossing", format_bytes, True),
        ("macs", "MACs", format_count, width >= 110 or per_mac),
    ):
        if wanted and has(column):
            columns[heading] = cells(column, format)
    if has("bound") and label != "bound":
        suspect = rows["cause"].eq("suspect").fillna(False) if "cause" in rows else [False] * len(rows)
        columns["Bound"] = [
            Text("suspect") if s else verdict(bound) for bound, s in zip(rows["bound"], suspect, strict=True)
        ]
    used = sum(max(cell_len(str(value)) for value in (heading, *values)) + 2 for heading, values in columns.items())
    table = make_table(label.replace("_", " ").capitalize(), *columns, left=("Type", "Bound"))
    for name, *values in zip(rows[label], *columns.values(), strict=True):
        table.add_row(fitted(name, max(width - used, 12)), *values)
    return table


def _foot(analysis: Analysis, *, memory: bool) -> Iterator[RenderableType]:
    yield Text()
    if memory and (uses := list(_memory_uses(analysis))):
        yield plain(f"Memory: {'; '.join(uses)}.")
    if sources := headline.sources_text(analysis):
        yield plain(f"Numbers are {sources}.", "dim")
    for note in analysis.footnotes:
        yield plain(note, "dim")


def _memory_uses(analysis: Analysis) -> Iterator[str]:
    layers_have_bytes = analysis.layers["mem_read_bytes"].notna().any()
    for row in analysis.memory.usage.fillna({c: 0 for c in analysis.memory.usage if c.endswith("_bytes")}).itertuples():
        facts = []
        if size_bytes := row.used_bytes or row.peak_bytes:
            capacity = f" of {format_capacity(row.capacity_bytes)}" if row.capacity_bytes else ""
            facts.append(f"{format_capacity(size_bytes)}{capacity} {'used' if row.used_bytes else 'at the peak'}")
        if 0 < row.peak_bytes < 0.95 * row.used_bytes and pd.notna(row.peak_step):
            facts.append(f"{format_capacity(row.peak_bytes)} live at the peak")
        tensors = analysis.memory.at_peak[analysis.memory.at_peak["memory"] == row.memory]
        if 1 < len(tensors) <= 3 and pd.isna(row.peak_step) and not tensors["name"].hasnans:
            facts += [f"{shorten(str(t.name), 24)} {format_capacity(t.size_bytes)}" for t in tensors.itertuples()]
        if row.read_bytes and not layers_have_bytes:
            facts.append(f"{format_bytes(row.read_bytes)} read")
        if facts:
            yield f"{row.memory} {', '.join(facts)}"
