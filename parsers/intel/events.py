"""Decoding the Trace Event JSON that Intel's decoder and compiler write."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.intel.batching import MAX_BATCH
from npuprof.parsers.kit.chrome_trace import POOL, ChromeTrace, labels_of
from npuprof.parsers.kit.columns import per_label, relabel, to_counts, to_labels

_UNITS = {"DMA": "DMA", "DPU": "DPU", "Shave": "SHAVE", "SW": "SHAVE", "M2I": "M2I"}
_CLUSTER = re.compile(r"Cluster \((\d{1,3})\)")
_WHOLE_NUMBER = re.compile(r" *-?[0-9]{1,20} *")
_TEXT_ARGS = {
    "source": "Source memory:",
    "destination": "Destination memory:",
    "input_shape": "Input tensor shape",
    "output_shape": "Output tensor shape",
    "input_strides": "Input tensor strides",
    "output_strides": "Output tensor strides",
    "operands": "Input tensors",
}
_COUNTER_ARGS = {"active_cycles": "Active cycles", "stall_cycles": "Stall cycles"}
_OTHER_ARGS = {"title": "name", "out_start": "outStart", "out_end": "outEnd", "lsu_stalls": "LSU0 stalls"}
_ARGS = _TEXT_ARGS | _COUNTER_ARGS | _OTHER_ARGS
# The fields of the event that are kept, then those of its args.
_TASK_FIELDS = ("name", "cat", "ts", "dur", "pid", "tid"), (*_TEXT_ARGS, *_COUNTER_ARGS, "lsu_stalls")
_VARIANT_FIELDS = ("name", "ts", "pid"), ("out_start", "out_end")
_TOTALS = {"DMA": "Sum of DMA task durations", "DPU": "Sum of DPU task durations", "SHAVE": "Sum of SW task durations"}


class _Workpoint(msgspec.Struct):
    freq: float = 0
    status: str = "UNKNOWN"


class Compile(msgspec.Struct, frozen=True):
    """What a schedule does not say of its own compile. `npuprof run` adds it to the file that it keeps."""

    chip: str | None = None
    batch: Annotated[int, msgspec.Meta(ge=1, le=MAX_BATCH)] = 1


def with_compile(schedule: bytes, facts: Compile) -> bytes:
    """The schedule trace with these facts as its first key. Trace viewers pass over keys that they do not know."""
    return schedule.replace(b"{", b'{"npuprof": %s,' % msgspec.json.encode(facts), 1)


class _File(msgspec.Struct, rename="camel"):
    trace_events: list[msgspec.Raw]
    task_statistics: dict[str, float] = {}
    workpoint: _Workpoint = msgspec.field(default_factory=_Workpoint)
    npuprof: Compile = Compile()


@dataclass(frozen=True, eq=False)
class Trace:
    """One run, with its tasks in the file's order."""

    file_name: str
    tasks: dict[str, Any]  # what `describe` takes
    measured: dict[str, Any]  # starts, durations and counters
    duration_ns: int
    status: str | None  # of the clock; None in a text report, like the next two
    clock_mhz: float
    has_lsu_counters: bool | None  # as on the 4000 and later
    compile: Compile = Compile()  # noqa: RUF009 - it is frozen

    @property
    def is_schedule(self) -> bool:
        """Whether the compiler's cost model made it, and not a device."""
        return self.status == "SIM"

    @property
    def clock_hz(self) -> float:
        """The DPU's clock, or NaN if it was not steady."""
        return self.clock_mhz * 1e6 if self.status in ("OK", "SIM") and 0 < self.clock_mhz < 1e5 else math.nan


def read_trace(file: SourceFile) -> Trace:
    """The tasks of one JSON file, checked against its own totals."""
    trace = ChromeTrace(file, "a whole Intel NPU trace", "Copy or capture it again.", args=_ARGS, shape=_File)
    content = trace.content if isinstance(trace.content, _File) else _File([])
    events, variants, titles = _read_events(trace)
    if not len(events):
        raise InputError(
            f"{file.name} holds no DMA, DPU or SHAVE tasks. Compile with PERF_COUNT=YES and capture again."
        )
    start_us, duration_us, process = (events[field].to_numpy() for field in ("ts", "dur", "pid"))
    if not ((start_us >= 0) & (duration_us >= 0)).all():
        raise InputError(f"{file.name} has a task whose start or duration is missing or negative. Capture it again.")
    names, unit = labels_of(events["name"]), relabel(labels_of(events["cat"]), _UNITS.get)
    _check_totals(file.name, content.task_statistics, unit, duration_us)
    tasks = {
        "name": names,
        "unit": unit,
        **_engines(unit, process, events["tid"].to_numpy(), titles),
        **{field: labels_of(events[field]) for field in _TEXT_ARGS},
        "output_elements": _output_elements(names, process, start_us, variants),
    }
    measured = {"start_ns": to_counts(start_us * 1000), "duration_ns": to_counts(duration_us * 1000)}
    for field in _COUNTER_ARGS:
        if events[field].null_count < len(events):
            measured[field] = to_counts(per_label(labels_of(events[field]), _number))
    return Trace(
        file.name,
        tasks,
        measured,
        duration_ns=int((measured["start_ns"] + measured["duration_ns"]).max()),
        status=content.workpoint.status.upper(),
        clock_mhz=content.workpoint.freq,
        has_lsu_counters=events["lsu_stalls"].null_count < len(events),
        compile=content.npuprof,
    )


