"""Find out why a model is slow on an NPU, whoever made the chip."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from npuprof.errors import NpuprofError

if TYPE_CHECKING:
    from npuprof.diffing import diff
    from npuprof.loading import from_frame, load
    from npuprof.profile import Profile
    from npuprof.reports.history import plot_trend
    from npuprof.running import run
    from npuprof.summarizing import summarize
    from npuprof.tuning import tune

__version__ = "0.1.0"
__all__ = ["NpuprofError", "Profile", "diff", "from_frame", "load", "plot_trend", "run", "summarize", "tune"]

# Resolved on first use, so that importing the package does not load pandas.
_MODULE_OF = {
    "Profile": "profile",
    "diff": "diffing",
    "from_frame": "loading",
    "load": "loading",
    "plot_trend": "reports.history",
    "run": "running",
    "summarize": "summarizing",
    "tune": "tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'npuprof' has no attribute {name!r}")
    return getattr(import_module(f"npuprof.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
