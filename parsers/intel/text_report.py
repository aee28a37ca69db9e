"""The text report of NPU_PRINT_PROFILING=TEXT. Each file is one run, with times to 10 ns and no shapes."""

import math
import re
from collections.abc import Sequence

import numpy as np

from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.intel.events import Trace
from npuprof.parsers.intel.tasks import tasks_from_names
from npuprof.parsers.intel.trace import report_capture
from npuprof.parsers.kit.columns import to_counts, to_labels

_NUMBER = r"(\d{1,12}(?:\.\d{1,6})?)"
_TASK = re.compile(r"Task\((DMA|DPU|SW|M2I)\): *(.*)")
_FIGURES = re.compile(rf" *{_NUMBER}\s+(?:Cycles: *(\d{{1,12}})\((\d{{1,12}})\)\s+)?Start\(us\): *{_NUMBER}")
_TOTALS = re.compile(rf"Total time: *{_NUMBER} ?us, Real: *{_NUMBER} ?us")
_ROUNDING_US = 0.005


def parse(files: Sequence[SourceFile]) -> Capture:
    """One run for each report."""
    return report_capture([_read(file) for file in files], "intel-text")


def _read(file: SourceFile) -> Trace:
    totals = _TOTALS.findall(file.text)
    if len(totals) != 1:
        fault = (
            "holds several reports. Give each run a file." if totals else 'is cut short: it has no "Total time" line.'
        )
        raise InputError(f"{file.name} {fault}")
    rows = [_read_task(file, unit, rest) for unit, rest in _TASK.findall(file.text)]
    if not rows:
        raise InputError(f"{file.name} holds no tasks. Compile with PERF_COUNT=YES and capture again.")
    unit, names, *figures = zip(*rows, strict=True)
    duration_us, active, stall, start_us = (np.array(column, float) for column in figures)
    sum_us, latency_us = map(float, totals[0])
    if abs(duration_us.sum() - sum_us) > _ROUNDING_US * (len(rows) + 1) + 1e-6 * sum_us:
        raise InputError(
            f"{file.name} is not as it was written: its tasks add up to {duration_us.sum():,.2f} us, "
            f"but its last line says {sum_us:,.2f} us. Use the unedited file."
        )
    measured = {"start_ns": start_us * 1000, "duration_ns": duration_us * 1000}
    measured |= {"active_cycles": active, "stall_cycles": stall}
    return Trace(
        file.name,
        tasks_from_names(to_labels(names), np.array(unit, object)),
        {column: to_counts(values) for column, values in measured.items()},
        duration_ns=round(latency_us * 1000),
        status=None,
        clock_mhz=math.nan,
        has_lsu_counters=None,
    )


def _read_task(file: SourceFile, unit: str, rest: str) -> tuple[str | None, ...]:
    name, _, after = rest.rpartition("Time(us):")
    if not (name.strip() and (figures := _FIGURES.match(after))):
        raise InputError(f"{file.name} has a task line that is cut or wrapped: {rest[:80]!r}. Use the unedited file.")
    return "SHAVE" if unit == "SW" else unit, name.strip(), *figures.groups()
