"""Files of any size in each vendor's layout, with invented numbers.

Each writer takes a number of layers and a number of runs, and gives its files by name. Every layer has a name of its
own and every time differs, so that nothing is read quickly only because it repeats.
"""

from typing import TypeAlias

Files: TypeAlias = dict[str, str | bytes]


def layer_name(layer: int) -> str:
    """Such as an exporter gives, with eight layers to a block."""
    return f"/model/blocks.{layer // 8}/part{layer % 8}/Conv"


def channels(layer: int) -> int:
    """Shapes repeat, as they do in real models."""
    return 16 * (1 + layer % 23)


def time_us(layer: int, run: int = 0) -> int:
    """A layer's time, which varies a little from run to run."""
    return 20 + layer * 37 % 400 + (layer + 3 * run) * 7919 % 13
