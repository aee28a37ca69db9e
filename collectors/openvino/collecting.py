"""From the worker's messages to a profile."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.collectors.base import Job, cache_folder, import_analysis
from npuprof.collectors.openvino.messages import CpuReady, Estimate, Note, Request, Run
from npuprof.collectors.openvino.session import Worker, started_worker
from npuprof.progress import remark
from npuprof.recording import Recorder

if TYPE_CHECKING:
    from npuprof.collectors.openvino.decoding import Decoder


def collect(job: Job, source: Path, recorder: Recorder) -> None:
    """`source` is what OpenVINO opens for the job's model."""
    request = Request(source, job.chip, job.settings, job.runs, job.warmup, job.jobs, _arrays(job), cache_folder())
    with started_worker(job.workspace, request, job.settings.timeout_s) as worker:
        import_analysis()
        from npuprof.collectors.openvino import decoding

        worker.proceed()
        messages = _without_notes(worker, recorder)
        early = []
        while isinstance(ready := next(messages), Run):
            early.append(ready)
        if isinstance(ready, Estimate):
            recorder.save(decoding.estimated_capture(job, ready))
        elif isinstance(ready, CpuReady):
            _stream(job, decoding.CpuDecoder(job, ready), worker, chain(early, messages), recorder)
        else:
            _stream(job, decoding.NpuDecoder(job, ready, early[0]), worker, chain(early, messages), recorder)


def _stream(job: Job, decoder: "Decoder", worker: Worker, messages: Iterator[Any], recorder: Recorder) -> None:
    with recorder.stream(decoder.header, decoder.decode, job.warmup + job.runs) as push:
        worker.proceed()
        try:
            for message in messages:
                push(message)
        finally:
            for message in worker.stop():
                if isinstance(message, Run):
                    push(message)


def _without_notes(worker: Worker, recorder: Recorder) -> Iterator[Any]:
    for message in worker.messages():
        if isinstance(message, Note):
            (recorder.note if message.kept else remark)(message.text)
        else:
            yield message


def _arrays(job: Job) -> list[dict[str, Any]]:
    """Plain arrays, which the worker can load without the library that made them."""
    if not job.inputs:
        return []
    import numpy as np

    return [{name: np.asarray(value) for name, value in given.items()} for given in job.inputs]
