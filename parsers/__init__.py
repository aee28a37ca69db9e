"""Vendor files in, tables out. Nothing here runs, prints or judges.

Every module or package in this folder that has a `FORMATS` tuple is registered by being here.
"""

import pkgutil
from functools import cache
from importlib import import_module

from npuprof.parsers.base import Format


@cache
def formats() -> dict[str, Format]:
    modules = (import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__))
    found = [entry for module in modules for entry in getattr(module, "FORMATS", ())]
    return {entry.name: entry for entry in sorted(found, key=lambda entry: entry.last_resort)}