def _read_events(trace: ChromeTrace) -> tuple[pa.Table, pa.Table, dict[tuple[int, int | None], str]]:
    """The tasks, the DPU variants, and the names of processes and threads. Layer summaries are left out."""
    tasks, variants, titles = [], [], {}
    for events in trace.batches():
        for event in [event for event in events if event.ph == "M" and event.args.title]:
            titles[event.pid, event.tid if event.name == "thread_name" else None] = event.args.title
        own_tasks, own_variants = _split_variants([e for e in events if e.cat in _UNITS and e.ph == "X"])
        tasks.append(trace.table(own_tasks, *_TASK_FIELDS))
        variants.append(trace.table(own_variants, *_VARIANT_FIELDS))
    return pa.concat_tables(tasks), pa.concat_tables(variants), titles


def _split_variants(events: list[Any]) -> tuple[list[Any], list[Any]]:
    """The tasks, and the variants under the names of their tasks."""
    tasks, variants = [], []
    for event in events:
        task_name, _, number = event.name.rpartition("/variant_")
        if task_name and number.isdigit():
            event.name = task_name
            variants.append(event)
        else:
            tasks.append(event)
    return tasks, variants


def _check_totals(file_name: str, statistics: dict[str, float], unit: pd.Categorical, duration_us: np.ndarray) -> None:
    """A file that lost some of its lines is still JSON, and would pass for a faster model."""
    for name, key in _TOTALS.items():
        own_us = duration_us[unit == name]
        if key in statistics and abs(own_us.sum() - statistics[key]) > 0.001 * (len(own_us) + 1):
            raise InputError(
                f"{file_name} is not as it was written: its {name} tasks add up to {own_us.sum():,.3f} us, "
                f"but its own statistics say {statistics[key]:,.3f} us. Use the unedited file."
            )


def _engines(
    unit: pd.Categorical, process: np.ndarray, thread: np.ndarray, titles: dict[tuple[int, int | None], str]
) -> dict[str, Any]:
    key = unit.codes.astype(np.int64)
    for ids in (process, thread):
        codes, distinct = pd.factorize(ids, sort=True)
        key = key * len(distinct) + codes
    _, firsts, lane = np.unique(key, return_index=True, return_inverse=True)
    engines, tiles = [], []
    for code, pid, tid in zip(unit.codes[firsts], process[firsts].tolist(), thread[firsts].tolist(), strict=True):
        name, cluster = unit.categories[code], _CLUSTER.fullmatch(titles.get((pid, None), ""))
        engines.append(f"{name} {cluster[1]}" if cluster else titles.get((pid, tid), name))
        tiles.append(float(cluster[1]) if cluster else np.nan)
    return {"engine": to_labels(engines)[lane], "tile": np.array(tiles)[lane]}


def _output_elements(
    names: pd.Categorical, process: np.ndarray, start_us: np.ndarray, variants: pa.Table
) -> np.ndarray:
    """From its variants, since a task's output shape can be that of all tiles together."""
    if not len(variants):
        return np.full(len(names), np.nan)
    first, last = (per_label(labels_of(variants[field]), _corner, (np.nan,) * 3) for field in ("out_start", "out_end"))
    known = pa.array(names.categories.array, pa.large_string())
    name = pc.index_in(variants["name"], known, memory_pool=POOL).fill_null(-1).to_numpy()
    # Names are not unique, so a variant belongs to the last task of its name to start on its tile.
    tasks = pd.DataFrame({"key": _key(names.codes, process, len(names)), "start": start_us, "task": range(len(names))})
    pieces = pd.DataFrame(
        {
            "key": _key(name, variants["pid"].to_numpy(), len(names)),
            "start": np.nan_to_num(variants["ts"].to_numpy()),
            "corner": labels_of(variants["out_start"]).codes,
            "elements": (last - first + 1).clip(0).prod(axis=1),
        }
    )
    tasks = tasks[tasks["key"].isin(pieces["key"])]
    owned = pd.merge_asof(*(f.sort_values("start", kind="stable") for f in (pieces, tasks)), on="start", by="key")
    # The compiler can put a tiny variant before the real one, at the same corner. Its outputs must not count twice.
    elements = owned.groupby(["task", "corner"])["elements"].max().groupby("task").sum(min_count=1)
    return elements.reindex(np.arange(len(names), dtype=float)).to_numpy()


def _key(name: np.ndarray, process: np.ndarray, name_count: int) -> np.ndarray:
    return process.clip(0, 2**20).astype(np.int64) * (name_count + 1) + name


def _number(text: str) -> float:
    if not _WHOLE_NUMBER.fullmatch(text):
        raise InputError(f"The trace has {text[:40]!r} where a whole number belongs. Use the unedited file.")
    return float(text)


def _corner(text: str) -> tuple[float, ...]:
    corner = tuple(map(_number, text.strip("[]").split(",")))
    return corner if len(corner) == 3 else (np.nan,) * 3
