"""A capture from start to end: build the binding, run the model in the child, and record each run's buffer."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from npuprof.capture import Capture, conform_runs
from npuprof.collectors.base import Job
from npuprof.collectors.trinity.building import build_binding
from npuprof.collectors.trinity.messages import RETAINED_RUNS, Finished, Plan, ProfilingOffError, Ready, Source
from npuprof.collectors.trinity.process import Child, start_child
from npuprof.collectors.trinity.switch import profiling_on
from npuprof.errors import CollectError, InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.trinity import buffers, driver
from npuprof.parsers.trinity.layers import OtherModelError
from npuprof.parsers.trinity.library import Layout
from npuprof.parsers.trinity.model import Model, read_model
from npuprof.parsers.trinity.run_log import Run, RunLog, Setup
from npuprof.progress import remark
from npuprof.recording import Batch, Recorder
from npuprof.units import plural

_Item = tuple[int, Run, bytes]  # a run's place in the order of submission, the run, and its buffer


def collect(job: Job, recorder: Recorder) -> None:
    if job.jobs > RETAINED_RUNS:
        raise InputError(f"The driver keeps only {RETAINED_RUNS} runs' profiles, so --jobs cannot be more than that.")
    session = _Session(job, recorder)
    try:
        session.capture()
    except ProfilingOffError:
        with profiling_on(job.settings):
            try:
                session.capture(buffer_bytes=job.settings.profile_buffer)
            except ProfilingOffError:
                raise CollectError(
                    "The driver keeps no profile, even with profiling switched on. If the kernel log (dmesg) says "
                    "that it could not allocate the buffer, ask for less with --set profile_buffer=1MiB."
                ) from None


class _Session:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        self._job, self._recorder = job, recorder
        data = job.model.read_bytes()
        self._model = read_model(SourceFile(job.model.name, data))
        self._model_bytes, self._model_sha256 = len(data), hashlib.sha256(data).hexdigest()
        # Enough to name the layers again, without the program or the weights.
        self._metadata = data[: self._model.metadata_bytes]
        settings = job.settings
        if settings.device_node:
            settings = replace(settings, device_node=str(Path(settings.device_node).absolute()))
        binding = build_binding(settings, job.workspace)
        self._plan = Plan(str(binding), str(job.model), settings, job.warmup + job.runs, job.jobs)

    def capture(self, buffer_bytes: int | None = None) -> None:
        """`buffer_bytes` is the size of the driver's profile buffer, where we know it."""
        with start_child(self._plan, self._job.workspace) as child:
            ready: Ready = child.receive("opening the device and the model")
            child.send(_input_sets(self._job, ready.input_bytes))
            setup = self._setup(child.receive("running the model for the first time"))
            items = self._items(child)
            _, run, records = first = next(items)
            if buffer_bytes and driver.FRAME.size + len(records) + driver.RECORD_BYTES > buffer_bytes:
                raise CollectError(
                    f"One run fills the driver's profile buffer of {buffer_bytes:,} bytes, so records may be missing. "
                    f"Use --set profile_buffer={4 * buffer_bytes}."
                )
            header = self._header(setup, run, records)
            with self._recorder.stream(header, partial(_batch, setup, self._model), self._plan.runs) as push:
                push(first)
                for item in items:
                    push(item)
            # Every run is in, so trouble in shutting down costs nothing.
            if ending := child.ending():
                remark(f"After the last run, libnpuhost {ending}")

    def _setup(self, source: Source) -> Setup:
        job, notes = self._job, []
        if source.emulated:
            notes.append("The device is the vendor's emulator, so every figure is an estimate.")
        if job.jobs > 1:
            notes.append(f"With {job.jobs} runs in flight, a run's time includes its wait in the queue.")
        return Setup(
            records="trinity-ops" if source.layout else "trinity-driver",
            model=job.model.name,
            model_bytes=self._model_bytes,
            model_sha256=self._model_sha256,
            layout=msgspec.convert(source.layout or {}, Layout),
            layer_map=job.settings.layer_map,
            emulated=source.emulated,
            tools=source.tools,
            notes=notes,
        )

    def _header(self, setup: Setup, run: Run, records: bytes) -> Capture:
        """All but the runs and ops, as the first run shows it."""
        files = [SourceFile(f"The profile of run {run.run_id}", records)]
        try:
            capture = buffers.capture_of(setup, [run], files, self._model)
        except OtherModelError:  # it is the very model that ran, so it is the map that does not fit
            setup.layer_map = False
            capture = buffers.capture_of(setup, [run], files, self._model)
        return replace(capture, runs=capture.runs[:0], ops=capture.ops[:0], raw={"model-metadata.bin": self._metadata})

    def _items(self, child: Child) -> Iterator[_Item]:
        """Every run of a program has as many records, and with the async call nothing else shows one that was stopped.

        So the first run, which the others are measured by, is held back until the second has been seen.
        """
        finished = self._finished(child)
        early = [next(finished)]
        try:
            early += islice(finished, 1)
        except BaseException:
            yield self._item(early[0], len(early[0].records))
            raise
        whole = max(early, key=lambda run: len(run.records))
        early.sort(key=lambda run: run is not whole)
        for run in chain(early, finished):
            yield self._item(run, len(whole.records))

    def _finished(self, child: Child) -> Iterator[Finished]:
        """A failed run is yielded too, and the child's error follows it."""
        failed = False
        for done in range(self._plan.runs):
            run: Finished = child.receive(f"running the model, after {plural(done, 'run')}")
            failed |= run.status != "ok"
            yield run
        if failed:
            child.receive("reporting a failed run")

    def _item(self, finished: Finished, whole_bytes: int) -> _Item:
        size, status = len(finished.records), finished.status
        if status == "ok" and size != whole_bytes:
            status = f"its profile has {size:,} bytes, where others have {whole_bytes:,}"
        run = Run(
            finished.run_id,
            file=f"run-{finished.index:06d}.bin" if size else None,
            size_bytes=size,
            warmup=finished.index < self._job.warmup,
            status=status,
            start_ns=finished.start_ns,
            duration_ns=finished.duration_ns,
            cycles=finished.cycles,
        )
        return finished.index, run, finished.records


