"""The Intel NPU's files. See docs/vendors/intel-npu.md."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from npuprof.parsers.base import Format, SourceFile

if TYPE_CHECKING:
    from npuprof.capture import Capture

_TAIL_BYTES = 4096


def _late(module: str, function: str = "parse") -> Callable[[Sequence[SourceFile], Any], "Capture"]:
    """Other vendors' files do not pay for these imports."""
    return lambda files, settings: getattr(import_module(f"{__name__}.{module}"), function)(files)


def _is_trace(file: SourceFile) -> bool:
    ends = file.head + file.data[-_TAIL_BYTES:]
    if b'"traceEvents"' not in ends:
        return False
    return b'"taskStatistics"' in ends or b"?t_" in file.head or b'"Cluster (0)"' in file.head


FORMATS = (
    Format("intel-trace", "Intel NPU: JSON reports, and the compiler's schedule trace", _late("trace"), _is_trace),
)
