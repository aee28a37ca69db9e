"""Handing what the worker read to the parsers."""

from dataclasses import replace
from typing import Any, Protocol

import msgspec
import numpy as np

from npuprof.capture import Capture
from npuprof.collectors.base import Job
from npuprof.collectors.openvino.messages import CpuReady, Estimate, NpuReady, Run
from npuprof.parsers.openvino_cpu.counters import RunningMeans
from npuprof.parsers.openvino_cpu.graph import SourceOp, read_graph
from npuprof.parsers.openvino_cpu.tables import CpuTables
from npuprof.recording import Batch
from npuprof.targets import Memory, Target
from npuprof.units import plural


class Decoder(Protocol):
    header: Capture

    def decode(self, runs: list[Run]) -> Batch: ...


class _RunRows:
    """Makes the `runs` table, with time counted from the first run."""

    def __init__(self, job: Job) -> None:
        self._warmup, self._origin_ns = job.warmup, 0

    def of(self, runs: list[Run]) -> dict[str, Any]:
        numbers = np.array([run[:4] for run in runs], np.int64).reshape(-1, 4)
        run_id, start_ns, duration_ns, _ = numbers.T
        if runs and not self._origin_ns:
            self._origin_ns = start_ns.min()
        start_ns = np.maximum(start_ns - self._origin_ns, 0)
        return {"run_id": run_id, "warmup": run_id < self._warmup, "start_ns": start_ns, "duration_ns": duration_ns}


class CpuDecoder:
    def __init__(self, job: Job, ready: CpuReady) -> None:
        self._rows, self._graph_of_input = _RunRows(job), np.array(ready.graph_of_input)
        self._means = RunningMeans() if job.jobs == 1 else None
        graphs = [
            (read_graph(xml, "the executed graph"), msgspec.convert(ops, list[SourceOp])) for xml, ops in ready.graphs
        ]
        self._tables = CpuTables(graphs, np.bincount(self._graph_of_input), _cpu_target(ready), ready.peaks.macs_per_s)
        self._counters = self._tables.positions_in(ready.counter_names)
        notes = []
        if self._means is None:
            notes.append("With several jobs, latency is each run's own, but op times are means over the runs so far.")
        if len(graphs) > 1:
            notes.append(f"The inputs have {len(graphs)} shapes, which the layers mix. Verdicts are surest with one.")
        header = self._tables.header(job.model.name, "measured" if self._means else "derived")
        self.header = replace(header, notes=(*notes, *header.notes), tools={"openvino": ready.version}, raw=ready.raw)

    def decode(self, runs: list[Run]) -> Batch:
        means_us = np.frombuffer(b"".join(run.reading for run in runs), np.int64).reshape(len(runs), -1)
        means_us, kept = means_us[:, self._counters], np.array([run.run_id is not None for run in runs])
        recorded = [run for run in runs if run.run_id is not None]
        rows = self._rows.of(recorded)
        times = {"duration_ns": means_us * 1000}
        if self._means:
            duration_ns, error_ns = self._means.recover(np.array([run.ordinal for run in runs]), means_us)
            times = {"duration_ns": duration_ns, "duration_error_ns": error_ns}
            rows["cpu_time_ns"] = np.array([run.cpu_time_ns for run in recorded], np.int64)
        graph = self._graph_of_input[rows["run_id"] % len(self._graph_of_input)]
        return Batch(rows, self._tables.ops(rows["run_id"], graph, {name: ns[kept] for name, ns in times.items()}))


def _cpu_target(ready: CpuReady) -> Target:
    peaks = ready.peaks
    return Target(
        name="cpu",
        description=f"{ready.device}, {plural(ready.threads, 'thread')}",
        macs_per_s=peaks.macs_per_s["f32"],
        bandwidth_bytes_per_s=peaks.bandwidth_bytes_per_s["DRAM"],
        memories={
            name: Memory(False, name in peaks.capacity_bytes, peaks.capacity_bytes.get(name), bandwidth)
            for name, bandwidth in peaks.bandwidth_bytes_per_s.items()
        },
    )


class NpuDecoder:
    def __init__(self, job: Job, ready: NpuReady) -> None:
        raise NotImplementedError


def estimated_capture(job: Job, estimate: Estimate) -> Capture:
    raise NotImplementedError
