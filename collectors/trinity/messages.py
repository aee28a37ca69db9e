"""What passes between npuprof and the child process that holds the library."""

from dataclasses import dataclass

from npuprof.collectors.trinity.settings import Settings

BINDING_MODULE = "_npuprof_trinity"
RETAINED_RUNS = 32  # the driver keeps this many of a process's requests, and their profiles


@dataclass(frozen=True)
class Plan:
    binding: str
    model: str
    settings: Settings
    runs: int  # with the warm-up
    jobs: int


@dataclass(frozen=True)
class Ready:
    """The model is registered. The answer is the inputs: for each set, the bytes of each input."""

    input_bytes: list[int]


@dataclass(frozen=True)
class Source:
    """Where the profiles come from. Sent once, before the first run."""

    tools: dict[str, str]
    layout: dict[str, int | tuple[int, int]] | None = None  # of the library's records; None for the driver's
    emulated: bool = False


@dataclass(frozen=True)
class Finished:
    index: int  # in the order of submission
    run_id: int
    start_ns: int
    duration_ns: int
    records: bytes = b""
    cycles: int | None = None
    status: str = "ok"


class ProfilingOffError(Exception):
    """The driver ran the request but kept no profile of it."""
