"""Each layer's traffic, set against its footprint, the memories' bandwidths and fast memory."""

import numpy as np
import pandas as pd

from npuprof.analysis.facts import Costs, Heaviest, Traffic
from npuprof.analysis.totals import floats, ratio
from npuprof.capture import Capture


def fast_memory(memories: pd.DataFrame) -> tuple[str | None, float]:
    """The name and capacity of the largest fast memory: None and NaN where unknown."""
    fast = np.flatnonzero(memories["fast"].to_numpy(bool, na_value=False))
    if not fast.size:
        return None, np.nan
    capacities = floats(memories["capacity_bytes"])
    largest = fast[np.nan_to_num(capacities[fast]).argmax()]
    return memories["memory"].iloc[largest], capacities[largest]


def _per_layer(layer: np.ndarray, values: np.ndarray, count: int, combine: np.ufunc = np.add) -> np.ndarray:
    """Combines the known values of each layer; NaN for a layer with none."""
    known = (layer >= 0) & ~np.isnan(values)
    totals = np.full(count, np.nan)
    totals[layer[known]] = 0
    combine.at(totals, layer[known], values[known])
    return totals


def _either_sum(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(first), second, first + np.nan_to_num(second))


class TrafficRows:
    """The traffic table as arrays, with each row's layer index and its memory's figures."""

    def __init__(self, capture: Capture, layers: pd.Index) -> None:
        traffic, memories = capture.traffic, capture.memories
        self.layer = layers.get_indexer(traffic["layer"].to_numpy(object, na_value=None))
        self.memory = traffic["memory"].to_numpy(object, na_value="memory")
        self.data = traffic["data"].to_numpy(object, na_value="other")
        self.read, self.written = floats(traffic["read_bytes"]), floats(traffic["write_bytes"])
        self.moved = _either_sum(self.read, self.written)
        self.useful, self.footprint = floats(traffic["useful_bytes"]), floats(traffic["footprint_bytes"])
        self.busy_cycles = floats(traffic["busy_cycles"])
        position = pd.Index(memories["memory"].to_numpy(object)).get_indexer(self.memory)
        self.bandwidth, self.fast, self.on_npu = (
            np.r_[floats(memories[column]), np.nan][position] for column in ("bandwidth_bytes_per_s", "fast", "on_npu")
        )
        self.bandwidth[self.bandwidth == 0] = np.nan  # every memory has some, so 0 means unknown
        self.outside = np.where(self.on_npu == 1, np.nan, 1)  # a factor that hides rows inside the NPU
        # A slow memory with no figure of its own shares the target's one bandwidth.
        self.shares_bandwidth = np.isnan(self.bandwidth) & (self.fast != 1) & (self.on_npu != 1)


def traffic_totals(capture: Capture, costs: Costs) -> Traffic:
    """Adds each layer's traffic. Its bytes come from the traffic table if its ops give none."""
    layers = pd.Index(costs.layer)
    rows, count = TrafficRows(capture, layers), len(layers)
    read_bytes, write_bytes = (
        pd.array(_per_layer(rows.layer, listed * rows.outside, count), dtype="Int64") if own.isna().all() else own
        for own, listed in ((costs.mem_read_bytes, rows.read), (costs.mem_write_bytes, rows.written))
    )
    moved_bytes = _either_sum(floats(read_bytes), floats(write_bytes))

    with_footprint = rows.outside * np.where(np.isnan(rows.footprint), np.nan, 1)
    footprint_bytes = _per_layer(rows.layer, rows.footprint * rows.outside, count)
    traffic_ratio = ratio(_per_layer(rows.layer, rows.moved * with_footprint, count), footprint_bytes)
    if capture.source_of("traffic.read_bytes") == "derived":  # shapes count each byte once, so they show no re-reads
        traffic_ratio = np.full(count, np.nan)

    busy_s = _busy_seconds(rows)
    memory_time_s = _per_layer(rows.layer, busy_s, count, np.maximum)
    if bandwidth := capture.target.bandwidth_bytes_per_s:
        pooled = _per_layer(rows.layer, np.where(rows.shares_bandwidth, rows.moved, 0), count)
        memory_time_s = np.fmax(memory_time_s, np.where(np.isnan(pooled), moved_bytes, pooled) / bandwidth)
    unpriced = (rows.moved > 0) & (rows.fast == 1) & np.isnan(rows.bandwidth)
    is_far = np.fmax(rows.fast, rows.on_npu) != 1
    activation_bytes, working_set_bytes = _working_sets(capture, rows, layers)
    return Traffic(
        **vars(costs) | {"mem_read_bytes": read_bytes, "mem_write_bytes": write_bytes},
        moved_bytes=moved_bytes,
        footprint_bytes=footprint_bytes,
        traffic_ratio=traffic_ratio,
        activation_bytes=activation_bytes,
        working_set_bytes=working_set_bytes,
        working_set_ratio=ratio(working_set_bytes, fast_memory(capture.memories)[1]),
        memory_time_s=memory_time_s,
        lacks_fast_bandwidth=_per_layer(rows.layer, unpriced.astype(float), count) > 0,
        top=_heaviest_rows(rows, busy_s, count, rows.moved > 0),
        top_weights=_heaviest_rows(rows, busy_s, count, is_far & (rows.data == "weights")),
        top_activations=_heaviest_rows(rows, busy_s, count, is_far & (rows.data == "activations")),
    )


