"""Handing what the worker read to the parsers."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Protocol

import msgspec
import numpy as np

from npuprof.capture import Capture
from npuprof.collectors.base import Job
from npuprof.collectors.openvino.messages import CpuReady, Estimate, NpuReady, Run
from npuprof.errors import CollectError, InputError
from npuprof.loading import parse_files
from npuprof.meminfo import combine
from npuprof.parsers.base import SourceFile
from npuprof.parsers.openvino_cpu.counters import RunningMeans
from npuprof.parsers.openvino_cpu.graph import SourceOp, read_graph
from npuprof.parsers.openvino_cpu.tables import CpuTables
from npuprof.recording import Batch
from npuprof.targets import Memory, Target
from npuprof.units import plural

_BLOB_FILE, _SCHEDULE_FILE = "model.blob", "schedule.json"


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
        self.header = _labelled(replace(header, notes=(*notes, *header.notes), raw=ready.raw), job, ready.version)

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
    def __init__(self, job: Job, ready: NpuReady, first: Run) -> None:
        from npuprof.parsers.intel.raw import RawDecoder

        if not first.reading:
            raise CollectError(
                "The NPU ran the model, but its driver wrote no raw profiling buffer. Update the driver and OpenVINO."
            )
        self._rows, self._decoder = _RunRows(job), RawDecoder(SourceFile(_BLOB_FILE, ready.blob))
        header = self._decoder.header(first.reading)
        raw = {_BLOB_FILE: ready.blob, **ready.raw}
        if ready.schedule and header.traffic.empty:
            with suppress(InputError):  # the times are good without its bytes
                files = _compiler_files(ready.blob, ready.schedule)
                header = combine(parse_files([*files, SourceFile(_buffer_name(first), first.reading)]))
                raw[_SCHEDULE_FILE] = ready.schedule
        notes = ("Latency is timed on the host. What the NPU's own clock gives is in runs.device_ns.", *header.notes)
        header = replace(header, runs=header.runs[:0], ops=header.ops[:0], notes=notes, raw=raw)
        self.header = _labelled(header, job, ready.version)

    def decode(self, runs: list[Run]) -> Batch:
        rows = self._rows.of(runs)
        on_device, ops = self._decoder.decode([run.reading for run in runs], rows["run_id"].tolist())
        rows |= {"status": on_device["status"].array, "device_ns": on_device["duration_ns"].array}
        return Batch(rows, ops, {_buffer_name(run): run.reading for run in runs if run.reading})


def estimated_capture(job: Job, estimate: Estimate) -> Capture:
    capture = combine(parse_files(_compiler_files(estimate.blob, estimate.schedule)))
    # We know both files to be this model's, so how well they matched is not news.
    notes = tuple(note for note in capture.notes if not note.startswith("The meminfo from"))
    return _labelled(replace(capture, notes=notes), job, estimate.version)


def _compiler_files(blob: bytes, schedule: bytes) -> list[SourceFile]:
    return [SourceFile(_SCHEDULE_FILE, schedule), SourceFile(_BLOB_FILE, blob)]


def _buffer_name(run: Run) -> str:
    return f"run{run.run_id}.raw.bin"


def _labelled(capture: Capture, job: Job, version: str) -> Capture:
    return replace(capture, model=job.model.name, tools={"openvino": version, **capture.tools})
