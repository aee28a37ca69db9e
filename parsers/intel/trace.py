"""JSON reports of real runs, and the compiler's schedule trace."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.merging import MIN_MATCHED_SHARE, combine
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.intel.batching import batch_alert, repeated_runs, repeated_traffic
from npuprof.parsers.intel.chips import MEMORIES, chip_target, schedule_chip
from npuprof.parsers.intel.events import Trace, read_trace
from npuprof.parsers.intel.names import model_name
from npuprof.parsers.intel.remedies import remedies
from npuprof.parsers.intel.tasks import CLOCKED_TIMES, MEASURED, NO_CLOCK, Program, describe, timed_ops, timed_runs
from npuprof.parsers.kit.runs import check_one_model
from npuprof.support.units import plural

_IDENTITY = ("name", "unit", "source", "destination", "input_shape", "output_shape", "operands")
SIZEABLE_MACS = 0.01  # of the model's; below it, tasks that have no cost do not change the picture


def parse(files: Sequence[SourceFile]) -> Capture:
    """Reports of runs, a schedule, or both: then the schedule supplies the bytes."""
    traces = [read_trace(file) for file in files]
    schedules, reports = ([trace for trace in traces if trace.is_schedule == wanted] for wanted in (True, False))
    if len(schedules) > 1:
        raise InputError(
            f"{schedules[0].file_name} and {schedules[1].file_name} are both schedule traces. "
            "Open one at a time, or compare them with `npuprof diff`."
        )
    if not schedules:
        return report_capture(reports, "intel-report")
    schedule = _schedule_capture(schedules[0])
    if not reports:
        return schedule
    report = report_capture(reports, "intel-report")
    both = combine([report, schedule])
    _check_shapes(report, schedule)
    return both


def _check_shapes(report: Capture, schedule: Capture) -> None:
    """Two models can share their layers' names, but hardly the shapes that those layers work on."""
    ours, theirs = (
        capture.ops.loc[capture.ops["kind"] == "compute", ["layer", "shape"]].drop_duplicates().dropna().astype(str)
        for capture in (report, schedule)
    )
    common = ours.loc[ours["layer"].isin(theirs["layer"]), "layer"].nunique()
    alike = ours.merge(theirs)["layer"].nunique()
    if alike < MIN_MATCHED_SHARE * common:
        raise InputError(
            f"The schedule ({schedule.model}) is from another model, chip or tile count than the report "
            f"({report.model}): {common} layers have the same names, but only {alike} of them the same shapes. "
            "Give the schedule from a compile with the same settings."
        )


def _schedule_capture(trace: Trace) -> Capture:
    program = describe(trace.tasks)
    duration_ns = trace.measured["duration_ns"].copy()
    # The cost model gives 0 for a kernel that it does not know.
    uncosted = (program.ops["kind"] == "compute").to_numpy() & (duration_ns == 0).to_numpy(bool)
    duration_ns[uncosted] = pd.NA
    ops = _ops(program, [replace(trace, measured=trace.measured | {"duration_ns": duration_ns})])
    chip = trace.compile.chip or schedule_chip(trace.clock_mhz, program.tiles)
    capture = _capture([trace], program, ops, chip, "intel-schedule")
    provenance: Any = dict.fromkeys(("runs", "ops", "traffic"), "estimated")
    capture = replace(capture, provenance=provenance | {"memories": "derived"})
    if (batch := trace.compile.batch) > 1:
        runs, ops = repeated_runs(capture.runs, capture.ops, batch)
        traffic = repeated_traffic(capture.traffic, batch)
        capture = replace(capture, runs=runs, ops=ops, traffic=traffic, alerts=(batch_alert(batch),))
    if not uncosted.any():
        return capture
    macs = program.ops["macs"].to_numpy(float, na_value=0)
    by_layer = pd.Series(macs[uncosted]).groupby(program.ops["layer"].array[uncosted], observed=True, sort=False).sum()
    others = f" and {plural(len(by_layer) - 1, 'other layer')}" if len(by_layer) > 1 else ""
    sentence = f"The compiler has no cost for {plural(uncosted.sum(), 'task')}, in {by_layer.idxmax()}{others}"
    if by_layer.sum() > SIZEABLE_MACS * macs.sum():
        return replace(capture, incomplete=(f"{sentence}, so the true latency is higher.",))
    return replace(capture, notes=(*capture.notes, f"{sentence}."))


