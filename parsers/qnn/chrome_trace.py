"""The Chrome trace that qnn-profile-viewer makes of an optrace: one inference's hardware ops, in cycles."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from npuprof.capture import Capture, make_capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.json import is_json_list, json_error, read_json
from npuprof.parsers.kit.runs import check_one_model
from npuprof.parsers.qnn.names import layer_names
from npuprof.parsers.qnn.remedies import REMEDIES
from npuprof.parsers.qnn.tasks import BYTE_FIELDS, Count, Task, Timeline, timeline_ops

_WHAT, _REMEDY = "a whole Chrome trace from QNN", "Make it again with qnn-profile-viewer."
_FLAGS = ("hmx", "hvx", "dma", "dma_wait", "dma_set", "sync")
_KEYS = {
    "id": "ID",
    "htp_op": "HTP Op Type",
    "flags": "Flags",
    "qnn_op_type": "QNN Op Type",
    "qnn_op": "QNN Op Name",
    "start_cycle": "Start Cycle",
    "cycles": "Duration (cycles)",
    "critical_cycles": "Dominant Path Cycles",
}


class _Arguments(msgspec.Struct, rename=_KEYS, gc=False):
    id: str | int = ""
    htp_op: str | None = None
    flags: tuple[str, ...] = ()
    qnn_op_type: str = ""
    qnn_op: str = ""
    start_cycle: Count | None = None
    cycles: Count | None = None
    critical_cycles: Count | None = None


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    tid: Any = 0  # text on the tracks that hold no op
    args: _Arguments | None = None


class _Trace(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


def parse_timelines(files: Sequence[SourceFile]) -> Capture:
    """Each file is a run."""
    timelines = [Timeline(_tasks(file)) for file in files]
    layers = [set(layer_names({task.qnn_op for task in timeline.tasks})) for timeline in timelines]
    check_one_model([file.name for file in files], layers)
    ops = timeline_ops(timelines).drop(columns=["data", *BYTE_FIELDS])
    return make_capture(
        model=Path(files[0].name).stem,
        source="qnn",
        runs={"cycles": (ops["start_cycles"] + ops["cycles"]).groupby(ops["run_id"]).max().to_numpy()},
        ops=ops,
        provenance={"runs": "measured", "ops": "measured"},
        notes=["The trace has no clock and no bytes. The QHAS file that the viewer writes beside it has both."],
        remedies=REMEDIES,
    )


def _events(file: SourceFile) -> list[_Event]:
    if is_json_list(file):
        return read_json(file, list[_Event], _WHAT, _REMEDY)
    return read_json(file, _Trace, _WHAT, _REMEDY).trace_events


def _tasks(file: SourceFile) -> list[Task]:
    # The viewer lists each op again for every view of it, under another pid.
    tasks: dict[tuple[object, ...], Task] = {}
    for event in _events(file):
        if event.ph == "X" and (args := event.args) and args.htp_op:
            if args.start_cycle is None or args.cycles is None:
                raise InputError(f"{file.name} is not {_WHAT}: an op lacks its start or its cycles. {_REMEDY}")
            if (key := (args.id, args.htp_op, args.start_cycle)) not in tasks:
                tasks[key] = _task(file, event.tid, args)
    if not tasks:
        raise InputError(f"{file.name} lists no ops. Profile with profiling_level=optrace.")
    return list(tasks.values())


def _task(file: SourceFile, thread: Any, args: _Arguments) -> Task:
    flags = {flag.removeprefix("uses_") for flag in args.flags}
    fields = msgspec.structs.asdict(args) | {flag: flag in flags for flag in _FLAGS}
    fields |= {"qnn_op": args.qnn_op or args.htp_op, "tid": thread, "num_dominant_path_cycles": args.critical_cycles}
    try:
        return msgspec.convert(fields, Task, strict=False)
    except msgspec.ValidationError as error:
        raise json_error(file, _WHAT, _REMEDY, error) from error
