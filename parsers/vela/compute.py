"""How many of an op's cycles are real compute. Vela's own `npu_cycles` also counts waits for weights."""

from collections.abc import Mapping

import numpy as np

from npuprof.parsers.vela.summary import DRAM, FLASH, SRAM
from npuprof.parsers.vela.tables import Table

# Arm's example systems, for output that comes without the log of `--verbose-config`.
_USUAL_READ_LATENCY_CYCLES = {SRAM: 32, DRAM: 500, FLASH: 64}
_BIAS_BYTES_PER_CHANNEL, _BIAS_BYTES_PER_REQUEST = 10, 256


def compute_cycles(
    units: Table, ids: np.ndarray, details: Table, weights_memory: np.ndarray, read_latency_cycles: Mapping[str, int]
) -> np.ndarray:
    """For each op, the cycles of the MAC array and the output stage, which work on blocks as a pipeline.

    With n blocks of m cycles in the array and o in the output stage, Vela gives `ao_cycles` = n o + m and
    `mac_cycles` = n m + max(o, b), where b is the wait for a block's biases. This takes b out again.
    `weights_memory` is where each op reads its weights from, or empty if it has none.
    """
    row = units.positions(ids)

    def unit(column: str) -> np.ndarray:
        return np.append(units.floats(column), 0)[row]

    mac, output = unit("mac_cycles"), unit("ao_cycles")
    shape = np.array([details.floats(f"ofm_shape_{axis}") for axis in "hwc"]).clip(1)
    block = np.minimum(np.array([unit(f"ofm_block_{axis}") for axis in "hwc"]).clip(1), shape)
    blocks = (shape / block).prod(axis=0)

    latencies = _USUAL_READ_LATENCY_CYCLES | dict(read_latency_cycles)
    latency = np.array([latencies.get(memory, 0) for memory in weights_memory])
    bias = _BIAS_BYTES_PER_CHANNEL * block[2] * latency // _BIAS_BYTES_PER_REQUEST
    output_per_block = ((output - (mac - bias) / blocks) / blocks).clip(0)
    return np.rint(np.maximum(output, mac - (bias - output_per_block).clip(0))).astype(np.int64)
