"""What `npuprof tune` tries for gxnpuc: the cache's size, the data cache and compression."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from npuprof.collectors.base import Job
from npuprof.collectors.gxnpuc.compiler import compile_model, load_config
from npuprof.collectors.gxnpuc.settings import CORES_OF_OPTION
from npuprof.collectors.host.tunable import Recipe, Start, Trial, Tuner, command_line
from npuprof.support.files import stem_for_copies
from npuprof.support.units import format_capacity

_SIZE_KEYS = ("MAX_CACHE_SIZE", "WEIGHT_CACHE_SIZE")
_SWITCHES = {"USE_DATA_CACHE": "data cache", "COMPRESS": "compression"}
_PARTS = (1 / 4, 1 / 2, 1)  # of the largest size that is worth trying
_ACCURACY = "Compression changes the weights: check the model's accuracy."


def _trials(start: Start) -> Iterator[Trial]:
    config, core = load_config(start.job.model)
    config |= start.job.settings.overrides(core)
    axes: dict[str, list[Any]] = {}
    for key in (*_SIZE_KEYS, *_SWITCHES):
        if core in CORES_OF_OPTION[key] and key.lower() not in start.pinned:
            own = config.get(key) or 0
            axes[key] = [own, *_sizes(start, key)] if key in _SIZE_KEYS else [bool(own), not own]
    for values in product(*(dict.fromkeys(axis) for axis in axes.values())):
        chosen = dict(zip(axes, values, strict=True))
        changed = {key: value for key, value in chosen.items() if value != (config.get(key) or 0)}
        if (config | chosen).get("USE_DATA_CACHE") and not (config | chosen).get("MAX_CACHE_SIZE"):
            continue
        yield Trial(
            settings={key.lower(): value for key, value in changed.items()},
            changes=tuple(_in_words(key, value) for key, value in changed.items()),
            takes=("compiler setting",),
            caveat=_ACCURACY if changed.get("COMPRESS") else None,
        )


def _sizes(start: Start, key: str) -> list[int]:
    """Those that the compiler's advice and the remedies name, and some below."""
    capture = start.capture
    advised = [int(size) for remedy in capture.remedies if (size := remedy.settings.get(key.lower()))]
    used = capture.memories.set_index("memory")["used_bytes"].dropna()
    weights_bytes, cache_bytes = int(used.get("WEIGHT", 0)), int(used.get("CACHE", 0))
    # At the weights' whole size, WEIGHT_CACHE_SIZE caches nothing.
    largest = weights_bytes + cache_bytes - 1 if key == "WEIGHT_CACHE_SIZE" else max([*advised, cache_bytes])
    largest = min(largest or weights_bytes, start.max_fast_bytes or 2**32)
    sizes = {*(int(largest * part) for part in _PARTS), *advised}
    return sorted(size for size in sizes if 0 < size <= largest)


def _in_words(key: str, value: Any) -> str:
    return f"cache {format_capacity(value)}" if key in _SIZE_KEYS else f"{'' if value else 'no '}{_SWITCHES[key]}"


def _recipe(job: Job, number: int, folder: Path) -> Recipe:
    """gxnpuc takes its settings only from a config, whose paths count from the current folder."""
    config, core = load_config(job.model)
    overrides = job.settings.overrides(core)
    name = f"{stem_for_copies(job.model)}-{number}.yaml"
    files = {name: yaml.safe_dump(config | overrides, sort_keys=False, default_flow_style=None).encode()}
    path = str((folder / name).absolute()) if overrides else job.model.name
    can_quantize = job.settings.quantize and (job.model.parent / str(config.get("IN_FEATS_FILE"))).is_file()
    steps: list[list[str | Path]] = [["cd", job.model.parent]] if job.model.parent != Path.cwd() else []
    steps += [["gxnpuc", path, "-q"]] if can_quantize and "QUANT_FILE" in config else []
    steps.append(["gxnpuc", path, "-v", "-m"])
    return Recipe(" && ".join(map(command_line, steps)), files if overrides else {})


TUNER = Tuner(compile_model, _trials, _recipe)
