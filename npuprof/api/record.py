"""`npuprof.record` and `npuprof.span`: profiling the inferences that a program makes, from inside it."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from npuprof.collectors.program.adapter import Recorder
from npuprof.collectors.program.adapter.journal import open_journals
from npuprof.errors import InputError
from npuprof.support.settings import build_settings, setting
from npuprof.support.signals import uninterrupted

if TYPE_CHECKING:
    from npuprof.api.recording import Recording
    from npuprof.support.files import PathLike
    from npuprof.targets import Figure, TargetSpec


@dataclass(frozen=True)
class RecordSettings:
    """What `--set` can change when a program is recorded."""

    profiled_runs: int = setting(20, "How many of each model's inferences have their layers timed, after the first.")

    def __post_init__(self) -> None:
        if self.profiled_runs < 1:
            raise InputError(f"profiled_runs must be at least 1, not {self.profiled_runs}.")


@contextmanager
def record(
    *,
    warmup: int = 5,
    settings: Mapping[str, Any] | None = None,
    target: "TargetSpec" = None,
    clock: "Figure" = None,
    bandwidth: "Figure" = None,
    output: "PathLike | bool | None" = None,
    force: bool = False,
) -> "Iterator[Recording]":
    """Profile the ONNX Runtime sessions and the OpenVINO compiled models that are made inside a `with` block.

    The recording is filled when the block ends, even by an error. `output` is a folder to save the profiles in, or
    True for new ones in `npuprof-out`. Without it nothing is saved, unless Ctrl-C ends the block.
    """
    from npuprof.api.recording import Recording, Request
    from npuprof.collectors.host.workspace import Workspace
    from npuprof.targets import stated_target

    chosen = build_settings(RecordSettings, settings or {}, "record")
    request = Request(stated_target(target, clock, bandwidth), warmup, vars(chosen), output, force)
    recording, recorder, was_interrupted = Recording("The recorded block"), None, False
    with ExitStack() as stack:
        with recording.keeping_errors():
            workspace = stack.enter_context(Workspace())
            recorder = Recorder(str(workspace.path), chosen.profiled_runs)
            recording.keep_if_killed(workspace, request)
        start_ns, process = time.perf_counter_ns(), os.getpid()
        is_complete = False
        try:
            yield recording
            is_complete = True
        except SystemExit as ending:
            is_complete = not ending.code
            raise
        except KeyboardInterrupt:
            was_interrupted = True
            raise
        finally:
            end_ns = time.perf_counter_ns()
            with uninterrupted() as heard:  # a second Ctrl-C must not cost the recording
                with recording.keeping_errors():
                    if recorder:
                        recorder.stop()
                    if os.getpid() != process:  # a forked child, whose parent reads the journal and tidies up
                        stack.pop_all()
                    elif recorder:
                        epoch_ns = recorder.journal.epoch_ns
                        recording.read_journal(workspace, start_ns + epoch_ns, end_ns + epoch_ns, request)
                recording.finish(request, was_interrupted=was_interrupted or bool(heard), is_complete=is_complete)
                stack.close()


@contextmanager
def span(name: str) -> Iterator[None]:
    """Name a stretch of the program's own work, as a `with` block or a decorator. Unrecorded, it does nothing."""
    start_ns = time.perf_counter_ns()
    try:
        yield
    finally:
        duration_ns = time.perf_counter_ns() - start_ns
        for journal in open_journals():
            journal.write_span(str(name), start_ns, duration_ns)
