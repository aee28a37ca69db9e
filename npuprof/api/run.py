"""`npuprof.run`: choose a collector, run it, and keep what it captured."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.api.boards import BoardRequest, with_sampled_clock
from npuprof.api.graphs import ModelOfRun
from npuprof.api.runtimes import installed_for
from npuprof.collectors import collector_named, collectors
from npuprof.collectors.base import Collector, Job, head_of
from npuprof.collectors.host.transport import ThisMachine, Transport
from npuprof.collectors.host.workspace import Workspace
from npuprof.errors import CollectError, InputError
from npuprof.storage.folders import claimed_folder, is_profile
from npuprof.storage.recording import Recorder
from npuprof.support.files import PathLike, file_sha256, kept_copy
from npuprof.support.inputs import guarding, note_input
from npuprof.support.origins import LFS_POINTER, origin_of
from npuprof.support.progress import remark
from npuprof.support.settings import build_settings
from npuprof.targets import Figure, Target, TargetSpec, stated_target, with_base

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.profile import Profile

DEFAULT_RUNS, DEFAULT_WARMUP = 50, 5
Inputs = Mapping[str, Any] | PathLike

MAX_RUNS = 10**12
MAX_JOBS = 1024  # a runtime sets aside buffers and a thread for each run in flight


def run(
    model: PathLike | Sequence[str],
    *,
    target: TargetSpec = None,
    runtime: str | None = None,
    on: str | None = None,
    runs: int = DEFAULT_RUNS,
    warmup: int = DEFAULT_WARMUP,
    jobs: int = 1,
    inputs: Inputs | Sequence[Inputs] = (),
    settings: Mapping[str, Any] | None = None,
    clock: Figure = None,
    bandwidth: Figure = None,
    output: PathLike | bool | None = None,
    force: bool = False,
    prepare: bool = False,
) -> "Profile":
    """Profile a model file, or your own program's command (a list of words), which gives its busiest model.

    `runtime` names the collector to use, where several could take the model.
    `on` names a board to run on: "ssh://[USER@]HOST[:PORT]", "adb" or "adb://SERIAL".
    `prepare` profiles a copy that is converted and quantised as the target needs, which is good for timing only.
    `inputs` are arrays by port name, or `.npz` files, and are cycled run by run. `settings` are the collector's
    own. `output` is a folder to save in, or True for a new one in `npuprof-out`. Without it nothing is saved,
    unless the capture is cut short: then the finished runs go to `npuprof-out`.
    """
    counts = (("runs", runs, 1, MAX_RUNS), ("warmup", warmup, 0, MAX_RUNS), ("jobs", jobs, 1, MAX_JOBS))
    for name, value, lowest, highest in counts:
        if value < lowest:
            raise InputError(f"{name} must be at least {lowest}, not {value}.")
        if value > highest:
            raise InputError(f"{name} must be at most {highest:,}, not {value:,}.")
    is_recorded = False
    if not isinstance(model, str | os.PathLike):
        from npuprof.api import command as commands  # a model's file need not wait for these imports

        commands.refuse_live_model(model)
        is_recorded = bool(model) and not commands.has_own_wrapper(target, runtime)
    if prepare:
        from npuprof.api.preparing import run_prepared

        options = {"on": on, "runs": runs, "warmup": warmup, "jobs": jobs, "inputs": inputs, "clock": clock}
        return run_prepared(model, target, runtime, settings or {}, output, force, bandwidth=bandwidth, **options)
    if is_recorded and isinstance(model, list | tuple):
        return commands.profile_command(
            model,
            target=target,
            runtime=runtime,
            on=on,
            warmup=warmup,
            settings=settings,
            clock=clock,
            bandwidth=bandwidth,
            output=output,
            force=force,
        )
    with guarding() as read:
        stated = stated_target(target, clock, bandwidth)
        path, command = _model_and_command(model)
        collector = choose_collector(path, stated, command, runtime)
        if runtime is None and on is None:
            collector = installed_for(collector, path, stated, settings or {})
        request = None if on is None else BoardRequest(on, collector, None if runtime else path, stated, settings or {})
        chosen: Any = None if request else build_settings(collector.settings, settings or {}, collector.name)
        arrays = [
            _read_inputs(one) for one in ([inputs] if isinstance(inputs, Mapping | str | os.PathLike) else inputs)
        ]
    if arrays and not collector.executes:
        remark(f"The inputs are not used: {collector.name} gives the compiler's estimate and runs nothing.")
        arrays = []
    sha256 = None if command or path.is_dir() else file_sha256(path)

    def while_waiting() -> None:
        _import_analysis()
        if not collector.executes:  # reading a large model must not disturb a measurement
            graph.read_ahead()

    def finish(capture: "Capture") -> "Capture":
        from npuprof.capture.resolving import check_names

        check_names(stated, capture)
        return replace(
            graph.attached(capture),
            target=with_sampled_clock(capture, transport.sensors).overridden_by(stated),
            tools=capture.tools | ({"board": job.board.description} if job.board else {}),
            settings=asdict(chosen) | capture.settings,
            model_sha256=capture.model_sha256 or sha256,
        )

    with guarding(read), Workspace(while_waiting=while_waiting) as workspace, ExitStack() as connection:
        transport: Transport = ThisMachine()
        if request:
            transport, collector, chosen = connection.enter_context(request.connected(workspace))
        graph = ModelOfRun(path, getattr(chosen, "shape", None), arrays)
        job = Job(path, stated.base, chosen, workspace, runs, warmup, jobs, arrays, command, transport)
        scratch = None if output else workspace.path / "profile"
        wanted = scratch or (None if isinstance(output, bool) else output)
        with claimed_folder(wanted, path.name, force=force) as folder:
            workspace.tidy_if_killed(folder)
            recorder = Recorder(folder, finish, lambda: transport.sensors and transport.sensors.table())
            _collect(collector, job, recorder, graph, in_scratch=scratch is not None)
        return _profile_of(recorder, Path(wanted or folder), read, in_scratch=scratch is not None)


def _import_analysis() -> None:
    """These imports take a third of a second, which costs nothing while a vendor's tool is working."""
    import pyarrow.pandas_compat  # noqa: F401

    from npuprof import profile  # noqa: F401
    from npuprof.reports import terminal  # noqa: F401


