"""Chrome's Trace Event JSON, read into columns a few thousand events at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.json import is_json_list, read_json

Id = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_Time = Annotated[float, msgspec.Meta(ge=-(2.0**63), le=2.0**63)]  # so that no change of unit overflows
POOL = pa.system_memory_pool()  # Arrow's own would hold on to what these short-lived arrays took
_EVENTS_AT_ONCE = 4096  # as Python objects, all events together would take several times the file's size


class _Events(msgspec.Struct, rename="camel"):
    trace_events: list[msgspec.Raw]


class ChromeTrace:
    """One file, whether it is a bare list of events or an object that has them under `traceEvents`.

    An event has `name`, `cat`, `ph`, `ts`, `dur`, `pid`, `tid` and `args`. A missing time is NaN.
    """

    def __init__(
        self,
        file: SourceFile,
        what: str,
        remedy: str,
        *,
        args: Mapping[str, str] | None = None,
        named_tracks: bool = False,
        shape: Any = _Events,
    ) -> None:
        """`args` maps a field of ours to the key of each text argument that is wanted. `what` and `remedy` are as for
        `read_json`. With `named_tracks`, pids and tids are text. A `shape` with more fields reads the object's others.
        """
        self._error = what, remedy
        self._file, self._named_tracks = file, named_tracks
        is_list = is_json_list(file)
        self.content = read_json(file, list[msgspec.Raw] if is_list else shape, what, remedy)
        self._undecoded: list[msgspec.Raw] = self.content if is_list else self.content.trace_events
        wanted: Any = msgspec.defstruct(
            "Args", [(field, str | None, None) for field in args or ()], rename=args, gc=False, frozen=True
        )
        fields = [
            *((field, str, "") for field in ("name", "cat", "ph")),
            *((field, _Time, math.nan) for field in ("ts", "dur")),
            *((field, str | int, "") if named_tracks else (field, Id, 0) for field in ("pid", "tid")),
            ("args", wanted, wanted()),
        ]
        self._event: Any = msgspec.defstruct("Event", fields, gc=False)

    def batches(self) -> Iterator[list[Any]]:
        """The events as objects, in the file's order. There is always a batch, and they can be read only once."""
        for first in range(0, len(self._undecoded) + 1, _EVENTS_AT_ONCE):
            part = b"[%b]" % b",".join(self._undecoded[first : first + _EVENTS_AT_ONCE])
            yield read_json(self._file, list[self._event], *self._error, part)  # type: ignore[name-defined]
        self._undecoded.clear()

    def table(self, events: list[Any], fields: Sequence[str], arg_fields: Sequence[str] = ()) -> pa.Table:
        """Some of a batch's events, with a column for each of these fields and arguments."""
        args = [event.args for event in events] if arg_fields else []
        columns = {field: self._column(events, field) for field in fields}
        return pa.table(columns | {field: self._column(args, field) for field in arg_fields})

    def frame(self, fields: Sequence[str], arg_fields: Sequence[str] = ()) -> pd.DataFrame:
        """All events. Text is categorical."""
        whole = pa.concat_tables(self.table(events, fields, arg_fields) for events in self.batches())
        columns = zip(whole.column_names, whole.columns, strict=True)
        return pd.DataFrame({n: labels_of(c) if pa.types.is_dictionary(c.type) else c.to_numpy() for n, c in columns})

    def _column(self, rows: list[Any], field: str) -> pa.Array:
        values = list(map(attrgetter(field), rows))
        if field in ("ts", "dur"):
            return pa.array(values, pa.float64(), memory_pool=POOL)
        if field in ("pid", "tid"):
            if not self._named_tracks:
                return pa.array(values, pa.int64(), memory_pool=POOL)
            values = list(map(str, values))
        return pc.dictionary_encode(pa.array(values, pa.large_string(), memory_pool=POOL), memory_pool=POOL)


def labels_of(texts: pa.ChunkedArray) -> pd.Categorical:
    """A text column of `ChromeTrace.table`, as pandas has it."""
    encoded = texts.unify_dictionaries(POOL).combine_chunks(POOL)
    categories = pd.Index(encoded.dictionary.to_pandas(), dtype=str)
    return pd.Categorical.from_codes(encoded.indices.fill_null(-1).to_numpy(), categories, validate=False)


def paired_events(group: np.ndarray, is_begin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each begin event and of its end, for events that are in order of time.

    Each end goes with the nearest open begin of its group, so a missing half disturbs no other span.
    """
    by_group = np.argsort(group, kind="stable")
    begins = is_begin[by_group]
    depth = np.cumsum(np.where(begins, 1, -1)) + ~begins  # equal for a begin and its end
    by_depth = np.lexsort((depth, group[by_group]))
    events, depth = by_group[by_depth], depth[by_depth]
    this, following = events[:-1], events[1:]
    paired = is_begin[this] & ~is_begin[following] & (group[this] == group[following]) & (depth[:-1] == depth[1:])
    in_order = np.argsort(this[paired])
    return this[paired][in_order], following[paired][in_order]
