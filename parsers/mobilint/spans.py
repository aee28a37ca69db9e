"""The tracer's begin and end events, paired into spans."""

from dataclasses import dataclass
from operator import attrgetter
from typing import Annotated, Literal

import msgspec
import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile

Microseconds = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]  # 285 years, so that nanoseconds fit 64 bits
_Id = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class _Event(msgspec.Struct, gc=False):
    name: str
    ph: Literal["B", "E"]
    pid: _Id
    tid: _Id
    ts: Microseconds


@dataclass(frozen=True, eq=False)
class Trace:
    # name, thread, start_us, end_us, and `first` and `last`, which order a thread's events where times are equal.
    spans: pd.DataFrame
    unpaired: pd.DataFrame  # name, is_begin and time_us of the events whose other half is missing
    processes: frozenset[int]


def read_trace(file: SourceFile) -> Trace:
    try:
        events = msgspec.json.decode(file.data.removeprefix(b"\xef\xbb\xbf"), type=list[_Event], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{file.name} is not a trace from qb Runtime: {error}.") from error
    except msgspec.DecodeError as error:
        raise InputError(
            f"{file.name} is damaged or cut short ({error}). The runtime writes it whole in stop_tracing_events()."
        ) from error
    pid, tid, time_us = (np.fromiter(map(attrgetter(k), events), np.int64, len(events)) for k in ("pid", "tid", "ts"))
    name, phase = (np.fromiter(map(attrgetter(k), events), object, len(events)) for k in ("name", "ph"))
    thread = pid << 32 | tid
    order = np.lexsort((time_us, thread))
    codes, names = pd.factorize(name)
    codes, thread, time_us, is_begin = codes[order], thread[order], time_us[order], (phase == "B")[order]
    first, last = _pairs(pd.factorize(thread)[0] * len(names) + codes, is_begin)
    labels = pd.Categorical.from_codes(codes, pd.Index(names, dtype=str))
    alone = np.ones(len(events), bool)
    alone[first] = alone[last] = False
    return Trace(
        pd.DataFrame(
            {
                "name": labels[first],
                "thread": thread[first],
                "start_us": time_us[first],
                "end_us": time_us[last],
                "first": first,
                "last": last,
            }
        ),
        pd.DataFrame({"name": labels[alone], "is_begin": is_begin[alone], "time_us": time_us[alone]}),
        frozenset(pd.unique(pid).tolist()),
    )


def _pairs(group: np.ndarray, is_begin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each end goes with the nearest open begin of its group, so a missing half disturbs no other span."""
    by_group = np.argsort(group, kind="stable")
    begins = is_begin[by_group]
    depth = np.cumsum(np.where(begins, 1, -1)) + ~begins  # equal for a begin and its end
    by_depth = np.lexsort((depth, group[by_group]))
    events, depth = by_group[by_depth], depth[by_depth]
    this, following = events[:-1], events[1:]
    paired = is_begin[this] & ~is_begin[following] & (group[this] == group[following]) & (depth[:-1] == depth[1:])
    in_order = np.argsort(this[paired])
    return this[paired][in_order], following[paired][in_order]
