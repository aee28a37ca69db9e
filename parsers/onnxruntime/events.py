"""The profile's events as columns. A file can hold a million, so each distinct one is described only once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.json import is_json_list, read_json

WHAT = "a whole profile from ONNX Runtime"
REMEDY = "The file is complete only after end_profiling(), or once the session is destroyed."
_BYTES_AT_ONCE = 2**19  # so that a piece and its objects stay in the processor's cache
_BETWEEN_EVENTS = re.compile(re.escape(b'\n{"cat"'))
_Microseconds = Annotated[int, msgspec.Meta(ge=0, le=2**42)]
_NO_SHAPES = msgspec.Raw(b"[]")


class Arguments(msgspec.Struct, gc=False):
    """What the profile says of a node, or of one of a provider's own events. Numbers are written as text."""

    op_name: str = ""
    provider: str = ""
    node_index: str | int = ""
    graph_index: str | int = ""  # what `node_index` is called in 1.12
    input_type_shape: msgspec.Raw = _NO_SHAPES
    output_type_shape: msgspec.Raw = _NO_SHAPES
    parameter_size: str | int = 0
    parent_ort_node: str = ""
    qnn_operation: str = ""
    level: str = ""
    unit: str = ""
    value: str | int | None = None


class Event(msgspec.Struct, gc=False):
    """One line of the profile."""

    name: str
    cat: str = ""
    ts: _Microseconds = 0
    dur: _Microseconds = 0
    tid: Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)] = 0
    args: Arguments = msgspec.field(default_factory=Arguments)


class _Wrapped(msgspec.Struct, rename="camel"):
    trace_events: list[Event]


@dataclass(frozen=True)
class Events:
    """Every event in the file's order. Events that differ only in their time and thread share an example."""

    examples: list[Event]
    example: np.ndarray  # each event's position in `examples`
    start_us: np.ndarray
    duration_us: np.ndarray
    thread: np.ndarray

    def rows_where(self, holds: Sequence[bool]) -> np.ndarray:
        """The events for whose example something holds."""
        return np.flatnonzero(np.array(holds, bool)[self.example])

    def rows_named(self, *names: str) -> np.ndarray:
        """The session's own events that have one of these names."""
        return self.rows_where([event.cat == "Session" and event.name in names for event in self.examples])


def read_events(file: SourceFile) -> Events:
    """Decode the file a piece at a time."""
    codes: dict[tuple[Any, ...], int] = {}
    examples: list[Event] = []
    pieces = []
    for events in _decoded_pieces(file):
        keys = [
            (
                event.name,
                (args := event.args).node_index,
                args.graph_index,
                args.parent_ort_node,
                args.value,
                bytes(args.input_type_shape),
                bytes(args.output_type_shape),
            )
            for event in events
        ]
        found = list(map(codes.get, keys))
        if None in found:
            for position, key in enumerate(keys):
                found[position] = codes.setdefault(key, len(examples))
                if len(codes) > len(examples):
                    examples.append(_detached(events[position]))
        numbers = (map(attrgetter(field), events) for field in ("ts", "dur", "tid"))
        pieces.append([np.fromiter(column, np.int64, len(events)) for column in (found, *numbers)])
    if not examples:
        raise InputError(f"{file.name} holds no events. {REMEDY}")
    return Events(examples, *map(np.concatenate, zip(*pieces, strict=True)))


def _detached(event: Event) -> Event:
    """Undecoded JSON points into the piece that it came from, and would keep all of that in memory."""
    args = event.args
    args.input_type_shape, args.output_type_shape = args.input_type_shape.copy(), args.output_type_shape.copy()
    return event


def _decoded_pieces(file: SourceFile) -> Iterator[list[Event]]:
    """ONNX Runtime starts a line for each event. A file that was laid out afresh is decoded in one piece."""
    if not is_json_list(file):
        yield read_json(file, _Wrapped, WHAT, REMEDY).trace_events
        return
    content: Any = file.content  # asking for bytes would hold a large file twice
    start = file.head.index(b"[") + 1
    while between := _BETWEEN_EVENTS.search(content, start + _BYTES_AT_ONCE):
        piece = b"".join((b"[", content[start : between.start()]))
        yield read_json(file, list[Event], WHAT, REMEDY, b"".join((memoryview(piece)[: piece.rfind(b"}") + 1], b"]")))
        start = between.start()
    yield read_json(file, list[Event], WHAT, REMEDY, b"".join((b"[", content[start:])))
