"""What `--on` adds to `run` and `doctor`: reaching the board, and choosing among the runtimes that it has."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.api.runtimes import module_of, other_runtimes
from npuprof.collectors import collectors
from npuprof.collectors.base import Collector, Health
from npuprof.collectors.host.sensors import Sensors
from npuprof.collectors.host.workspace import Workspace
from npuprof.collectors.program.stacks import STACKS, Stack
from npuprof.errors import CollectError, InputError
from npuprof.parsers.base import SourceFile
from npuprof.support.progress import remark
from npuprof.support.settings import build_settings, setting_name
from npuprof.targets import Target

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.collectors.remote.board import Board
    from npuprof.collectors.remote.commands import EndedOnBoard

_NO_STACK = (
    "On a board, a program is profiled from its NPU's log, and this board shows no NPU that writes one. "
    f"If it has one, give --runtime {' or '.join(STACKS)}. For ONNX Runtime or OpenVINO, give the model's file."
)


class BoardRequest:
    """A capture on a board. All that can be checked without the board is checked on making one."""

    def __init__(
        self, address: str, collector: Collector, model: Path | None, stated: Target, settings: Mapping[str, Any]
    ) -> None:
        """Give the `model` if the user named no runtime. Any that takes it may then stand in for one that is absent."""
        from npuprof.collectors.remote.links import link_to

        self._link = link_to(address)
        if collector.on_board is None:
            able = ", ".join(name for name, one in collectors().items() if one.on_board)
            why = "cannot run on a board" if collector.executes else "gives a compiler's estimate, and needs no board"
            raise InputError(f"{collector.name} {why}. Leave out --on, or use one of {able}.")
        self._choices: list[tuple[Collector, Any]] = [
            (collector, build_settings(collector.settings, settings, collector.name))
        ]
        if model and model.is_file() and collector.on_board.module:
            for other in other_runtimes(collector, model, stated):
                with suppress(InputError):  # it lacks a setting that was given
                    self._choices.append((other, build_settings(other.settings, settings, other.name)))

    @contextmanager
    def connected(self, workspace: Workspace) -> Iterator[tuple["Board", Collector, Any]]:
        """The board, the collector to use on it, and that collector's settings."""
        from npuprof.collectors.remote.board import connected

        with connected(self._link, workspace) as board:
            yield board, *self._choose(board)

    def _choose(self, board: "Board") -> tuple[Collector, Any]:
        first, settings = self._choices[0]
        if not module_of(first):
            return first, settings
        wanted = [module_of(collector) for collector, _ in self._choices]
        version, present = board.survey_python(getattr(settings, "python", None), wanted)
        if not present:
            raise CollectError(
                f"Python {version} on {board.name} has no {' and no '.join(wanted)}. Install the runtime there, or "
                "name the Python that has it with --set python=PATH."
            )
        collector, settings = self._choices[wanted.index(present[0])]
        if collector is not first:
            remark(f"{board.name} has no {first.name}, so {collector.name} runs the model.")
        return collector, settings


def with_sampled_clock(capture: "Capture", sensors: Sensors | None) -> Target:
    """The capture's target, with the clock that its NPU was seen to have. The CPU's ops have no use for that."""
    counts_cycles = capture.target.macs_per_cycle or any(
        table["cycles"].notna().any() for table in (capture.ops, capture.runs)
    )
    clock_hz = sensors.npu_clock_hz if sensors and counts_cycles else None
    return replace(capture.target, clock_hz=clock_hz) if clock_hz else capture.target


def stack_on(board: "Board") -> Stack | None:
    """The stack whose NPU the board has, among those that a variable switches on."""
    stack_by_sign = {sign: stack for stack in STACKS.values() for sign in stack.signs}
    found = board.ask(f"ls -d {shlex.join(stack_by_sign)} 2>/dev/null").split()
    return next((stack for sign, stack in stack_by_sign.items() if sign in found), None)


def run_on_board(address: str, command: Sequence[str], stack: Stack | None) -> tuple[Stack, "EndedOnBoard"]:
    """Run a program with a stack switched on, by default the board's own."""
    from npuprof.collectors.remote.board import connected
    from npuprof.collectors.remote.commands import run_command
    from npuprof.collectors.remote.links import link_to

    link = link_to(address)
    with Workspace() as workspace, connected(link, workspace) as board:
        if (stack := stack or stack_on(board)) is None:
            raise CollectError(f"Your program was not started. {_NO_STACK}")
        return stack, run_command(board, command, stack.variables)


def captures_from_board(stack: Stack, ended: "EndedOnBoard", log: SourceFile) -> "list[Capture]":
    """One for each model in what a program printed or logged, with what the board's sensors read meanwhile."""
    from npuprof.capture import schema

    clock_hz, readings = ended.sensors.npu_clock_hz, ended.sensors.table()
    found = (stack.captures(one, clock_hz) for one in (log, SourceFile(log.name, ended.system_log)))
    return [
        replace(
            capture,
            sensors=schema.conform("sensors", readings),
            provenance=capture.provenance | ({"sensors": "measured"} if readings else {}),
            target=with_sampled_clock(capture, ended.sensors),
            stopped_early=capture.stopped_early or ended.is_lost,
        )
        for capture in next(filter(None, found), [])
    ]


def examine(address: str, settings: Mapping[str, Any]) -> tuple[str, dict[str, Health]]:
    """For `doctor --on`: a line on what the board is, and the health of its Python, runtimes, sensors and cache."""
    from npuprof.collectors.host.worker import health_of
    from npuprof.collectors.remote.board import connected
    from npuprof.collectors.remote.commands import sensor_names
    from npuprof.collectors.remote.links import link_to

    link, settings = link_to(address), {setting_name(key): value for key, value in settings.items()}
    able = [(one, one.on_board.runtime) for one in collectors().values() if one.on_board]
    if unknown := settings.keys() - {field.name for one, _ in able for field in fields(one.settings)}:
        raise InputError(f"No runtime on a board has the setting {min(unknown)!r}. python=PATH names its Python.")
    with Workspace() as workspace, connected(link, workspace) as board:
        try:
            version, _ = board.survey_python(settings.get("python"))
            findings = {"python": Health(True, f"Python {version}")}
        except CollectError as error:
            findings, able = {"python": Health(False, str(error))}, []
        for collector, runtime in able:
            own = {field.name: settings[field.name] for field in fields(collector.settings) if field.name in settings}
            findings[collector.name] = health_of(
                runtime(), build_settings(collector.settings, own, collector.name), board
            )
        names = sensor_names(board)
        findings["programs"] = _health_of_programs(board)
        findings["sensors"] = Health(bool(names), ", ".join(names) or "This user can read no clock or temperature.")
        findings["model cache"] = Health(True, f"{board.root}/models")
        return f"{board.name}: {board.description}", findings


def _health_of_programs(board: "Board") -> Health:
    stack = stack_on(board)
    return Health(
        bool(stack), f"`-- COMMAND` reads the log of {stack.name}, and needs no Python." if stack else _NO_STACK
    )
