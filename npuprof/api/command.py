"""`npuprof run -- COMMAND`: profiling the inferences that a program makes, with no edit to it."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.api.boards import captures_from_board, run_on_board
from npuprof.api.record import RecordSettings
from npuprof.api.recording import Recording, Request
from npuprof.collectors import collectors
from npuprof.collectors.host.workspace import Workspace
from npuprof.collectors.program.injecting import hook_variables, write_hooks
from npuprof.collectors.program.running import MOST_LOG_BYTES, Ended, run_command
from npuprof.collectors.program.stacks import STACKS, Stack
from npuprof.errors import CollectError, InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.models import model_format_of
from npuprof.support.files import PathLike, new_default_folder
from npuprof.support.progress import remark
from npuprof.support.settings import build_settings
from npuprof.support.signals import noting_signals
from npuprof.support.units import format_capacity
from npuprof.targets import Figure, Target, TargetSpec, stated_target, with_base

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.profile import Profile

_HOOKED = ("onnxruntime", "openvino", "qualcomm")  # the collectors whose runtimes are recorded inside Python
_NOTHING_RAN = (
    "No model ran in ONNX Runtime or OpenVINO. npuprof records those in Python 3.8 or later, unless it is started "
    f"with -E, -I or -S. For another program, give --runtime {' or '.join(STACKS)}, or --target ipu."
)


def has_own_wrapper(target: TargetSpec, runtime: str | None) -> bool:
    """Whether the user chose a collector that wraps a command itself, as Graphcore's does."""
    collector = collectors().get(_chosen_name(stated_target(target, None, None), runtime) or "")
    return bool(collector and collector.wraps_command)


def refuse_live_model(model: object) -> None:
    """`npuprof.run` takes a file or a command. A runtime's own object is recorded where it is made."""
    if not isinstance(model, str | os.PathLike | list | tuple):
        raise InputError(
            f"npuprof.run takes a model's file or a command, not this {type(model).__name__}. To profile a live "
            "session or compiled model, make it and run it inside `with npuprof.record() as recording:`, and then "
            "read `recording.profile`."
        )


def profile_command(command: Sequence[object], **options: Any) -> "Profile":
    """For `npuprof.run`: the profile of the model that ran for longest. A program that fails is an error."""
    recording = record_command([str(word) for word in command], **options)
    if recording.exit_status:
        kept = [str(profile.path or profile.save()) for profile in recording.profiles]
        where = f" What it had finished is in {', '.join(kept)}." if kept else ""
        raise CollectError(
            " ".join([f"{command[0]} exited with status {recording.exit_status}.{where}", *recording.notes])
        )
    if len(recording.profiles) > 1:
        remark(f"Of the models that ran, this is {recording.busiest.model}. To keep them all, give output=FOLDER.")
    return recording.busiest


def record_command(
    command: Sequence[str],
    *,
    target: TargetSpec = None,
    runtime: str | None = None,
    on: str | None = None,
    warmup: int = 5,
    settings: Mapping[str, Any] | None = None,
    clock: Figure = None,
    bandwidth: Figure = None,
    output: PathLike | bool | None = None,
    force: bool = False,
) -> Recording:
    """Run a command to its end. Once it has started, trouble is in the recording's `exit_status` and `notes`."""
    chosen = build_settings(RecordSettings, settings or {}, "Recording a program")
    request = Request(stated_target(target, clock, bandwidth), warmup, vars(chosen), output, force)
    if model_format_of(Path(command[0])):
        raise InputError("Give one model file. To put several side by side, use `npuprof compare`.")
    stack = choose_stack(request.target, runtime, is_here=on is None)
    name = Path(next((word for word in command[1:] if word.endswith(".py")), command[0])).name
    recording = Recording(name)
    ended: Ended
    with ExitStack() as held:
        if on is None:
            workspace = held.enter_context(Workspace())
            write_hooks(workspace.path, chosen.profiled_runs)
            recording.keep_if_killed(workspace, request)
            switches = {key: os.environ.get(key, value) for key, value in stack.variables.items()} if stack else {}
            variables = hook_variables(workspace.path, os.environ) | switches
            ended = run_command(command, variables, workspace, keep_log=bool(stack))
        else:
            stack, on_board = run_on_board(on, command, stack)
            ended = on_board
            recording.notes += [f"The connection to {on} was lost before {name} had ended."] * on_board.is_lost
        # The program may have run for hours, so one Ctrl-C too many must not cost its recording.
        heard = held.enter_context(noting_signals())
        if on is None:
            with recording.keeping_errors():
                recording.read_journal(workspace, ended.start_ns, ended.end_ns, request)
        recording.exit_status = ended.status
        if stack:
            with recording.keeping_errors():
                read = stack.captures if on is None else partial(captures_from_board, stack, on_board)
                _read_log(recording, read, SourceFile(f"{name}.log", ended.log), request, is_cut=ended.is_log_cut)
        recording.finish(request, was_interrupted=ended.was_interrupted or bool(heard), is_complete=not ended.status)
    if not (recording.profiles or recording.notes):
        recording.notes.append(f"{name} printed no {stack.name} profile. {stack.if_silent}" if stack else _NOTHING_RAN)
    return recording


def _read_log(
    recording: Recording,
    read: "Callable[[SourceFile], list[Capture]]",
    log: SourceFile,
    request: Request,
    *,
    is_cut: bool,
) -> None:
    try:
        captures = read(log)
    except InputError as error:
        kept = new_default_folder(log.name) / log.name
        kept.write_bytes(log.data)
        raise InputError(f"{error} The program's output is kept in {kept}") from error
    note = f"Only the first {format_capacity(MOST_LOG_BYTES)} of the output were read, so later runs are in the rest."
    recording.notes += [note] * is_cut
    for capture in captures:
        capture = replace(capture, notes=(*capture.notes, *[note] * is_cut))
        recording.count_logged(recording.add(capture, replace(request, settings={}, output=None)))


def choose_stack(stated: Target, runtime: str | None, *, is_here: bool = True) -> Stack | None:
    """The one that the user named, or else this machine's. Python's runtimes are recorded whichever it is."""
    name = _chosen_name(stated, runtime)
    if name in STACKS:
        return STACKS[name]
    if name is None and (chosen := [stack for stack in STACKS.values() if stated.base in stack.targets]):
        return chosen[0]
    if name is None and not stated.base and is_here:
        return next((stack for stack in STACKS.values() if any(map(os.path.exists, stack.signs))), None)
    if name in (None, *_HOOKED):
        return None
    raise InputError(
        f"{name} takes one model file, not a command. A program can be profiled if it uses ONNX Runtime or OpenVINO, "
        f"or with --runtime {' or '.join(STACKS)}, or with --target ipu."
    )


def _chosen_name(stated: Target, runtime: str | None) -> str | None:
    return runtime.lower() if runtime else with_base(stated).collector
