"""One collector per runtime: it runs a model and hands what comes back to a parser.

Every module or package in this folder that has a `COLLECTORS` tuple is registered by being here. All are imported
in order to choose one, so they import numpy, pandas and their runtime only when they collect.
"""

import pkgutil
from functools import cache
from importlib import import_module

from npuprof.collectors.base import Collector


@cache
def collectors() -> dict[str, Collector]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    found = [entry for module in modules for entry in getattr(module, "COLLECTORS", ())]
    return {entry.name: entry for entry in sorted(found, key=lambda entry: entry.last_resort)}