def report_capture(traces: list[Trace], source: str) -> Capture:
    """Measured runs of one model, one for each trace."""
    program = describe(traces[0].tasks)
    return _capture(traces, program, _ops(program, traces), _measured_chip(traces[0], program), source)


def _ops(program: Program, traces: list[Trace]) -> pd.DataFrame:
    """Run by run, in the order that they start. The program is that of the first trace."""
    count = len(program.ops)
    task = _rows_in_first(traces) if len(traces) > 1 else np.arange(count)
    measured = pd.concat([pd.DataFrame(trace.measured, copy=False) for trace in traces], ignore_index=True)
    run_id, clock_hz = np.repeat(np.arange(len(traces)), count), np.repeat([t.clock_hz for t in traces], count)
    order = np.lexsort((measured["start_ns"].to_numpy(np.int64), run_id))
    return timed_ops(program, task[order], run_id, clock_hz, **{n: c.array.take(order) for n, c in measured.items()})


def _rows_in_first(traces: list[Trace]) -> np.ndarray:
    """For each task of each trace, its row in the first trace. The order differs from run to run."""
    identities = [_identities(trace) for trace in traces]
    check_one_model([trace.file_name for trace in traces], [(len(own), own.sum()) for own in identities])
    order = np.argsort(identities, axis=1, kind="stable")
    rows = np.empty_like(order)
    np.put_along_axis(rows, order, order[:1], axis=1)
    return rows.ravel()


def _identities(trace: Trace) -> np.ndarray:
    """A number for each task, which is the same for that task in any run."""
    identities = np.zeros(len(trace.tasks["name"]), np.uint64)
    for labels in (trace.tasks[key] for key in _IDENTITY if key in trace.tasks):
        hashes = np.array([*map(hash, labels.categories.tolist()), 0]).view(np.uint64)
        identities = pd.util.hash_array(identities + hashes[labels.codes])
    return identities


def _measured_chip(trace: Trace, program: Program) -> str | None:
    """A report does not name its chip. One from a 5010 looks like one from a 4000 that records its transfers."""
    has_transfers = program.has_transfers
    if trace.has_lsu_counters is None:
        return None
    if "active_cycles" in trace.measured and not trace.has_lsu_counters:
        return "3720"
    if has_transfers and program.traffic is None and not trace.has_lsu_counters:
        return "3720" if len(trace.tasks["input_shape"].categories) else None
    has_six_tiles = (program.tiles or 0) > 4
    return "4000" if has_six_tiles or (not has_transfers and (trace.has_lsu_counters or program.tiles == 4)) else None


def _capture(traces: list[Trace], program: Program, ops: pd.DataFrame, chip: str | None, source: str) -> Capture:
    clocks_hz = [trace.clock_hz for trace in traces if trace.clock_hz > 0]
    target = chip_target(chip, float(np.median(clocks_hz)) if clocks_hz else None, program.tiles)
    notes = list(program.notes)
    if len(clocks_hz) < len(traces) and traces[0].status:
        notes.append(f"{NO_CLOCK} {CLOCKED_TIMES}" if chip in ("3720", "4000") else NO_CLOCK)
    return make_capture(
        model=model_name(traces[0].file_name),
        source=source,
        runs=timed_runs(np.arange(len(traces)), [t.duration_ns for t in traces], [t.clock_hz for t in traces]),
        ops=ops,
        traffic=program.traffic,
        memories=None if program.traffic is None else MEMORIES,
        provenance=dict(MEASURED),
        target=target,
        unrecorded_transfers=not program.has_transfers,
        notes=notes,
        remedies=remedies(program.ops, target, program.tiles),
    )
