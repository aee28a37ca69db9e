"""From a program's journal to a capture of each model, and the split of its wall time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture, schema
from npuprof.capture.phases import DECODE, PREFILL
from npuprof.collectors.base import Job, install_hint
from npuprof.collectors.host.worker import Runtime, started_worker
from npuprof.collectors.host.workspace import Workspace
from npuprof.collectors.program import injecting
from npuprof.collectors.program.adapter.journal import FAILED_RUN, LOADING, OWN_WORK, RUN, SPAN
from npuprof.collectors.program.adapter.peaks import Measured, PeakMeasurer
from npuprof.collectors.program.layers import with_layers
from npuprof.collectors.program.records import MOST_KEPT, Load, Records, read_loads, read_texts
from npuprof.collectors.program.wall_time import START_UP, Split, split_wall_time
from npuprof.errors import NpuprofError
from npuprof.parsers.kit.names import unique_names
from npuprof.parsers.onnxruntime.session import short_name
from npuprof.parsers.qnn.events import EMULATED_ALERT
from npuprof.support.progress import remark
from npuprof.support.units import format_ns, format_share
from npuprof.targets import Target

MINOR_SHARE = 0.5  # of the wall time; a model with less is not the first thing to speed up
_KIND_NAMES = {RUN: "model", LOADING: "loading", SPAN: "span", OWN_WORK: "npuprof", START_UP: "start-up"}


@dataclass(frozen=True)
class RecordedModel:
    """A model's capture, with what is needed to give it its graph."""

    capture: Capture
    path: Path | None
    input_shapes: list[dict[str, list[int]]]


@dataclass(frozen=True)
class Recorded:
    """All that a journal held."""

    models: list[RecordedModel]  # in the order that they first ran
    wall_time: pd.DataFrame
    notes: list[str]


def read_journal(
    folder: Path, start_ns: int, end_ns: int, warmup: int, workspace: Workspace, *, ran_here: bool = True
) -> Recorded:
    """The times count from 1970. The CPU's peaks are measured only if the program ran on this machine."""
    records, loads, span_names = Records(folder), read_loads(folder), read_texts(folder, ".name")
    split = split_wall_time(records, start_ns, end_ns)
    calls = {track: records.earliest((RUN, FAILED_RUN), track) for track in {load.track for load in loads}}
    # A model that was loaded several times gets its layers from the load that was used most.
    by_use = sorted(loads, key=lambda load: np.count_nonzero(calls[load.track]["load"] == load.number))
    chosen = {load.track: load for load in by_use}
    tracks = sorted(chosen, key=lambda track: calls[track]["start_ns"].min(initial=end_ns))
    names = dict(zip(tracks, _model_names([chosen[track] for track in tracks]), strict=True))
    wall_time = _wall_time_table(split, names, span_names, end_ns - start_ns)
    spans, loading = _spans(records, span_names, start_ns), records.earliest((LOADING,))
    reasons = {text or "there was no room to write down why" for text in read_texts(folder, ".problem").values()}
    problems = [f"npuprof could not record everything: {reason}." for reason in sorted(reasons)]
    peaks = _PeakFinder(folder, workspace)

    models = []
    for track in (track for track in tracks if len(calls[track])):
        load, runs = chosen[track], _runs(calls[track], start_ns, warmup)
        job = Job(Path(load.facts.path or load.facts.name), None, None, workspace)
        capture = _capture(job, load, runs, start_ns, peaks.of if ran_here else lambda load: None)
        capture = replace(
            capture,
            model=names[track],
            runs=capture.runs.drop(columns="load", errors="ignore"),
            spans=spans,
            provenance=capture.provenance | {"spans": "measured"},
            startup_ns={} if load.facts.session.get("is_emulated") else _startup_ns(load, runs, loading),
            notes=(*capture.notes, *peaks.take_notes(), *_limit_notes(split, track), *problems),
        )
        path = Path(load.facts.path) if load.facts.path else None
        models.append(RecordedModel(_with_share(capture, wall_time), path, load.facts.input_shapes))
    idle = [f"{names[track]} was loaded and never run." for track in tracks if not len(calls[track])]
    emulated = [
        f"{names[track]} ran on an emulator, so its time here says nothing about an NPU."
        for track in tracks
        if chosen[track].facts.session.get("is_emulated")
    ]
    return Recorded(models, wall_time, [*emulated, *idle, *problems])


