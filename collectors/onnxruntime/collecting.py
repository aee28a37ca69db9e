"""From the worker's messages to a profile."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from npuprof.collectors.agent import Run
from npuprof.collectors.base import Job, install_hint
from npuprof.collectors.host.generations import is_generated, phase_of
from npuprof.collectors.host.unreadable import keep_unreadable
from npuprof.collectors.host.worker import Runtime, started_worker
from npuprof.collectors.onnxruntime.adapter import OnnxRuntime
from npuprof.collectors.onnxruntime.adapter.messages import NO_TELEMETRY, Profiled
from npuprof.errors import InputError
from npuprof.storage.recording import Recorder

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.collectors.onnxruntime.decoding import Decoder

ONNX_RUNTIME = Runtime(
    "ONNX Runtime", OnnxRuntime, install_hint("onnxruntime"), messages=(Profiled,), environment=NO_TELEMETRY
)
_LATENCIES_KEPT = 1000  # which is plenty for a median


def collect(job: Job, recorder: Recorder) -> None:
    """The worker first sends a profiled session's file, and then each run of an unprofiled one as it finishes."""
    with started_worker(job, ONNX_RUNTIME, recorder) as worker, ExitStack() as streams:
        follower = _Follower(job, recorder, streams)
        try:
            worker.follow(follower.take)
        except BaseException:
            follower.finish(recorder.save_unfinished)
            raise
        follower.finish(recorder.save)


class _Follower:
    def __init__(self, job: Job, recorder: Recorder, streams: ExitStack) -> None:
        self._job, self._recorder, self._streams = job, recorder, streams
        self._decoder: Decoder | None = None
        self._push: Callable[[Run], None] | None = None
        self._latencies_ns: list[int] = []
        self._total_runs = job.warmup + job.runs

    def take(self, message: Profiled | Run) -> None:
        if isinstance(message, Profiled):
            self._decoder = self._decoder_for(message)
            self._total_runs = message.most_runs or self._total_runs
        elif self._decoder and self._decoder.is_timed:
            if self._push is None:
                header, total = self._decoder.header(message), self._total_runs
                self._push = self._streams.enter_context(self._recorder.stream(header, self._decoder.decode, total))
            self._push(message)
            if self._is_steady(message) and len(self._latencies_ns) < _LATENCIES_KEPT:
                self._latencies_ns.append(message.duration_ns)

    def finish(self, save: "Callable[[Capture], None]") -> None:
        """If the unprofiled session made no run, the profiled one's are all that there is."""
        if self._decoder is None:
            return
        if alert := self._decoder.inflation_alert(self._latencies_ns):
            self._recorder.alert(alert)
        if self._push is None and len((capture := self._decoder.profiled_only()).runs):
            save(capture)

    def _is_steady(self, run: Run) -> bool:
        """Whether the headline latency counts it."""
        if is_generated(run):
            return not run.counters["warmup"] and phase_of(run) == "decode"
        return run.index >= self._job.warmup

    def _decoder_for(self, profiled: Profiled) -> "Decoder":
        from npuprof.collectors.onnxruntime import decoding

        try:
            capture = decoding.profiled_capture(self._job, profiled)
        except InputError as error:
            if profiled.session.get("is_emulated"):  # which has no latency to fall back on
                raise
            versions = {"onnxruntime": str(profiled.session.get("onnxruntime_version"))}
            kept = keep_unreadable(self._job, str(error), decoding.files_of(profiled), versions)
            self._recorder.alert(f"There are no layers, since npuprof cannot read the profile. {error} {kept}")
            capture = decoding.empty_capture(self._job, profiled)
        return decoding.Decoder(self._job, capture)
