"""Each layer's arithmetic rate against its MACs per byte, under the target's roofs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from npuprof.analysis import Analysis
from npuprof.analysis.totals import floats, ratio
from npuprof.errors import InputError
from npuprof.provenance import weakest
from npuprof.reports.palette import BOUND_COLOURS, NEUTRAL
from npuprof.reports.plots import drawing
from npuprof.reports.plots.drawing import Chart, Frame, Key, MakeAxes, MissingDataError
from npuprof.reports.plots.views import bytes_by_memory
from npuprof.units import format_bytes_per_s, format_count, format_share, plural

MAX_POINTS = 2_000
_MARKERS = "osD^"  # by memory
_LABELS = 5
_SMALLEST, _LARGEST = 2.2, 13  # radii


def draw(analysis: Analysis, make_axes: MakeAxes, memory: str | None = None) -> Chart:
    layers, target = analysis.layers, analysis.capture.target
    in_cycles = layers["duration_ns"].isna().all()
    time = floats(layers["cycles"]) if in_cycles else floats(layers["duration_ns"]) / 1e9
    peak, unit = (target.macs_per_cycle, "MAC/cycle") if in_cycles else (target.peak_macs_per_s, "MAC/s")
    dots, roofs = _dots(analysis, time, memory)
    roofs = roofs.iloc[:0] if in_cycles else roofs
    if not peak and roofs.empty:
        raise MissingDataError("A roofline needs the chip's peak MAC rate or bandwidth: give --target or --bandwidth.")
    notes = _left_out(layers, dots)
    if not peak:
        notes.append("The peak MAC rate is unknown, so there is no flat roof: give a --target that states it.")
    if roofs.empty:
        notes.append(f"There is no sloping roof without the {'--clock' if in_cycles else '--bandwidth'}.")
    dots = dots.head(MAX_POINTS)
    x, y = dots["intensity"].to_numpy(), dots["rate"].to_numpy()

    ax = make_axes(Frame(drawing.TWO_THIRDS, 300, left=52))
    ridges = peak / roofs.to_numpy() if peak else np.empty(0)
    xlim = (min(x.min() / 2, ridges.min(initial=np.inf) / 5), max(x.max() * 2, ridges.max(initial=0) * 4))
    top = max(y.max(), peak or y.max() * 2)
    ax.set(xscale="log", yscale="log", xlim=xlim, ylim=(min(y.min() / 2, top / 12), top * 1.8))
    drawing.tidy(ax, "Arithmetic intensity: MACs per byte moved", f"Rate reached, {unit}", grid="both")
    for axis, (low, high) in ((ax.xaxis, xlim), (ax.yaxis, ax.get_ylim())):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 400 else (1,), numticks=12))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter(lambda value, _: format_count(value))
    _draw_roofs(ax, roofs, peak, unit, analysis.capture.ops["peak_ratio"].dropna().unique())

    weight = time[dots["layer_row"]]
    radius = np.maximum(_LARGEST * np.sqrt(weight / weight.max()) * min(1, (150 / len(dots)) ** 0.25), _SMALLEST)
    colours = drawing.bound_colours(layers)[dots["layer_row"]]
    shape, memories = pd.factorize(dots["memory"])
    keys = drawing.keys_for(BOUND_COLOURS, colours)
    for index, marker in enumerate(_MARKERS[: len(memories)]):
        own, area = shape % len(_MARKERS) == index, (2 * radius) ** 2 * (0.75 if marker in "sD" else 1)
        style = {"alpha": 0.82, "edgecolors": drawing.paper(), "linewidths": 0.6, "zorder": 3}
        ax.scatter(x[own], y[own], area[own], list(colours[own]), marker=marker, **style)
        keys.append(Key(f"bytes of {drawing.short(', '.join(memories[index :: len(_MARKERS)]), 30)}", NEUTRAL, marker))
    _label_dots(ax, x, y, radius, layers["layer"].array[dots["layer_row"].to_numpy()[:_LABELS]])

    texts = [
        f"{format_count(rate)} {unit}{f', {format_share(rate / peak)} of the peak,' if peak else ''} "
        f"at {format_count(intensity)} MACs per byte of {name}"
        for rate, intensity, name in zip(y, x, dots["memory"].tolist(), strict=True)
    ]
    used = ("macs", "cycles" if in_cycles else "duration_ns", "mem_read_bytes")
    source = weakest(*(analysis.provenance.get(f"layers.{column}") for column in used))
    return Chart(ax, "Roofline", source, keys, notes, [drawing.points(x, y, radius, dots["layer_row"].array, texts)])


def _dots(analysis: Analysis, time: np.ndarray, memory: str | None) -> tuple[pd.DataFrame, pd.Series]:
    """A row per layer, longest first, against the memory that it keeps busiest; and the bandwidth of each memory."""
    macs, pairs = floats(analysis.layers["macs"]), bytes_by_memory(analysis)
    if memory is not None and len(pairs):
        if memory not in (known := pairs["memory"].unique().tolist()):
            raise InputError(f"No layer moves bytes to {memory!r}. Choose from {', '.join(known)}.")
        pairs = pairs[pairs["memory"] == memory]
    lacking = {"MAC count": not (macs > 0).any(), "bytes": pairs.empty, "time": not (time > 0).any()}
    dots = pairs.sort_values(["busy_s", "on_npu", "moved_bytes"], ascending=[False, True, False])
    dots = dots.drop_duplicates("layer_row")
    row = dots["layer_row"].to_numpy()
    dots = dots.assign(intensity=macs[row] / dots["moved_bytes"], rate=ratio(macs, time)[row], time=time[row])
    dots = dots[dots["rate"] > 0].sort_values("time", ascending=False, kind="stable")
    if dots.empty:
        needs = [what for what, lacks in lacking.items() if lacks] or list(lacking)
        raise MissingDataError(f"A roofline needs each layer's {' and '.join(needs)}.")
    return dots, pairs.groupby("memory")["bandwidth"].first().dropna().nlargest(len(_MARKERS))


def _left_out(layers: pd.DataFrame, dots: pd.DataFrame) -> list[str]:
    notes, share = [], layers["share"].fillna(0).to_numpy(float)
    for rows, why in (
        (np.setdiff1d(np.arange(len(layers)), dots["layer_row"]), "with no MACs, bytes or time"),
        (dots["layer_row"].to_numpy()[MAX_POINTS:], f"shorter than these {MAX_POINTS:,}"),
    ):
        if len(rows):
            notes.append(
                f"Not drawn: {plural(len(rows), 'layer')} {why} ({format_share(share[rows].sum())} of the time)."
            )
    return notes


def _draw_roofs(ax: Axes, roofs: pd.Series, peak: float | None, unit: str, peak_ratios: np.ndarray) -> None:
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    line = {"color": drawing.ink(), "linewidth": 1.2, "alpha": 0.75}
    width, height = drawing.axes_size(ax)
    angle = np.degrees(np.arctan2(height / np.log(top / bottom), width / np.log(right / left)))
    previous = np.inf
    for name, bandwidth in roofs.items():
        first, last = max(left, bottom / bandwidth), min((peak or top) / bandwidth, right)
        if first < last:
            ax.plot([first, last], [first * bandwidth, last * bandwidth], **line)
            at, below = first * (last / first) ** 0.08, previous / bandwidth < 1.6
            away = np.array([-np.sin(np.radians(angle)), np.cos(np.radians(angle))]) * (-8 if below else 7)
            text = f"{drawing.short(name, 20)} {format_bytes_per_s(bandwidth)}"
            drawing.write(ax, text, at, at * bandwidth, *away, rotation=angle, rotation_mode="anchor", weight="bold")
            previous = bandwidth
    if peak:
        for part in sorted({1.0, *peak_ratios[:3]}):
            first = peak * part / roofs.max() if len(roofs) else left
            ax.plot([first, right], [peak * part] * 2, linestyle="-" if part == 1 else "--", **line)
            text = f"{'Peak' if part == 1 else 'At another precision,'} {format_count(peak * part)} {unit}"
            drawing.write(ax, text, right, peak * part, -2, 7, ha="right", weight="bold" if part == 1 else "normal")
        if len(roofs):
            across = np.array([left, max(peak / roofs.max(), left), right])
            ax.fill_between(across, bottom, np.minimum(across * roofs.max(), peak), color=NEUTRAL, alpha=0.07, lw=0)


def _label_dots(ax: Axes, x: np.ndarray, y: np.ndarray, radius: np.ndarray, names: pd.Series) -> None:
    """The longest layers are named, each on the first side where its name covers nothing."""
    centres = (ax.transData.transform(np.c_[x, y]) - ax.bbox.p0) * 72 / ax.figure.dpi
    taken = np.c_[centres - radius[:, None], centres + radius[:, None]]
    for dot, name in enumerate(drawing.short(name, 20) for name in names):
        half = np.array([drawing.text_width(name) * 0.45, 5])
        for side in ((1, 0), (0, -1), (-1, 0), (0.8, -0.9), (0, 1)):
            middle = centres[dot] + np.array(side) * (half + radius[dot] + 2)
            low, high = middle - half, middle + half
            covers = ((taken[:, :2] < high) & (taken[:, 2:] > low)).all(axis=1)
            covers[dot] = False
            if not covers.any() and (low > 0).all() and (high < drawing.axes_size(ax)).all():
                taken = np.r_[taken, [np.r_[low, high]]]
                align = {1: "left", 0: "center", -1: "right"}[int(np.sign(side[0]))]
                shift = middle - centres[dot] - [np.sign(side[0]) * half[0], 0]
                drawing.write(ax, name, x[dot], y[dot], *shift, ha=align, alpha=0.85, zorder=4)
                break
