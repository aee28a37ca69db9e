"""What each layer costs in one inference: the numbers that verdicts are reached from."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from npuprof.analysis.attribution import Attribution, union_parts
from npuprof.analysis.facts import Costs
from npuprof.analysis.sample import Picker, Sample
from npuprof.capture import Capture

_DESCRIBED = (
    "op_class",
    "engine",
    "engine_class",
    "shape",
    "fused",
    "precision",
    "model_precision",
    "module",
    "partition",
)


def floats(values: Any) -> np.ndarray:
    """A column as plain floats, with NaN for unknown."""
    return values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """NaN where it has no meaning."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.greater(denominator, 0), np.divide(numerator, denominator), np.nan)


def layer_totals(capture: Capture, sample: Sample, time: Attribution | None) -> Costs:
    """Each layer's time, shares and counts."""
    counted = ("mem_read_bytes", "mem_write_bytes", "macs", "vector_ops", "work_cycles", "crossing_bytes")
    times, shares = _times(capture, sample, time), _shares(sample, time)
    return Costs(
        layer=sample.layer_names.to_numpy(object),
        has_compute=sample.layer_has(sample.has_label("kind", "compute")),
        has_transfer=sample.layer_has(sample.has_label("kind", "transfer")),
        has_host=sample.layer_has(sample.has_label("kind", "host")),
        **_descriptions(sample, time),
        is_partly_timed=_is_partly_timed(sample, time),
        overlap_ratio=_overlap_ratio(sample, time),
        usual_share=_usual_share(sample, time, shares["share"], times),
        **shares,
        **_vendor_split(sample),
        **{column: sample.mean_per_run(sample.counts(column)) for column in counted},
        **times,
    )


def _is_partly_timed(sample: Sample, time: Attribution | None) -> np.ndarray:
    if time is None or time.elapsed.known is None or (macs := sample.counts("macs")) is None:
        return np.zeros(sample.layer_count, bool)
    layer, known = sample.layer[sample.head], time.elapsed.known[sample.head]
    timed, untimed_macs = (
        np.bincount(layer, w, sample.layer_count) for w in (known, ~known * macs.values[sample.head])
    )
    return (timed > 0) & (untimed_macs > 0)


def _overlap_ratio(sample: Sample, time: Attribution | None) -> np.ndarray:
    """How long each layer computes over the time that it is given, in the first run; 1 at least."""
    if time is None or time.is_serial or time.start is None:
        return np.ones(sample.layer_count)
    is_compute = sample.has_label("kind", "compute", among=sample.head)
    given = np.bincount(sample.layer[sample.head], time.attributed.values[sample.head], sample.layer_count)
    return np.fmax(ratio(_union_by_layer(sample, time.start, time.elapsed.values, is_compute), given), 1)


