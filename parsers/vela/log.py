"""What only Vela's standard output holds: why an op is on the CPU, memory latencies, and where constants lie."""

import re
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise, takewhile

from npuprof.errors import InputError
from npuprof.parsers.vela.summary import memory_name

SIGNATURE = re.compile(
    rb"Network summary for |System Configuration \(Ethos|Warning \(supported operators\)|Placing on CPU instead"
    rb"|' is a CPU only op|Allocation Peak Tensor Size|' has a dynamic signature in axis|Schedule: 'graph"
)
MAX_COMPILES = 1000
NO_SUCH_OP = "Unsupported opType"  # Vela's reason for a type of op that the NPU never takes
_MAX_ENDING_LENGTH = 2**20
_MAX_REASON_LINES = 8
_AFTER_A_REASON = ("Warning", "Schedule", "Info", "Allocation", "#", "Tensor", "Network summary", "```")
# Each is tried only where its opening first fits. Trying it all along a very long line would take hours.
_REGOR_WARNING = re.compile(
    r"(?P<margin>.*?)Warning \(supported operators\) operator: ?(?P<type>\w+),? ofm: ?'?(?P<output>.*?)'?$"
)
_LEGACY_WARNING = re.compile(
    r"(?>(?P<margin>.*?)Warning: (?:Unsupported TensorFlow Lite semantics for )?(?P<type>\w+) ')"
    r"(?P<output>.*)'.{0,60}?\bCPU\b"
)
_LEGACY_NO_SUCH_OP = re.compile(r"(?>.*?Info: (?P<type>\w+) ')(?P<output>.*)' is a CPU only op")
_LEGACY_CPU_OP = re.compile(r"(?>.*?CPU: (?P<type>\w+) = )(?P<output>.*) \(inputs ")
# Vela 4.2 counts these among the CPU's ops, though they are fused into an op on the NPU.
_FUSED_ACTIVATION = re.compile(r"\bCPU: (?:Relu\w{0,9}|LUT) = ")
_ENDING_LABELS = ("Network summary for", "Accelerator configuration", "System configuration", "Memory mode")
_LATENCY = re.compile(r"\b(Sram|Dram|O(?:n|ff)ChipFlash)_read_latency ?= ?(\d{1,9})\b")
_HEADING = re.compile(r"Allocation, memory (\w+)|Tensor Allocation for (?:mem_area (\w+)|read-only)")
_ALLOCATION = re.compile(
    r"(?<!\S)(\d{1,9}) - +(\d{1,9}): +(0x[0-9a-f]{1,12}) - +0x[0-9a-f]+: +(\d{1,12}): +\d+ ?: "
    r"(?:(Weights|FeatureMap|LUT|FSBias|Scratch\w*) *: )?(?:(\w+) +: )?(.*)"
)


@dataclass(frozen=True)
class Fallback:
    """An op that Vela left on the CPU."""

    type: str
    output: str  # the name of its output tensor
    reason: str | None
    is_float: bool = False  # known to have floating-point tensors


@dataclass(frozen=True)
class Allocation:
    """Where one tensor lies, and for which steps of the schedule."""

    name: str
    memory: str | None  # None for wherever the weights are
    constant: bool
    is_weights: bool
    size_bytes: int
    address: int
    first_step: int
    last_step: int


@dataclass
class Log:
    """What Vela printed during one compile."""

    fallbacks: list[Fallback] = field(default_factory=list)
    legacy_cpu_ops: list[Fallback] = field(default_factory=list)
    read_latency_cycles: dict[str, int] = field(default_factory=dict)
    allocations: list[Allocation] = field(default_factory=list)
    compiled: tuple[str, ...] | None = None  # the network, accelerator, system config and memory mode, if it ended
    ending: str = ""  # the summary that it printed last
    cpu_op_count: int = 0  # as that summary states it, less fused activations


def read_logs(text: str) -> list[Log]:
    """One log for each compile that the text holds, and at least one."""
    endings = [match.start() for match in islice(re.finditer(_ENDING_LABELS[0], text), MAX_COMPILES + 1)]
    if len(endings) > MAX_COMPILES:
        raise InputError(f"The log holds over {MAX_COMPILES:,} compiles. Keep the part that is about your model.")
    logs, start = [], 0
    for ending, following in pairwise([*endings, len(text)]):
        # A summary lists the CPU's ops before its count of MACs, and the next compile's warnings come after that count.
        counted = text.find("Neural network macs", ending, following)
        end = following if counted < 0 else counted
        logs.append(_read_log(text[start:end], text[ending:following][:_MAX_ENDING_LENGTH] + "\n"))
        start = end
    return logs or [_read_log(text, "")]


