"""What only Vela's standard output holds: why an op is on the CPU, memory latencies, and where constants lie."""

import re
from dataclasses import dataclass, field, replace

from npuprof.parsers.vela.summary import memory_name

SIGNATURE = re.compile(
    rb"Network summary for |System Configuration \(Ethos|Warning \(supported operators\)|Placing on CPU instead"
    rb"|Allocation Peak Tensor Size|' has a dynamic signature in axis|Schedule: 'graph"
)
_REGOR_WARNING = re.compile(r"Warning \(supported operators\) operator: ?(\w+),? ofm: ?'?(.*?)'?$")
_LEGACY_WARNING = re.compile(r"Warning: (?:Unsupported TensorFlow Lite semantics for )?(\w+) '(.*)'.{0,60}?\bCPU\b")
_LEGACY_CPU_OP = re.compile(r"CPU: (\w+) = (.*) \(inputs ")
_ENDING_LABELS = ("Network summary for", "Accelerator configuration", "System configuration", "Memory mode")
_LATENCY = re.compile(r"\b(Sram|Dram|O(?:n|ff)ChipFlash)_read_latency ?= ?(\d{1,9})\b")
_HEADING = re.compile(r"Allocation, memory (\w+)|Tensor Allocation for (?:mem_area (\w+)|read-only)")
_ALLOCATION = re.compile(
    r"(?<!\S)(\d{1,9}) - +(\d{1,9}): +(0x[0-9a-f]{1,12}) - +0x[0-9a-f]+: +(\d{1,12}): +\d+ ?: "
    r"(?:(Weights|FeatureMap|LUT|FSBias|Scratch\w*) *: )?(?:(\w+) +: )?(.*)"
)


@dataclass(frozen=True)
class Fallback:
    type: str
    output: str  # the name of its output tensor
    reason: str | None


@dataclass(frozen=True)
class Allocation:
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
    fallbacks: list[Fallback] = field(default_factory=list)
    legacy_cpu_ops: list[Fallback] = field(default_factory=list)
    read_latency_cycles: dict[str, int] = field(default_factory=dict)
    allocations: list[Allocation] = field(default_factory=list)
    compiled: tuple[str, ...] | None = None  # the network, accelerator, system config and memory mode, if it ended


def read_log(text: str) -> Log:
    log = Log()
    lines = [line.rstrip() for line in text.split("\n")]
    for index, line in enumerate(lines):
        if "Warning" in line:
            if match := _REGOR_WARNING.search(line):
                log.fallbacks.append(Fallback(match[1], match[2], _reason(lines, index, match.start(), "Reason:")))
            elif match := _LEGACY_WARNING.search(line):
                log.fallbacks.append(Fallback(match[1], match[2], _reason(lines, index, match.start(), "-")))
        elif "CPU: " in line and (match := _LEGACY_CPU_OP.search(line)):
            log.legacy_cpu_ops.append(Fallback(match[1], match[2], None))
    log.read_latency_cycles = {memory_name(memory): int(cycles) for memory, cycles in _LATENCY.findall(text)}
    log.allocations = _allocations(lines)
    ending = text[max(text.rfind("Network summary for "), 0) :][:2000]
    if all(found := [re.search(f"{label} +(.+)\n", ending) for label in _ENDING_LABELS]):
        log.compiled = tuple(match[1].strip() for match in found if match)
    return log


def _reason(lines: list[str], warning: int, margin: int, marker: str) -> str | None:
    """The line after a warning, and the rule under it. `margin` is the width of a log's prefix."""
    first, second = [*(line[margin:].strip() for line in lines[warning + 1 : warning + 3]), "", ""][:2]
    if not first.startswith(marker):
        return None
    # A tensor's name in brackets can run to hundreds of characters, and the layer says as much.
    reason = re.sub(r"(DataType \w+) \(.*", r"\1", first.removeprefix(marker).strip()).rstrip(".")
    if "must have quantization parameters" in reason:  # the legacy core's way to say so
        return "It has float tensors, with no quantization parameters"
    is_rule = second and not second.startswith(("Warning", "Schedule", "Info", "Allocation", "#", "Tensor"))
    return f"{reason}. {second[:200].rstrip('.')}" if is_rule else reason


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
            found, rows = found + rows, None
        elif row := _ALLOCATION.search(line):
            is_weights = constant or row[5] == "Weights" or row[6] == "Unknown"
            address, size_bytes, first, last = int(row[3], 16), int(row[4]), int(row[1]), int(row[2])
            rows.append(Allocation(row[7], memory, constant, is_weights, size_bytes, address, first, last))
    # Vela 4.2 gives no format, and names a buffer after the weights that it holds.
    constants = {one.name for one in found if one.constant} - {"<unnamed>"}
    return [replace(one, is_weights=True) if one.name in constants else one for one in found]
