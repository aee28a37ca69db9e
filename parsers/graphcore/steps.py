"""Runs, steps and tile memory, from the JSON that `pva_export.py` makes of a `profile.pop`."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture, schema
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.graphcore import common
from npuprof.parsers.graphcore.pva_export import STEP_COLUMNS
from npuprof.parsers.kit.json import read_json
from npuprof.support.units import format_bytes, plural

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
_WORK_OF_TYPE = {
    "OnTileExecute": common.COMPUTE,
    "DoExchange": common.EXCHANGE,
    "GlobalExchange": common.GLOBAL_EXCHANGE,
    "StreamCopyMid": common.HOST_EXCHANGE,
    # A stream copy begins by waiting for the host, and only its middle carries bytes.
    **dict.fromkeys(("StreamCopyBegin", "StreamCopyEnd", "Sync", "SyncAns"), common.SYNC),
}


class _Run(msgspec.Struct):
    name: str
    microseconds: Annotated[float, msgspec.Meta(ge=0, lt=2**52)]


class _Program(msgspec.Struct):
    name: str
    type: str


class _Export(msgspec.Struct):
    npuprof_graphcore: Literal[1]
    poplar: str
    instrumentation: str
    clock_hz: Annotated[float, msgspec.Meta(ge=0, le=1e12)]
    tile_capacity_bytes: _Count
    tile_used_bytes: list[_Count]
    always_live_bytes: _Count
    liveness_names: list[str]
    liveness_bytes: list[_Count]
    runs: list[_Run]
    programs: list[_Program]
    steps: dict[str, list[_Count]]

    def __post_init__(self) -> None:
        """msgspec reports a ValueError from here as it does a value of the wrong type."""
        if self.steps.keys() != set(STEP_COLUMNS) or len(set(map(len, self.steps.values()))) > 1:
            raise ValueError("its steps lack a column, or some rows of one")
        for column, listed in (("run", self.runs), ("program", self.programs)):
            if max(self.steps[column], default=-1) >= len(listed):
                raise ValueError(f"a step names a {column} that is not listed")
        if len(self.liveness_names) != len(self.liveness_bytes):
            raise ValueError("its liveness has not as many names as sizes")


def is_export(file: SourceFile) -> bool:
    """Whether it is the JSON that `pva_export.py` writes."""
    return file.head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and b'"npuprof_graphcore"' in file.data[:200]


def parse_export(
    file: SourceFile, *, model: str, program: str | None, device: common.Device | None, warmup: int
) -> Capture:
    """The capture of one program's runs in an exported profile."""
    export: _Export = read_json(file, _Export, "a whole export of a Poplar profile", "Export it again.")
    source, notes = common.cycle_source(device, is_estimate=export.instrumentation == "Off")
    steps = pd.DataFrame({name: np.array(values, np.int64) for name, values in export.steps.items()})
    if steps.empty:
        fields, notes = {}, ["The profile records no run, so it shows only memory."]
    else:
        fields = _execution(export, steps, program, warmup, notes)
    capture = make_capture(
        model=model,
        source="graphcore",
        provenance={
            **dict.fromkeys(("ops", "runs"), source),
            **dict.fromkeys(("memories", "tensors", "ops.exchange_in_bytes", "ops.exchange_out_bytes"), "estimated"),
            "runs.host_duration_ns": "measured",
        },
        target=common.target_of(export.clock_hz),
        tools={"poplar": export.poplar},
        **fields,
        **_memory(export, notes),
    )
    return replace(capture, notes=tuple(notes))


