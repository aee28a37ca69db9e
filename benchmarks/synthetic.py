"""Made-up ops of any size, for timing."""

import numpy as np
import pandas as pd

TYPES = ["Conv2D", "DepthwiseConv2D", "Add", "FullyConnected", "Transpose"]


def serial_ops(runs: int, layers: int) -> pd.DataFrame:
    """One op per layer and run, one after another, with noisy times."""
    random = np.random.default_rng(0)
    layer = np.tile(np.arange(layers), runs)
    duration_ns = (random.integers(1_000, 200_000, layers)[layer] * random.lognormal(0, 0.1, len(layer))).astype(
        np.int64
    )
    return pd.DataFrame(
        {
            "run_id": np.repeat(np.arange(runs), layers),
            "name": pd.Categorical.from_codes(layer, [f"block_{i // 10}/op_{i % 10}" for i in range(layers)]),
            "type": pd.Categorical.from_codes(layer % len(TYPES), TYPES),
            "duration_ns": duration_ns,
            "cycles": duration_ns * 4 // 5,
            **{
                name: random.integers(0, 10**6, layers)[layer] for name in ("mem_read_bytes", "mem_write_bytes", "macs")
            },
        }
    )


def timeline_ops(runs: int, layers: int) -> pd.DataFrame:
    """The same, with every second op a transfer that overlaps its neighbours."""
    ops = serial_ops(runs, layers)
    is_transfer = (ops["name"].cat.codes % 2).to_numpy()
    steps = ops["duration_ns"].to_numpy().reshape(runs, layers) * 2 // 3
    return ops.assign(
        kind=pd.Categorical.from_codes(is_transfer, ["compute", "transfer"]),
        engine=pd.Categorical.from_codes(is_transfer, ["Array", "DMA"]),
        start_ns=(steps.cumsum(axis=1) - steps).ravel(),
    )
