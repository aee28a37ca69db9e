"""Device logs and compiler logs, alone or together, as one capture."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.provenance import Source
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.rknn import timing
from npuprof.parsers.rknn.chip import busy_times_us, chip_of, target_of
from npuprof.parsers.rknn.fallbacks import assign_reasons, find_reasons
from npuprof.parsers.rknn.layers import DDR, assumed_bytes_per_cycle, describe_layers, traffic_of
from npuprof.parsers.rknn.log import Log, search
from npuprof.parsers.rknn.ranking import Ranking, as_rows, layer_counts
from npuprof.parsers.rknn.remedies import remedies_for
from npuprof.parsers.rknn.rw_column import realigned
from npuprof.parsers.rknn.tables import Table, Tables, find_tables, fullest
from npuprof.parsers.rknn.tensors import TensorTables, evaluated_bytes, find_tensor_tables, tensors_of
from npuprof.parsers.rknn.totals import read_first_toolkit, read_totals
from npuprof.support.text import shorten
from npuprof.support.units import plural

MIN_MATCHED_SHARE = 0.75  # of the layers, by name, type and shapes; below it, they are different builds
_VERSIONS = {
    "rknn-toolkit2": re.compile(r"rknn-toolkit2 version: (\d[\w.+]*)"),
    "librknnrt": re.compile(r"rknnrt(?: version)?: (\d[\w.]*)"),
}
_PROVENANCE: dict[str, Source] = {
    "runs": "measured",
    "ops": "estimated",
    "ops.duration_ns": "measured",
    "ops.mac_usage_percent": "derived",
    "ops.mem_write_bytes": "derived",
    "ops.macs": "derived",
    "ops.vector_ops": "derived",
    "ops.peak_ratio": "derived",
    "traffic": "estimated",
    "tensors": "estimated",
    "memories": "estimated",
}
_COUNTED_PROVENANCE: dict[str, Source] = {
    "ops.counted_bytes": "measured",
    "ops.mem_read_bytes": "derived",
    "traffic": "derived",
}
_COUNTED_NOTE = (
    "Each layer's bytes are measured: on this chip RW(KB) is a hardware counter of reads and writes together. "
    "Only its division between the two is derived, from the shapes."
)
_REALIGNED_NOTE = "This runtime prints each layer's RW(KB) and DDR cycles one row early, so they were moved down."
_HOW_TO_GET_ONE = (
    "On a board, run your program with RKNN_LOG_LEVEL=4, or call eval_perf() after init_runtime(perf_debug=True). "
    "Without one, build with RKNN(verbose=True)."
)


def parse_logs(
    sources: Sequence[SourceFile], *, model: int | None = None, chip: str | None = None, clock_hz: float | None = None
) -> Capture:
    """`model` chooses among several in the logs. `chip` and `clock_hz` are the board's, where they are known."""
    files = [Log(source) for source in sources]
    found = find_tables(files)
    for file in files:
        # One damaged table among whole ones is only a run lost.
        if file in found.unreadable and not any(table.whole for table in found.tables if table.file is file):
            raise InputError(f"{found.unreadable[file]}\nGive the table as it was printed, or delete that line.")
    allocations = list(find_tensor_tables(files))
    tools = {tool: match[1] for tool, pattern in _VERSIONS.items() if (match := search(pattern, files))}
    if found.tables:
        return replace(_from_tables(files, found, allocations, model, chip, clock_hz), tools=tools)

    meminfo, notes = _meminfo(files, _only(allocations, model), None)
    memory = make_capture(model=Path(files[0].name).stem, source="rknn", provenance=_PROVENANCE, notes=notes, **meminfo)
    has_memory = bool(allocations or evaluated_bytes(files))
    capture = _from_rankings(found.rankings) or read_first_toolkit(files) or read_totals(files)
    if capture and has_memory:
        provenance = memory.provenance | capture.provenance
        capture = replace(capture, tensors=memory.tensors, memories=memory.memories, provenance=provenance)
    if not (capture or has_memory):
        raise InputError(f"{files[0].name} holds no row of an RKNN layer table that can be read. {_HOW_TO_GET_ONE}")
    return replace(capture or memory, tools=tools)


