"""The counters of an Ethos-U's performance monitoring unit (PMU), from the log of a board or a simulator.

They cover a whole job and know no layers. Beside a compile, npuprof/capture/counters.py sets them against its totals.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from npuprof.capture import Capture, make_capture
from npuprof.capture.counters import WHOLE_MODEL
from npuprof.capture.provenance import Source
from npuprof.capture.remedy import Remedy
from npuprof.errors import InputError
from npuprof.parsers.base import Format, SourceFile
from npuprof.parsers.ethos_u_pmu.jobs import CYCLE_COUNTER, SIGNATURE, Job, event_name, read_jobs
from npuprof.support.settings import setting
from npuprof.targets import Target, builtin_targets

SAME_BEATS = 1.1  # jobs of one model move the same data, so their counts of beats are within this factor
SAME_CYCLES = 2  # without beats, cycles are all there is to go by, and a busy bus stretches those
MAX_KINDS = 64  # of job, in one log
_SEARCHED_BYTES = 2**20  # a board can print a great deal before its first inference

LAYER = "whole model"
_PORTS = {
    "SRAM": ("AXI0", "SRAM"),
    "external": ("AXI1", "EXT"),
}  # the first port and the second, by U55's and U85's names
_BEATS = re.compile(r"(AXI[01]|SRAM|EXT)(\d?)_(RD_DATA_BEAT_RECEIVED|WR_DATA_BEAT_WRITTEN)")
_READ, _WRITE = "RD_DATA_BEAT_RECEIVED", "WR_DATA_BEAT_WRITTEN"
# What these programs count, from counter 0 on. The numbers are NXP's, for the delegate's pmu_event options.
_KNOWN_EVENTS = {
    "executorch-u55": (f"AXI0_{_READ}", f"AXI1_{_READ}", f"AXI0_{_WRITE}", "IDLE"),
    "executorch-u85": (f"SRAM_{_READ}", f"SRAM_{_WRITE}", f"EXT_{_READ}", f"EXT_{_WRITE}", "IDLE"),
    **{"5": ("ACTIVE",), "40": (f"AXI0_{_READ}",), "45": (f"AXI0_{_WRITE}",)},
    **{"62": (f"AXI1_{_READ}",), "67": (f"AXI1_{_WRITE}",), "-": ("",), "0": ("",)},
}
_KNOWN_EVENTS["executorch-u65"] = _KNOWN_EVENTS["executorch-u55"]
_CONFIG = re.compile(r"Ethos-U config\.[^\n]{0,200}?product=(\d)[^\n]{0,200}?macs_per_cc=(\d{1,2})")
_PRODUCTS = {"0": "u55", "1": "u65", "2": "u85"}
_SOURCES: dict[str | None, Source] = {"silicon": "measured", "fpga": "measured", "fvp": "estimated", None: "unstated"}
_PLATFORM_ALERTS = {
    None: "The log does not say whether it is from a chip or a simulator. Give --set platform=silicon, fpga or fvp.",
    "fvp": "These counts are from Arm's simulator, whose memory is not your chip's.",
    "fpga": "These counts are from an FPGA, whose memory and clock are not your chip's.",
}
_GAP_REMEDY = Remedy(
    "estimate_gap",
    "capture",
    "Compile as the firmware was built: the same model and --target, with its --set config=FILE and memory_mode.",
)


@dataclass(frozen=True)
class PmuSettings:
    """What a log leaves unsaid."""

    platform: Literal["silicon", "fpga", "fvp"] | None = setting(None, "What the log is from: silicon, fpga or fvp.")
    events: str | None = setting(
        None,
        "What unnamed counters counted: executorch-u55, -u65 or -u85, or each event's name or i.MX 93 number, "
        "separated by commas.",
    )
    job: str | None = setting(
        None, "Of several kinds of job in a log: the number of one, or `all` if they are partitions of one model."
    )


def parse(files: Sequence[SourceFile], settings: PmuSettings) -> Capture:
    """Each job is one run, unless the user says that several make up an inference."""
    name = files[0].name
    if any("Counter overflow detected" in file.text for file in files):
        raise InputError(f"A counter in {name} overflowed, so its counts are too low. Profile one inference at a time.")
    events = _stated_events(settings.events)
    jobs = [_checked(job, events, file) for file in files for job in read_jobs(file.text, file.name)]
    if not jobs:
        raise InputError(f"{name} has no counts of an Ethos-U's PMU. Save the lines that follow an inference.")
    counts = _runs(_table(jobs), settings.job, name).dropna(axis="columns", how="all")  # other jobs' events
    cycles = counts["cycles"].astype("Int64").array
    traffic = _traffic(counts)
    notes = ["The counters cover the NPU's whole job: they know no layers, and leave out any op on the CPU."]
    if any(job.unnamed for job in jobs):
        notes.append("The log does not name its other counters, so only cycles are read. Name them with --set events=.")
    if len(traffic) and (uncounted := _uncounted(traffic)):
        notes.append(f"The bytes leave out {' and '.join(uncounted)}, which the log does not count.")
    notes += [f"{file.name} ends at a number, which may be cut short." for file in files if file.text[-1:].isdigit()]
    platform = settings.platform or ("fvp" if any("Fast Models" in file.text for file in files) else None)
    labels = {"name": LAYER, "type": "Network", "op_class": WHOLE_MODEL, "engine": "NPU"}
    return make_capture(
        model=name,
        source="ethos-u-pmu",
        runs={"cycles": cycles},
        ops={"run_id": np.arange(len(counts)), "cycles": cycles, **labels},
        traffic=traffic,
        memories={"memory": traffic["memory"], "fast": traffic["memory"] == "SRAM", "on_npu": False},
        provenance=dict.fromkeys(("runs", "ops", "traffic"), _SOURCES[platform]),
        target=_target(files, counts),
        notes=notes,
        alerts=[_PLATFORM_ALERTS[platform]] if platform in _PLATFORM_ALERTS else [],
        remedies=[_GAP_REMEDY],
    )


def _stated_events(stated: str | None) -> tuple[str, ...]:
    words = [word.strip() for word in stated.split(",")] if stated else []
    events = tuple(event for word in words for event in _KNOWN_EVENTS.get(word.lower(), (event_name(word),)))
    if strangers := [one for one in events if one not in ("", "ACTIVE", "IDLE") and not _BEATS.fullmatch(one)]:
        raise InputError(
            f"events={stated} is not valid: npuprof has no use for {strangers[0]}. Write - for such a counter. "
            f"It reads ACTIVE, IDLE and beats such as AXI0_{_READ}, or takes executorch-u55, -u65 or -u85."
        )
    return events


def _checked(job: Job, stated: tuple[str, ...], file: SourceFile) -> Job:
    """With its counters named where that is possible, once the counts are known to be whole and to be timed."""
    if events := job.events or stated:
        if job.unnamed and set(job.unnamed) != set(range(len(events))):
            raise InputError(
                f"A job in {file.name} has {len(job.unnamed)} counters, but {len(events)} events are named. "
                "Check that the log is whole, and name one event for each counter."
            )
        named = {events[slot]: count for slot, count in job.unnamed.items() if events[slot]}
        job = Job(named | job.named)
    if not job.named.get("ACTIVE", job.named.get(CYCLE_COUNTER)):
        raise InputError(
            f"A job in {file.name} has no cycles. Either the log is cut short, the cycle counter was not enabled, or "
            "nothing ran on the NPU."
        )
    return job


def _table(jobs: list[Job]) -> pd.DataFrame:
    """A row for each job, with a column for each event, and `cycles` for the time that the NPU was at work."""
    counts = pd.DataFrame([job.named for job in jobs], dtype=float)
    # The cycle counter also runs while the driver starts the job, which a compiler's estimate leaves out.
    active, total = (counts.get(name, pd.Series(np.nan, counts.index)) for name in ("ACTIVE", CYCLE_COUNTER))
    return counts.assign(cycles=active.fillna(total))


def _runs(counts: pd.DataFrame, wanted: str | None, name: str) -> pd.DataFrame:
    beats = counts[[column for column in counts if _BEATS.fullmatch(column)]].sum(axis=1, min_count=1)
    if (beats == 0).any():
        raise InputError(
            f"{name} counts cycles but no data at all, which no real job can do. Arm's simulator does that in its fast "
            "mode, whose cycles mean nothing. Run it again without --fast."
        )
    # Nothing in a log names the model, so jobs are told apart by their sizes.
    has_beats = beats.notna().all()
    sizes, factor = (beats.to_numpy(), SAME_BEATS) if has_beats else (counts["cycles"].to_numpy(), SAME_CYCLES)
    steps = np.unique(sizes)
    kinds, _ = pd.factorize(np.searchsorted(steps[np.r_[True, steps[1:] > steps[:-1] * factor]], sizes, "right"))
    groups = [counts[kinds == kind].reset_index(drop=True) for kind in range(min(kinds.max() + 1, MAX_KINDS))]
    if len(groups) == 1 and wanted in (None, "all"):
        return groups[0]
    if wanted in [str(number + 1) for number in range(len(groups))]:
        return groups[int(str(wanted)) - 1]
    if wanted == "all" and kinds.max() < MAX_KINDS and len(set(map(len, groups))) == 1:
        return sum(groups[1:], groups[0])
    listed = "; ".join(
        f"{number}: {len(group):,} of {group['cycles'].median():,.0f} cycles"
        for number, group in enumerate(groups[:8], 1)
    )
    raise InputError(
        f"{name} holds {kinds.max() + 1} kinds of job ({listed}). Choose one with --set job=NUMBER. If they are "
        "the partitions of one model, and each ran equally often, add them up with --set job=all."
    )


def _traffic(counts: pd.DataFrame) -> pd.DataFrame:
    """The beats of one inference on each port that was counted."""
    events = {column: match for column in counts if (match := _BEATS.fullmatch(column))}
    rows: list[dict[str, Any]] = []
    for memory, ports in _PORTS.items():
        row: dict[str, Any] = {}
        for column, way in (("read_beats", _READ), ("write_beats", _WRITE)):
            own = [name for name, match in events.items() if match[1] in ports and match[3] == way]
            # U85 has an event for all of a memory's ports together, and one for each of them.
            own = [name for name in own if not events[name][2]] or own
            row[column] = round(counts[own].sum(axis=1, min_count=1).median()) if own else None
        if any(count is not None for count in row.values()):
            rows.append({"layer": LAYER, "memory": memory, **row})
    columns = {"layer": "string", "memory": "string", "read_beats": "Int64", "write_beats": "Int64"}
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def _uncounted(traffic: pd.DataFrame) -> list[str]:
    beats = traffic.set_index("memory").reindex(list(_PORTS))
    ways = {"read_beats": "reads", "write_beats": "writes"}
    return [
        f"{memory} {way}" for memory in _PORTS for column, way in ways.items() if pd.isna(beats.loc[memory, column])
    ]


def _target(files: Sequence[SourceFile], counts: pd.DataFrame) -> Target:
    """The NPU, if the driver logged it. Otherwise only a U85 can be told, by the names of its events."""
    config = next(filter(None, (_CONFIG.search(file.text) for file in files)), None)
    name = f"ethos-{_PRODUCTS.get(config[1])}-{2 ** int(config[2])}" if config else ""
    if name in builtin_targets():
        return replace(builtin_targets()[name], estimate_ratio=None)
    if any(column.startswith(("SRAM", "EXT")) and _BEATS.fullmatch(column) for column in counts):
        return Target(name="Ethos-U85", beat_bytes=builtin_targets()["ethos-u85-256"].beat_bytes)
    return Target()


FORMATS = (
    Format(
        "ethos-u-pmu",
        "an Ethos-U's counters, in the log of Arm's evaluation kit, ExecuTorch, Zephyr or the i.MX 93",
        parse,
        recognises=lambda file: b"\0" not in file.head[:64] and SIGNATURE.is_in(bytes(file.content[:_SEARCHED_BYTES])),
        settings=PmuSettings,
        priority=1,
    ),
)
