"""`Tuning`: what each point gave, the best of them, and how to reproduce each."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from npuprof.capture.remedy import Cause, Remedy
from npuprof.collectors.host.tunable import Recipe, setting_text
from npuprof.errors import InputError
from npuprof.profile import Profile
from npuprof.storage import profiles
from npuprof.storage.folders import claimed_folder
from npuprof.storage.ownership import own_path
from npuprof.support.files import PathLike, new_file, writing
from npuprof.support.text import well_formed
from npuprof.support.units import format_capacity, format_share
from npuprof.tuning.points import WORTHWHILE, Limits, Measure, Point, Tolerance, choose, pareto_front
from npuprof.tuning.search import caller_ns, settings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = {
    "point": "Int64",
    "changes": "string",
    "takes": "string",
    "duration_ns": "Int64",
    "cycles": "Int64",
    "slow_bytes": "Int64",
    "fast_bytes": "Int64",
    "change": "Float64",
    "lowest_change": "Float64",
    "highest_change": "Float64",
    "pairs": "Int64",
    "confirmed": "boolean",
    "lossy": "bool",
    "output_error": "Float64",
    "caller_ns": "Int64",
    "cpu_layers": "Int64",
    "on_front": "bool",
    "best": "bool",
    "problem": "string",
    "target": "string",
    "settings": "object",
    "model_file": "string",
    "caller": "string",
    "caveat": "string",
    "command": "string",
}


class Tuning:
    """Get one from `npuprof.tune`."""

    def __init__(
        self,
        points: Sequence[Point],
        measure: Measure,
        asked: Limits,
        room_bytes: int,
        recipe: Callable[[Point, Path], Recipe],
        tolerance: Tolerance,
        notes: Sequence[str] = (),
        in_flight: int | None = None,
    ) -> None:
        self.tolerance = tolerance  # which lossy points could be picked
        self.notes = tuple(notes)  # sentences on what was not tried, and why
        self.in_flight = in_flight  # how many requests were kept going; None unless the times are measured
        self.measure = measure  # the column that points are ranked by
        self.path: Path | None = None  # where it was saved
        self._points = sorted(points, key=lambda point: point.number)
        self._start = self._points[0]
        self._usable = [point for point in self._points if point.problem is None]
        # A measured time counts only once fresh captures have confirmed it.
        self._trusted = [point for point in self._usable if not self.is_measured or _is_confirmed(point)]
        self._lossless = [point for point in self._trusted if point.caveat is None]
        allowed = list(filter(tolerance.allows, self._trusted))
        self._recipe = recipe
        self.limits = asked
        # With no limit given, a gain that needs no more fast memory is the one that is sure to be of use.
        if asked == Limits() and room_bytes and (within := choose(allowed, measure, Limits(room_bytes))):
            self.limits = Limits(room_bytes) if self._change(within) <= -WORTHWHILE else asked
        self._best = choose(allowed, measure, self.limits)

    @property
    def is_measured(self) -> bool:
        """True if the points were run and timed, and False if their figures are a compiler's."""
        return self.in_flight is not None

    @property
    def was_busy(self) -> bool:
        """True if other work on the machine disturbed the captures that were to confirm a gain."""
        return any(point.confirmation.was_busy for point in self._points if point.confirmation)

    @property
    def points(self) -> pd.DataFrame:
        """A row for each point. Point 0 is the user's own."""
        front = pareto_front(list(filter(self.tolerance.allows, self._trusted)), self.measure)
        rows = [self._row(point) | {"on_front": point in front, "best": point is self._best} for point in self._points]
        return pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)

    @property
    def best_lossless(self) -> "pd.Series[Any] | None":
        """As `best`, among the points that leave the outputs as they are."""
        point = choose(self._lossless, self.measure, self.limits)
        return None if point is None else self.points.iloc[self._points.index(point)]

    @property
    def front(self) -> pd.DataFrame:
        """The points that nothing beats in both cost and fast memory, from the least memory up."""
        points = self.points
        return points[points["on_front"]].sort_values("fast_bytes")

    @property
    def best(self) -> "pd.Series[Any] | None":
        """The row that best meets the limits, or None if none meets them."""
        return None if self._best is None else self.points.iloc[self._points.index(self._best)]

    @property
    def easier(self) -> list[int]:
        """The best point that takes only a compiler setting, at most a firmware change, and so on; and the front of
        those that cannot change the model's results."""
        levels = sorted({point.effort[0] for point in self._usable})
        chosen = (choose([p for p in self._lossless if p.effort[0] <= at], self.measure, self.limits) for at in levels)
        return list(dict.fromkeys(p.number for p in (*chosen, *pareto_front(self._lossless, self.measure)) if p))

    @property
    def files(self) -> dict[str, bytes]:
        """The edited models and configs that the commands name, by file name."""
        return self._models | {
            name: data for point in self._points for name, data in self._recipe_of(point).files.items()
        }

    @property
    def edited_models(self) -> list[str]:
        """The names of those `files` that are copies of the user's model, and so hold its weights."""
        return sorted(self._models)

    @property
    def _models(self) -> dict[str, bytes]:
        models = [model for point in self._points if (model := point.trial.model)]
        return {name: data for model in models for name, data in ((model.file_name, model.data), *model.other_files)}

    @cached_property
    def fast_memory(self) -> str:
        """What the vendor calls it."""
        usage = pd.concat([point.profile.memory.usage for point in self._usable if point.profile])
        used = usage[usage["fast"].fillna(False) & (usage["used_bytes"].notna() | usage["on_npu"].fillna(False))]
        return " and ".join(used["memory"].unique()) or "fast memory"

    def profile(self, point: int = 0) -> Profile:
        """The whole profile of one point. That of point 0 has the remedies that the search verified."""
        found = next((one.profile for one in self._points if one.number == point), None)
        if found is None and any(one.number == point for one in self._usable):
            raise InputError(f"Point {point} was only timed. Its `command` in `points` captures a profile.")
        if found is None:
            raise InputError(f"Point {point} was not compiled. The `problem` column of `points` says why.")
        if point:
            return found
        return Profile(replace(found.captured, remedies=(*self._verified, *found.captured.remedies)), self.path)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Draw each point's cost against the fast memory that it needs, or as a bar if it was measured."""
        from npuprof.reports.tuning_plot import plot_points

        return plot_points(self, ax)

    def to_dict(self) -> dict[str, Any]:
        """What `npuprof tune --json` prints."""
        from npuprof.reports.tuning import tuning_data

        return tuning_data(self)

    def to_html(self, path: PathLike, *, force: bool = False) -> Path:
        """Write every point as one offline page, and return its path."""
        with new_file(path, force=force) as partial:
            partial.write_bytes(self._page())
        return Path(path)

    def _page(self) -> bytes:
        from npuprof.reports.tuning import tuning_page

        return tuning_page(self).to_html().encode()

    def save(self, folder: PathLike | None = None, *, force: bool = False) -> Path:
        """The profile of point 0, and beside it tuning.json, .html and .png, and the files that the commands name."""
        with claimed_folder(folder, self.profile().model, force=force) as claimed:
            return self.write(claimed, Path(folder or claimed))

    def write(self, claimed: Path, destination: Path) -> Path:
        """Into a folder from `claimed_folder`, whose files will end up in `destination`."""
        from npuprof.reports.json_report import encode
        from npuprof.reports.tuning import shareable
        from npuprof.reports.tuning_plot import save_plot

        self.path = destination
        saved = encode(shareable(self.to_dict())).encode()
        profiles.write_files(self.files | {"tuning.json": saved, "tuning.html": self._page()}, claimed)
        with writing(claimed):
            save_plot(self, own_path(claimed, "tuning.png"))
        profiles.save(profiles.stamped(self.profile().captured), claimed)
        return destination

    def __repr__(self) -> str:
        from npuprof.reports.tuning import tuning_document

        return tuning_document(self).to_text()

    def _change(self, point: Point) -> float:
        start = self._start.cost(self.measure)
        return point.cost(self.measure) / start - 1 if start else 0.0

    def _recipe_of(self, point: Point) -> Recipe:
        return self._recipe(point, self.path or Path())

    def _row(self, point: Point) -> dict[str, Any]:
        trial, target = point.trial, (point.profile or self.profile()).target
        return {
            "point": point.number,
            "changes": ", ".join(point.changes) or None,
            "takes": ", ".join(point.takes) or None,
            **{name: round(value) for name in ("duration_ns", "cycles") if (value := getattr(point, name)) is not None},
            "slow_bytes": point.slow_bytes,
            "fast_bytes": point.fast_bytes if point.profile and not self.is_measured else None,
            **_evidence(point, self.is_measured),
            "lossy": point.caveat is not None,
            "output_error": point.output_error,
            "caller_ns": caller_ns(trial) or None,
            "cpu_layers": int((point.profile.layers["bound"] == "host").sum()) if point.profile else None,
            "change": None if point.problem else self._change(point),
            "problem": point.problem,
            "target": trial.chip or target.name,
            "settings": settings_of(trial),
            "model_file": well_formed(str((self.path or Path()) / trial.model.file_name)) if trial.model else None,
            "caller": (trial.model.caller or None) if trial.model else None,
            "caveat": point.caveat,
            "command": self._recipe_of(point).command,
        }

    @cached_property
    def _verified(self) -> list[Remedy]:
        """For each finding, the simplest point that halves what it has at stake, and lowers the whole."""
        fitting = Limits(self.limits.fast_bytes)
        allowed = [point for point in self._lossless if fitting.allow(point) and point.profile and point.number]
        gains = [point for point in allowed if self._change(point) <= -WORTHWHILE]
        remedies = []
        for cause, stake in self._stakes(self._start).items():
            # A model that does not fit cannot run at all, so a point that fits is worth some time.
            candidates = allowed if cause == "does_not_fit" else gains
            cures = [point for point in candidates if self._stakes(point).get(cause, 0) <= stake / 2]
            if point := min(cures, key=lambda one: (len(one.changes), one.cost(self.measure)), default=None):
                remedies.append(self._remedy(cause, point))
        return remedies

    def _remedy(self, cause: Cause, point: Point) -> Remedy:
        cost = "traffic" if self.measure == "slow_bytes" else "latency"
        change = self._change(point)
        effect = f"{format_share(abs(change))} {'more' if change > 0 else 'less'} {cost}"
        memory = "" if self.is_measured else f", with {format_capacity(point.fast_bytes)} of {self.fast_memory}"
        text = f"use {', '.join(point.changes)} (tuning point {point.number}): {effect}{memory}."
        settings = {name: setting_text(value) for name, value in point.trial.settings.items()}
        return Remedy(cause, point.takes[-1], text, settings, verified=True)

    def _stakes(self, point: Point) -> dict[Cause, float]:
        """With no time, a finding is only there or gone."""
        assert point.profile
        cost = point.cost(self.measure)
        return {f.cause: f.saving_share * cost if f.saving_share else 1 for f in point.profile.analysis.findings}


def _is_confirmed(point: Point) -> bool:
    return not point.number or bool(point.confirmation and point.confirmation.is_gain)


def _evidence(point: Point, is_measured: bool) -> dict[str, Any]:
    found = point.confirmation
    if found is None:
        return {"confirmed": False if is_measured and point.number else None}
    bounds = {"lowest_change": found.lowest_change, "highest_change": found.highest_change}
    return bounds | {"pairs": found.pairs, "confirmed": found.is_gain}