def layers_of(found: Tables, table: Table, chip: str | None) -> tuple[pd.DataFrame, pd.DataFrame, bool]:
    """A table's rows as text, its layers, and whether its columns had to be realigned."""
    rows = found.layers.iloc[table.layers].reset_index(drop=True)
    moved = realigned(rows, table.ids) if table.timed else None
    rows = rows if moved is None else moved
    if len(table.unlisted):
        rows = pd.concat([rows, as_rows(table.unlisted, "unlisted layer")[rows.columns]], ignore_index=True)
    layers = describe_layers(rows, chip, table.timed).assign(layer_count=layer_counts(len(table.ids), table.unlisted))
    return rows, layers, moved is not None


def _from_tables(
    files: Sequence[Log],
    found: Tables,
    allocations: Sequence[TensorTables],
    model: int | None,
    chip: str | None,
    clock_hz: float | None,
) -> Capture:
    measured, compiled = found.by_model(timed=True), found.by_model(timed=False)
    runs = _chosen(found, measured or compiled, model)
    table = fullest(runs)
    chip = chip or chip_of(found.layers["load"].iloc[table.layers])
    rows, layers, was_realigned = layers_of(found, table, chip)
    busy_us = busy_times_us(table.time_us, timing.usage_percent(table.mac_usage)) if measured else None
    target, notes = target_of(files, chip, layers, busy_us, clock_hz)
    is_counted = "counted_bytes" in layers
    notes += [_REALIGNED_NOTE] * was_realigned + [_COUNTED_NOTE] * is_counted

    layers["fallback_reason"], unplaced = assign_reasons(layers, find_reasons(files))
    if unplaced:
        notes.append(f"The compiler also reported: {shorten('; '.join(unplaced), 400)}.")
    read = {each.file for each in found.tables} | {each.file for each in allocations}
    notes += [f"{file.name} holds no layer table, and its times are not used." for file in files if file not in read]

    listed = layers[: len(table.ids)]
    steps = [listed.set_index(table.ids)]
    if measured and compiled:
        steps.insert(0, _same_compile(found, compiled, listed, table))
    meminfo, meminfo_notes = _meminfo(files, *_allocation(allocations, steps, table))
    if (rate := assumed_bytes_per_cycle(rows, layers)) and target.clock_hz:
        meminfo["memories"]["bandwidth_bytes_per_s"] = [rate * target.clock_hz]

    times = timing.measured(found, runs, layers) if measured else timing.estimated(table, layers)
    provenance: dict[str, Source] = {**_PROVENANCE, "ops.cores": "measured" if measured else "estimated"}
    return make_capture(
        model=Path(table.file.name).stem,
        source="rknn",
        runs=times.runs,
        ops=times.ops,
        traffic=traffic_of(layers),
        provenance=provenance | _COUNTED_PROVENANCE if is_counted else provenance,
        target=target,
        notes=(*times.notes, *notes, *meminfo_notes),
        alerts=times.alerts,
        incomplete=times.incomplete,
        remedies=remedies_for(layers, bool(measured)),
        **meminfo,
    )


def _from_rankings(rankings: Sequence[tuple[Log, Ranking]]) -> Capture | None:
    """A run for each ranking, and an op for each type in it."""
    if not rankings:
        return None
    file, best = max(rankings, key=lambda pair: (pair[1].whole, len(pair[1].times_us)))
    times_us = []
    for _, ranking in rankings:
        if ranking.times_us.keys() == best.times_us.keys():
            times_us.append([ranking.times_us[key] for key in best.times_us])
        elif ranking.whole:
            raise InputError("The rankings are of different models. Give one model's output at a time.")
    layers = describe_layers(as_rows(best.types, "layer"), None, timed=True)
    layers["layer_count"] = layer_counts(0, best.types)
    notes = [
        "This is only the ranking by op type. Give the layer table above it to see each layer, and why it is slow."
    ]
    return make_capture(
        model=Path(file.name).stem,
        source="rknn",
        runs={"duration_ns": np.sum(times_us, axis=1) * 1000},
        ops=timing.repeated(layers, np.arange(len(times_us))).assign(duration_ns=np.concatenate(times_us) * 1000),
        provenance={"runs": "measured", "ops": "measured"},
        notes=notes + ["A ranking that was cut short is left out."] * (len(times_us) < len(rankings)),
        incomplete=[] if best.whole else ["The ranking's ratios do not add up to 100%, so op types are missing."],
        remedies=remedies_for(layers, measured=True),
    )


