"""How many of an op's cycles are real compute. Vela's own `npu_cycles` also counts waits for weights and biases.

An op works on n blocks of its output, as a pipeline: each takes m cycles in the MAC array, then o in the output stage.
Vela states `ao_cycles` = n o + m and `mac_cycles` = n m + max(o, b), where b is the wait for a block's biases.
Solving for m and o gives the pipeline's time with no wait in it.
"""

from collections.abc import Mapping

import numpy as np

from npuprof.parsers.vela.summary import DRAM, FLASH, SRAM
from npuprof.parsers.vela.tables import Table

# Arm's example systems, for output that comes without the log of `--verbose-config`.
_USUAL_READ_LATENCY_CYCLES = {SRAM: 32, DRAM: 500, FLASH: 64}
_BIAS_CYCLES_PER_CHANNEL = 10 / 256  # for each cycle of read latency
_ISSUE_PART = 0.25  # issuing a block's commands takes this part of m + o, and neither stage can be quicker
_FEW_BLOCKS = 1.5  # below this the two equations are nearly one
MOST_SPEED_UP = 16  # no memory makes an op free, not even a pure copy


def compute_cycles(
    units: Table, ids: np.ndarray, details: Table, weights_memory: np.ndarray, read_latency_cycles: Mapping[str, int]
) -> np.ndarray:
    """`weights_memory` is where each op reads its weights from, or empty if it has none."""
    row = units.positions(ids)

    def unit(column: str) -> np.ndarray:
        return np.append(units.floats(column), 0)[row]

    mac_cycles, ao_cycles = unit("mac_cycles"), unit("ao_cycles")
    shape = np.array([details.floats(f"ofm_shape_{axis}") for axis in "hwc"]).clip(1)
    block = np.minimum(np.array([unit(f"ofm_block_{axis}") for axis in "hwc"]).clip(1), shape)
    blocks, elements = (shape / block).prod(axis=0), block.prod(axis=0)
    latencies = _USUAL_READ_LATENCY_CYCLES | dict(read_latency_cycles)
    bias = np.floor(_BIAS_CYCLES_PER_CHANNEL * block[2] * [latencies.get(memory, 0) for memory in weights_memory])

    if_biases_lead = (ao_cycles - (mac_cycles - bias) / blocks) / blocks
    if_output_leads = (blocks * ao_cycles - mac_cycles) / (np.maximum(blocks, _FEW_BLOCKS) ** 2 - 1)
    biases_lead = (if_biases_lead > 0) & (if_biases_lead < bias)
    output = np.where(biases_lead, if_biases_lead, if_output_leads)
    # The output stage has one rate for nearly all ops, so those that can be solved lend theirs to the rest.
    solved = (mac_cycles > 0) & (output > 0) & (biases_lead | (blocks >= _FEW_BLOCKS))
    rate = np.median((output / elements)[solved]) if solved.any() else 0
    output = np.where(solved, output, np.minimum(rate * elements, ao_cycles / blocks))
    array = np.where(solved, (mac_cycles - np.maximum(output, bias)) / blocks, ao_cycles - blocks * output).clip(0)

    stages = np.maximum([array, output], _ISSUE_PART * (array + output))
    pipeline = blocks * stages.max(axis=0) + stages.min(axis=0)
    return np.rint(np.where(mac_cycles > 0, pipeline, ao_cycles)).astype(np.int64)
