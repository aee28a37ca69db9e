"""What to try on an Intel NPU."""

from npuprof.remedy import Remedy
from npuprof.targets import Target

REMEDIES = (
    Remedy("weights_streamed", "model change", "compress these weights to INT8 or INT4 with nncf.compress_weights."),
    Remedy(
        "activations_spill",
        "model change",
        "quantise the activations to INT8 with nncf.quantize, or lower the resolution until they fit CMX.",
    ),
    Remedy("scattered", "model change", "do this lookup on the CPU and pass its result in as an input."),
    Remedy(
        "vector_unit",
        "model change",
        "give these ops less data, such as a shorter sequence; quantising the matrix products will not help them.",
    ),
    Remedy(
        "arithmetic", "model change", "quantise FP16 layers to INT8 with nncf.quantize, which doubles the MAC rate."
    ),
    Remedy("low_utilization", "model change", "use dense layers whose channel counts are multiples of 16."),
)


def remedies(target: Target, tiles: int | None) -> tuple[Remedy, ...]:
    if not (tiles and target.cores and tiles < target.cores):
        return REMEDIES
    text = f"compile for all {target.cores} tiles (NPU_TILES); this model was compiled for {tiles}."
    return (*REMEDIES, Remedy("idle_cores", "compiler setting", text, {"tiles": str(target.cores)}))
