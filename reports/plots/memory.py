"""One memory's tensors by address and lifetime, with the bytes live, the peak and the capacity."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MultipleLocator

from npuprof.analysis import Analysis
from npuprof.analysis.totals import floats
from npuprof.errors import InputError
from npuprof.reports.palette import DATA_COLOURS, NEUTRAL
from npuprof.reports.plots import drawing
from npuprof.reports.plots.drawing import Chart, Frame, Key, MakeAxes, MissingDataError
from npuprof.reports.plots.views import layer_rows
from npuprof.units import format_capacity, format_share

MAX_TENSORS = 4_000
_CAPACITY_IN_VIEW = 2.5  # times what is used; further up, the capacity would flatten the map


def mapped_memories(analysis: Analysis) -> list[str]:
    """Those whose tensors have lifetimes or addresses: fast ones first, then the fullest."""
    usage, tensors = analysis.memory.usage, analysis.capture.tensors
    placed = tensors["memory"][tensors["address"].notna()].fillna("memory")
    usage = usage[(usage["peak_bytes"].fillna(0) > 0) & (usage["peak_step"].notna() | usage["memory"].isin(placed))]
    usage = usage.assign(fast=usage["fast"].fillna(False))
    return usage.sort_values(["fast", "peak_bytes"], ascending=False)["memory"].tolist()


def draw(analysis: Analysis, make_axes: MakeAxes, memory: str | None = None) -> Chart:
    known = mapped_memories(analysis)
    if not known:
        raise MissingDataError("A memory map needs the compiler's meminfo, with tensors' lifetimes or addresses.")
    memory = known[0] if memory is None else memory
    if memory not in known:
        raise InputError(f"There is no map of {memory!r}. Choose from {', '.join(known)}.")
    usage = analysis.memory.usage.set_index("memory").loc[memory]
    live = analysis.memory.live[analysis.memory.live["memory"] == memory]
    steps, live_bytes = (live[column].to_numpy(float) for column in ("step", "live_bytes"))
    span = (steps[0], max(steps[-1], steps[0] + 1)) if len(steps) else (0, 1)
    tensors = analysis.capture.tensors
    tensors = tensors[(tensors["memory"].fillna("memory") == memory) & (tensors["size_bytes"].fillna(0) > 0)]
    notes: list[str] = []
    placed, shapes = _placed(analysis, tensors, span, notes)

    peak_bytes, capacity_bytes = usage["peak_bytes"], usage["capacity_bytes"]
    top = max(peak_bytes, shapes["y1"].max() if len(shapes) else 0)
    in_view = pd.notna(capacity_bytes) and 0 < capacity_bytes <= _CAPACITY_IN_VIEW * top
    top = max(top, capacity_bytes) if in_view else top
    ax = make_axes(Frame(drawing.TWO_THIRDS, 220, left=66, top=16))
    ax.set(xlim=span, ylim=(0, 1.04 * top))
    xlabel = "Step in the compiler's schedule (an order, not a time)" if len(steps) else "Resident throughout"
    drawing.tidy(ax, xlabel, "Address" if len(shapes) else "Bytes live", grid="y")
    drawing.number_ticks(ax.xaxis, "{:,.0f}".format, 8)
    ax.yaxis.set_major_locator(MultipleLocator(2 ** max(np.ceil(np.log2(top / 6)), 0)))
    ax.yaxis.set_major_formatter(lambda size, _: format_capacity(size))
    drawing.fill(ax, shapes, gap_y=True)
    drawing.label_boxes(ax, shapes, placed["name"].to_numpy(object, na_value=""))
    keys = drawing.keys_for(DATA_COLOURS, shapes["colour"]) or [Key("tensor", NEUTRAL)] * bool(len(shapes))

    if len(steps):
        ax.step(steps, live_bytes, where="post", color=drawing.ink(), linewidth=1)
        if shapes.empty:
            ax.fill_between(steps, live_bytes, step="post", color=NEUTRAL, alpha=0.3, linewidth=0)
        keys.append(Key("bytes live", None, "line"))
        at = usage["peak_step"] + 0.5
        full = (
            ""
            if pd.isna(capacity_bytes) or not capacity_bytes
            else f", {format_share(peak_bytes / capacity_bytes)} full"
        )
        ax.axvline(at, color=drawing.ink(), linewidth=0.8, linestyle=":")
        ax.plot(at, peak_bytes, "o", color=drawing.ink(), markersize=4, clip_on=False)
        side = ("left", "center", "center", "center", "right")[min(int(5 * (at - span[0]) / (span[1] - span[0])), 4)]
        drawing.write(ax, f"Peak {format_capacity(peak_bytes)}{full}", at, 1.04 * top, 0, 8, ha=side, weight="bold")
    else:
        ax.set_xticks([])
    if in_view:
        ax.axhline(capacity_bytes, color=drawing.ink(), linewidth=1.2, linestyle=(0, (5, 3)))
        keys.append(Key(f"capacity, {format_capacity(capacity_bytes)}", None, "dashes"))
    elif pd.notna(capacity_bytes):
        notes.append(f"The capacity, {format_capacity(capacity_bytes)}, is far above the chart.")
    title = f"Memory map of {drawing.short(memory, 40)}"
    return Chart(ax, title, analysis.provenance.get("tensors.size_bytes"), keys, notes, [shapes])


def _placed(
    analysis: Analysis, tensors: pd.DataFrame, span: tuple[float, float], notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The tensors that have an address, and their boxes."""
    placed = tensors[tensors["address"].notna()]
    if placed.empty:
        notes.append("The source gives no addresses, so only the bytes live are drawn.")
    elif len(placed) < len(tensors):
        notes.append(f"Counted as live, but not drawn, for want of an address: {len(tensors) - len(placed):,}.")
    if len(placed) > MAX_TENSORS:
        notes.append(f"Drawn: the {MAX_TENSORS:,} largest of {len(placed):,} tensors.")
    placed = placed.sort_values("size_bytes", ascending=False, kind="stable").head(MAX_TENSORS)
    size, address = floats(placed["size_bytes"]), floats(placed["address"])
    region, regions = pd.factorize(placed["region"].fillna("")) if "region" in placed else (np.zeros(len(size)), [""])
    low, floor = address.copy(), 0.0
    for members in (region == index for index in range(len(regions) if len(size) else 0)):
        base, end = address[members].min(), (address + size)[members].max()
        base = base if base > end - base else 0  # a bus address, far from zero
        low[members] += floor - base
        floor += end - base
        if base and len(regions) == 1:
            notes.append(f"Addresses count from {int(base):#x}.")
    if len(regions) > 1:
        notes.append(f"Regions are stacked, from the bottom: {drawing.short(', '.join(regions), 80)}.")
    begin = np.nan_to_num(floats(placed["first_step"]), nan=span[0])
    end = np.nan_to_num(floats(placed["last_step"]) + 1, nan=span[1])
    texts = [
        f"{drawing.short(name, 60)}: {format_capacity(amount)} at {int(where):#x}"
        for name, amount, where in zip(placed["name"].fillna("tensor").tolist(), size, address, strict=True)
    ]
    colours = [DATA_COLOURS.get(kind, NEUTRAL) for kind in placed["data"].fillna("").tolist()]
    return placed, drawing.boxes(begin, end, low, low + size, colours, layer_rows(analysis, placed["layer"]), texts)
