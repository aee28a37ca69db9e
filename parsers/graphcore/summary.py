"""The text of Poplar's `printProfileSummary`, wherever it stands in a log."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.provenance import Source, weakest
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.graphcore import common
from npuprof.parsers.graphcore.common import DEVICE_HELP, Device
from npuprof.support.settings import setting
from npuprof.support.text import shorten
from npuprof.support.units import format_share

_NUMBER = r"((?:\d{1,3}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,9})?)(?![\d,.]\d|[\d,])"
_SPACE = r"[^\S\n]{1,200}+"
_TILES_PER_IPU = (1216, 1472)
_BINARY_UNITS = {"b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30}  # Poplar's kB is 1,024 bytes
# A line's label: its kind of work, and its type.
_SHARES = {
    "compute cycles (including idle threads)": (common.COMPUTE, "Compute"),
    "IPU exchange cycles": (common.EXCHANGE, "IpuExchange"),
    "global exchange cycles": (common.GLOBAL_EXCHANGE, "GlobalExchange"),
    "host exchange cycles": (common.HOST_EXCHANGE, "HostExchange"),
    "shared structure copy cycles": ("shared structure copy", "Copy"),
    "sync cycles": (common.SYNC, "Sync"),
}
_BUSY = "compute cycles (excluding idle threads)"
_SIGNATURES = (b"Tile average ", b"Total compute cycles", b"Memory Per-Tile:", b"Execution profiling not enabled")


@dataclass(frozen=True)
class SummarySettings:
    """What `--set` takes when Poplar's printed summary is read."""

    report: str | None = setting(None, "Which Execution block to read, from 1, or all as runs. Default: the last.", str)
    device: Device | None = setting(None, DEVICE_HELP)


def is_summary(file: SourceFile) -> bool:
    """The report may follow a long log, so the end of the file is looked at too."""
    parts = (file.head, file.data[-(2**20) :]) if b"\0" not in file.head else ()
    return any(word in part for part in parts for word in _SIGNATURES)


def _pattern(template: str) -> re.Pattern[str]:
    """`#` stands for a number, and a space for any."""
    return re.compile(template.replace(" ", _SPACE).replace("#", _NUMBER))


def _number(text: str) -> float:
    digits = text.replace(",", "")
    return float(digits) if "." in digits else int(digits)


def _last(template: str, text: str) -> Any:
    found = _pattern(template).findall(text)
    return found[-1] if found else None


def parse_summary(files: Sequence[SourceFile], settings: SummarySettings) -> Capture:
    """The capture of the text that printProfileSummary prints."""
    text, origin = "\n".join(file.text for file in files), files[0].name
    starts = [match.start() for match in _pattern("Total cycles:").finditer(text)]
    blocks = [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)][: len(starts)], strict=True)]
    chosen, notes = _chosen(blocks, settings.report, origin)
    # A report's other sections come before its Execution block, unless someone has pasted them after it.
    before = text[: starts[chosen[-1]]] if chosen else text
    target, memory = (
        _section(heading, before) or _section(heading, text) for heading in ("Number of IPUs:", "Memory Usage:")
    )
    fields = _memory(target, memory, notes)
    clock = _last(r"Clock Speed \(approx\): # MHz", target)
    clock_hz = _number(clock) * 1e6 if clock else None
    provenance: dict[str, Source] = {"memories": "estimated", "tensors": "estimated"}
    if chosen:
        tiles = _last("Total Tiles: #", target)
        fields |= _execution([blocks[index] for index in chosen], int(_number(tiles)) if tiles else None, origin, notes)
        clock_hz = clock_hz or _clock_hz(*max(_total(blocks[index], origin) for index in chosen))
        # Only the cost model knows when threads idle.
        is_estimate = any(_pattern(r"excluding idle threads|\d Estimated").search(blocks[index]) for index in chosen)
        source, unsure = common.cycle_source(settings.device, is_estimate and settings.device != "hardware")
        provenance |= {"ops": "estimated" if "Estimated" in blocks[chosen[-1]] else source, "runs": source}
        if "Tile average" not in blocks[chosen[-1]]:  # we divided the sums by the tiles
            provenance |= dict.fromkeys(("ops.cycles", "ops.compute_cycles"), weakest("derived", provenance["ops"]))
        notes += unsure
    elif fields:
        notes.append("The summary has no Execution section. For cycles, set debug.instrument to true and run again.")
    else:
        raise InputError(
            f"{origin} has no `Total cycles` line and no memory figures. "
            "Set debug.instrument to true, and keep all that printProfileSummary prints."
        )
    return make_capture(
        model=Path(origin).stem,
        source="graphcore-summary",
        provenance=provenance,
        target=common.target_of(clock_hz),
        notes=tuple(dict.fromkeys(notes)),
        **fields,
    )