def _chosen(found: Tables, models: list[list[Table]], number: int | None) -> list[Table]:
    if number is None and len(models) == 1:
        return models[0]
    if number is not None and 1 <= number <= len(models):
        return models[number - 1]
    listing = "".join(f"\n  {index}: {found.describe(runs)}" for index, runs in enumerate(models[:20], 1))
    raise InputError(
        f"The tables are of {plural(len(models), 'model')}, builds or core settings. "
        f"Choose one with --set model=N:{listing}"
    )


def _only(allocations: Sequence[TensorTables], number: int | None) -> TensorTables | None:
    if not allocations:
        return None
    if (number is None and len(allocations) > 1) or not 1 <= (number or 1) <= len(allocations):
        raise InputError(f"The tensor tables are of {plural(len(allocations), 'build')}. Choose with --set model=N.")
    return allocations[(number or 1) - 1]


def _same_compile(found: Tables, compiled: list[list[Table]], layers: pd.DataFrame, table: Table) -> pd.DataFrame:
    """The compiler's layers, by ID, of the build that the device ran."""

    def identities(frame: pd.DataFrame) -> pd.Series:
        return frame["name"] + frame["shape"].fillna("")

    # The runtime lists the model's ends with the types that the program asked for.
    layers = layers[(layers["kind"] != "other") & (layers["data_type"] != "UINT8")]
    builds = [layers_of(found, build, None)[1].set_index(build.ids) for build in map(fullest, compiled)]
    matched = [identities(layers).isin(identities(build)).sum() for build in builds]
    best = int(np.argmax(matched))
    if matched[best] < MIN_MATCHED_SHARE * min(len(layers), (builds[best]["kind"] != "other").sum()):
        raise InputError(
            f"The compiler's table in {compiled[best][0].file.name} is from another model or build: it has "
            f"{matched[best]} of the {len(layers)} layers in {table.file.name}. Give the log of the same build."
        )
    return builds[best]


def _allocation(
    allocations: Sequence[TensorTables], layer_tables: Sequence[pd.DataFrame], table: Table
) -> tuple[TensorTables | None, pd.DataFrame | None]:
    """The tensor tables that fit the layers best, and those layers by the IDs that the tensor tables use."""
    # The compiler counts from 0 and the runtime from 1.
    numberings = [steps.set_axis(steps.index - shift) for steps in layer_tables for shift in (0, 1)]
    pairs = [(tables, steps) for tables in allocations for steps in numberings]
    agreements = np.array([tables.agreement(steps) for tables, steps in pairs])
    if np.isnan(agreements).all():  # no ID is in both, so nothing can be checked
        return (allocations[0] if len(allocations) == 1 else None), None
    best = int(np.nanargmax(agreements))
    if agreements[best] >= MIN_MATCHED_SHARE:
        return pairs[best]
    if all(tables.file is table.file for tables in allocations):
        return None, None  # they belong to another model in the same log
    raise InputError(
        f"The tensor tables in {pairs[best][0].file.name} are from another model or build than the layers in "
        f"{table.file.name}. Give the log of the same build."
    )


def _meminfo(
    files: Sequence[Log], tables: TensorTables | None, steps: pd.DataFrame | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    used_bytes = (tables and tables.total_bytes) or evaluated_bytes(files)
    memories = {"memory": [DDR], "on_npu": [False], "fast": [False], "used_bytes": [used_bytes]}
    if tables is None:
        return {"memories": memories}, ()
    cut = ("The tensor tables end without their totals, so tensors may be missing.",)
    return {"memories": memories, "tensors": tensors_of(tables, steps)}, () if tables.total_bytes else cut
