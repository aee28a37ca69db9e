"""`npuprof.tune`: what each change would buy, found by trying it with the vendor's compiler or runtime."""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from npuprof.api.boards import BoardRequest
from npuprof.api.run import Inputs, _read_inputs, choose_collector, model_file
from npuprof.api.runtimes import installed_for
from npuprof.api.trial_captures import capture_by, time_by
from npuprof.capture.resolving import check_names
from npuprof.collectors import collectors
from npuprof.collectors.agent.cores import usable_cores
from npuprof.collectors.agent.stopwatch import Timed
from npuprof.collectors.base import Collector, Job
from npuprof.collectors.host.transport import ThisMachine, Transport
from npuprof.collectors.host.tunable import Recipe, Start, Trial, Tuner, command_line
from npuprof.collectors.host.workspace import Workspace
from npuprof.errors import InputError, NpuprofError
from npuprof.profile import Profile
from npuprof.storage.folders import claimed_folder
from npuprof.support.files import PathLike
from npuprof.support.inputs import guarding
from npuprof.support.settings import build_settings, setting_name
from npuprof.support.signals import uninterrupted
from npuprof.support.units import parse_bytes, parse_ns
from npuprof.targets import Target, TargetSpec, stated_target
from npuprof.tuning.measuring import DEFAULT_PAIRS, MeasuredSearch
from npuprof.tuning.points import Limits, Measure, Point, Tolerance
from npuprof.tuning.result import Tuning
from npuprof.tuning.search import compile_point, distinct, job_for, laid_around, search, starting_point, write_models

MOST_DEFAULT_JOBS = 8  # a compiler can take a gigabyte
_RUNS, _WARMUP = 10, 3  # of a capture, which need only be long enough to give the findings
_MADE_UP = "The errors are for made-up inputs, and real ones may differ greatly. Give some with --input."
_MEASURES: tuple[Measure, ...] = ("duration_ns", "cycles", "slow_bytes")


