"""Finding the NPU's jobs in a log. Each program prints its counters in a layout of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from npuprof.errors import InputError
from npuprof.parsers.kit.signature import Signature

MAX_JOBS = 1_000_000
SIGNATURE = Signature(
    rb"NPU (?:ACTIVE|TOTAL)(?: cycles)?\s*:\s*\d|ethosu_pmu_cycle_cntr\s*:|Ethos-u cycle counter\s*:|PMUs\s*:\s*\[",
    *(b"npu active", b"npu total", b"ethos", b"pmus"),
    flags=re.IGNORECASE,
)

_COUNT = r"\s*(\d{1,15})(?!\d|[,.]\d)"  # so that 404,973 is not read as 404
_MEAN = r"(?:\s*\((\d{1,15})(?:\.\d+)? per inference\))?"
_LINE = re.compile(
    "|".join(
        [
            r"(?P<heading>Profile for [^\n:]{1,80}:)",
            # Arm's evaluation kit. Over several samples it prints their total, mean, least and most.
            rf"NPU (?P<name>[A-Z][A-Z0-9_]{{2,60}})(?: cycles| beats)?[ \t]*:(?P<named>{_COUNT}(?:[ \t]*/{_COUNT})?)",
            rf"ethosu_pmu_cycle_cntr[ \t]*:(?P<cycles>{_COUNT}{_MEAN})",
            rf"ethosu_pmu_cntr(?P<slot>\d)[ \t]*:(?P<unnamed>{_COUNT}{_MEAN})",
            r"Ethos-U PMU Events[ \t]*:[ \t]*\[(?P<events>[\w,\s]{0,1000})\]",
            r"PMUs[ \t]*:[ \t]*\[(?P<slots>(?:[ \t]*\d{1,15}\b){0,8})[ \t]*\]",
            rf"cycle counter[ \t]*:(?P<closing>{_COUNT})",
        ]
    ),
    re.IGNORECASE,
)
# The start of any of these lines, to tell a line that is damaged from one that is about something else.
_ATTEMPT = re.compile(
    r"NPU (?:ACTIVE|TOTAL|IDLE|\w{1,40}_DATA_BEAT_\w{1,10})(?: cycles| beats)?[ \t]*:"
    r"|ethosu_pmu_\w{1,12}[ \t]*:|cycle counter[ \t]*:",
    re.IGNORECASE,
)
CYCLE_COUNTER = "TOTAL"


@dataclass
class Job:
    """The counts of one inference, or of one of its partitions."""

    named: dict[str, int] = field(default_factory=dict)  # by event, in capitals and without a prefix
    unnamed: dict[int, int] = field(default_factory=dict)  # by the counter's number
    events: tuple[str, ...] = ()  # what those counters counted, if the log says


def event_name(spelling: str) -> str:
    """An event's name, without the prefixes that some programs give it."""
    return spelling.strip().upper().removeprefix("ETHOSU_PMU_").removeprefix("NPU_")


def read_jobs(text: str, file_name: str) -> Iterator[Job]:
    """A job ends where the next begins: at a heading, or at a counter that it has already."""
    job, count = Job(), 0
    for match in _counter_lines(text, file_name):
        named, unnamed = _counts(match)
        if match["heading"] or named.keys() & job.named.keys() or unnamed.keys() & job.unnamed.keys():
            if job.named or job.unnamed:
                yield job
                if (count := count + 1) >= MAX_JOBS:
                    raise InputError(f"{file_name} has over {MAX_JOBS:,} jobs. Keep a part of the log.")
            job = Job()
        job.named |= named
        job.unnamed |= unnamed
        if match["events"] is not None:
            job.events = tuple(map(event_name, match["events"].split(",")))
    if job.named or job.unnamed:
        yield job


def _counter_lines(text: str, file_name: str) -> Iterator[re.Match[str]]:
    for number, line in enumerate(text.split("\n"), 1):
        if ":" not in line:
            continue
        if match := _LINE.search(line):
            yield match
        elif _ATTEMPT.search(line):
            raise InputError(
                f"Line {number} of {file_name} names a counter but has no plain count: {line.strip()[:120]}"
            )


def _counts(match: re.Match[str]) -> tuple[dict[str, int], dict[int, int]]:
    def per_inference(group: str) -> int:
        """Where a line has a sum and then its mean, the mean."""
        return int(re.findall(r"(?<![.\d])\d+", match[group])[-1])

    if match["named"]:
        return {event_name(match["name"]): per_inference("named")}, {}
    if match["cycles"] or match["closing"]:
        return {CYCLE_COUNTER: per_inference("cycles" if match["cycles"] else "closing")}, {}
    if match["unnamed"]:
        return {}, {int(match["slot"]): per_inference("unnamed")}
    return {}, dict(enumerate(map(int, (match["slots"] or "").split())))
