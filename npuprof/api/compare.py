"""`npuprof.compare`: one model on several chips."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from npuprof.api.apart import Request, run_apart
from npuprof.api.entries import Entry, plan, unique_names
from npuprof.api.load import load
from npuprof.api.run import DEFAULT_RUNS, DEFAULT_WARMUP, is_runnable, model_file
from npuprof.collectors.agent.cores import usable_cores
from npuprof.collectors.host.workspace import Workspace
from npuprof.collectors.preparing.copies import Prepared, prepare
from npuprof.collectors.preparing.needs import Work
from npuprof.comparison.chips import Chips, Row
from npuprof.comparison.side_by_side import SideBySide
from npuprof.errors import CollectError, InputError, NpuprofError
from npuprof.profile import Profile
from npuprof.reports.compare import compare_data, compare_document
from npuprof.storage.folders import profiles_in
from npuprof.storage.profiles import open_capture
from npuprof.support.files import PathLike, new_file
from npuprof.support.inputs import guarding
from npuprof.support.progress import remark
from npuprof.support.signals import uninterrupted
from npuprof.support.text import well_formed
from npuprof.targets import Target, TargetSpec

Source = Profile | PathLike


class Compared:
    """One model on several chips. Get one from `npuprof.compare`."""

    def __init__(self, chips: Chips, profiles: Mapping[str, Profile], inputs: set[Path]) -> None:
        self.chips = chips
        self.profiles = dict(profiles)  # by target, for each row that did not fail
        self._inputs = inputs

    @property
    def table(self) -> pd.DataFrame:
        """A row for each target. Rows are in groups of like answers, and `rank` counts only within a `group`."""
        return self.chips.table.copy(deep=False)

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences on the comparison as a whole. Each of `profiles` has its own as well."""
        return tuple(filter(None, (self.chips.different_models, *self.chips.notes)))

    @cached_property
    def side_by_side(self) -> SideBySide:
        """The layers of all the targets, matched. Reports read this, and its parts may change between releases."""
        return SideBySide(self.chips.rows)

    def by(self, grouping: str, depth: int | None = None) -> pd.DataFrame:
        """The cost of each "op_class", "module" or "layer" on each target. `depth` is that of the modules."""
        return self.side_by_side.by(grouping, depth)

    def to_dict(self) -> dict[str, Any]:
        """What `npuprof compare --json` prints."""
        return compare_data(self.chips, self.side_by_side)

    def to_html(self, path: PathLike, *, force: bool = False) -> Path:
        """Write the comparison as one offline page, and return its path."""
        page = compare_document(self.chips, self.side_by_side, top=100, is_page=True).to_html()
        with guarding(self._inputs), new_file(path, force=force) as partial_file:
            partial_file.write_text(page, encoding="utf-8")
        return Path(path)

    def save(self, folder: PathLike, *, force: bool = False) -> dict[str, Path]:
        """Save each target's profile in a folder of its own inside `folder`. Returns where, by target."""
        names = unique_names([re.sub(r"[^\w-]+", "_", target.lower())[:60] for target in self.profiles])
        with guarding(self._inputs), uninterrupted():  # or the folder would hold some of each comparison
            return {
                target: profile.save(Path(folder, name), force=force)
                for name, (target, profile) in zip(names, self.profiles.items(), strict=True)
            }

    def __repr__(self) -> str:
        return compare_document(self.chips, self.side_by_side, top=5).to_text()


def compare(
    models: Source | Sequence[Source],
    targets: TargetSpec | Sequence[TargetSpec] = None,
    *,
    settings: Mapping[str, Any] | None = None,
    quantize_all: bool = False,
    runs: int = DEFAULT_RUNS,
    warmup: int = DEFAULT_WARMUP,
    parallel: int | None = None,
) -> Compared:
    """Profile one model on each target. A target that fails becomes a row that says why.

    `models` are files of the one model, of which each target takes the one that it reads, or else gets a copy that is
    converted for timing. Any profile among them is a row as it is. Without `targets`, one chip is taken from each
    family that works here. A setting goes to every target that has it, or with a key such as "cpu:threads" to one.
    `quantize_all` also quantises for the targets that can run a float model. `parallel` is how many compilers may run
    at once, by default one for each core. A measurement always runs alone.
    """
    for name, value, lowest in (("runs", runs, 1), ("warmup", warmup, 0), ("parallel", parallel, 1)):
        if value is not None and value < lowest:
            raise InputError(f"{name} must be at least {lowest}, not {value}.")
    specs = [targets] if isinstance(targets, str | os.PathLike | Target) else list(targets or ())
    with guarding() as inputs:
        files, saved = _sorted_out([models] if isinstance(models, Profile | str | os.PathLike) else models)
        if not files and (specs or settings or quantize_all):
            raise InputError(
                "Targets and settings apply to a model, and only profiles were given. Add the model's file."
            )
        entries, notes = plan(files, specs, settings or {}, quantize_all=quantize_all) if files else ([], [])
        if not entries and not saved:
            raise CollectError(" ".join(["No target works here for these files.", *notes]))
        with Workspace() as workspace:
            results = _Captures(workspace, {"runs": runs, "warmup": warmup}).of(entries, parallel or usable_cores())

    named: list[tuple[str, str | None, Profile | str]] = []
    for entry in entries:
        if entry.is_optional and isinstance(result := results[entry.name], str):
            notes.append(f"{entry.name} is left out. {result}")
        else:
            named.append((entry.name, _name_of(entry.model), results[entry.name]))
    chips = [name for name, *_ in named] + [_chip_of(profile) for profile, _ in saved]
    for profile, origin in saved:
        chip = _chip_of(profile)
        named.append((f"{chip} ({origin})" if origin and chips.count(chip) > 1 else chip, profile.model, profile))
    rows, profiles = [], {}
    for name, (_, model, answer) in zip(unique_names([name for name, *_ in named]), named, strict=True):
        if isinstance(answer, str):
            rows.append(Row(name, model, problem=answer))
        else:
            rows.append(Row(name, model, answer.analysis))
            profiles[name] = answer
    return Compared(Chips(rows, notes), profiles, inputs)


