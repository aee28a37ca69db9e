"""AI Analyzer's timer records, which mark the start and the end of each layer on the NPU."""

import re
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.json import read_json
from npuprof.parsers.kit.names import unique_names

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_REMEDY = "Run the model again with ai_analyzer_profiling on."
# A layer is named after the tensor that it makes, with what the compiler added.
_TENSOR = re.compile(r"subgraph_\((.{1,1000}?)(?:_(?:Deq|Q)uantizeLinear_(?:In|Out)put)?(?:_vaip_\d{1,9})?\)")


class _Record(msgspec.Struct, gc=False):
    id: _Count
    cycle: _Count


class _Header(msgspec.Struct):
    clock_mhz: Annotated[float, msgspec.Meta(ge=1, le=1e5)] | None = msgspec.field(default=None, name="clock_freq_MHz")


class _Timer(msgspec.Struct):
    record_timer_ts: list[_Record]
    header: _Header = msgspec.field(default_factory=_Header)


class _Event(msgspec.Struct, gc=False):
    id: _Count
    name: str
    start: bool
    op_type: str = ""
    type: str = "layer"


class _Names(msgspec.Struct):
    events: list[_Event]


@dataclass(frozen=True)
class Timers:
    """The whole inferences that the timer's buffer still holds."""

    runs: pd.DataFrame
    ops: pd.DataFrame
    clock_hz: float | None
    has_wrapped: bool  # the buffer overwrote its oldest records, so the first inference here is not the session's
    untimed_layers: int


def read_timers(timer_file: SourceFile, names_file: SourceFile) -> Timers:
    """Join the records to their layers, and cut them into inferences."""
    timer = read_json(timer_file, _Timer, "a whole timer file", _REMEDY)
    listed = read_json(names_file, _Names, "a whole list of timestamps", _REMEDY).events
    events = pd.DataFrame(map(msgspec.structs.astuple, listed), columns=_Event.__struct_fields__)
    layers = events[events["type"] == "layer"]
    records = np.array([(record.id, record.cycle) for record in timer.record_timer_ts], np.int64).reshape(-1, 2)
    # The buffer is a ring, so its oldest record is where the cycles step back.
    has_wrapped = bool((np.diff(records[:, 1]) < 0).any())
    records = records[np.argsort(records[:, 1], kind="stable")]
    ops = _paired(records, layers[~layers["id"].duplicated(keep=False)])  # a shared id does not say whose it is
    if ops.empty:
        raise InputError(f"{timer_file.name} times none of the layers in {names_file.name}. Give the files of one run.")

    # The names are listed in the order that they run, so an inference begins wherever that order starts again.
    ops["run_id"] = np.cumsum(ops["position"] == ops["position"].min())
    sizes = ops.groupby("run_id")["position"].transform("nunique")
    ops = ops[sizes == ops["position"].nunique()]
    if ops.empty:
        raise InputError(f"{timer_file.name} holds no whole inference. {_REMEDY}")
    ops = ops.assign(run_id=pd.factorize(ops["run_id"])[0])
    ops["start_cycles"] -= ops.groupby("run_id")["start_cycles"].transform("min")
    cycles = (ops["start_cycles"] + ops["cycles"]).groupby(ops["run_id"]).max()
    runs = pd.DataFrame({"cycles": cycles, "warmup": (cycles.index == 0) & (len(cycles) > 1 and not has_wrapped)})
    untimed = int(layers["start"].sum()) - ops["position"].nunique()
    clock_hz = timer.header.clock_mhz and timer.header.clock_mhz * 1e6
    return Timers(runs.reset_index(), _named(ops), clock_hz, has_wrapped, max(untimed, 0))


def _paired(records: np.ndarray, events: pd.DataFrame) -> pd.DataFrame:
    """A row for each start that its own end follows. Records of the runtime's own steps have no event."""
    position = pd.Index(events["id"]).get_indexer(records[:, 0])
    cycle, position = records[position >= 0, 1], position[position >= 0]
    name, is_start = pd.factorize(events["name"])[0][position], events["start"].to_numpy(bool)[position]
    first = np.flatnonzero(is_start[:-1] & ~is_start[1:] & (name[:-1] == name[1:]))
    described = events[["name", "op_type"]].iloc[position[first]].reset_index(drop=True)
    return described.assign(position=position[first], start_cycles=cycle[first], cycles=cycle[first + 1] - cycle[first])


def _named(ops: pd.DataFrame) -> pd.DataFrame:
    codes, names = pd.factorize(ops["name"])
    layers = unique_names(
        (found[1] if (found := _TENSOR.match(name)) else name for name in names),
        (_TENSOR.sub(r"\1", name, count=1) for name in names),
    )
    return ops[["run_id", "name", "start_cycles", "cycles"]].assign(
        layer=pd.Categorical.from_codes(codes, layers), type=ops["op_type"].str.removesuffix("-fix"), engine="NPU"
    )
