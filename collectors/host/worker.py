"""Starting a worker, answering its questions and recording its runs, under one deadline and with one log."""

import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from npuprof.collectors.agent import Adapter, Plan, Port, Run
from npuprof.collectors.agent.host import GRACE_S
from npuprof.collectors.agent.protocol import encode
from npuprof.collectors.base import Health, Job
from npuprof.collectors.host import cache, sensors
from npuprof.collectors.host.channel import ENDED, GARBLED, Channel
from npuprof.collectors.host.shapes import settle_shapes
from npuprof.collectors.host.shipping import LOADER, program_for
from npuprof.collectors.host.transport import ThisMachine, Transport
from npuprof.collectors.host.workspace import Workspace
from npuprof.errors import CollectError, DeadlineError, InputError, NpuprofError
from npuprof.support.progress import remark
from npuprof.support.units import plural

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.storage.recording import Batch, Recorder

_EXIT_WAIT_S = 5  # for a worker that has had its say to release the device
_LOG_TAIL_BYTES = 4096
# A board is not trusted with this machine's memory or disk.
_BOARD_BYTES, _BOARD_BYTES_PER_RUN = 2**30, 2**22
_BOARD_INPUT_VALUES = 2**30
_MOST_AXES = 32
_MOST_ASIDES, _ASIDE_CHARACTERS = 1000, 100_000  # sentences, and measurements to remember
_ASIDES = ("note", "alert", "remark", "remember")
_SHAPES_OF_BODIES: dict[str, Any] = {
    **dict.fromkeys(("note", "alert", "remark", "missing", "recall", ENDED, GARBLED), str),
    **dict.fromkeys(("alive", "quiet", "done"), None),
    **dict.fromkeys(("shapes", "inputs"), list[Port]),
    "error": tuple[str, str],
    "health": tuple[bool, str],
    "remember": tuple[str, Any],
    "sensors": tuple[int, dict[str, str]],
    "Run": Run,
}


class Notes(Protocol):
    """Where an adapter's sentences go. A `Recorder` is one."""

    def note(self, sentence: str) -> None:
        """Take a sentence that a reader needs in order to trust the numbers."""

    def alert(self, sentence: str) -> None:
        """Take one that changes the answer."""


class _Remarks:
    note = alert = staticmethod(remark)


@dataclass(frozen=True)
class Runtime:
    """A vendor's runtime, as a collector declares it to `started_worker`."""

    name: str  # as messages call it
    adapter: type[Adapter]
    install_hint: str  # a sentence on how to get it
    messages: tuple[type, ...] = ()  # the dataclasses that the adapter sends with `host.tell`, besides `Run`
    environment: Mapping[str, str] = field(default_factory=dict)  # variables to set before the runtime loads
    compiles_only: bool = False
    board_hint: str = "Install it on the board, or name the Python that has it with --set python=PATH."