def _model_names(loads: list[Load]) -> list[str]:
    """One file that is run in several ways has each named, or else numbered."""
    ways = [name for name, _, _ in {(load.facts.name, load.facts.runtime, load.facts.device) for load in loads}]
    return unique_names(
        f"{load.facts.name} ({load.facts.runtime}, {short_name(load.facts.device)})"
        if ways.count(load.facts.name) > 1
        else load.facts.name
        for load in loads
    )


def _runs(calls: np.ndarray, start_ns: int, warmup: int) -> pd.DataFrame:
    """Each load starts cold. The warm-up is shortened for one that has few runs, so that it keeps half of them."""
    runs = pd.DataFrame({name: calls[name].astype(np.int64) for name in ("duration_ns", "thread", "load")})
    is_ok = pd.Series(calls["kind"] == RUN)
    of_load = is_ok.groupby(runs["load"])
    if calls["tokens"][is_ok].all() and (calls["tokens"] == 1).any():
        tokens = pd.Series(calls["tokens"], dtype=schema.INT).replace(0, pd.NA)
        runs = runs.assign(tokens=tokens, phase=np.where(calls["tokens"] == 1, DECODE, PREFILL))
    return runs.assign(
        run_id=np.arange(len(runs)),
        start_ns=np.maximum(calls["start_ns"] - start_ns, 0),
        status=np.where(is_ok, "ok", "the call raised an error"),
        warmup=of_load.cumsum() <= np.minimum(of_load.transform("sum") // 2, warmup),
    )


def _capture(
    job: Job, load: Load, runs: pd.DataFrame, start_ns: int, peaks_of: Callable[[Load], Measured | None]
) -> Capture:
    try:
        return with_layers(job, load, runs, start_ns, peaks_of)
    except NpuprofError as error:
        alerts = [f"There is only the latency. {error}"]
    except Exception as error:  # the latency is worth having, even if the fault is ours
        alerts = [f"There is only the latency. This is a bug in npuprof; please report it ({error!r:.200})."]
    if load.facts.session.get("is_emulated"):
        runs, alerts = runs.drop(columns="duration_ns"), [EMULATED_ALERT]
    return make_capture(
        model=load.facts.name,
        source=load.facts.runtime,
        runs=runs,
        provenance={"runs": "measured"},
        target=Target(name="cpu" if load.facts.device == "CPU" else short_name(load.facts.device)),
        alerts=alerts,
    )


def _startup_ns(load: Load, runs: pd.DataFrame, loading: np.ndarray) -> dict[str, int]:
    first_ns = runs["duration_ns"][(runs["load"] == load.number) & (runs["status"] == "ok")].tolist()[:1]
    steps = {"load and compile": int(loading["duration_ns"][loading["load"] == load.number].sum())}
    return steps | ({"first inference": load.facts.trial_ns or first_ns[0]} if first_ns else {})


def _spans(records: Records, names: dict[int, str], start_ns: int) -> pd.DataFrame:
    found = records.earliest((SPAN,))
    columns = {
        "name": pd.Series(found["track"]).map(names),
        "start_ns": np.maximum(found["start_ns"] - start_ns, 0),
        "duration_ns": found["duration_ns"],
        "thread": found["thread"],
    }
    return schema.conform("spans", columns if len(found) else None)


def _limit_notes(split: Split, track: int) -> list[str]:
    spans = sum(count for (kind, _), count in split.counts.items() if kind == SPAN)
    return [
        f"The profile holds the first {MOST_KEPT:,} of {count:,} {noun}. The split of the wall time counts them all."
        for noun, count in (("inferences", split.counts[RUN, track]), ("spans", spans))
        if count > MOST_KEPT
    ]


def _wall_time_table(split: Split, models: dict[int, str], spans: dict[int, str], wall_ns: int) -> pd.DataFrame:
    """A row for each part, the longest first. What has no name, such as a load that failed, is in the rest."""
    names = {RUN: models, LOADING: models, SPAN: spans, OWN_WORK: {0: "npuprof"}, START_UP: {0: "start-up"}}
    rows = [
        (
            names[kind][track],
            _KIND_NAMES[kind],
            count if kind in (RUN, SPAN) else None,
            split.duration_ns[kind, track],
        )
        for (kind, track), count in split.counts.items()
        if track in names[kind]
    ]
    rows.append(("the rest", "rest", None, max(wall_ns - sum(row[-1] for row in rows), 0)))
    table = pd.DataFrame(rows, columns=["name", "kind", "count", "duration_ns"]).astype({"count": schema.INT})
    table["share"] = table["duration_ns"] / max(wall_ns, 1)
    return table.sort_values("duration_ns", ascending=False, kind="stable", ignore_index=True)


def _with_share(capture: Capture, wall_time: pd.DataFrame) -> Capture:
    """A saved profile is read on its own, so it says how much of the program it explains."""
    is_own = (wall_time["kind"] == "model") & (wall_time["name"] == capture.model)
    share, whole = wall_time["share"][is_own].sum(), format_ns(wall_time["duration_ns"].sum())
    others = ", ".join(
        f"{'loading ' * (part.kind == 'loading')}{part.name} {format_share(part.share)}"
        for part in wall_time[~is_own].head(3).itertuples()
    )
    sentence = f"This model ran for {format_share(share)} of the program's {whole}. Besides: {others}."
    if share < MINOR_SHARE:
        return replace(capture, alerts=(*capture.alerts, sentence))
    return replace(capture, notes=(*capture.notes, sentence))


@dataclass(frozen=True)
class _WorkerSettings:
    python: str | None
    timeout_s: float = 120


class _PeakFinder:
    """Has the CPU's peaks measured once for each runtime and number of threads, and listens to the worker."""

    def __init__(self, folder: Path, workspace: Workspace) -> None:
        self._folder, self._workspace = folder, workspace
        self._found: dict[tuple[object, ...], tuple[Measured | None, list[str]]] = {}
        self._notes: list[str] = []

    def note(self, sentence: str) -> None:
        self._notes.append(sentence)

    alert = note

    def take_notes(self) -> list[str]:
        notes, self._notes = self._notes, []
        return notes

    def of(self, load: Load) -> Measured | None:
        key = load.facts.python, load.facts.runtime, load.facts.threads
        if key not in self._found:
            self._found[key] = self._measure(load), self._notes
        measured, self._notes = self._found[key]
        return measured

    def _measure(self, load: Load) -> Measured | None:
        facts, hooks = load.facts, self._folder / injecting.HOOKS_FOLDER
        if not hooks.is_dir():
            injecting.write_hooks(self._folder, 0)
        runtime = Runtime(facts.runtime, PeakMeasurer, install_hint(facts.runtime), messages=(Measured,))
        job = Job(Path(facts.name), None, _WorkerSettings(facts.python), self._workspace)
        extras = {
            "runtime": facts.runtime,
            "threads": facts.threads,
            "folder": str(hooks),
            "package": injecting.PACKAGE,
        }
        try:
            with started_worker(job, runtime, self, extras=extras) as worker:
                return worker.receive()
        except NpuprofError as error:
            self.note(f"The CPU's peaks could not be measured. {error}")
        except KeyboardInterrupt:
            remark("The CPU's peaks were not measured.")
        return None
