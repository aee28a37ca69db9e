"""What gxnpuc prints: its tables, its totals, and why it failed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.gxnpuc.listing import Listing, read_listing
from npuprof.parsers.kit.prefixes import without_prefix

_SUMMARY_TITLE = "Memory allocation info:"
_HEX, _ROUNDED = r"0x([0-9a-f]{1,12})[ \t]*", r"\([^)\n]{0,40}\)[ \t]*"
_SIZE, _NAME = _HEX + _ROUNDED, r"(?!0x[0-9a-f]+[ \t]*\()(\S[^\n]*)$"


def _lines(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*{pattern}", re.MULTILINE)


_WEIGHT_ROW = _lines(_SIZE * 2 + _NAME)
_DATA_ROW = _lines(rf"{_SIZE}{_HEX}\+[ \t]*{_SIZE * 3}{_NAME}")
_LEO_ROW = _lines(_SIZE * 4 + _NAME)
_REGION = _lines(r"Mem(\d)\(([a-z ]+)\):[ \t]*(\d{1,12})")
_TOTAL = _lines(r"Total Memory Size:[ \t]*(\d{1,12})")
_NODE_COUNT = _lines(r"total ops(?: num)?:[ \t]*(\d{1,12})")
_BANDWIDTH = _lines(r"\|[ \t]*([A-Z_]+)" + r"[ \t]*\|[ \t]*(\d{1,18})" * 3)
_TIME_TABLE = re.compile(r"TIME_ID: OP_NAME[ \t]*\n((?:[ \t]*+(?:\d+: [^\n]*)?\n)*+)")
_TIME_ROW = _lines(r"(\d{1,9}): (\S[^\n]*)")
_CACHE_ADVICE = re.compile(r"recommended cache size is at least (\d{1,12}) B(?: and at most (\d{1,12}) B)?")
_ERROR = re.compile(r"\[ERROR\] *([^\n]+(?:\n[ \t]+- [^\n]*)*)|(CORENAME is not supported!)")
_EXCEPTION = re.compile(r"\b\w*(?:Error|Exception): [^\n]+|\bAssertionError$", re.MULTILINE)
_COMPILER_FRAME = re.compile(r'File "npu_compiler/[^"\n]*", line \d+, in (?:\w+\.)*(\w+)')
_HINTS = {
    '"dot" not found': "With PyTorch, -v needs Graphviz's dot on PATH: install it, or use -m alone.",
    "quant.yaml": "Run `gxnpuc config.yaml -q` first. If that never ends, try SPLIT_CMD: false.",
    "split_matmul": "Try COMPRESS: false, or name the largest MatMul in EXCLUDE_COMPRESS_OPS.",
    "aten::conv2d": "Save the model with torch.jit.trace rather than torch.jit.script.",
    " is not supported!": "Replace these ops; `gxnpuc --list` names those that each core supports.",
}
BANDWIDTH_REGIONS = ("DATA", "DATA_IN", "DATA_OUT", "CACHE", "WEIGHT")


class WeightRow(NamedTuple):
    """A row of the WEIGHTS table of -m."""

    name: str
    end: int
    size_bytes: int
    cached: bool


class DataRow(NamedTuple):
    """A row of the DATA table of -m."""

    name: str
    arena_bytes: int  # headed "cumulative", but the high-water mark
    buffer_bytes: int
    scratch_bytes: int
    command_end: int
    command_bytes: int


@dataclass(frozen=True)
class Log:
    """All that a compile printed. What its flags did not ask for is None, or empty."""

    name: str
    region_bytes: dict[int, int]  # by the n of Mem<n>
    cores: tuple[str, ...]  # those that print such a summary
    listing: Listing | None
    weights: list[WeightRow]
    data: list[DataRow]
    bandwidth: dict[str, tuple[int, int]]  # bytes read and written in one inference, by region
    cache_advice: tuple[int, int | None] | None  # at least, at most
    time_ids: dict[int, str]


def read_logs(files: Sequence[SourceFile]) -> Log:
    """One compile, from whichever of its logs are given: `-v` and `-m` may have been run apart."""
    logs = [_read_log(file) for file in files if _SUMMARY_TITLE in file.text]
    failed = [file for file in files if _SUMMARY_TITLE not in file.text]
    if reason := failure_reason("\n".join(file.text for file in failed)):
        raise InputError(f"The compile in {', '.join(file.name for file in failed[:4])} failed. {reason}")
    if not logs:
        is_quant = "Run layers:" in files[0].text
        problem = "is the log of -q, which has no memory figures" if is_quant else "is cut short: it has no summary"
        raise InputError(f"{files[0].name} {problem}. Give all that `gxnpuc config.yaml -v -m` prints.")
    merged = logs[0]
    for log in logs[1:]:
        if (log.region_bytes, log.bandwidth) != (merged.region_bytes, merged.bandwidth):
            raise InputError(
                f"{merged.name} and {log.name} are from different compiles. Import them one at a time, "
                "and compare them with `npuprof diff`."
            )
        merged = replace(merged, **{f.name: getattr(merged, f.name) or getattr(log, f.name) for f in fields(Log)})
    return merged


def failure_reason(text: str) -> str | None:
    """The compiler's own words, and what to do where that is known."""
    reasons = list(dict.fromkeys(" ".join((first or second).split())[:300] for first, second in _ERROR.findall(text)))[
        :8
    ]
    if not reasons and "Traceback (most recent call last)" in text and (exceptions := _EXCEPTION.findall(text)):
        frames = _COMPILER_FRAME.findall(text)
        reasons = [exceptions[-1].strip()[:300] + (f" (in {frames[-1]})" if frames else "")]
    if not reasons:
        return None
    said = " ".join(reason if reason[-1:] in ".!" else f"{reason}." for reason in reasons)
    hint = next((hint for sign, hint in _HINTS.items() if sign in said and "CORENAME" not in said), "")
    return f"gxnpuc says: {said} {hint}".rstrip()


