"""What `npuprof tune` asks of a compiler or a runtime. A collector declares it as its `tuner`."""

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.capture.remedy import Cause, Takes
from npuprof.collectors.agent.cores import usable_cores
from npuprof.collectors.base import Job
from npuprof.collectors.host.transport import ThisMachine
from npuprof.support.progress import remark
from npuprof.support.text import printable

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.collectors.host.worker import Runtime

_USUAL_BOARD_CORES = 4
_HEX = r"\x{:02x}"


@dataclass(frozen=True)
class EditedModel:
    """A copy of the user's model that does the same job in a cheaper way."""

    file_name: str
    data: bytes = field(repr=False)
    change: str  # a few words for a table
    caller: str  # whole sentences: what the model's caller must now supply
    caveat: str | None = None  # how it changes the model's results
    output_error: float | None = None  # against the user's model, as `stopwatch.output_error` gives it
    caller_ns: int = 0  # how long the work that it hands to the caller takes on this machine
    transposed_inputs: tuple[str, ...] = ()  # those that it takes channels-last
    has_fixed_shapes: bool = False  # if so, the `shape` setting no longer applies
    other_files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)  # models that the caller must run


@dataclass(frozen=True)
class Trial:
    """One point of a search, as what it changes from the user's own."""

    settings: Mapping[str, Any] = field(default_factory=dict)
    chip: str | None = None
    model: EditedModel | None = None
    changes: tuple[str, ...] = ()  # the settings in words, a few for each
    takes: tuple[Takes, ...] = ()  # what the settings take; a chip or a model adds its own
    caveat: str | None = None  # how its settings can change the model's results
    needs_quiet: bool = False  # whether other work on the machine can make it seem better, as with fewer threads


@dataclass(frozen=True)
class Start:
    """The user's own compile or capture, which the search is laid around."""

    job: Job
    capture: "Capture"
    causes: frozenset[Cause]  # of its findings
    pinned: frozenset[str]  # settings that must keep their value
    max_fast_bytes: int | None
    other_chips: bool
    is_measured: bool = False
    fallbacks: tuple[str, ...] = ()  # the layers that fell back to the CPU
    note: Callable[[str], None] = remark  # takes a sentence for the report, such as why something was not tried


@dataclass(frozen=True)
class Recipe:
    """How to repeat a point."""

    command: str
    files: Mapping[str, bytes] = field(default_factory=dict)  # that the command expects in the folder


@dataclass(frozen=True)
class Tuner:
    """How to compile, what to try, and how a user repeats a point."""

    # Called from several threads, with one workspace. With None, the collector captures each point as `run` would.
    compile: Callable[[Job], "Capture"] | None
    # For a compiler, the whole grid. Where times are measured, one change each: the search combines those that gain.
    trials: Callable[[Start], Iterable[Trial]]
    # The command for a job. Also given are the point's number, and the folder that its files go in.
    recipe: Callable[[Job, int, Path], Recipe]
    # What to start from, easiest first, if the user's own settings do not compile. Also given are the pinned settings.
    rescues: Callable[[Job, frozenset[str]], Iterable[Trial]] | None = None
    # A runtime whose adapter sends one `stopwatch.Timed`. Without it, a measured point takes a whole capture.
    stopwatch: "Runtime | None" = None
    reserves_fast_memory: bool = False  # whether a model holds all of the fast memory that it was compiled for


def setting_trial(name: str, value: Any, words: str, takes: Takes, **more: Any) -> Trial:
    """A trial that changes one setting. `more` are its other fields."""
    return Trial({name: value}, changes=(words,), takes=(takes,), **more)


def entry_trials(start: Start, name: str, entries: Iterable[tuple[str, str]], takes: Takes) -> Iterator[Trial]:
    """A trial for each entry that could be added to a setting of keys and values. The user's own keys are kept."""
    own = getattr(start.job.settings, name) or {}
    for key, value in entries:
        if key not in own:
            yield setting_trial(name, own | {key: value}, f"{key}={value}", takes)


def thread_trials(start: Start, vendor_name: str) -> Iterator[Trial]:
    """All of the machine's threads, a half, a quarter, and one. Runtimes differ in which they take by default."""
    most = usable_cores()
    if not isinstance(start.job.transport, ThisMachine):
        most = start.capture.target.cores or _USUAL_BOARD_CORES
    if "threads" not in start.pinned and most > 1:
        for count in sorted({most, most // 2, most // 4, 1} - {0}):
            yield setting_trial("threads", count, f"{vendor_name}={count}", "runtime setting", needs_quiet=True)


def setting_text(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    return ";".join(map("=".join, value.items())) if isinstance(value, dict) else str(value)


def run_recipe(runtime: str) -> Callable[[Job, int, Path], Recipe]:
    """For a vendor that has no command of its own: the `npuprof run` that captures a point again."""

    def recipe(job: Job, number: int, folder: Path) -> Recipe:
        words: list[str | Path] = ["npuprof", "run", job.model, "--runtime", runtime]
        words += ["--target", job.chip] if job.chip else []
        words += ["--jobs", str(job.jobs)] if job.jobs > 1 else []
        for one in fields(job.settings):
            if (value := getattr(job.settings, one.name)) != one.default:
                words += ["--set", f"{one.name}={setting_text(value)}"]
        return Recipe(command_line(words))

    return recipe


def command_line(words: Sequence[str | Path]) -> str:
    """Quoted for this machine's shell, with paths relative to the current folder where they lie under it."""
    here = Path.cwd()
    texts = [_path_text(word, here) if isinstance(word, Path) else word for word in words]
    return " ".join(map(quoted_for_windows if os.name == "nt" else _quoted, texts))


def quoted_for_windows(word: str) -> str:
    """Python quotes a word only if it has a space, but the shell also acts on signs such as & and ;."""
    text = subprocess.list2cmdline([word])
    if re.fullmatch(r"[\w\\/:.=+-]+", word) or text.startswith('"'):
        return text
    return subprocess.list2cmdline([f" {word}"]).replace(" ", "", 1)


def _quoted(word: str) -> str:
    """What cannot be shown or pasted, such as a newline or a byte that is not UTF-8, is spelled as $'\\x0a'."""
    pieces = []
    for is_plain, characters in groupby(word, lambda character: printable(character) == character):
        text = "".join(characters)
        pieces.append(shlex.quote(text) if is_plain else "$'" + "".join(map(_HEX.format, os.fsencode(text))) + "'")
    return "".join(pieces) or "''"


def _path_text(path: Path, here: Path) -> str:
    text = str(path.relative_to(here) if path.is_relative_to(here) else path)
    return f".{os.sep}{text}" if text.startswith("-") else text