def _batch(setup: Setup, model: Model, items: list[_Item]) -> Batch:
    items.sort(key=lambda item: item[0])
    raw: dict[str, bytes | Path] = {run.file: records for _, run, records in items if run.file}

    def tables(some: Sequence[_Item]) -> tuple[pd.DataFrame, pd.DataFrame]:
        files = [SourceFile(run.file, records) for _, run, records in some if run.file]
        decoded = buffers.decode(setup, [run for _, run, _ in some], files, model)
        return conform_runs(decoded.runs, decoded.ops)

    try:
        runs, ops = tables(items)
    except InputError:  # a damaged buffer must not cost the runs around it
        for item in items:
            try:
                tables([item])
            except InputError as error:
                item[1].file, item[1].status = None, str(error).rstrip(".")
        runs, ops = tables(items)
    # Last, so that every buffer that it lists is there, even after kill -9.
    raw[f"log-{items[0][0]:06d}.json"] = msgspec.json.encode(RunLog(1, setup, [run for _, run, _ in items]))
    return Batch(runs, ops, raw)


def _input_sets(job: Job, sizes: Sequence[int]) -> list[list[bytes]]:
    """A compiled model's inputs have no names, so arrays are taken in order."""
    if not job.inputs:
        generator = np.random.default_rng(0)
        return [[generator.bytes(size) for size in sizes]]
    sets = []
    for arrays in job.inputs:
        if len(arrays) != len(sizes):
            raise InputError(f"{job.model.name} has {plural(len(sizes), 'input')}, but {len(arrays)} were given.")
        sets.append([_input_bytes(*named, size) for named, size in zip(arrays.items(), sizes, strict=True)])
    return sets


def _input_bytes(name: str, given: object, segment_bytes: int) -> bytes:
    array = np.asarray(given)
    if array.dtype.kind not in "iu" or array.itemsize > 2:
        raise InputError(f"The input {name} is {array.dtype}. Quantise it as the model expects, to uint8 or int16.")
    if not 0 < array.nbytes <= segment_bytes:
        raise InputError(f"The input {name} has {array.nbytes:,} bytes, but the model takes up to {segment_bytes:,}.")
    return array.tobytes()
