"""What a collector is given, and what it declares."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.errors import CollectError
from npuprof.workspace import Workspace

if TYPE_CHECKING:
    from npuprof.recording import Recorder


@dataclass(frozen=True)
class Job:
    model: Path  # absolute; for a command, its script or program
    chip: str | None  # the built-in target asked for
    settings: Any  # an instance of the collector's dataclass
    workspace: Workspace
    runs: int = 1
    warmup: int = 0
    jobs: int = 1  # requests in flight
    inputs: Sequence[Mapping[str, Any]] = ()  # arrays by port name, cycled run by run; empty to generate them
    command: Sequence[str] = ()  # for a collector that wraps the user's own program


@dataclass(frozen=True)
class Health:
    ready: bool
    detail: str  # the version and devices found, or how to get what is missing


@dataclass(frozen=True)
class Collector:
    name: str
    description: str
    settings: type
    # Sees the model's path and its first bytes. Quick, and never raises.
    recognises: Callable[[Path, bytes], bool]
    # Ends by `recorder.save(capture)`, or pushes runs through `recorder.stream(...)`.
    collect: Callable[[Job, "Recorder"], None]
    check: Callable[[], Health]
    executes: bool = True  # false for a compiler's estimate, which has no use for runs or inputs
    wraps_command: bool = False
    last_resort: bool = False  # tried after all the others


def install_hint(extra: str) -> str:
    return f"Install it with `pip install '.[{extra}]'` in npuprof's checkout."


def require(module: str, what: str, extra: str) -> None:
    """Fail plainly if a runtime is not installed, without importing it."""
    if find_spec(module) is None:
        raise CollectError(f"{what} is not installed. {install_hint(extra)}")


def find_program(name: str) -> Path | None:
    """By its path, or on PATH. Links are not resolved: an environment's Python is a link to another."""
    found = shutil.which(Path(name).expanduser() if name.startswith("~") else name)
    return Path(found).absolute() if found else None


def cache_folder() -> Path:
    """For what is measured or built once on a machine."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("NPUPROF_CACHE") or user_cache_path("npuprof", appauthor=False)).expanduser().absolute()


def import_analysis() -> None:
    """For `Workspace.run(meanwhile=...)`: load the heavy libraries while a compiler works."""
    for module in ("npuprof.profile", "npuprof.reports.terminal", "pyarrow.pandas_compat"):
        import_module(module)
