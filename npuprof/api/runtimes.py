"""Which runtime takes a model when the user names none, and the usual one is not installed."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from npuprof.collectors import collectors
from npuprof.collectors.base import Collector
from npuprof.support.progress import remark
from npuprof.support.settings import setting_name
from npuprof.targets import Target


def installed_for(usual: Collector, model: Path, stated: Target, settings: Mapping[str, Any]) -> Collector:
    """`usual`, unless it is missing here and another runtime that takes this model and target is installed."""
    has_own_python = "python" in map(setting_name, settings)
    if has_own_python or not model.is_file() or _is_installed(usual) is not False:
        return usual
    with model.open("rb") as file:
        head = file.read(64 * 1024)
    for other in collectors().values():
        serves_target = stated.base is None or stated.base in other.other_targets
        if serves_target and _is_installed(other) and other.recognises(model, head):
            remark(f"{usual.name} is not installed, so {other.name} runs the model.")
            return other
    return usual


def _is_installed(collector: Collector) -> bool | None:
    """None for a collector that names no Python module."""
    module = collector.on_board.module if collector.on_board else None
    return None if module is None else find_spec(module) is not None
