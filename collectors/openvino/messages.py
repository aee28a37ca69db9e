"""What passes between npuprof and its worker. The worker may also send a `Note`, or an `NpuprofError` as it ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from npuprof.collectors.openvino.settings import Settings

NPU_TARGET_PREFIX = "intel-npu-"


@dataclass(frozen=True)
class Request:
    model: Path
    chip: str | None
    settings: Settings
    runs: int
    warmup: int
    jobs: int
    inputs: Sequence[Mapping[str, Any]]
    cache: Path


@dataclass(frozen=True)
class Note:
    text: str
    kept: bool = True  # in the profile; otherwise it is only shown


@dataclass(frozen=True)
class Peaks:
    """Of the CPU, on a given number of threads."""

    macs_per_s: dict[str, float]  # by precision
    bandwidth_bytes_per_s: dict[str, float]  # by memory, nearest first
    capacity_bytes: dict[str, int]  # of each cache
    was_busy: bool  # the machine, while they were measured


@dataclass(frozen=True)
class CpuReady:
    version: str
    device: str
    threads: int  # that each run has
    peaks: Peaks
    # The executed graph and the user's own ops, once for each set of input shapes.
    graphs: list[tuple[str, list[dict[str, Any]]]]
    graph_of_input: list[int]
    counter_names: list[str]  # in the order of every run's `reading`
    raw: dict[str, bytes]


@dataclass(frozen=True)
class NpuReady:
    version: str
    blob: bytes
    schedule: bytes | None  # the compiler's trace, which alone has each layer's bytes
    raw: dict[str, bytes]


@dataclass(frozen=True)
class Estimate:
    version: str
    blob: bytes
    schedule: bytes


class Run(NamedTuple):
    run_id: int | None  # None for a run that only settles the model after loading
    start_ns: int
    duration_ns: int
    cpu_time_ns: int  # of the whole process, since the run before
    ordinal: int  # runs on this load of the model, this one included
    reading: bytes  # on the CPU, each counter's mean as int64 microseconds; on the NPU, the raw buffer
