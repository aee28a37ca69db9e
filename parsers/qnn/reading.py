"""Choosing what to report when several of QNN's files are given together."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.qnn import located
from npuprof.parsers.qnn.calls import read_calls
from npuprof.parsers.qnn.chrome_trace import parse_timelines
from npuprof.parsers.qnn.compiled import compiled_capture, read_compile
from npuprof.parsers.qnn.events import events_capture
from npuprof.parsers.qnn.qhas import parse_qhas
from npuprof.parsers.qnn.rows import read_rows
from npuprof.support.units import format_ns


def files_of(files: Sequence[SourceFile], *kinds: str | None) -> list[SourceFile]:
    """The files that are of these kinds."""
    return [file for file in files if located(file)[0] in kinds]


def parse_files(files: Sequence[SourceFile], graph: int | None) -> Capture:
    """The best that the files hold: a device's timeline, then its events, then the compiler's figures."""
    files = [located(file)[1] for file in files]
    summaries, timelines = files_of(files, "summary"), files_of(files, "timeline")
    event_files = files_of(files, "events", "viewer text", None)
    rows = [read_rows(file) for file in event_files]
    calls, model = read_calls(rows), Path((event_files or files)[0].name).stem
    compiled = read_compile(rows, files_of(files, "log"), files_of(files, "op trace"))
    if summaries or timelines:
        capture = parse_qhas(summaries) if summaries else parse_timelines(timelines)
        used = summaries or timelines
        if calls and not calls.is_emulated:
            capture = _beside(capture, events_capture(model, calls, graph), used[0], event_files[0])
            used = [*used, *event_files]
    elif calls and not (calls.is_emulated and compiled.costs):
        capture, used = events_capture(model, calls, graph), event_files
    elif compiled.costs or compiled.trace:
        return compiled_capture(model, compiled, was_emulated=calls is not None)
    elif event_files:
        raise InputError(f"{event_files[0].name} records no inference. Run the model with profiling_level=detailed.")
    else:
        raise InputError(f"{files[0].name} has no DDR summary, which QNN logs only at log severity 0.")
    identities = set(map(id, used))
    unused = [file.name for file in files if id(file) not in identities]
    notes = [f"{used[0].name} says more than {', '.join(unused)}, which went unused."] if unused else []
    return replace(capture, notes=(*capture.notes, *notes))


def _beside(capture: Capture, events: Capture, file: SourceFile, event_file: SourceFile) -> Capture:
    """The events know less of each op, but they have every inference, where a summary is often of the first one."""
    if len(events.ops) and not set(events.ops["layer"]) & set(capture.ops["layer"]) - {"Input", "Output"}:
        raise InputError(f"{event_file.name} and {file.name} are of different models. Open them one at a time.")
    warm_ns = events.runs["duration_ns"][~events.runs["warmup"] & (events.runs["status"] == "ok")].dropna()
    median = f": its median latency is {format_ns(warm_ns.median())}" if len(warm_ns) else ""
    return replace(
        capture, notes=(*capture.notes, f"These figures are {file.name}'s, not {event_file.name}'s{median}.")
    )