def _chosen(blocks: list[str], report: str | None, origin: str) -> tuple[list[int], list[str]]:
    """Nothing says that two blocks are of one program, so they are pooled only on request."""
    count = len(blocks)
    if report == "all" or (report is None and count < 2):
        return list(range(count)), []
    if report is None:
        totals = shorten(", ".join(f"{_total(block, origin)[0]:,}" for block in blocks), 150)
        note = f"This is the last of {count} reports ({totals} cycles). Choose with --set report=N, or report=all."
        return [count - 1], [note]
    if not (report.isdecimal() and 1 <= int(report) <= count):
        raise InputError(f"{origin} has {count} Execution blocks, so report={report} is none of them.")
    return [int(report) - 1], []


def _section(heading: str, text: str) -> str:
    """From the last such heading on. The blocks for single tiles repeat the heading, and are passed over."""
    text = _pattern(r"Tile \x23 \d+ memory usage:(?s:.{0,400}?)Memory Usage:").sub("Single tile:", text)
    starts = [match.start() for match in _pattern(heading).finditer(text)]
    return text[starts[-1] :].partition("Single tile:")[0] if starts else ""


def _total(block: str, origin: str) -> tuple[int, float]:
    match = _pattern(r"Total cycles: # \(approx # microseconds\)").match(block)
    if not match:
        line = shorten(" ".join(block.partition("\n")[0].split()), 80)
        raise InputError(f"{origin} is damaged or cut short at {line!r}. Keep all that printProfileSummary prints.")
    return int(_number(match[1])), _number(match[2])


def _clock_hz(cycles: int, microseconds: float) -> float | None:
    """The roundest rate that agrees with the time, which is printed to a tenth of a microsecond."""
    if microseconds < 5 or not cycles:
        return None
    candidates = (round(cycles / microseconds, digits) for digits in range(-2, 7))
    return next((mhz * 1e6 for mhz in candidates if mhz and abs(cycles / mhz - microseconds) <= 0.0501), None)


def _execution(blocks: list[str], tiles: int | None, origin: str, notes: list[str]) -> dict[str, Any]:
    totals = [_total(block, origin)[0] for block in blocks]
    rows = [
        {"run_id": run, **row}
        for run, (block, total) in enumerate(zip(blocks, totals, strict=True))
        for row in (*_shares(block, total, tiles, origin, notes), *_vertices(block, notes))
    ]
    ops = pd.DataFrame(rows, dtype=object) if rows else None
    cycles = {row["layer"]: row.get("cycles") or 0 for row in rows if row["layer"] in common.WORK}
    if ops is not None and "instances" in ops:
        ops["instances"] = ops["instances"].astype("Int64")
    return {
        "runs": {"cycles": totals},
        "ops": ops,
        "remedies": common.remedies_for({work: [work] for work, spent in cycles.items() if spent}, cycles),
    }


def _shares(block: str, total: int, tiles: int | None, origin: str, notes: list[str]) -> list[dict[str, Any]]:
    """One op for each kind of work, lasting as long as it does on the average tile."""
    averages, sums = {}, {}
    for label in (*_SHARES, _BUSY):
        escaped = label.replace("(", r"\(").replace(")", r"\)")
        if match := _pattern(rf"Tile average {escaped}: # \(").search(block):
            averages[label] = _number(match[1])
        elif match := _pattern(f"Total {escaped}: #").search(block):
            sums[label] = _number(match[1])
    busy = averages.pop(_BUSY, None) or sums.pop(_BUSY, None)
    if busy and (compute := (averages or sums).get(next(iter(_SHARES)))):
        notes.append(f"Threads are busy for {format_share(min(busy / compute, 1))} of the compute cycles.")
    sums.pop(_BUSY, None)
    if sums and (tiles := tiles or _tiles_implied(sum(sums.values()), total - sum(averages.values()))):
        averages |= {label: cycles / tiles for label, cycles in sums.items()}
    elif sums:
        notes.append("The cycles are summed over tiles. Include the Target section to see them as shares of the run.")
    if sum(averages.values()) > 1.02 * total + len(averages):
        raise InputError(f"{origin}: the kinds of work add up to more than the total. Are two reports mixed?")
    found = averages | sums
    if missing := [_SHARES[label][0] for label in _SHARES if label not in found and "shared" not in label]:
        notes.append(f"The summary gives no cycles for {', '.join(missing)}; any such time is unattributed.")
    if averages and sum(averages.values()) < 0.9 * total and not missing:
        notes.append("Time that Poplar attributes to nothing is often spent waiting for the host.")
    rows = []
    for label in found:
        work, type_ = _SHARES[label]
        kind, engine_class = common.WORK.get(work, ("transfer", None))
        cycles = round(averages[label]) if label in averages else None
        row = {"name": label, "layer": work, "type": type_, "engine": work, "kind": kind, "engine_class": engine_class}
        # A tile computes from its own memory and never waits for data: that is what exchange is for.
        rows.append(row | {"cycles": cycles, "compute_cycles": cycles if kind == "compute" else None})
        rows[-1]["work_cycles"] = round(sums[label]) if label in sums else None
    return rows


