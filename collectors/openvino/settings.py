"""What `--set` can change."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from npuprof.errors import InputError
from npuprof.settings import setting, split_assignments

EVERY_INPUT = ""
_DIMENSIONS = re.compile(r"\d{1,12}(?:\s*[,xX]\s*\d{1,12})*")
_NAMED_SHAPE = re.compile(r"([^\[\]]*)\[([^\[\]]*)\]")


def parse_shapes(text: str) -> dict[str, tuple[int, ...]]:
    """Shapes by input name. One with no name is filed under `EVERY_INPUT`."""
    pairs = _NAMED_SHAPE.findall(text) or [(EVERY_INPUT, text.strip("() "))]
    leftover = _NAMED_SHAPE.sub("", text).strip(",; ") if "[" in text else ""
    if not leftover and all(_DIMENSIONS.fullmatch(dims.strip()) for _, dims in pairs):
        shapes = {name.strip(",;= "): tuple(map(int, re.findall(r"\d+", dims))) for name, dims in pairs}
        if all(all(shape) for shape in shapes.values()):
            return shapes
    raise InputError(f"shape={text} is not valid. Write sizes above 0, as shape=1,128 or shape=ids[1,128],mask[1,128].")


def _shape_text(value: Any) -> str:
    if isinstance(value, Mapping):
        value = ",".join(f"{name}[{','.join(map(str, shape))}]" for name, shape in value.items())
    parse_shapes(str(value))
    return str(value)


def _config(value: Any) -> dict[str, str]:
    pairs = value if isinstance(value, Mapping) else split_assignments(filter(str.strip, str(value).split(";")))
    return {str(key).upper(): {True: "YES", False: "NO"}[v] if type(v) is bool else str(v) for key, v in pairs.items()}


@dataclass(frozen=True)
class Settings:
    shape: str | None = setting(
        None, "Input shapes: 1,128 for every dynamic input, or ids[1,128],mask[1,128] by name.", _shape_text
    )
    precision: Literal["f32", "bf16", "f16"] | None = setting(
        None, "What float layers compute in: f32, bf16 or f16. By default the device chooses."
    )
    threads: int | None = setting(None, "CPU threads. By default OpenVINO chooses.")
    tiles: int | None = setting(None, "NPU tiles to compile for. By default the compiler chooses.")
    estimate: bool = setting(False, "Give the NPU compiler's estimate even if the device is here.")
    config: dict[str, str] | None = setting(None, "Other OpenVINO properties, as KEY=VALUE;KEY=VALUE.", _config)
    save_outputs: bool = setting(False, "Keep the outputs for the first input, as raw/outputs.npz in the profile.")
    runs_per_load: int = setting(64, "CPU runs between reloads; an op's time can be off by that many microseconds.")
    remeasure_peaks: bool = setting(False, "Measure the CPU's peaks again, and replace the cached ones.")
    timeout_s: float = setting(600.0, "The longest that compiling, or one run, may take.")

    def __post_init__(self) -> None:
        for name in ("threads", "tiles", "runs_per_load", "timeout_s"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}.")
