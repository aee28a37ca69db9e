"""Finding the formats and the collectors: npuprof's own, and those of installed plug-ins."""

import pkgutil
import sys
from importlib import import_module
from typing import Any

from npuprof.support.progress import remark


def registered(package: str, attribute: str, group: str, kind: type) -> dict[str, Any]:
    """By name, the highest `priority` first.

    Our own are in a tuple called `attribute`, in any module of `package`. A plug-in's are entry points in `group`.
    """
    from importlib.metadata import entry_points

    found = {
        name: entry for module in _modules(package) for name, entry in _declared(package, module, attribute).items()
    }
    for point in entry_points(group=group):
        try:
            entry = point.load()
            if not isinstance(entry, kind):
                raise TypeError(f"it is a {type(entry).__name__}, not a {kind.__name__}")
            if found.setdefault(name := entry.name, entry) is not entry:  # type: ignore[attr-defined]
                raise ValueError(f"the name {name} is already taken")
        except Exception as error:  # a stranger's code can fail in any way, and the rest must still work
            remark(f"The plug-in {point.name} ({point.value}) does not load, and is left out: {error}")
    return dict(sorted(found.items(), key=lambda pair: -pair[1].priority))


def namesake(package: str, attribute: str, name: str) -> Any:
    """Our own entry in the module of the same name, or None. This takes far less time than finding them all."""
    return _declared(package, name, attribute).get(name) if name in _modules(package) else None


def _modules(package: str) -> list[str]:
    return [module.name for module in pkgutil.iter_modules(sys.modules[package].__path__)]


def _declared(package: str, module: str, attribute: str) -> dict[str, Any]:
    return {entry.name: entry for entry in getattr(import_module(f"{package}.{module}"), attribute, ())}