def tune(
    model: PathLike,
    *,
    target: TargetSpec = None,
    runtime: str | None = None,
    on: str | None = None,
    settings: Mapping[str, Any] | None = None,
    inputs: Inputs | Sequence[Inputs] = (),
    max_sram: str | int | None = None,
    max_latency: str | float | None = None,
    allow_lossy: bool = False,
    max_error: float | None = None,
    other_npus: bool = False,
    in_flight: int = 1,
    captures: int = DEFAULT_PAIRS,
    jobs: int | None = None,
    output: PathLike | bool | None = None,
    force: bool = False,
) -> Tuning:
    """Compile or run a model under other settings and edits, and rank the results.

    `settings` are pinned. `max_sram` ("256KiB", or bytes) picks the fastest point that fits, and `max_latency`
    ("5ms", or nanoseconds) the least memory that meets it. Without `max_sram`, the limit is the capacity that the
    target states. A point that changes the outputs is picked only with `allow_lossy`, or if its error is within
    `max_error` percent on the `inputs`. `other_npus` adds the family's other sizes.

    Where times are measured, `on` names a board as for `npuprof.run`, `in_flight` is how many requests your program
    keeps going, and `captures` is the most pairs of fresh captures that may go to confirming a gain. `jobs` is how many
    compiles run at once. `output` is a folder to save in, or True for a new one in `npuprof-out`.
    """
    path, folder = model_file(model).absolute(), None if isinstance(output, bool) else output
    for name, value, lowest in (("jobs", jobs, 1), ("in_flight", in_flight, 1), ("captures", captures, 2)):
        if value is not None and value < lowest:
            raise InputError(f"{name} must be at least {lowest}, not {value}.")
    limits, tolerance = _limits(max_sram, max_latency), _tolerance(allow_lossy, max_error)
    stated = stated_target(target)
    collector = choose_collector(path, stated, runtime=runtime)
    if runtime is None and on is None:
        collector = installed_for(collector, path, stated, settings or {})
    _tuner_of(collector)
    board = None if on is None else BoardRequest(on, collector, None if runtime else path, stated, settings or {})
    chosen = None if board else build_settings(collector.settings, settings or {}, collector.name)
    if in_flight > 1 and not collector.executes:
        raise InputError(f"{collector.name} runs nothing, so it cannot tell what requests in flight would change.")
    given = [inputs] if isinstance(inputs, Mapping | str | os.PathLike) else list(inputs)
    at_once = jobs or min(usable_cores(), MOST_DEFAULT_JOBS)

    def while_waiting() -> None:
        if output and not collector.executes:  # the first compile has a core to spare, and a measurement has none
            import matplotlib.figure  # noqa: F401

            from npuprof.reports import html  # noqa: F401

    # The folder is claimed first, so that one that cannot be written is found out before the work is done.
    claim = claimed_folder(folder, path.name, force=force) if output else nullcontext()
    with guarding([path]), claim as claimed, Workspace(while_waiting) as workspace, ExitStack() as connection:
        if claimed:
            workspace.tidy_if_killed(claimed)
        arrays = list(map(_read_inputs, given))
        transport: Transport = ThisMachine()
        if board:
            transport, collector, chosen = connection.enter_context(board.connected(workspace))
        tuner = _tuner_of(collector)
        # A tuner's own `compile` is told how many compiles share the machine, and a collector how many requests.
        own_jobs = at_once if tuner.compile else in_flight
        tuner = replace(tuner, compile=tuner.compile or partial(capture_by, collector))
        job = Job(path, stated.base, chosen, workspace, _RUNS, _WARMUP, own_jobs, arrays, (), transport)
        pinned = frozenset(map(setting_name, settings or {}))
        points = [starting_point(tuner, job, stated, pinned)]
        profile, first = points[0].profile, points[0].trial
        assert profile
        check_names(stated, profile.captured)
        if "phase" in profile.captured.runs and profile.captured.runs["phase"].notna().any():
            raise InputError("`tune` times single inferences, and cannot yet tune a model that generates text.")
        is_measured = collector.executes and profile.latency.source == "measured"
        limits = _limits_for(points[0], profile, limits, is_measured)
        measure, notes = _measure(points[0], profile, limits, is_measured), list[str]()
        room_bytes = 0 if is_measured else _room_bytes(points[0], profile)
        findings = profile.analysis.findings
        start = Start(
            job_for(job, first, workspace.path),
            profile.captured,
            causes=frozenset(finding.cause for finding in findings),
            pinned=pinned | frozenset(first.settings),
            max_fast_bytes=limits.fast_bytes,
            other_chips=other_npus,
            is_measured=is_measured,
            fallbacks=tuple(profile.layers["layer"][profile.layers["bound"] == "host"]),
            note=notes.append,
        )
        trials = laid_around(first, distinct(tuner.trials(start)))
        write_models(job, trials)

        def recipe(point: Point, files: Path) -> Recipe:
            own = tuner.recipe(job_for(job, point.trial, files), point.number, files)
            words = _run_options(point.trial, on, given) if collector.executes and not own.files else []
            return replace(own, command=f"{own.command} {command_line(words)}".strip())

        def result() -> Tuning:
            requests = in_flight if is_measured else None
            has_errors = not given and any(point.caveat and point.output_error for point in points)
            return Tuning(
                points, measure, limits, room_bytes, recipe, tolerance, notes + [_MADE_UP] * has_errors, requests
            )

        try:
            if is_measured:
                notes += _search_by_measuring(tuner, job, stated, trials, points, tolerance, captures)
            else:
                search(tuner, job, stated, trials, points, room_bytes, at_once)
        except KeyboardInterrupt as interrupt:
            if len(points) > 1:
                with suppress(KeyboardInterrupt), uninterrupted():
                    kept = result().write(claimed, claimed) if claimed else result().save()
                    interrupt.add_note(f"The {len(points)} finished points are in {kept / 'tuning.json'}")
            raise
        try:
            with uninterrupted():  # only seconds of work are left, and stopping now would lose all of it
                tuning = result()
                if claimed:
                    tuning.write(claimed, Path(folder or claimed))
        except KeyboardInterrupt as interrupt:
            if claimed:
                interrupt.add_note(f"The search had finished, and its points are in {claimed / 'tuning.json'}")
            raise
    return tuning