def _busy_seconds(rows: TrafficRows) -> np.ndarray:
    """For each row, how long all of its layer's bytes to its memory take at that memory's peak."""
    return _per_memory(rows, rows.moved) / rows.bandwidth


def _per_memory(rows: TrafficRows, values: np.ndarray) -> np.ndarray:
    memory_codes, names = pd.factorize(rows.memory)
    pair, pairs = pd.factorize(rows.layer * len(names) + memory_codes)
    return _per_layer(pair, values, len(pairs))[pair]


def _working_sets(capture: Capture, rows: TrafficRows, layers: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Each layer's bytes of activations, and those together with its weights."""
    count, is_weights = len(layers), rows.data == "weights"
    activations = _per_layer(
        rows.layer, np.where(rows.data == "activations", rows.footprint * rows.outside, np.nan), count
    )
    # Weights that are copied from one memory to the next are the same bytes in each.
    weights = _per_layer(rows.layer, np.where(is_weights, rows.footprint, np.nan), count, np.maximum)

    tensors = capture.tensors
    owner = layers.get_indexer(tensors["layer"].to_numpy(object, na_value=None))
    size, data = floats(tensors["size_bytes"]), tensors["data"].to_numpy(object, na_value="other")
    allocated = {
        kind: _per_layer(owner, np.where(data == kind, size, np.nan), count) for kind in ("activations", "weights")
    }
    activations = np.where(np.isnan(activations), allocated["activations"], activations)
    working_set = _either_sum(activations, np.where(np.isnan(weights), allocated["weights"], weights))
    return activations, working_set


def _heaviest_rows(rows: TrafficRows, busy_s: np.ndarray, count: int, among: np.ndarray) -> Heaviest:
    """For each layer, the memory that it keeps busiest, and the kind of data that does most to keep it so."""
    if not np.isnan(rows.busy_cycles).all():
        keys = [rows.moved, rows.busy_cycles, _per_memory(rows, rows.busy_cycles)]
    else:
        keys = [rows.moved, rows.moved * (rows.fast != 1) * rows.outside, busy_s]
    order = np.lexsort([*(np.nan_to_num(key, nan=-1) for key in keys), rows.layer])
    order = order[(rows.layer[order] >= 0) & (rows.moved[order] > 0) & among[order]]
    last = order[np.diff(rows.layer[order], append=count) != 0]
    heaviest = np.full(count, -1)
    heaviest[rows.layer[last]] = last
    texts = (np.r_[values, [None]][heaviest] for values in (rows.memory, rows.data))
    numbers = (rows.moved, rows.useful, rows.footprint, np.fmax(rows.fast, rows.on_npu), rows.bandwidth)
    return Heaviest(*texts, *(np.append(values, np.nan)[heaviest] for values in numbers))