def _read_log(file: SourceFile) -> Log:
    text = without_prefix(file.text, file.text.index(_SUMMARY_TITLE))
    if text.count(_SUMMARY_TITLE) > 1:
        raise InputError(f"{file.name} holds {text.count(_SUMMARY_TITLE)} compiles. Give the log of one.")
    summary = text.partition(_SUMMARY_TITLE)[2]
    regions, total = _REGION.findall(summary), _TOTAL.search(summary)
    region_bytes = {int(region): int(size) for region, _, size in regions}
    if not total or int(total[1]) != sum(region_bytes.values()) or not region_bytes.keys() >= {1, 2, 3, 4, 5}:
        raise _not_whole(file.name, "its memory summary does not add up")
    cores: tuple[str, ...] = ("GRUS", "AQUILA") if 6 in region_bytes else ("LEO",)
    if "cache" in (label for _, label, _ in regions):
        cores = ("FORNAX",) if "Devices Segments Num" in text else ("APUS", "FORNAX")
    elif "total ops:" in text:
        cores = ("AQUILA",)
    listing = read_listing(text, file.name)
    if listing and len(cores) > 1:
        cores = cores[:1]  # the other's listing has the marks looked for above
    advice, time_table = _CACHE_ADVICE.findall(text), _TIME_TABLE.search(text)
    log = Log(
        name=file.name,
        region_bytes=region_bytes,
        cores=cores,
        listing=listing,
        weights=_weight_rows(text),
        data=_data_rows(text),
        bandwidth=_bandwidth(text, file.name),
        cache_advice=(int(advice[-1][0]), int(advice[-1][1] or 0) or None) if advice else None,
        time_ids={int(n): name.strip() for n, name in _TIME_ROW.findall(time_table[1])} if time_table else {},
    )
    _check_listing(log, text)
    _check_tables(log, text)
    return log


def _not_whole(file_name: str, why: str) -> InputError:
    return InputError(f"{file_name} is damaged or cut short: {why}. Give all that gxnpuc printed.")


def _weight_rows(text: str) -> list[WeightRow]:
    plain, _, cached = text.partition("= CACHE WEIGHTS =")
    return [
        WeightRow(name.strip(), int(end, 16), int(size, 16), is_cached)
        for part, is_cached in ((plain, False), (cached, True))
        for end, size, name in _WEIGHT_ROW.findall(part)
    ]


def _data_rows(text: str) -> list[DataRow]:
    rows = _DATA_ROW.findall(text) or [(*row[:2], "0", *row[2:]) for row in _LEO_ROW.findall(text)]
    return [DataRow(name.strip(), *(int(number, 16) for number in numbers)) for *numbers, name in rows]


def _bandwidth(text: str, file_name: str) -> dict[str, tuple[int, int]]:
    rows = {region: tuple(map(int, cells)) for region, *cells in _BANDWIDTH.findall(text)}
    rows = {region: cells for region, cells in rows.items() if region in BANDWIDTH_REGIONS}
    if rows and (len(rows) < len(BANDWIDTH_REGIONS) or any(sum(cells[:2]) != cells[2] for cells in rows.values())):
        raise _not_whole(file_name, "its bandwidth table does not add up")
    return {region: (cells[0], cells[1]) for region, cells in rows.items()}


def _check_listing(log: Log, text: str) -> None:
    nodes, count = log.listing.nodes if log.listing else [], _NODE_COUNT.search(text)
    if count and int(count[1]) != len(nodes):
        raise _not_whole(log.name, f"it lists {len(nodes):,} of {int(count[1]):,} nodes")
    if log.cores == ("LEO",):
        if "total groups:" in text and "Group index:" not in text:
            raise _not_whole(log.name, "the start of its listing is missing")
    elif nodes and not count:
        raise _not_whole(log.name, "its listing has no end")


def _check_tables(log: Log, text: str) -> None:
    end = 0
    for row in log.data:
        if row.command_end - row.command_bytes != end:
            raise _not_whole(log.name, f"the -m table has lost the rows before {row.name}")
        end = row.command_end
    if log.cores == ("LEO",):
        return
    if log.data and (log.data[-1].arena_bytes > log.region_bytes[1] or end > log.region_bytes[2]):
        raise _not_whole(log.name, "the -m table does not agree with the summary")
    if (log.weights or "= DATA =" in text) and not log.data:
        raise _not_whole(log.name, "the DATA table is missing")
    if (log.weights or log.data) and "= WEIGHTS =" not in text:
        raise _not_whole(log.name, "the start of the -m tables is missing")
