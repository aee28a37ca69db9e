"""OpenVINO on the CPU: the executed graph and its counters. See docs/vendors/openvino.md."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from npuprof.parsers.base import Format, SourceFile
from npuprof.parsers.kit.signature import Signature

if TYPE_CHECKING:
    from npuprof.capture import Capture

_COUNTERS = Signature(
    rb"layer.?name\W{1,9}exec.?status\W|exec.?status\W{1,9}layer.?(name|type)", b"status", flags=re.IGNORECASE
)
_PRINTED = Signature(rb"(?:EXECUTED|NOT_RUN|OPTIMIZED_OUT).{1,60}layerType:", b"layertype:")
_SUMMARY = Signature(rb'^"?latency \(ms\)"?[;,\t]', b"latency (ms)", flags=re.IGNORECASE | re.MULTILINE)


def is_graph(file: SourceFile) -> bool:
    """Whether it is an executed graph, which unlike a model has a time for each layer."""
    return b"<net" in file.head and b"execTimeMcs=" in file.head


def _parse(files: Sequence[SourceFile], settings: object) -> "Capture":
    from npuprof.parsers.openvino_cpu.benchmark_app import parse

    return parse([file for file in files if is_graph(file)], [file for file in files if not is_graph(file)])


FORMATS = (
    Format(
        "openvino-cpu",
        "OpenVINO on the CPU: benchmark_app's executed graph, CSV reports or console output",
        _parse,
        recognises=lambda file: (
            is_graph(file) or any(mark.is_in(file.head) for mark in (_COUNTERS, _PRINTED, _SUMMARY))
        ),
    ),
)
