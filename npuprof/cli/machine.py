"""`npuprof targets` and `npuprof doctor`."""

import platform
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from npuprof import __version__
from npuprof.units import format_bytes_per_s, format_capacity, format_count, format_hz

if TYPE_CHECKING:
    from npuprof.targets import Target


def targets(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="A target, TOML file, collector or format.")] = None,
) -> None:
    """List the known chips, or show one's figures and settings."""
    from npuprof.collectors import collectors
    from npuprof.targets import builtin_targets, stated_target, with_base

    if name is None:
        _print_rows([(target.name, target.description or "") for target in builtin_targets().values()])
        print(f"\n`npuprof targets NAME` shows figures and settings. Collectors: {', '.join(collectors())}.")
        return
    collector = collectors().get(name.lower())
    if name.lower() in builtin_targets() or not (collector or _print_format(name.lower())):
        target = with_base(stated_target(name))
        _print_rows(_figures(target))
        collector = collectors().get(target.collector or "")
    if collector:
        _print_settings(f"{collector.description}\nSettings for `npuprof run`", collector.settings)
        _print_format(collector.name, only_settings=True)


def doctor() -> None:
    """Show which runtimes and devices work here, and how to get the rest."""
    from npuprof.collectors import collectors
    from npuprof.errors import NpuprofError

    print(f"npuprof {__version__}, Python {platform.python_version()}, {platform.platform(terse=True)}\n")
    rows = []
    for collector in collectors().values():
        try:
            health = collector.check()
            rows.append((collector.name, "ready" if health.ready else "missing", health.detail))
        except (NpuprofError, ImportError, OSError) as error:
            rows.append((collector.name, "broken", str(error)))
    _print_rows(rows)
    print("\nReading vendor files with `npuprof import` needs none of these.")


def _figures(target: "Target") -> list[tuple[str, str]]:
    def shown(value: float | None, format: Callable[[float], str]) -> str:
        return format(value) if value else "unknown"

    rows = [
        (str(target.name), target.description or ""),
        ("clock", shown(target.clock_hz, format_hz)),
        ("MACs per cycle", shown(target.macs_per_cycle, "{:,.0f}".format)),
        ("MACs per second", shown(target.peak_macs_per_s, format_count)),
        ("cores", shown(target.cores, str)),
    ]
    if target.bandwidth_bytes_per_s or not target.memories:
        rows.append(("bandwidth", shown(target.bandwidth_bytes_per_s, format_bytes_per_s)))
    for name, memory in target.memories.items():
        size, rate = (
            shown(memory.capacity_bytes, format_capacity),
            shown(memory.bandwidth_bytes_per_s, format_bytes_per_s),
        )
        rows.append((name, f"capacity {size}, bandwidth {rate}"))
    return rows + [(f"region {region}", f"in {memory}") for region, memory in target.regions.items()]


def _print_format(name: str, *, only_settings: bool = False) -> bool:
    from npuprof.parsers import formats

    entry = formats().get(name)
    if entry and (fields(entry.settings) or not only_settings):
        _print_settings(f"{entry.description}\nSettings for `npuprof import`", entry.settings)
    return entry is not None


def _print_settings(heading: str, settings: type) -> None:
    print(f"\n{heading}, given as --set KEY=VALUE:{'' if fields(settings) else ' none'}")
    _print_rows(
        [
            (f.name, f.metadata["help"] + ("" if f.default is None else f" Default: {f.default}."))
            for f in fields(settings)
        ]
    )


def _print_rows(rows: Sequence[Sequence[object]]) -> None:
    from rich.table import Table

    from npuprof.reports.console import make_console, plain

    grid = Table.grid(padding=(0, 2))
    for index in range(len(rows[0]) if rows else 0):
        grid.add_column(no_wrap=index < len(rows[0]) - 1, overflow="fold", style="" if index else "bold")
    for row in rows:
        grid.add_row(*map(plain, row))
    make_console().print(grid)
