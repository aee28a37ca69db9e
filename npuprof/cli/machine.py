"""`npuprof targets` and `npuprof doctor`."""

import platform
from dataclasses import fields
from typing import TYPE_CHECKING

import click

from npuprof import __version__
from npuprof.cli import options
from npuprof.errors import InputError

if TYPE_CHECKING:
    from npuprof.reports.document import Line, Table


@click.command()
@click.argument("name", required=False)
def targets(name: str | None) -> None:
    """List the known chips, or show one's figures and settings.

    NAME is a target, a TOML file, a collector or a format.
    """
    from npuprof.collectors import collectors
    from npuprof.reports.console import make_console
    from npuprof.reports.document import Document
    from npuprof.reports.targets import listing
    from npuprof.targets import builtin_targets

    blocks = listing(builtin_targets().values(), collectors()) if name is None else _about(name)
    Document("", blocks).print(make_console())


def _about(name: str) -> "list[Line | Table]":
    from npuprof.collectors import collectors
    from npuprof.parsers import formats
    from npuprof.reports.targets import figures_of, settings_of
    from npuprof.targets import is_builtin, stated_target, with_base

    collector, entry = collectors().get(name.lower()), formats().get(name.lower())
    blocks: list[Line | Table] = []
    if is_builtin(name) or not (collector or entry):
        target = with_base(stated_target(name))
        blocks.append(figures_of(target))
        collector, entry = collectors().get(target.collector or ""), formats().get(target.collector or "")
    if collector:
        blocks += settings_of(collector.description, "run", collector.settings)
    if entry and (fields(entry.settings) or not collector):
        blocks += settings_of(entry.description, "import", entry.settings)
    return blocks


@click.command()
@options.on
@options.settings
def doctor(on: str | None, settings: dict[str, str]) -> None:
    """Show which runtimes and devices work here or on a board.

    For those that are missing, it gives the commands that set them up.
    """
    if on is not None:
        _examine_board(on, settings)
        return
    if settings:
        raise InputError("doctor takes --set only with --on, where python=PATH names the board's Python.")
    from npuprof.cli.setting_up import this_machine
    from npuprof.reports.console import make_console

    print(f"npuprof {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}\n")
    this_machine().print(make_console())


def _examine_board(address: str, settings: dict[str, str]) -> None:
    from npuprof.api.boards import examine
    from npuprof.reports.console import make_console
    from npuprof.reports.document import Document, Line, Table

    description, findings = examine(address, settings)
    rows = [(name, "ready" if health.ready else "missing", health.detail) for name, health in findings.items()]
    Document("", [Line(description), Table(rows, wraps=True)]).print(make_console())
