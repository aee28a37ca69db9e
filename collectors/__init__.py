"""One collector per runtime: it runs a model and hands what comes back to a parser.

Every module or package in this folder that has a `COLLECTORS` tuple is registered by being here. All are imported
in order to choose one, so they import numpy, pandas and their runtime only when they collect.
"""

from functools import cache

from npuprof.collectors.base import Collector
from npuprof.support.registry import namesake, registered


@cache
def collectors() -> dict[str, Collector]:
    """Every collector by its name, in the order that they are tried."""
    return registered(__name__, "COLLECTORS", "npuprof.collectors", Collector)


def collector_named(name: str | None) -> Collector | None:
    """The collector of this name, if there is one. It loads the others only if it must."""
    return (namesake(__name__, "COLLECTORS", name) or collectors().get(name)) if name else None