def _read_log(text: str, ending: str) -> Log:
    log = Log(ending=ending)
    lines = [line.rstrip() for line in text.split("\n")]
    for index, line in enumerate(lines):
        if "Warning" in line:
            if match := _REGOR_WARNING.match(line):
                log.fallbacks.append(_fallback(match, _reason(lines, index, len(match["margin"]), "Reason:")))
            elif match := _LEGACY_WARNING.match(line):
                log.fallbacks.append(_fallback(match, _reason(lines, index, len(match["margin"]), "-")))
        elif "CPU only op" in line and (match := _LEGACY_NO_SUCH_OP.match(line)):
            log.fallbacks.append(_fallback(match, NO_SUCH_OP))
        elif "CPU: " in line and (match := _LEGACY_CPU_OP.match(line)):
            log.legacy_cpu_ops.append(Fallback(match["type"], match["output"], None))
    log.read_latency_cycles = {memory_name(memory): int(cycles) for memory, cycles in _LATENCY.findall(text)}
    log.allocations = _allocations(lines)
    if counted := re.search(r"CPU operators = (\d{1,9})", ending):
        fused = sum(" (inputs " not in line for line in ending.split("\n") if _FUSED_ACTIVATION.search(line))
        log.cpu_op_count = max(int(counted[1]) - fused, 0)
    if all(found := [re.search(f"{label}[ \t]+(.+)\n", ending[:2000]) for label in _ENDING_LABELS]):
        log.compiled = tuple(match[1].strip() for match in found if match)
    return log


def _fallback(warning: re.Match[str], reason: str | None) -> Fallback:
    kind, output = warning["type"], warning["output"]
    if reason and "must have quantization parameters" in reason:  # the legacy core's way to say so
        return Fallback(kind, output, "It has float tensors, with no quantization parameters", is_float=True)
    is_float = kind == "DEQUANTIZE" or "DataType Float" in (reason or "")
    return Fallback(kind, output, reason, is_float)


def _reason(lines: list[str], warning: int, margin: int, marker: str) -> str | None:
    """The line after a warning, and the rule under it. `margin` is the width of a log's prefix."""
    following = [line[margin:].strip() for line in lines[warning + 1 : warning + 1 + _MAX_REASON_LINES]]
    first = following[0] if following else ""
    if not first.startswith(marker):
        return None
    # A tensor's name in brackets can run to hundreds of characters, and the layer says as much.
    reason = re.sub(r"(DataType \w+) \(.*", r"\1", first.removeprefix(marker).strip()).rstrip(".")
    rule = list(takewhile(lambda line: line and not line.startswith(_AFTER_A_REASON), following[1:]))
    if reason.endswith(":"):  # a list follows, with one choice on each line
        return f"{reason} {'; '.join(rule)[:300]}".rstrip(". ")
    return f"{reason}. {rule[0][:200].rstrip('.')}" if rule else reason


def _allocations(lines: list[str]) -> list[Allocation]:
    """Only of tables that are whole: one that is cut short would understate the memory."""
    found: list[Allocation] = []
    rows: list[Allocation] | None = None
    memory, constant = None, False
    for line in lines:
        if "Allocation" in line and (heading := _HEADING.search(line)):
            constant = "read-only" in line or "Permanent" in line
            memory = None if constant else memory_name(heading[1] or heading[2])
            # The legacy core lists the NPU's constants again, as one tensor of the CPU's.
            rows = None if "Permanent_CPU" in line else []
        elif rows is None:
            continue
        elif "Allocation Peak" in line:
            found += rows
            rows = None
        elif row := _ALLOCATION.search(line):
            is_weights = constant or row[5] == "Weights" or row[6] == "Unknown"
            address, size_bytes, first, last = int(row[3], 16), int(row[4]), int(row[1]), int(row[2])
            rows.append(Allocation(row[7], memory, constant, is_weights, size_bytes, address, first, last))
    # Vela 4.2 gives no format, and names a buffer after the weights that it holds.
    constants = {one.name for one in found if one.constant} - {"<unnamed>"}
    return [replace(one, is_weights=True) if one.name in constants else one for one in found]
