"""Options that several commands share. Each is passed on under the name that the API gives it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from click import IntRange, argument, option

from npuprof.support.settings import split_assignments

Decorator = Callable[[Any], Any]


def flag(*names: str, help: str) -> Decorator:
    """An option that takes no value."""
    return option(*names, is_flag=True, help=help)


def count(name: str, default: int | None = None, *, help: str) -> Decorator:
    """An option that takes a whole number."""
    return option(name, type=int, default=default, show_default=True, metavar="N", help=help)


def percent(name: str, *, help: str) -> Decorator:
    """An option that takes a percentage."""
    return option(name, type=float, metavar="PERCENT", help=help)


def top(default: int | None, *, help: str) -> Decorator:
    """`--top`, which is at least 1."""
    return option("--top", type=IntRange(min=1), default=default, show_default=True, metavar="N", help=help)


def assignments(metavar: str = "KEY=VALUE", *, help: str) -> Decorator:
    """`--set`, which may be repeated, as a dictionary."""
    return option(
        "--set",
        "settings",
        multiple=True,
        metavar=metavar,
        help=help,
        callback=lambda _context, _option, words: split_assignments(words),
    )


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator, listed by `--help` in this order."""

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


sources = argument("sources", nargs=-1, type=Path, metavar="[SOURCE]...")
output_folder = option(
    "--output", "-o", type=Path, metavar="DIR", help="Where to save. Default: a new folder in ./npuprof-out."
)
output_file = option("--output", "-o", type=Path, metavar="FILE", help="Where to write.")
force = flag("--force", help="Overwrite the output if it exists.")
html = flag("--html", help="Write one offline HTML file.")
json = flag("--json", help="Print JSON.")
phase = option("--phase", metavar="NAME", help="Only a language model's prefill, or only its decode.")

target = option("--target", metavar="NAME|FILE", help="A name from `npuprof targets`, or a TOML file.")
settings = assignments(help="A vendor setting; see `npuprof targets NAME`.")
chip = together(
    target,
    settings,
    option("--clock", metavar="RATE", help="The NPU's clock, such as 1GHz."),
    option("--bandwidth", metavar="RATE", help="The memory's peak bandwidth, such as 12GB/s."),
)
reading = together(
    option("--format", metavar="NAME", help="The file's format, if npuprof cannot tell it from the content."), chip
)

runtime = option("--runtime", metavar="NAME", help="Which runtime or compiler to use, if several take the model.")
on = option("--on", metavar="BOARD", help="Run on a board: ssh://[USER@]HOST[:PORT], adb or adb://SERIAL.")
inputs = option(
    "--input",
    "inputs",
    multiple=True,
    type=Path,
    metavar="FILE.npz",
    help="The model's inputs by name, as numpy.savez writes them. Several files are used in turn.",
)
repeating = together(count("--runs", 50, help="Timed runs."), count("--warmup", 5, help="Runs before the timed ones."))
running = together(runtime, on, repeating, count("--jobs", 1, help="Inferences to keep running at once."), inputs)
