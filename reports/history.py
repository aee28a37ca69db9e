"""The rows of `summarize`, in the terminal and as a trend plot."""

from typing import TYPE_CHECKING

import pandas as pd

from npuprof.errors import InputError
from npuprof.reports.console import cell
from npuprof.reports.document import Document, Table
from npuprof.support.text import printable, shorten
from npuprof.support.units import format_bytes, format_ns, format_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_SERIES = 10


def history_document(summary: pd.DataFrame) -> Document:
    """A row for each profile."""
    rows = []
    for row in summary.itertuples():
        latency = cell(row.cycles, "{:,} cy".format) if pd.isna(row.duration_ns) else format_ns(row.duration_ns)
        rows.append(
            (
                cell(row.created, "{:%Y-%m-%d %H:%M}".format),
                row.model,
                cell(row.target, str),
                f">{latency}" if row.incomplete and latency != "-" else latency,
                cell(row.provenance, str),
                cell(row.wait_share, format_share),
                cell(row.mem_read_bytes, format_bytes),
            )
        )
    headings = ("Captured (UTC)", "Model", "Target", "Latency", "Source", "Wait", "Read")
    return Document("", [Table(rows, headings, numbers=(0, 3, 5, 6))])


def plot_trend(summary: pd.DataFrame, ax: "Axes | None" = None) -> "Figure":
    """Latency by date: a line per model, target and provenance, with each capture's 5-95% range."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
    from matplotlib.figure import Figure

    from npuprof.reports.plots import new_figure

    in_ns = summary["duration_ns"].notna().any()
    column, scale = ("duration_ns", 1e-6) if in_ns else ("cycles", 1)
    rows = summary.dropna(subset=[column, "created"])
    if rows.empty:
        raise InputError("None of these is a saved profile with a latency, so there is no trend to plot.")
    ax = ax or new_figure(figsize=(8, 4), layout="constrained").subplots()
    series = list(rows.groupby(["model", "target", "provenance"], dropna=False, sort=False))
    lines, labels = [], []
    for (model, target, provenance), own in series[:MAX_SERIES]:
        lines += ax.plot(own["created"], own[column] * scale, "o--" if provenance == "estimated" else "o-")
        labels.append(printable(f"{shorten(model, 40)} on {shorten(cell(target, str), 30)} ({provenance})"))
        spread = own.dropna(subset=["duration_p05_ns"])
        ranges = (spread[f"duration_{edge}_ns"].to_numpy(float) * scale for edge in ("p05", "p95"))
        ax.vlines(spread["created"], *ranges, color=lines[-1].get_color(), alpha=0.4)
    title = f"The first {MAX_SERIES} of {len(series)} series" if len(series) > MAX_SERIES else None
    for text in ax.legend(lines, labels, frameon=False, title=title).get_texts():
        text.set_parse_math(False)
    ax.xaxis.set_major_locator(locator := AutoDateLocator())
    ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    ax.set(
        xlabel="Captured (UTC)",
        ylabel=f"Median latency ({'ms' if in_ns else 'cycles'})",
        ylim=(0, ax.get_ylim()[1] * 1.1),
    )
    ax.spines[["top", "right"]].set_visible(False)
    assert isinstance(ax.figure, Figure)
    return ax.figure
