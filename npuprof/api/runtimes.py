"""Which runtime takes a model when the user names none, and the usual one is not installed."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from npuprof.collectors import collectors
from npuprof.collectors.base import Collector, head_of
from npuprof.support.progress import remark
from npuprof.support.settings import setting_name
from npuprof.targets import Target


def installed_for(usual: Collector, model: Path, stated: Target, settings: Mapping[str, Any]) -> Collector:
    """`usual`, unless it is missing here and another runtime that takes this model and target is installed."""
    has_own_python = "python" in map(setting_name, settings)
    if has_own_python or not model.is_file() or _is_installed(usual) is not False:
        return usual
    other = next(filter(_is_installed, other_runtimes(usual, model, stated)), None)
    if other:
        remark(f"{usual.name} is not installed, so {other.name} runs the model.")
    return other or usual


def other_runtimes(usual: Collector, model: Path, stated: Target) -> Iterator[Collector]:
    """Those that take this model and target too, and whose presence a Python module shows."""
    head = head_of(model)
    for other in collectors().values():
        serves_target = stated.base is None or stated.base in other.other_targets
        if other is not usual and module_of(other) and serves_target and other.recognises(model, head):
            yield other


def module_of(collector: Collector) -> str:
    """The Python module that a collector's runtime is imported as. It is empty if the collector names none."""
    return (collector.on_board and collector.on_board.module) or ""


def _is_installed(collector: Collector) -> bool | None:
    """None for a collector that names no Python module."""
    module = module_of(collector)
    return find_spec(module) is not None if module else None
