"""`Recording`: the profiles of one program, and the split of its wall time."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.errors import CollectError, InputError, NpuprofError, StorageError
from npuprof.storage.claiming import SUCCESSOR, is_free
from npuprof.storage.ownership import has_manifest
from npuprof.support.files import PathLike
from npuprof.support.progress import remark
from npuprof.support.text import some_of
from npuprof.targets import Target

if TYPE_CHECKING:
    import pandas as pd

    from npuprof.capture import Capture
    from npuprof.collectors.host.workspace import Workspace
    from npuprof.profile import Profile
    from npuprof.reports.document import Document

_KILLED = "The recording was killed, and these are the inferences that had finished."


@dataclass(frozen=True)
class Request:
    """What the user asked for. It is checked as it is made, since the program may then run for hours."""

    target: Target
    warmup: int
    settings: Mapping[str, Any]
    output: PathLike | bool | None
    force: bool

    def __post_init__(self) -> None:
        if self.warmup < 0:
            raise InputError(f"warmup must be at least 0, not {self.warmup}.")
        folder = self.folder
        if folder is None or is_free(folder):
            return
        if not (has_manifest(folder) or (folder.is_dir() and any(map(has_manifest, folder.iterdir())))):
            raise StorageError(f"{folder} exists and is not a profile. Choose a new or empty folder.")
        if not self.force:
            raise StorageError(f"{folder} already holds a profile. Choose another folder, or use --force (force=True).")

    @property
    def folder(self) -> Path | None:
        """The folder that the user named."""
        return None if self.output is None or isinstance(self.output, bool) else Path(self.output)


class Recording:
    """Get one from `npuprof.record`. It is filled when the `with` block ends."""

    def __init__(self, title: str) -> None:
        self.notes: list[str] = []  # sentences on what could not be recorded
        self.exit_status: int | None = None  # of a command
        self._title, self._is_finished = title, False
        self._profiles: list[Profile] = []
        self._wall_time: pd.DataFrame | None = None

    @property
    def profiles(self) -> "list[Profile]":
        """One for each model that ran, in the order that they first did."""
        if not self._is_finished:
            raise InputError("The profiles are made when the recording ends. Ask for them after the `with` block.")
        return list(self._profiles)

    @property
    def profile(self) -> "Profile":
        """The profile, if exactly one model ran."""
        if len(self.profiles) > 1:
            names = some_of([profile.model for profile in self._profiles])
            raise InputError(f"Several models ran: {names}. Choose one from `recording.profiles`.")
        return self.busiest

    @property
    def busiest(self) -> "Profile":
        """The profile of the model that ran for longest."""
        if not self.profiles:
            hint = "A session or compiled model is recorded only if it is made inside the `with` block."
            raise CollectError(" ".join(["No model ran.", *(self.notes or [hint])]))
        ranked = self.wall_time["name"][self.wall_time["kind"] == "model"].tolist()
        return min(self._profiles, key=lambda one: ranked.index(one.model) if one.model in ranked else len(ranked))

    @property
    def wall_time(self) -> "pd.DataFrame":
        """A row for each model, load and span, and the rest: `name`, `kind`, `count`, `duration_ns`, `share`."""
        import pandas as pd

        if self._wall_time is None:
            return pd.DataFrame(columns=["name", "kind", "count", "duration_ns", "share"])
        return self._wall_time.copy()

    @property
    def document(self) -> "Document":
        """The split of the wall time, as reports show it."""
        from npuprof.reports.recording import wall_time_document

        return wall_time_document(self._title, self.wall_time, self.notes)

    def __repr__(self) -> str:
        return self.document.to_text() if self._is_finished else "<a recording in progress>"

    @contextmanager
    def keeping_errors(self) -> Iterator[None]:
        """Turn an error of npuprof's into a note, so that it never reaches the program."""
        try:
            yield
        except (NpuprofError, OSError) as error:
            self.notes.append(str(error))
        except Exception as error:
            self.notes.append(f"The recording failed. This is a bug in npuprof; please report it ({error!r:.200}).")

    def read_journal(
        self, workspace: "Workspace", start_ns: int, end_ns: int, request: Request, *, of_killed: Path | None = None
    ) -> None:
        """Add what the program wrote in the workspace between these times, which count from 1970.

        `of_killed` is the scratch folder to read instead, of a recording whose process has died.
        """
        import numpy as np

        from npuprof.api.graphs import ModelOfRun
        from npuprof.collectors.program.reading import read_journal

        recorded = read_journal(of_killed or workspace.path, start_ns, end_ns, request.warmup, workspace)
        self._wall_time = recorded.wall_time
        self.notes += recorded.notes
        for model in recorded.models:
            capture = model.capture
            if model.path and model.path.exists():
                arrays = [
                    {name: np.broadcast_to(0, shape) for name, shape in one.items()} for one in model.input_shapes
                ]
                capture = ModelOfRun(model.path, None, arrays).attached(capture)
            elif len(capture.ops):
                note = "The model's graph was not used, since no file has it any more."
                capture = replace(capture, notes=(*capture.notes, note))
            if of_killed:
                capture = replace(capture, stopped_early=True, notes=(*capture.notes, _KILLED))
            self.add(capture, request)

    def keep_if_killed(self, workspace: "Workspace", request: Request) -> None:
        """If this process dies from now on, another saves what the workspace's journal holds, where that was asked."""
        if request.output:
            output = request.folder.absolute() if request.folder else True
            workspace.if_killed(partial(_rescue, workspace.path, time.time_ns(), replace(request, output=output)))

    def add(self, capture: "Capture", request: Request) -> "Profile":
        """Add one model's capture, and return its profile."""
        from npuprof.capture.resolving import check_names
        from npuprof.profile import Profile

        with self.keeping_errors():
            check_names(request.target, capture)
            capture = replace(capture, target=capture.target.overridden_by(request.target))
        self._profiles.append(Profile(replace(capture, settings={**request.settings, **capture.settings})))
        return self._profiles[-1]

    def count_logged(self, profile: "Profile") -> None:
        """Move a model's time out of the rest. A log says how long its runs took, and not when."""
        import pandas as pd

        table, durations_ns = self._wall_time, profile.analysis.runs["duration_ns"]
        if table is None:
            return
        is_rest, total_ns = table["kind"] == "rest", int(durations_ns.sum())
        if not 0 < total_ns <= table["duration_ns"][is_rest].sum():
            self._wall_time = None  # a split without this model would call its time the program's own
            return
        table.loc[is_rest, "duration_ns"] -= total_ns
        row = {"name": [profile.model], "kind": ["model"], "count": [len(durations_ns)], "duration_ns": [total_ns]}
        table = pd.concat([table, pd.DataFrame(row)]).sort_values("duration_ns", ascending=False, ignore_index=True)
        self._wall_time = table.assign(share=table["duration_ns"] / table["duration_ns"].sum())

    def finish(self, request: Request, *, was_interrupted: bool, is_complete: bool) -> None:
        """Save the profiles, if that was asked for or they might otherwise be lost.

        Like any capture, one whose program did not come to a good end replaces no earlier profile.
        """
        self._is_finished = True
        if not (self._profiles and (request.output or was_interrupted)):
            return
        if folder := request.folder:
            folder = folder if is_complete or is_free(folder) else folder / SUCCESSOR
        # The newest profile is the one that `npuprof report` opens.
        for profile in sorted(self._profiles, key=lambda profile: profile is self.busiest):
            with self.keeping_errors():
                profile.save(self._folder_for(profile, folder), force=request.force)
            if request.folder and profile.path is None:
                with self.keeping_errors():
                    profile.save()
            if profile.path and (not request.output or folder != request.folder):
                remark(f"What {profile.model} had finished is saved in {profile.path}")

    def _folder_for(self, profile: "Profile", folder: Path | None) -> Path | None:
        """One model is saved in the user's folder, and several each in a folder inside it."""
        if folder is None:
            return None
        if profile is self.busiest and (has_manifest(folder) or (is_free(folder) and len(self._profiles) == 1)):
            return folder
        names = [re.sub(r"[^\w.-]+", "_", one.model).strip("._")[:80] or "model" for one in self._profiles]
        position = self._profiles.index(profile)
        is_taken = names[position].lower() in (name.lower() for name in names[:position])
        return folder / (f"{names[position]}-{position + 1}" if is_taken else names[position])


def _rescue(scratch: Path, start_ns: int, request: Request) -> None:
    """Save a recording whose process has died."""
    end_ns = time.time_ns()
    from npuprof.collectors.host.workspace import Workspace

    recording = Recording("")
    with Workspace() as workspace:
        recording.read_journal(workspace, start_ns, end_ns, request, of_killed=scratch)
    recording.finish(request, was_interrupted=True, is_complete=False)
