"""Running the user's own Poplar program with profiling on, and reading the profile that it leaves."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from npuprof.collectors.base import Collector, Health, Job
from npuprof.settings import setting
from npuprof.workspace import Workspace

if TYPE_CHECKING:
    from npuprof.recording import Recorder


@dataclass(frozen=True)
class GraphcoreSettings:
    device: Literal["hardware", "emulator"] | None = setting(None, "What the program runs on: hardware or emulator.")
    engine: str | None = setting(None, "Which engine's profile to read, by its folder. Default: the largest.")
    program: str | None = setting(None, "Whose runs to read. Default: the program that computes most.")
    python: str | None = setting(None, "The Python that has the SDK's pva. Default: your command's, or one at hand.")
    timeout_s: float = setting(86400.0, "Stop your program, or the reading of its profile, if it takes longer.")


def _collect(job: Job, recorder: "Recorder") -> None:
    from npuprof.collectors.graphcore.wrapping import profile_command

    profile_command(job, recorder)


def _check() -> Health:
    from npuprof.parsers.graphcore import pop

    with Workspace() as workspace:
        python = pop.python_with_pva(workspace, None)
    if python is None:
        return Health(False, "The Poplar SDK's pva is not importable. Source the SDK's enable script.")
    return Health(True, f"pva in {python}")


COLLECTORS = (
    Collector(
        name="graphcore",
        description="Your own Poplar, PopXL or PopART program: --target ipu -- python train.py",
        settings=GraphcoreSettings,
        recognises=lambda path, head: False,
        collect=_collect,
        check=_check,
        wraps_command=True,
    ),
)
