"""What Vela and its model offer against each cause. benchmarks/remedies.py scores each kind by applying it."""

from collections.abc import Iterator

from npuprof.parsers.vela.schedule import Schedule
from npuprof.parsers.vela.summary import SRAM, Summary
from npuprof.remedy import Cause, Remedy
from npuprof.units import format_capacity

_CHECK = "`npuprof tune` checks it."
_ACTIVATION_CAUSES: tuple[Cause, ...] = (
    "wasted_bursts",
    "activations_spill",
    "activations_streamed",
    "activations_reread",
)
_FALLBACK = Remedy("fallback", "model change", "quantise to int8, and replace the ops that Vela does not support.")


def remedies(summary: Summary | None, schedule: Schedule) -> tuple[Remedy, ...]:
    return (_FALLBACK, *_for_inputs(schedule), *(_for_placement(summary, schedule) if summary else ()))


def _for_inputs(schedule: Schedule) -> Iterator[Remedy]:
    if layers := schedule.narrow_input_layers:
        yield Remedy("wasted_bursts", "model change", f"pad the input to 16 channels. {_CHECK}", layers=layers)
    if layers := schedule.leading_transposes:
        yield Remedy("data_movement", "model change", f"take the input channels-last. {_CHECK}", layers=layers)


def _for_placement(summary: Summary, schedule: Schedule) -> Iterator[Remedy]:
    if summary.sram_is_cache:
        text = f"keep the activations in SRAM, with memory mode Shared_Sram, if they fit. {_CHECK}"
        for cause in _ACTIVATION_CAUSES:
            yield Remedy(cause, "firmware change", text, {"memory_mode": "Shared_Sram"})
    if summary.weights_memory != SRAM:
        size = format_capacity(summary.weight_bytes)
        text = f"if SRAM can hold {size} of weights beside the activations, use memory mode Sram_Only."
        for cause in ("weights_streamed", "weights_reread"):
            yield Remedy(cause, "firmware change", text, {"memory_mode": "Sram_Only"})
    text = "prune these weights and train again: Vela compresses zeros."
    yield Remedy("weights_streamed", "model change", text)
