"""Writing a capture while it is being made."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.errors import NpuprofError
from npuprof.storage.ownership import PARTS, part_files, remove_files
from npuprof.support.progress import progress_bar
from npuprof.support.signals import uninterrupted
from npuprof.support.units import plural

if TYPE_CHECKING:
    from npuprof.capture import Capture, Columns

FLUSH_INTERVAL_S = 0.5  # so `kill -9` loses under a second of runs


@dataclass(frozen=True)
class Batch:
    """Some finished runs, with their ops and the raw files that they were decoded from."""

    runs: "Columns"
    ops: "Columns"
    raw: dict[str, bytes | Path] = field(default_factory=dict)


class Recorder:
    """Takes a collector's result: whole, by `save`, or run by run, by `stream`."""

    def __init__(
        self,
        folder: Path,
        finish: Callable[["Capture"], "Capture"] = lambda capture: capture,
        readings: Callable[[], "Columns"] = lambda: None,
    ) -> None:
        """`finish` adds what only the caller knows: the user's target, the settings, the model's hash.

        `readings` gives the table `sensors`, once the runs are over.
        """
        self.folder = folder
        self.saved: Capture | None = None  # what `save` was given
        self.runs_written = 0
        self._finish, self._readings = finish, readings
        self._notes: list[str] = []
        self._alerts: list[str] = []
        self._parts = 0

    def note(self, sentence: str) -> None:
        """Add to the capture's notes, at any time before it ends."""
        if sentence not in self._notes:
            self._notes.append(sentence)

    def alert(self, sentence: str) -> None:
        """As `note`, for something that changes the answer and so belongs on the first screen."""
        if sentence not in self._alerts:
            self._alerts.append(sentence)

    def keep(self, files: dict[str, bytes | Path]) -> None:
        """Add files of the vendor's to a streamed profile's `raw` folder."""
        from npuprof.storage import profiles

        profiles.write_raw(files, self.folder)

    def save(self, capture: "Capture") -> None:
        """Write a whole capture, such as a compiler's estimate."""
        from npuprof.storage import profiles

        self.saved = profiles.stamped(self._annotated(self._with_readings(capture)))
        profiles.save(self.saved, self.folder)

    def save_unfinished(self, capture: "Capture") -> None:
        """As `save`, for the runs that there were when a capture was cut short."""
        self.note(f"The capture stopped early, after {plural(len(capture.runs), 'run')}.")
        self.save(replace(capture, stopped_early=True))
        self.runs_written = len(capture.runs)

    @contextmanager
    def stream(
        self, header: "Capture", decode: Callable[[list[Any]], Batch], total_runs: int
    ) -> Iterator[Callable[[Any], None]]:
        """Yields `push`, to be called from any thread with one cheap item for each finished run.

        A background thread passes the items to `decode`, in order and each once, and writes the result.
        `header` is the capture without its runs and ops. However the block ends, all that was pushed is written.
        """
        from npuprof.storage import profiles

        header = profiles.stamped(header)
        pending: deque[Any] = deque()
        failures: list[Exception] = []
        stop = threading.Event()

        def push(item: Any) -> None:
            if failures:
                raise failures[0]
            pending.append(item)

        def write_until_stopped(show: Callable[[int], None]) -> None:
            try:
                while not stop.wait(FLUSH_INTERVAL_S):
                    self._flush(header, decode, pending)
                    show(self.runs_written)
                self._flush(header, decode, pending)
                show(self.runs_written)
            except Exception as error:
                failures.append(error)

        try:
            with progress_bar("Running", total_runs) as show:
                writer = threading.Thread(target=write_until_stopped, args=(show,), name="npuprof-recorder")
                writer.start()
                try:
                    yield push
                finally:
                    with uninterrupted():  # or the thread would still be writing while its parts are joined
                        stop.set()
                        writer.join()
            if failures:
                raise failures[0]
        except BaseException:
            self.note(f"The capture stopped early, after {self.runs_written} of {total_runs} runs.")
            with suppress(NpuprofError):  # on a full disk the parts stay, and they open as they are
                self._close(replace(header, stopped_early=True))
            raise
        self._close(header)

    def _with_readings(self, capture: "Capture") -> "Capture":
        from npuprof.capture import schema

        if (readings := self._readings()) is None:
            return capture
        sensors = schema.conform("sensors", readings)
        return replace(capture, sensors=sensors, provenance={**capture.provenance, "sensors": "measured"})

    def _annotated(self, capture: "Capture") -> "Capture":
        return self._finish(
            replace(capture, notes=(*capture.notes, *self._notes), alerts=(*capture.alerts, *self._alerts))
        )

    def _flush(self, header: "Capture", decode: Callable[[list[Any]], Batch], pending: deque[Any]) -> None:
        from npuprof.capture import conform_runs
        from npuprof.storage import profiles

        if not pending:
            return
        batch = decode([pending.popleft() for _ in range(len(pending))])
        runs, ops = conform_runs(batch.runs, batch.ops)
        if runs.empty:
            return
        profiles.write_raw(batch.raw, self.folder)
        profiles.write_part(self.folder, self._parts, runs, ops)
        if self._parts == 0:
            profiles.save(self._annotated(header), self.folder, finished=False)
        self._parts += 1
        self.runs_written += len(runs)

    def _close(self, header: "Capture") -> None:
        from npuprof.capture import schema
        from npuprof.storage import profiles

        if self._parts:
            header = self._with_readings(header)
            profiles.write_sensors(header, self.folder)
            rows = {name: len(header.table(name)) for name in schema.TABLES} | profiles.join_parts(self.folder)
            profiles.write_manifest(self._annotated(header), self.folder, rows, finished=True)
            remove_files(self.folder, [f"{PARTS}/{part.name}" for part in part_files(self.folder)])
