"""What a collector is given, and what it declares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from npuprof.collectors.host.transport import ThisMachine, Transport
from npuprof.collectors.host.workspace import Workspace
from npuprof.errors import CollectError
from npuprof.support.extras import install_hint

if TYPE_CHECKING:
    from npuprof.collectors.host.tunable import Tuner
    from npuprof.collectors.host.worker import Runtime
    from npuprof.collectors.remote.board import Board
    from npuprof.parsers.base import SourceFile
    from npuprof.storage.recording import Recorder


@dataclass(frozen=True)
class Job:
    """One capture that the user asked for."""

    model: Path  # absolute; for a command, its script or program
    chip: str | None  # the built-in target asked for
    settings: Any  # an instance of the collector's dataclass
    workspace: Workspace
    runs: int = 1
    warmup: int = 0
    jobs: int = 1  # requests in flight
    inputs: Sequence[Mapping[str, Any]] = ()  # arrays by port name, cycled run by run; empty to generate them
    command: Sequence[str] = ()  # for a collector that wraps the user's own program
    transport: Transport = field(default_factory=ThisMachine)  # where its worker runs

    @property
    def board(self) -> "Board | None":
        """The board that `--on` names, or None for a capture on this machine."""
        return cast("Board", self.transport) if self.transport.is_remote else None


@dataclass(frozen=True)
class Health:
    """A line of `npuprof doctor`."""

    ready: bool
    detail: str  # the version and devices found, or how to get what is missing


@dataclass(frozen=True)
class OnBoard:
    """Says that a collector works with `--on`, since it reaches the device only by `started_worker`."""

    runtime: "Callable[[], Runtime]"  # what `doctor --on` asks
    module: str | None = None  # what the board's Python must have, which is checked before the model is sent


@dataclass(frozen=True)
class Collector:
    """A way to profile a model: a runtime that runs it, or a compiler that estimates it."""

    name: str  # what `--runtime` takes
    description: str
    settings: type
    # Sees the model's path and its first bytes. Quick, and never raises.
    recognises: Callable[[Path, bytes], bool]
    # Ends by `recorder.save(capture)`, or pushes runs through `recorder.stream(...)`.
    collect: Callable[[Job, "Recorder"], None]
    check: Callable[[], Health]
    executes: bool = True  # false for a compiler's estimate, which has no use for runs or inputs
    wraps_command: bool = False
    priority: int = 0  # of the collectors that recognise a model, the highest is used
    other_targets: tuple[str, ...] = ()  # those that it can serve although they name another collector
    tuner: "Callable[[], Tuner] | None" = None  # a function, so that only `tune` pays for its imports
    # For `--set convert=true`: turns files that only the vendor's tools can read into files of its own format.
    convert: "Callable[[Sequence[SourceFile], Any], Sequence[SourceFile]] | None" = None
    on_board: OnBoard | None = None


def head_of(model: Path) -> bytes:
    """A model's first 64 KiB, by which a collector recognises it. A folder has none."""
    if model.is_dir():
        return b""
    with model.open("rb") as file:
        return file.read(64 * 1024)


def require(module: str, what: str, extra: str) -> None:
    """Fail plainly if a runtime is not installed, without importing it."""
    if find_spec(module) is None:
        raise CollectError(f"{what} is not installed. {install_hint(extra)}")