def choose_collector(model: Path, stated: Target, command: Sequence[str] = (), runtime: str | None = None) -> Collector:
    """The one that `runtime` names, or else the target's own, or else the first that recognises the model."""
    own = with_base(stated).collector
    usual = None if runtime or command else collector_named(own)
    if usual and not usual.recognises(model, head_of(model)):
        # A chip can have both a compiler and a runtime. A file that only the runtime recognises goes to it.
        other = recognising_collector(model)
        if other and stated.base in other.other_targets:
            return other
    wanted = runtime.lower() if runtime else own
    if wanted:
        if (chosen := collector_named(wanted)) is None:
            raise InputError(f"There is no collector {wanted!r}. The collectors are {', '.join(collectors())}.")
        if own not in (None, wanted) and stated.base not in chosen.other_targets:
            raise InputError(f"{wanted} cannot profile a model on {stated.base or stated.name}. That takes {own}.")
        if chosen.wraps_command and not command:
            raise InputError(f"{wanted} profiles your own program. Give its command after `--`, or as a list.")
        if command and not chosen.wraps_command:
            raise InputError(f"{wanted} takes one model file, not a command.")
        return chosen
    if stated.base:
        raise InputError(f"npuprof cannot run models on {stated.base}. Read the vendor's files with `npuprof import`.")
    if command:
        raise InputError("Give one model file. To profile a command, name a --target that wraps one.")
    if collector := recognising_collector(model):
        return collector
    if origin := origin_of(head_of(model), model.name, as_model=True):
        raise InputError(f"{model.name} {origin}")
    kinds = "\n".join(f"  {collector.description}" for collector in collectors().values())
    raise InputError(
        f"{model.name} is not a model that npuprof can run. For a vendor's profile, use `npuprof import`. "
        f"It runs:\n{kinds}"
    )


def recognising_collector(model: Path) -> Collector | None:
    """The collector that would take this file if the user named none."""
    head = head_of(model)
    return next((collector for collector in collectors().values() if collector.recognises(model, head)), None)


def is_runnable(path: Path) -> bool:
    """Whether this is a model that some collector takes, and not a saved profile or a vendor's output."""
    return (path.is_file() or path.is_dir()) and not is_profile(path) and recognising_collector(path) is not None


def model_file(model: PathLike) -> Path:
    """The model's path, once it is known to be a file, or a folder that a collector takes."""
    path = Path(model)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir() and not recognising_collector(path):
        raise InputError(f"{path} is a folder; give the model's file.")
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path} is a device or a pipe; give the model's file.")
    if head_of(path).startswith(LFS_POINTER):
        raise InputError(f"{path.name} {origin_of(head_of(path), path.name)}")
    note_input(path)
    return path


def _model_and_command(model: PathLike | Sequence[str]) -> tuple[Path, tuple[str, ...]]:
    if isinstance(model, Sequence) and not isinstance(model, str):
        command = tuple(map(str, model))
        if not command:
            raise InputError("The command is empty.")
        script = next((word for word in command[1:] if word.endswith(".py")), command[0])
        return Path(script).absolute(), command
    path = model_file(model)
    if (
        path.is_file() and path.stat().st_size == 0 and not path.with_suffix(".xml").is_file()
    ):  # an IR without weights has an empty .bin
        raise InputError(f"{path} is empty.")
    return path.absolute(), ()


def _read_inputs(given: Inputs) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    note_input(given)
    from zipfile import BadZipFile

    import numpy as np

    try:
        with Path(given).open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except (OSError, ValueError, MemoryError, BadZipFile) as error:
        raise InputError(
            f"Cannot read the inputs in {given}: {error}. Save them with numpy.savez(file, PORT_NAME=array)."
        ) from error


def _collect(collector: Collector, job: Job, recorder: Recorder, graph: ModelOfRun, *, in_scratch: bool) -> None:
    try:
        try:
            collector.collect(job, recorder)
        finally:
            if recorder.runs_written and recorder.saved is None:
                graph.add_to_profile(recorder.folder)
    except BaseException as error:
        if recorder.runs_written:
            kept = recorder.folder
            if in_scratch:
                kept = kept_copy(kept, job.model.name)
            error.add_note(f"The {recorder.runs_written} finished runs are in {kept}")
        raise
    if recorder.saved is None and not recorder.runs_written:
        raise CollectError(f"{collector.name} finished no run.")


def _profile_of(recorder: Recorder, folder: Path, inputs: set[Path], *, in_scratch: bool) -> "Profile":
    from npuprof.profile import Profile
    from npuprof.storage.profiles import open_capture

    capture = recorder.saved or open_capture(folder)
    # The workspace is about to go, with any raw file that is still in it.
    if in_scratch or recorder.saved:
        raw = {name: file.read_bytes() if isinstance(file, Path) else file for name, file in capture.raw.items()}
        capture = replace(capture, raw=raw)
    return Profile(capture, None if in_scratch else folder, inputs)