def _name_of(path: Path | None) -> str | None:
    return well_formed(path.absolute().name) if path else None


def _chip_of(profile: Profile) -> str:
    return profile.target.name or profile.target.base or profile.captured.source


def _sorted_out(sources: Sequence[Source]) -> tuple[list[Path], list[tuple[Profile, str | None]]]:
    """The model's files, and the profiles, each with the name of the file or folder that it came from."""
    if not sources:
        raise InputError("Give a model's file, or saved profiles.")
    files: dict[Path, None] = {}
    saved: list[tuple[Profile, str | None]] = []
    for source in sources:
        if isinstance(source, Profile):
            saved.append((source, _name_of(source.path)))
        elif is_runnable(path := Path(source)):
            if path.is_file() and not path.stat().st_size and path.suffix != ".bin":  # an IR may have no weights
                raise InputError(f"{path} is empty.")
            files[model_file(path).absolute()] = None
        else:
            saved += [(load(one), _name_of(one)) for one in profiles_in(path)]
    return list(files), saved


class _Captures:
    """The captures of one comparison. Targets that need the same copy of the model share it."""

    def __init__(self, workspace: Workspace, run_options: Mapping[str, Any]) -> None:
        self._workspace, self._run_options = workspace, run_options
        self._copies: dict[object, Prepared | NpuprofError] = {}

    def of(self, entries: Sequence[Entry], parallel: int) -> dict[str, Profile | str]:
        """By name, each entry's profile, or why it has none."""
        results: dict[str, Profile | str] = {entry.name: entry.problem for entry in entries if entry.problem}
        # Those that need no copy start first, so that they are at work while the copies are made.
        able = {one.name: one for one in sorted(entries, key=lambda entry: entry.work) if not one.problem}
        try:
            for executes, at_once in ((False, parallel), (True, 1)):
                chosen = [one for one in able.values() if one.collector and one.collector.executes == executes]
                requests = {entry.name: partial(self._request, entry) for entry in chosen}
                for name, answer in run_apart(requests, self._workspace, at_once):
                    results[name] = answer if isinstance(answer, str) else self._profile(able[name], answer)
        except KeyboardInterrupt as interrupt:
            for name, result in results.items():
                if isinstance(result, Profile):
                    interrupt.add_note(f"{name} had finished. To use it again, give `compare` {result.save()}")
            raise
        return results

    def _request(self, entry: Entry) -> Request:
        assert entry.collector
        if entry.work != Work.NONE and not (health := entry.collector.check()).ready:
            raise CollectError(f"{entry.collector.name} is missing. {health.detail}")
        copy = self._copy(entry)
        remark(f"Profiling {copy.original.name} for {entry.name}")
        chosen = {"target": entry.target, "runtime": entry.collector.name, "settings": entry.settings}
        return {"model": copy.path, **chosen, **self._run_options}

    def _copy(self, entry: Entry) -> Prepared:
        assert entry.model
        key = entry.model, entry.work, entry.preparing
        if key not in self._copies:
            folder = self._workspace.path / f"copy-{len(self._copies)}"
            try:
                self._copies[key] = prepare(entry.model, entry.work, entry.preparing, folder)
            except NpuprofError as error:
                self._copies[key] = error
        if isinstance(copy := self._copies[key], NpuprofError):
            raise copy
        return copy

    def _profile(self, entry: Entry, folder: Path) -> Profile:
        capture = self._copy(entry).described(open_capture(folder))
        # The workspace is about to go, with the raw files in it.
        raw = {name: file.read_bytes() if isinstance(file, Path) else file for name, file in capture.raw.items()}
        return Profile(replace(capture, raw=raw))