class Worker:
    """A running adapter. Get one from `started_worker`."""

    def __init__(
        self,
        job: Job,
        runtime: Runtime,
        process: subprocess.Popen[bytes],
        log: Path,
        notes: Notes,
        describes: bool = False,
    ) -> None:
        self._describes = describes
        self._job, self._runtime, self._process, self._log, self._notes = job, runtime, process, log, notes
        self._shapes = _SHAPES_OF_BODIES | {kind.__name__: kind for kind in runtime.messages}
        self._transport = job.transport
        self._runs_heard = self._asides_heard = 0
        self._is_done = False
        most_bytes = _BOARD_BYTES + _BOARD_BYTES_PER_RUN * (job.warmup + job.runs)
        self.channel = Channel(process, most_bytes if job.board else math.inf)

    def receive(self) -> Any:
        """The adapter's next `Run` or other message, or None once it has finished. Its errors are raised here."""
        timeout_s = self._job.settings.timeout_s
        deadline_s = time.monotonic() + timeout_s
        while not self._is_done:
            frame = self.channel.receive(deadline_s - time.monotonic())
            # The sensors go on reporting while a runtime hangs, so they are no sign of progress.
            if frame is None or (frame[0] == "sensors" and time.monotonic() > deadline_s):
                raise DeadlineError(
                    f"{self._runtime.name} gave no answer for {timeout_s:g} s while {self._activity}, and was stopped."
                )
            if (message := self._handle(*frame)) is not None:
                return message
            if frame[0] != "sensors":
                deadline_s = time.monotonic() + timeout_s
        return None

    def follow(self, take: Callable[[Any], None]) -> None:
        """Pass every remaining message to `take`, even those that are still on their way when something goes wrong."""
        try:
            while (message := self.receive()) is not None:
                take(message)
        except BaseException:
            for kind, body in self.channel.close(GRACE_S):
                is_wanted = kind == "sensors" or self._shapes.get(kind) in (Run, *self._runtime.messages)
                if is_wanted and (message := self._handle(kind, body)) is not None:
                    take(message)
            raise

    def record(
        self, recorder: "Recorder", header: "Capture", decode: Callable[[list[Run]], "Batch"], early: Sequence[Run] = ()
    ) -> None:
        """Write the runs as they finish, after the `early` ones that were already received.

        `header` is the capture without its runs and ops, and `decode` makes those from some of the runs.
        """
        with recorder.stream(header, decode, self._job.warmup + self._job.runs) as push:
            for run in early:
                push(run)
            self.follow(push)

    @property
    def _activity(self) -> str:
        if self._runs_heard:
            return f"running the model, after {plural(self._runs_heard, 'run')}"
        return "compiling the model" if self._runtime.compiles_only else "loading the model for its first run"

    def _checked(self, kind: str, body: Any) -> Any:
        try:
            return msgspec.convert(body, self._shapes[kind])
        except (KeyError, UnicodeError, msgspec.ValidationError) as error:
            raise self._garbled(f"{kind[:40]}: {str(error)[:200]}") from None

    def _garbled(self, why: str) -> CollectError:
        return CollectError(f"The process that runs {self._runtime.name} sent a message that cannot be read ({why}).")

    def _handle(self, kind: str, unchecked: Any) -> Any:
        """Deal with a frame that concerns every runtime, and return any other for the collector."""
        body, name = self._checked(kind, unchecked), self._runtime.name
        if kind in _ASIDES:
            self._asides_heard += 1
            if self._asides_heard > _MOST_ASIDES or len(str(body)) > _ASIDE_CHARACTERS:
                raise self._garbled("it is past the limit on notes")
        match kind:
            case "note":
                self._notes.note(body)
            case "alert":
                self._notes.alert(body)
            case "remark":
                remark(body)
            case "remember":
                cache.remember(self._cache_key(body[0]), body[1])
            case "sensors":
                if self._transport.sensors:
                    self._transport.sensors.take(*body)
            case "quiet" | "recall" | "shapes" | "inputs":
                self.channel.send(encode("answer", self._answer(kind, body)))
            case "health" if not self._describes:
                raise self._garbled("it answers a question that was not asked")
            case "alive":
                pass
            case "done":
                self._is_done = True
                if ending := self._ending():  # every run is in, so this costs nothing
                    remark(f"After the last run, {name} {ending}")
            case "error":
                self._ending()
                raise (InputError if body[0] == InputError.__name__ else CollectError)(body[1])
            case "missing":
                board = self._job.board
                where, hint = (
                    (f" on {board.name}", self._runtime.board_hint) if board else ("", self._runtime.install_hint)
                )
                raise CollectError(f"{name} does not load{where}: {body.rstrip('.')}. {hint}")
            case "ended":
                raise CollectError(f"While {self._activity}, {name} {self._ending() or 'ended its process.'}")
            case "garbled":
                raise self._garbled(body)
            case _:
                if isinstance(body, Run):
                    self._count(body)
                return body
        return None

    def _count(self, run: Run) -> None:
        if not all(abs(number) < 2**61 for number in (run.index, run.start_ns, run.duration_ns)):
            raise self._garbled("a run's number or time is out of range")
        if run.index < 0:  # it only settles the runtime
            return
        self._runs_heard += 1
        if self._transport.sensors:
            self._transport.sensors.cover(run.start_ns, run.start_ns + run.duration_ns)

    def _cache_key(self, key: str) -> str:
        """Each board has its own measurements, and can neither read nor replace this machine's."""
        return f"On {self._transport.name}: {key}" if self._transport.is_remote else key

    def _answer(self, kind: str, body: Any) -> Any:
        job = self._job
        if kind == "recall":
            return cache.recall(self._cache_key(body))
        if kind == "shapes":
            given = None if self._runtime.compiles_only else job.inputs
            return list(settle_shapes(body, getattr(job.settings, "shape", None), given, self._notes.note).items())
        if kind == "inputs":
            from npuprof.collectors.host.inputs import input_sets

            if job.board:
                self._check_ports(body)
            return input_sets(body, job.inputs, self._notes.note, self._notes.alert)
        return None

    def _check_ports(self, ports: list[Port]) -> None:
        shapes = [[max(size, 1) for size in port.shape or () if isinstance(size, int)] for port in ports]
        if max(map(len, shapes), default=0) > _MOST_AXES or sum(map(math.prod, shapes)) > _BOARD_INPUT_VALUES:
            raise InputError(
                f"npuprof sends at most {_BOARD_INPUT_VALUES:,} input values to a board, in at most {_MOST_AXES} "
                "dimensions, and this model asks for more. Check its shapes."
            )

    def _ending(self) -> str | None:
        """Wait for the process to end, and say how it did. None if it ended in good order."""
        try:
            self._process.wait(min(self._job.settings.timeout_s, _EXIT_WAIT_S))
        except subprocess.TimeoutExpired:
            return "hung."
        with self._log.open("rb") as log:
            log.seek(max(self._log.stat().st_size - _LOG_TAIL_BYTES, 0))
            return self._transport.ending(self._process, log.read())