def _union_by_layer(sample: Sample, start: np.ndarray, elapsed: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each layer, the time in the first run during which any of these ops of its runs."""
    head = sample.head
    group = sample.run[head].astype(np.int64) * sample.layer_count + sample.layer[head]
    return np.bincount(sample.layer[head], union_parts(group, start[head], elapsed[head] * among[head]))


def _usual_share(sample: Sample, time: Attribution | None, share: np.ndarray, times: dict[str, Any]) -> np.ndarray:
    """A share is a mean over runs, so one long hold-up can inflate it. The median time is safe from that."""
    if time is None or sample.run_count < 2:
        return share
    medians = floats(times["duration_ns" if time.unit == "ns" else "cycles"])
    return np.minimum(share, np.nan_to_num(ratio(medians, np.median(time.run_total)), nan=np.inf))


def _descriptions(sample: Sample, time: Attribution | None) -> dict[str, np.ndarray]:
    """A layer is described by its longest op that does work."""
    layer = sample.layer[sample.head]
    is_work = sample.has_label("kind", "compute", "host", among=sample.head)
    weight = np.where(is_work, time.elapsed.values[sample.head] if time else 0, -1)
    longest = np.full(sample.layer_count, -1, np.int64)
    np.maximum.at(longest, layer, weight)
    candidates = np.flatnonzero(weight == longest[layer])
    lead = np.full(sample.layer_count, sample.op_count)
    np.minimum.at(lead, layer[candidates], candidates)

    def text(column: str) -> np.ndarray:
        if column not in sample.ops:
            return np.full(sample.layer_count, None, object)
        return sample.pick(column, lead).to_numpy(object, na_value=None)

    layer_type = text("layer_type")
    peak_ratio = sample.pick("peak_ratio", lead).to_numpy(float, na_value=1.0)
    reasons = np.full(sample.layer_count, None, object)
    explained = np.flatnonzero(sample.codes("fallback_reason") >= 0)
    reasons[sample.layer[explained]] = sample.pick("fallback_reason", explained).to_numpy(object)
    return {
        "type": np.where(pd.isna(layer_type), text("type"), layer_type),
        **{column: text(column) for column in _DESCRIBED},
        "fallback_reason": reasons,
        "cores": sample.pick("cores", lead),
        "peak_ratio": np.where(peak_ratio > 0, peak_ratio, np.nan),
    }


def _times(capture: Capture, sample: Sample, time: Attribution | None) -> dict[str, np.ndarray]:
    cycles = sample.counts("cycles")
    if time is None:
        spreads = sample.spread_per_run(None), sample.spread_per_run(cycles)
    elif time.unit == "cycles":
        given, clock_hz = time.attributed, capture.target.clock_hz
        in_ns = sample.spread_per_run(given, lambda pick: pick(given.values) * (1e9 / clock_hz)) if clock_hz else None
        spreads = in_ns or sample.spread_per_run(None), sample.spread_per_run(given)
    else:
        scaled = partial(_attributed_part, time, cycles.values) if cycles and not time.is_serial else None
        spreads = sample.spread_per_run(time.attributed), sample.spread_per_run(cycles, scaled)
    names = ("duration_p05_ns", "duration_ns", "duration_p95_ns", "cycles_p05", "cycles", "cycles_p95")
    return dict(zip(names, (*spreads[0], *spreads[1]), strict=True))


def _attributed_part(time: Attribution, cycles: np.ndarray, pick: Picker) -> np.ndarray:
    """An op keeps the same part of its cycles as of its time."""
    return pick(time.attributed.values) / np.maximum(pick(time.elapsed.values), 1.0) * pick(cycles)


def _shares(sample: Sample, time: Attribution | None) -> dict[str, np.ndarray]:
    unknown = np.full(sample.layer_count, np.nan)
    shares = dict.fromkeys(("share", "vector_share", "exposed_share", "exposed_part", "transfer_time"), unknown)
    if time is None:
        return shares
    timed = np.where(sample.layer_has(time.attributed.known), 1, np.nan)
    shares["share"] = sample.by_layer(time.share) * timed
    if (is_vector := sample.has_label("engine_class", "vector")).any():
        shares["vector_share"] = sample.by_layer(time.share, only=is_vector)
    # Copies made by the host say nothing of what the NPU waits for.
    is_dma = sample.has_label("kind", "transfer")
    is_dma[sample.has_label("engine_class", "cpu")] = False
    if time.shows_overlap and is_dma.any():
        transfer_time = sample.by_layer(time.elapsed.values, only=is_dma) * _unshared_part(sample, time, is_dma)
        shares["exposed_share"] = sample.by_layer(time.share, only=is_dma) * timed
        shares["exposed_part"] = ratio(sample.by_layer(time.attributed.values, only=is_dma), transfer_time)
        shares["transfer_time"] = transfer_time / sample.run_count
    return shares


def _unshared_part(sample: Sample, time: Attribution, is_dma: np.ndarray) -> np.ndarray | float:
    """Ports can move a layer's data together: the union of its transfers over their sum, in the first run."""
    if time.start is None:
        return 1.0
    summed = np.bincount(sample.layer[sample.head], time.elapsed.values[sample.head] * is_dma[sample.head])
    return np.nan_to_num(ratio(_union_by_layer(sample, time.start, time.elapsed.values, is_dma), summed), nan=1)


def _vendor_split(sample: Sample) -> dict[str, np.ndarray]:
    """Cycles in all, and cycles that are not compute, over the ops that give both."""
    compute = sample.counts("compute_cycles")
    cycles = compute and sample.counts("cycles")
    if not (compute and cycles):
        return dict.fromkeys(("split_cycles", "stall_cycles"), np.full(sample.layer_count, np.nan))
    known = np.ones(sample.op_count, bool)
    for counts in (compute, cycles):
        known &= True if counts.known is None else counts.known
    scale = np.where(sample.layer_has(known), 1 / sample.run_count, np.nan)
    return {
        "split_cycles": sample.by_layer(cycles.values, only=known) * scale,
        "stall_cycles": sample.by_layer(np.maximum(cycles.values - compute.values, 0), only=known) * scale,
    }


def moved_bytes(layers: pd.DataFrame) -> pd.Series:
    """Each row's bytes read and written, where either is known."""
    return layers["mem_read_bytes"].add(layers["mem_write_bytes"], fill_value=0)