def _execution(
    export: _Export, steps: pd.DataFrame, program: str | None, warmup: int, notes: list[str]
) -> dict[str, Any]:
    programs = pd.DataFrame({"name": [p.name for p in export.programs], "type": [p.type for p in export.programs]})
    programs["work"] = programs["type"].map(_WORK_OF_TYPE).fillna(common.OTHER)
    named = programs["name"].where(programs["name"] != "", programs["type"])
    # An exchange is named after the op that it feeds. As a layer of its own, it is never taken for that op's work.
    is_plain = (programs["work"] == common.COMPUTE) | (programs["name"] == "")
    programs = programs.assign(name=named, layer=named.where(is_plain, named + " [" + programs["type"] + "]"))
    for position, column in enumerate(("kind", "engine_class")):
        programs[column] = [common.WORK[work][position] for work in programs["work"]]
    labels = programs.astype(schema.LABEL)

    steps["cycles"] = steps["end"] - steps["start"]
    computes = (programs["work"] == common.COMPUTE).to_numpy()[steps["program"]]
    kept = _runs_of_one_program(
        export.runs, steps["cycles"].where(computes, 0).groupby(steps["run"]).sum(), program, notes
    )
    steps = steps[steps["run"].isin(kept)]
    ops = {column: labels[column].array[steps["program"]].remove_unused_categories() for column in labels}
    work = ops.pop("work")
    by_run = steps.groupby("run")
    is_compute, is_transfer = (np.asarray(ops["kind"] == kind) for kind in ("compute", "transfer"))

    def only(column: str, known: np.ndarray) -> pd.arrays.IntegerArray:
        return pd.arrays.IntegerArray(steps[column].to_numpy(copy=True), ~known)

    # Copies overlap compute, so each kind of work on each IPU has a track of its own.
    track, tracks = pd.factorize(steps["ipu"].to_numpy() * len(work.categories) + work.codes)
    engines = [f"IPU {n // len(work.categories)} {work.categories[n % len(work.categories)]}" for n in tracks]
    has_tiles = is_compute & (steps["tile_cycles"] > 0).to_numpy()
    ops |= {
        "run_id": steps["run"].to_numpy(),
        "engine": pd.Categorical.from_codes(track, [name.replace(" IPU exchange", " exchange") for name in engines]),
        "start_cycles": (steps["start"] - by_run["start"].transform("min")).to_numpy(),
        "cycles": steps["cycles"].to_numpy(),
        "compute_cycles": only("cycles", is_compute),  # a tile computes from its own memory, and never waits for it
        "work_cycles": only("tile_cycles", has_tiles),
        "active_tiles": only("active_tiles", has_tiles),
        "exchange_in_bytes": only("data_in", is_transfer),
        "exchange_out_bytes": only("data_out", is_transfer),
    }
    runs = {
        "run_id": kept,
        "warmup": np.arange(len(kept)) < min(warmup, len(kept) // 2),
        "cycles": (by_run["end"].max() - by_run["start"].min()).to_numpy(),
        "host_duration_ns": pd.array([round(export.runs[run].microseconds * 1000) or None for run in kept], schema.INT),
    }
    totals = steps[["cycles", "data_in", "data_out"]].groupby(np.asarray(work)).sum()
    notes += _exchange_notes(totals, len(kept))
    if len(kept) > 1 and "StreamCopyBegin" in ops["type"].categories:
        notes.append("After the first run, StreamCopyBegin includes waiting for the host to collect the profile.")
    layers = programs.groupby("work")["layer"].unique().reindex(totals.index)
    return {"runs": runs, "ops": ops, "remedies": common.remedies_for(layers.to_dict(), totals["cycles"].to_dict())}


def _runs_of_one_program(
    runs: list[_Run], compute_cycles: pd.Series, wanted: str | None, notes: list[str]
) -> np.ndarray:
    """Copying the weights is an engine run too, and must not be averaged with the model's."""
    names = pd.Series([runs[run].name for run in compute_cycles.index], compute_cycles.index)
    listing = ", ".join(map(repr, names.unique()[:10]))
    if wanted is not None and wanted not in set(names):
        raise InputError(f"The profile has no run of the program {wanted!r}. It has {listing}.")
    chosen = compute_cycles.groupby(names, sort=False).sum().idxmax() if wanted is None else wanted
    kept = names == chosen
    if compute_cycles[kept].any():
        kept &= compute_cycles > 0
    if not kept.all():
        notes.append(
            f"These are the runs of {chosen!r}; {plural((~kept).sum(), 'other run')} left out. "
            f"--set program=NAME chooses among {listing}."
        )
    return names.index[kept].to_numpy()


def _exchange_notes(totals: pd.DataFrame, runs: int) -> list[str]:
    # Between tiles, each byte that is received was also sent.
    moved = totals["data_in"] + totals["data_out"].where(totals.index == common.HOST_EXCHANGE, 0)
    where = {
        common.EXCHANGE: "between tiles",
        common.GLOBAL_EXCHANGE: "between IPUs",
        common.HOST_EXCHANGE: "with the host",
    }
    parts = [f"{format_bytes(moved[work] / runs)} {words}" for work, words in where.items() if moved.get(work)]
    return [f"Each run exchanges {', '.join(parts)}."] if parts else []


def _memory(export: _Export, notes: list[str]) -> dict[str, Any]:
    used, capacity = np.array(export.tile_used_bytes, np.int64), export.tile_capacity_bytes
    if not used.size:
        return {}
    if overflowing := int((used > capacity).sum()):
        notes.insert(0, common.overflow_note(overflowing, int(used.argmax()), int(used.max())))
    steps = pd.array([None, *range(len(export.liveness_bytes))], schema.INT)
    tensors = {
        "name": ["always live", *(f"temporaries at step {step}" for step in range(len(steps) - 1))],
        "layer": [None, *(name or None for name in export.liveness_names)],
        "memory": common.ALL_TILES,
        "data": "other",
        "size_bytes": [export.always_live_bytes, *export.liveness_bytes],
        "first_step": steps,
        "last_step": steps,
    }
    memories = common.memories_of(int(used.sum()), capacity * used.size, int(used.max()), capacity)
    return {"memories": memories, "tensors": tensors}
