"""What Vela's settings offer against each cause."""

from npuprof.parsers.vela.summary import SRAM, Summary
from npuprof.remedy import Remedy


def remedies(summary: Summary | None) -> tuple[Remedy, ...]:
    offered = [
        Remedy("fallback", "model change", "quantise these ops to int8, or replace them with ops that Vela supports."),
        Remedy("wasted_bursts", "model change", "pad the channels to a multiple of 16. `npuprof tune` checks it."),
    ]
    if summary and summary.weights_memory != SRAM:
        text = "keep the weights in SRAM, with memory mode Sram_Only."
        offered.append(Remedy("weights_streamed", "firmware change", text, {"memory_mode": "Sram_Only"}))
    return tuple(offered)
