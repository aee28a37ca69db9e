"""Starting the worker, and recording its runs as they finish."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np

from npuprof.collectors.base import Job
from npuprof.errors import CollectError, DeadlineError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.mobilint import Request, capture_of, requests_file, timed_inferences
from npuprof.recording import Batch, Recorder
from npuprof.units import format_ns, format_share
from npuprof.workspace import ToolResult

_POLL_S = 0.02
_GRACE_S = 2  # for the worker to write its open trace


def record(job: Job, recorder: Recorder) -> None:
    folder = job.workspace.path
    _write_job(job)
    (folder / "journal").touch()
    command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
    environment = {"QBRUNTIME_LOG_LEVEL": "off", **os.environ}
    with ExitStack() as stack:
        journal, log = (stack.enter_context((folder / n).open(m)) for n, m in (("journal", "rb"), ("log", "w+b")))
        process = stack.enter_context(job.workspace.start(command, stdout=log, stderr=log, env=environment))
        listener = _Listener(job, recorder, stack)
        try:
            _follow(process, journal, listener, job.settings.timeout_s)
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_S)
            listener.hear_all(journal)
            listener.on_trace(None)
        if listener.error:
            raise CollectError(listener.error)
        if not listener.is_done:
            log.seek(0)
            raise CollectError(f"qb Runtime {ToolResult(process.returncode, b'', log.read()).ending}.")
    if (summary := folder / "summary.txt").stat().st_size:
        from npuprof.storage import write_raw

        write_raw({"model-summary.txt": summary}, recorder.folder)


def _write_job(job: Job) -> None:
    inputs = [f"inputs-{index}.npz" for index in range(len(job.inputs))]
    for name, arrays in zip(inputs, job.inputs, strict=True):
        np.savez(job.workspace.path / name, *arrays.values())
    described = asdict(job.settings) | {key: getattr(job, key) for key in ("runs", "warmup", "jobs")}
    described |= {"model": str(job.model), "inputs": inputs, "device": job.settings.device or job.chip or "auto"}
    (job.workspace.path / "job.json").write_text(json.dumps(described), encoding="utf-8")


def _follow(process: "subprocess.Popen[bytes]", journal: IO[bytes], listener: "_Listener", timeout_s: float) -> None:
    heard_s = time.monotonic()
    while process.poll() is None:
        if listener.hear_all(journal):
            heard_s = time.monotonic()
        elif time.monotonic() - heard_s > timeout_s:
            raise DeadlineError(f"qb Runtime finished nothing for {timeout_s:g} s and was stopped.")
        time.sleep(_POLL_S)


def _whole_lines(journal: IO[bytes]) -> Iterator[bytes]:
    while (line := journal.readline()).endswith(b"\n"):
        yield line
    journal.seek(-len(line), os.SEEK_CUR)


class _Listener:
    """Has a method for each kind of line in the worker's journal."""

    push: Callable[[Any], None]

    def __init__(self, job: Job, recorder: Recorder, stack: ExitStack) -> None:
        self.job, self.recorder, self.stack = job, recorder, stack
        self.error: str | None = None
        self.is_done = False
        self.untraced: list[Request] = []
        self.origin_ns: int | None = None

    def hear_all(self, journal: IO[bytes]) -> bool:
        heard = False
        for kind, *words in map(json.loads, _whole_lines(journal)):
            getattr(self, f"on_{kind}")(*words)
            heard = True
        return heard

    def on_device(self, name: str, version: str) -> None:
        header = capture_of(self.job.model.name, name, tools={"qbruntime": version})
        self.push = self.stack.enter_context(
            self.recorder.stream(header, self._decode, self.job.warmup + self.job.runs)
        )

    def on_run(self, *fields: Any) -> None:
        self.untraced.append(Request(*fields))

    def on_trace(self, name: str | None) -> None:
        """With no name, the runtime has died with its trace, and the runs keep only their latency."""
        requests, self.untraced = self.untraced, []
        if requests:
            path = self.job.workspace.path / name if name else None
            trace = SourceFile(path.name, path.read_bytes()) if path and path.exists() and path.stat().st_size else None
            if trace is None:
                self.recorder.note(f"The runtime wrote no trace of {len(requests):,} runs, so they have no phases.")
            self.push((requests, trace))

    def on_note(self, sentence: str) -> None:
        self.recorder.note(sentence)

    def on_throughput(self, runs_per_s: float) -> None:
        self.recorder.note(
            f"{self.job.jobs} requests in flight gave {runs_per_s:,.1f} inferences a second. "
            "A request's wait behind the others is unattributed."
        )

    def on_baseline(self, resident_us: float, host_us: float, calls: int) -> None:
        saved_us = host_us - resident_us
        cost = f"{format_ns(saved_us * 1000)}, or {format_share(saved_us / host_us)}" if saved_us > 0 else "nothing"
        self.recorder.note(
            f"Tensors stayed on the device. From the host, a blocking call takes {format_ns(host_us * 1000)} "
            f"(median of {calls}), so converting and copying them costs {cost}."
        )

    def on_alive(self) -> None:
        """Only keeps the time limit at bay."""

    def on_error(self, message: str) -> None:
        self.error = message

    def on_done(self) -> None:
        self.is_done = True

    def _decode(self, windows: list[tuple[list[Request], SourceFile | None]]) -> Batch:
        import pandas as pd

        parts = [timed_inferences(requests, trace) for requests, trace in windows]
        raw: dict[str, bytes | Path] = {trace.name: trace.data for _, trace in windows if trace}
        for (requests, trace), part in zip(windows, parts, strict=True):
            raw[f"requests-{requests[0].run_id:08d}.json"] = requests_file(requests, trace.name if trace else None)
            for note in part.notes:
                self.recorder.note(note)
        runs = pd.concat([part.runs for part in parts], ignore_index=True)
        if self.origin_ns is None:
            self.origin_ns = int(runs["start_ns"].min())
        runs["start_ns"] -= self.origin_ns
        return Batch(runs, pd.concat([pd.DataFrame(part.ops) for part in parts], ignore_index=True), raw)