def _tiles_implied(tile_cycles: float, total: float) -> int | None:
    """Where every tile's cycles are accounted for, they are the total times the tiles of some whole IPUs."""
    counts = (per_ipu * 2**power for per_ipu in _TILES_PER_IPU for power in range(7))
    return next((tiles for tiles in counts if math.isclose(tile_cycles, tiles * total, rel_tol=0.002)), None)


def _vertices(block: str, notes: list[str]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    counts = _pattern(r"\(\s?# instances?\): #")
    listing = block.partition("vertex type:")[2].partition("Execution:")[0]
    for line in listing.splitlines():
        if (match := counts.search(line)) and (name := _vertex_name(line[: match.start()].rstrip())):
            is_copy = bool(re.match(r"poplar_rt::\w*(?:Copy|Memcpy)", name))
            rows.append(
                {
                    "name": name,
                    "layer": name,
                    "type": "Copy" if is_copy else name.partition("<")[0].rpartition("::")[2],
                    "work_cycles": int(_number(match[2])),
                    "instances": int(_number(match[1])),
                }
            )
    if rows:
        top = max(rows, key=lambda row: row["work_cycles"])
        share = top["work_cycles"] / max(sum(row["work_cycles"] for row in rows), 1)
        notes.append(
            f"Vertex types are part of compute, and have only work_cycles, summed over tiles. "
            f"The largest is {shorten(top['name'], 60)}, with {format_share(share)} of those."
        )
    return sorted(rows, key=lambda row: -row["work_cycles"])


def _vertex_name(text: str) -> str:
    """The last word, after any log prefix. Spaces between angle brackets are part of it."""
    depth = 0
    for position in range(len(text) - 1, -1, -1):
        depth += (text[position] == ">") - (text[position] == "<")
        if text[position].isspace() and depth <= 0:
            return text[position + 1 :]
    return text


def _memory(target: str, memory: str, notes: list[str]) -> dict[str, Any]:
    def size(label: str) -> int | None:
        match = _pattern(rf"{label}: # ([kMG]?B)").search(target)
        return round(_number(match[1]) * _BINARY_UNITS[match[2].lower()]) if match else None

    used = _pattern("Including Gaps: # B").search(memory)
    fullest = _pattern(r"Maximum \(Including Gaps\): # \([^)\n]{0,30}\) on tile #").search(memory)
    figures = (
        used and int(_number(used[1])),
        size("Total Memory"),
        fullest and int(_number(fullest[1])),
        size("Memory Per-Tile"),
    )
    if not any(figures):
        return {}
    overflowing = _pattern(r"(?<![\d,])# tile\(s\) out of memory").search(memory)
    if fullest and overflowing and _number(overflowing[1]):
        notes.append(common.overflow_note(*(int(_number(n)) for n in (overflowing[1], fullest[2], fullest[1]))))
    by_type = re.split("Vertex Data|By Tile", memory.partition("By Data Type:")[2])[0]
    uses = _pattern(r"\b([A-Z][A-Za-z]{1,30}(?:\x20[A-Z][A-Za-z]{1,30}){0,5}): # B").findall(by_type)
    tensors = {
        "name": [name for name, _ in uses],
        "size_bytes": np.array([_number(size) for _, size in uses], np.int64),
        "memory": [common.ALL_TILES] * len(uses),
        "data": ["other"] * len(uses),
    }
    return {"memories": common.memories_of(*figures), "tensors": tensors}
