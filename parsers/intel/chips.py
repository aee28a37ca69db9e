"""The target for a capture: a built-in chip's peaks, at the clock and with the tiles that the capture used."""

from dataclasses import replace

from npuprof.parsers.intel.traffic import CMX, DDR
from npuprof.targets import Memory, Target, builtin_targets

SCHEDULE_CHIPS = {1300.0: "3720", 1850.0: "4000", 2100.0: "5010"}  # by the cost model's clock, in MHz
MEMORIES = {"memory": [DDR, CMX], "on_npu": [False, True], "fast": [False, True]}


def target_name(chip: str | None) -> str | None:
    return chip and f"intel-npu-{chip}"


def chip_target(chip: str | None, clock_hz: float | None, tiles: int | None) -> Target:
    """The clock varies with load, so with none in the capture there is none in the target."""
    known = builtin_targets().get(target_name(chip) or "")
    if known is None:
        return Target(name=target_name(chip), clock_hz=clock_hz)
    memories = dict(known.memories)
    cmx = memories.get(CMX, Memory())
    if tiles and known.cores and cmx.capacity_bytes and tiles < known.cores:
        memories[CMX] = replace(cmx, capacity_bytes=cmx.capacity_bytes * tiles // known.cores)
    return replace(known, clock_hz=clock_hz, memories=memories)