@contextmanager
def started_worker(
    job: Job,
    runtime: Runtime,
    notes: Notes,
    *,
    model: Path | None = None,
    extras: Mapping[str, Any] | None = None,
    describe: bool = False,
) -> Iterator[Worker]:
    """Run an adapter until the block ends. `notes` is the recorder, which takes its sentences for the profile.

    `model` is the file to open, if it is not the job's own. `extras` reach the adapter as `plan.extras`.
    """
    model = model or job.model
    place = "" if describe else job.transport.place(model)
    counts = job.runs, job.warmup, job.jobs
    plan = Plan(place, model.name, job.chip, asdict(job.settings), *counts, bool(job.inputs), dict(extras or {}))
    request = {"plan": vars(plan), "environment": dict(runtime.environment), "describe": describe}
    request["sensors"] = sensors.patterns() if job.transport.sensors and not runtime.compiles_only else []
    # The last argument is not read. It tells someone who lists their processes what this one is.
    arguments = ["-c", LOADER, runtime.adapter.__module__]
    log = job.workspace.path / f"worker-{os.urandom(4).hex()}.log"
    with (
        log.open("wb") as output,
        job.transport.start_python(getattr(job.settings, "python", None), arguments, job.workspace, output) as process,
    ):
        worker = Worker(job, runtime, process, log, notes, describe)
        try:
            worker.channel.send(program_for(runtime.adapter, request))
            job.workspace.while_waiting()
            yield worker
        finally:
            worker.channel.close(0)


def health_of(runtime: Runtime, settings: Any, transport: Transport | None = None) -> Health:
    """For a collector's `check`: what the adapter's `describe` says, or why it could not be asked."""
    try:
        with Workspace() as workspace:
            job = Job(Path(), None, settings, workspace, transport=transport or ThisMachine())
            with started_worker(job, runtime, _Remarks(), describe=True) as worker:
                return Health(*worker.receive())
    except NpuprofError as error:
        return Health(False, str(error))
