"""Which op each pair of GRUS time marks belongs to."""

from collections.abc import Sequence
from typing import Any

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.gxnpuc.commands import UnknownCommand, time_marks
from npuprof.parsers.gxnpuc.files import ID_MASK
from npuprof.parsers.gxnpuc.header import Header
from npuprof.parsers.gxnpuc.log import Log
from npuprof.parsers.gxnpuc.schedule import OUTPUT_COPIES, Op
from npuprof.parsers.gxnpuc.timestamps import first_run_marks, outer_pairs
from npuprof.parsers.gxnpuc.traffic import steps_of

# For each timed op, the places in a run of its first and last mark.
Spans = dict[Op, tuple[int, int]]


def marked_ops(
    buffer: SourceFile, ops: list[Op], log: Log | None, header: Header | None, config: dict[str, Any]
) -> tuple[list[int], Spans]:
    """The marks of one run, and the ops that they time. Ops that only the marks name are added to `ops`."""
    names = log.time_ids if log else {}
    placed = _marks_in(header) if header else []
    if placed and not names and ops and ops[0].command_start is not None:
        marks = [mark for _, mark in placed]
        pairs = outer_pairs(marks)
        spans: Spans = {}
        for step, (begin, end) in zip(steps_of([placed[begin][0] for begin, _ in pairs], ops), pairs, strict=True):
            spans[ops[step]] = (spans.get(ops[step], (begin, end))[0], end)
        return marks, spans
    names = names or _listed_ops(config, ops) or {mark & ID_MASK: f"op {mark & ID_MASK}" for _, mark in placed}
    if not names:
        raise InputError(
            f"Nothing says which ops {buffer.name} times. Give it with the log of a compile with DUMP_OPS_TIME: true; "
            "with DEBUG_TIME_OPS, give the header too."
        )
    marks = [mark for _, mark in placed] or first_run_marks(buffer, set(names))
    if {mark & ID_MASK for mark in marks} != names.keys():
        raise InputError("The header's time marks are not those of the log or config. Give the files of one compile.")
    return marks, _match_names([(names[marks[pair[0]] & ID_MASK], pair) for pair in outer_pairs(marks)], ops)


def _marks_in(header: Header) -> list[tuple[int, int]]:
    try:
        placed = time_marks(header.commands)
    except UnknownCommand as error:
        raise InputError(f"Cannot follow the commands in {header.name}: {error}.") from error
    if not placed:
        raise InputError(f"{header.name} has no time marks, so the buffer is from another compile. Give that one's.")
    return placed


def _listed_ops(config: dict[str, Any], ops: Sequence[Op]) -> dict[int, str]:
    """DEBUG_TIME_OPS prints no table. Its ids follow the order that the ops run in, not that of the list."""
    listed = config.get("DEBUG_TIME_OPS")
    wanted = {str(name) for name in listed if isinstance(name, str | int)} if isinstance(listed, list) else set()
    return dict(enumerate((op.name for op in ops if op.name in wanted), 1))


def _match_names(timed: Sequence[tuple[str, tuple[int, int]]], ops: list[Op]) -> Spans:
    """Names repeat, so each is sought only after the last one found."""
    spans: Spans = {}
    is_open_ended = not ops or ops[-1].name == OUTPUT_COPIES
    remaining = iter(ops.copy())
    for name, pair in timed:
        op = next((op for op in remaining if op.name == name), None)
        if op is None:
            if not is_open_ended:
                raise InputError(f"The timed op {name} is not among the compiled ops. Give the log of one compile.")
            is_copy = bool(ops) and ops[-1].type == "Copy"
            if ops and ops[-1].name == OUTPUT_COPIES:
                ops.pop()
            ops.append(op := Op(name, name, type="Copy" if is_copy else None))
        spans[op] = pair
    return spans
