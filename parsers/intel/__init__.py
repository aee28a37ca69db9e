"""The Intel NPU's files. See docs/vendors/intel-npu.md."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from npuprof.parsers.base import Format, SourceFile
from npuprof.parsers.intel import signatures

if TYPE_CHECKING:
    from npuprof.capture import Capture


def _late(module: str, function: str = "parse") -> Callable[[Sequence[SourceFile], Any], "Capture"]:
    """Other vendors' files do not pay for these imports."""
    return lambda files, settings: getattr(import_module(f"{__name__}.{module}"), function)(files)


FORMATS = (
    Format(
        "intel-trace",
        "Intel NPU: JSON reports of runs, and the compiler's schedule trace",
        _late("trace"),
        recognises=signatures.is_trace,
    ),
    Format(
        "intel-text",
        "Intel NPU: text reports of runs",
        _late("text_report"),
        recognises=signatures.is_text_report,
    ),
    Format(
        "intel-raw",
        "Intel NPU: a blob with its raw profiling buffers, or alone as meminfo",
        _late("raw"),
        recognises=signatures.is_blob,
        accompanies=signatures.may_be_raw,
        fits=signatures.fits_raw,
    ),
    Format(
        "intel-tasks",
        "Intel NPU: the driver's array of ze_profiling_task_info",
        _late("driver", "parse_tasks"),
        fits=signatures.fits_tasks,
    ),
    Format(
        "intel-layers",
        "Intel NPU: the driver's array of ze_profiling_layer_info",
        _late("driver", "parse_layers"),
        fits=signatures.fits_layers,
    ),
)
