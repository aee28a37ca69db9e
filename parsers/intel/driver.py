"""The driver's layer and task buffers: bare arrays, each one run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from npuprof.capture import Capture, make_capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.intel.names import model_name, real_types
from npuprof.parsers.intel.records import MAX_RUN_NS
from npuprof.parsers.intel.remedies import remedies
from npuprof.parsers.intel.signatures import LAYER_RECORD_BYTES, TASK_RECORD_BYTES
from npuprof.parsers.intel.tasks import MEASURED, UNIT_CLASSES, describe, tasks_from_names, timed_ops, timed_runs
from npuprof.parsers.kit.columns import relabel, to_labels
from npuprof.parsers.kit.runs import check_one_model, marks_of
from npuprof.targets import Target

# Both records begin with a name, a type and a code: a task's unit, or a layer's status.
_HEAD = np.dtype({"names": ["name", "type", "code"], "formats": ["S256", "S50", "<u4"], "offsets": [0, 256, 308]})
_TIMES = [("start_ns", "<i8"), ("duration_ns", "<i8")]
_UNITS = np.array(["unknown", "DPU", "SHAVE", "DMA", "M2I"], object)
_LAYER_TIMES = ("dpu_ns", "shave_ns", "dma_ns")
_SPANS = (
    "The driver gives each layer's span, which prefetching stretches, so a layer's time here is at most the sum of its "
    "tasks. The task buffer shows the timeline and the waits."
)


@dataclass(frozen=True)
class _Layout:
    format: str
    size_bytes: int
    tail: np.dtype  # what follows the head


_TASKS = _Layout("intel-tasks", TASK_RECORD_BYTES, np.dtype([*_TIMES, ("active", "<u4"), ("stall", "<u4")]))
_LAYERS = _Layout(
    "intel-layers", LAYER_RECORD_BYTES, np.dtype([*_TIMES, ("ids", "V16"), *((name, "<i8") for name in _LAYER_TIMES)])
)


class _Records:
    """All the files' records. Heads repeat from run to run, so each is decoded once."""

    def __init__(self, files: Sequence[SourceFile], layout: _Layout) -> None:
        self.files, self.layout = files, layout
        for file in files:
            _check_length(file, layout)
        self.per_run = len(files[0].data) // layout.size_bytes
        if other := next((file for file in files if len(file.data) != len(files[0].data)), None):
            raise InputError(
                f"{other.name} has {len(other.data):,} bytes and {files[0].name} has {len(files[0].data):,}, "
                "so one is cut short or from another model. Give whole runs of one model."
            )
        self.run_id = np.repeat(np.arange(len(files)), self.per_run)
        tail_dtype = f"V{layout.tail.itemsize}"
        tails = [np.ndarray(self.per_run, tail_dtype, f.data, _HEAD.itemsize, (layout.size_bytes,)) for f in files]
        self.tail = np.concatenate(tails).view(layout.tail)
        self.head, heads = self._encode_heads()
        self.names, self.types = (
            to_labels([_text(field) for field in heads[key].tolist()]) for key in ("name", "type")
        )
        self.codes = heads["code"]
        self._check(self.names.isna() | (self.codes >= len(_UNITS)), self.head)
        self.times = {name: self.tail[name].copy() for name in layout.tail.names or () if name.endswith("_ns")}
        for values in self.times.values():
            self._check(values.view(np.uint64) > int(MAX_RUN_NS))

    def _encode_heads(self) -> tuple[np.ndarray, np.ndarray]:
        """Arrow hashes the heads where they lie: each file is an array of a head, then a null over its tail."""
        firsts = np.arange(self.per_run + 1) * self.layout.size_bytes
        offsets = pa.py_buffer(np.column_stack([firsts, firsts + _HEAD.itemsize]).ravel()[:-1])
        every_other = pa.py_buffer(b"\x55" * (self.per_run // 4 + 1))
        chunks = [
            pa.Array.from_buffers(pa.large_binary(), 2 * self.per_run, [every_other, offsets, pa.py_buffer(file.data)])
            for file in self.files
        ]
        encoded = pa.chunked_array(chunks).dictionary_encode().chunks
        indices = [np.frombuffer(c.indices.buffers()[1], np.int32, len(c))[::2] for c in encoded]
        distinct = encoded[-1].dictionary
        return np.concatenate(indices), np.frombuffer(distinct.buffers()[2], _HEAD, len(distinct))

    def _check(self, bad: np.ndarray, of_record: np.ndarray | slice = slice(None)) -> None:
        if bad.any():
            run, record = divmod(int(bad[of_record].argmax()), self.per_run)
            file, other = self.files[run], _other(self.layout)
            hint = f"Try --format {other.format}." if len(file.data) % other.size_bytes == 0 else "Capture it again."
            raise InputError(
                f"{file.name} ({len(file.data):,} bytes) is not an array of {self.layout.size_bytes}-byte "
                f"{self.layout.format} records: record {record + 1} has no name, or values that cannot be, such as a "
                f"time of over an hour. {hint}"
            )

    def runs(self) -> pd.DataFrame:
        end_ns = (self.times["start_ns"] + self.times["duration_ns"]).reshape(-1, self.per_run)
        return timed_runs(np.arange(len(end_ns)), end_ns.max(axis=1), np.nan)

    def check_one_model(self) -> None:
        if len(self.files) > 1:
            fingerprints = marks_of(self.names)[self.head].reshape(-1, self.per_run).sum(axis=1)
            check_one_model([file.name for file in self.files], fingerprints)


def _other(layout: _Layout) -> _Layout:
    return _LAYERS if layout is _TASKS else _TASKS


def _check_length(file: SourceFile, layout: _Layout) -> None:
    count, rest = divmod(len(file.data), layout.size_bytes)
    if rest:
        other = _other(layout)
        fits = len(file.data) % other.size_bytes == 0
        raise InputError(
            f"{file.name} has {len(file.data):,} bytes, but {layout.format} records take {layout.size_bytes} each, "
            f"so {(count + 1) * layout.size_bytes:,} or another multiple was expected. "
            + (f"Its length fits --format {other.format}." if fits else "It is cut short, or is another kind of file.")
        )


def _text(field: bytes) -> str | None:
    return field.partition(b"\0")[0].decode(errors="replace") or None


def _known(values: np.ndarray) -> pd.arrays.IntegerArray:
    """In the type that the table has, so that they are not copied again."""
    return pd.arrays.IntegerArray(values, np.zeros(len(values), bool))


def _stated_type(text: str) -> str | None:
    return None if text == "<Unknown>" else text


def parse_tasks(files: Sequence[SourceFile]) -> Capture:
    """Task buffers, which give a timeline but no shapes."""
    records = _Records(files, _TASKS)
    records.check_one_model()
    unit = _UNITS[records.codes]
    program = describe(tasks_from_names(records.names, unit))
    # A name is cut at 255 bytes, and may have lost its type.
    types = np.where(program.ops["type"].isna(), relabel(records.types, _stated_type), program.ops["type"])
    program = replace(program, ops=program.ops.assign(type=to_labels(types)))
    not_shave = (unit != "SHAVE")[records.head]
    counters = {
        f"{name}_cycles": pd.arrays.IntegerArray(records.tail[name].astype(np.int64), not_shave.copy())
        for name in ("active", "stall")
    }
    times = {name: _known(values) for name, values in records.times.items()}
    ops = timed_ops(program, records.head.astype(np.intp), _known(records.run_id), None, **times, **counters)
    return replace(_capture(records, ops, program.notes), unrecorded_transfers=not program.has_transfers)


def parse_layers(files: Sequence[SourceFile]) -> Capture:
    """Layer buffers, which give each layer's span and its time on each kind of unit."""
    records = _Records(files, _LAYERS)
    records.check_one_model()
    times, types = records.times, relabel(records.types, _stated_type)
    dpu_ns, shave_ns, dma_ns = (times[name] for name in _LAYER_TIMES)
    computes = dpu_ns + shave_ns > 0
    engine = pd.Categorical.from_codes(np.where(computes, shave_ns > dpu_ns, 2), ["DPU", "SHAVE", "DMA"])
    ops = {
        "run_id": records.run_id,
        **dict.fromkeys(("name", "layer"), records.names[records.head]),
        "type": types[records.head],
        "layer_type": real_types(records.names, types)[records.head],
        "engine": engine,
        "engine_class": relabel(engine, UNIT_CLASSES.get),
        "kind": pd.Categorical.from_codes(computes.astype(np.int8), ["transfer", "compute"]),
        "duration_ns": np.minimum(times["duration_ns"], dpu_ns + shave_ns + dma_ns),
        "span_start_ns": times["start_ns"],
        "span_ns": times["duration_ns"],
        **{name: times[name] for name in _LAYER_TIMES},
    }
    capture = _capture(records, pd.DataFrame(ops, copy=False), (_SPANS,))
    return replace(capture, provenance=capture.provenance | {"ops.duration_ns": "derived"})


def _capture(records: _Records, ops: pd.DataFrame, notes: tuple[str, ...]) -> Capture:
    return make_capture(
        model=model_name(records.files[0].name),
        source=records.layout.format,
        runs=records.runs(),
        ops=ops,
        provenance=dict(MEASURED),
        notes=notes,
        remedies=remedies(ops[: records.per_run], Target(), None),
    )
