"""The Chrome trace that `one-profile --save-chrome-trace` writes."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.trinity.columns import spread
from npuprof.parsers.trinity.documents import read_document
from npuprof.parsers.trinity.model import UNKNOWN_NODE, unique_names
from npuprof.parsers.trinity.opcodes import lane_columns
from npuprof.parsers.trinity.remedies import REMEDIES
from npuprof.targets import builtin_target

_SIGNATURE = re.compile(rb'"origin"\s*:\s*"\d+:')
_NODE = re.compile(r"(?:^|, )(\d{1,10}):")
_Microseconds = Annotated[float, msgspec.Meta(ge=0, le=2e15)]


class _Arguments(msgspec.Struct, gc=False):
    origin: str | None = None  # "3:conv, 4:relu, "


class _Event(msgspec.Struct, gc=False):
    """Everything has a default, since the list ends with an empty object."""

    name: str = ""
    ph: str = ""
    pid: str | int = ""
    tid: str | int = ""
    ts: _Microseconds | None = None
    dur: _Microseconds | None = None
    args: _Arguments | None = None


class _Trace(msgspec.Struct):
    events: list[_Event] = msgspec.field(name="traceEvents")


def recognises(file: SourceFile) -> bool:
    return b'"traceEvents"' in file.head and bool(_SIGNATURE.search(file.head))


def parse(files: Sequence[SourceFile], settings: Any) -> Capture:
    runs = [_events(file).assign(run_id=index) for index, file in enumerate(files)]
    for file, run in zip(files[1:], runs[1:], strict=True):
        if not np.array_equal(run["origin"].sort_values(), runs[0]["origin"].sort_values()):
            raise InputError(f"{files[0].name} and {file.name} hold different ops. Import each model's on their own.")
    ops = pd.concat(runs, ignore_index=True)
    origins, names, tracks = (pd.Categorical(ops.pop(column)) for column in ("origin", "name", "track"))
    nodes = [_nodes(origin) for origin in origins.categories]
    unique = unique_names({node: name for own in nodes for node, name in own.items()})
    layers = [[unique[node] for node in own] for own in nodes]
    lanes = lane_columns(names)
    on_dma_track = np.array(["dma" in track.lower() for track in tracks.categories])[tracks.codes]
    return make_capture(
        model=files[0].name.removesuffix(".json").removesuffix(".trace").removesuffix(".timeline"),
        source="trinity-trace",
        ops=ops.assign(
            name=names,
            type=names,
            layer=spread([own[0] if own else "(no layer)" for own in layers], origins.codes),
            fused=spread([", ".join(own) if len(own) > 1 else None for own in layers], origins.codes),
            engine=tracks,
            engine_class=np.where(on_dma_track, "dma", lanes["engine_class"].astype(object)),
            kind=np.where(on_dma_track, "transfer", lanes["kind"]),
        ),
        provenance={"ops": "estimated"},
        target=builtin_target("trinity"),
        notes=("The trace does not say whether a device or the simulator made it, so it counts as an estimate.",),
        remedies=REMEDIES,
    )


def _events(file: SourceFile) -> pd.DataFrame:
    """Only the ops. The other events are three more views of the same time, by layer."""
    rows = [
        (event.name or "unnamed", event.args.origin, f"{event.pid}/{event.tid}", event.ts, event.dur)
        for event in read_document(file, _Trace, "trace").events
        if event.ph == "X" and event.args and event.args.origin is not None
    ]
    if not rows:
        raise InputError(f"{file.name} has no op events, which are those with an `origin` among their args.")
    events = pd.DataFrame(rows, columns=["name", "origin", "track", "ts", "dur"])
    start_us, duration_us = (events.pop(column).to_numpy(float, na_value=np.nan) for column in ("ts", "dur"))
    if (untimed := np.isnan(start_us + duration_us)).any():
        raise InputError(f"Op {untimed.argmax() + 1:,} of {file.name} lacks its ts or dur.")
    start_us = start_us - start_us.min()
    # Ends are rounded, not durations, or neighbours could come to overlap.
    start_ns, end_ns = (np.rint(at * 1e3).astype(np.int64) for at in (start_us, start_us + duration_us))
    return events.assign(start_ns=start_ns, duration_ns=end_ns - start_ns).sort_values("start_ns", kind="stable")


def _nodes(origin: str) -> dict[int, str]:
    pieces = _NODE.split(origin.rstrip().removesuffix(","))[1:]
    return {int(node): name for node, name in zip(pieces[::2], pieces[1::2], strict=True) if int(node) != UNKNOWN_NODE}