def _search_by_measuring(
    tuner: Tuner,
    job: Job,
    stated: Target,
    trials: Sequence[Trial],
    points: list[Point],
    tolerance: Tolerance,
    pairs: int,
) -> list[str]:
    """Adds to `points`, and returns notes for the report."""

    def time(trial: Trial) -> Timed:
        return time_by(tuner, job_for(job, trial, job.workspace.path))

    measuring = MeasuredSearch(time, points, tolerance, pairs)
    measuring.run(trials)
    for point in [point for point in points if point.confirmation and point.confirmation.is_gain]:
        with suppress(NpuprofError):  # a profile only shows where the gain came from, which stands without it
            profile = compile_point(tuner, job, stated, point.number, point.trial).profile
            points[point.number] = replace(point, profile=profile)
    if measuring.was_busy and any(trial.needs_quiet for trial in trials):
        return [
            "No other number of threads was picked, since a busy machine favours fewer. Tune again when it is quiet."
        ]
    return []


def _run_options(trial: Trial, on: str | None, inputs: Sequence[Inputs]) -> list[str | Path]:
    """What `npuprof run` needs besides a point's settings. The user's input files do not fit a transposed model."""
    files = [] if trial.model and trial.model.transposed_inputs else inputs
    words: list[str | Path] = ["--on", on] if on else []
    for file in files:
        words += [] if isinstance(file, Mapping) else ["--input", Path(file).absolute()]
    return words


def _tolerance(allow_lossy: bool, max_error: float | None) -> Tolerance:
    if max_error is not None and not 0 <= max_error < math.inf:
        raise InputError(f"max_error must be a percentage of 0 or more, not {max_error}.")
    return Tolerance(allow_lossy or max_error is not None, None if max_error is None else max_error / 100)


def _limits_for(start: Point, profile: Profile, asked: Limits, is_measured: bool) -> Limits:
    """The user's limits, with the target's capacity where they gave none for memory."""
    if asked.fast_bytes is not None and (
        is_measured or not (start.fast_bytes or profile.memory.needed_bytes.notna().any())
    ):
        raise InputError("The fast memory that each point needs is not known here, so --max-sram cannot be met.")
    if asked.fast_bytes is None and not is_measured and (capacity_bytes := _capacity_bytes(profile)):
        return replace(asked, fast_bytes=capacity_bytes)
    return asked


def _limits(max_sram: str | int | None, max_latency: str | float | None) -> Limits:
    if isinstance(max_latency, str) and not max_latency.strip().lower().endswith("s"):
        raise InputError(f"The latency {max_latency!r} has no unit. Write it like 5ms.")
    return Limits(
        None if max_sram is None else parse_bytes(max_sram), None if max_latency is None else parse_ns(max_latency)
    )


def _tuner_of(collector: Collector) -> Tuner:
    if collector.tuner:
        return collector.tuner()
    tunable = "\n".join(f"  {one.description}" for one in collectors().values() if one.tuner)
    raise InputError(f"{collector.name} has no settings to try. `npuprof tune` takes:\n{tunable}")


def _measure(start: Point, profile: Profile, limits: Limits, is_measured: bool) -> Measure:
    bounds = profile.layers["bound"]
    if len(bounds) and (bounds == "host").all() and not is_measured:
        finding = profile.analysis.findings[0]
        sentences = [f"{finding.title}.", finding.detail, *map(str, finding.remedies[:1])]
        raise InputError(f"There is nothing to tune in {profile.model}. {' '.join(sentences)}")
    if limits.duration_ns is not None and start.duration_ns is None:
        raise InputError("This compiler estimates no time, so a latency cannot be met. Limit the SRAM instead.")
    for measure in _MEASURES:
        if getattr(start, measure) is not None:
            return measure
    raise InputError(f"The compiler gives neither time nor traffic for {profile.model}, so nothing can be ranked.")


def _capacity_bytes(profile: Profile) -> int:
    """The fast memory that the target says it has, or 0. A size that was only asked of the compiler is no limit."""
    stated = {name.lower() for name, memory in profile.target.memories.items() if memory.capacity_bytes}
    memories = profile.memories
    is_limit = memories["fast"].fillna(False) & memories["memory"].str.lower().isin(stated)
    return int(memories["capacity_bytes"][is_limit].sum())


def _room_bytes(start: Point, profile: Profile) -> int:
    """The fast memory that the firmware already sets aside."""
    memories = profile.memories.dropna(subset="used_bytes")
    return max(start.fast_bytes, int(memories["capacity_bytes"][memories["fast"].fillna(False)].sum()))
