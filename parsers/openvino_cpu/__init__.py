"""OpenVINO on the CPU: the executed graph and its counters. See docs/vendors/openvino.md."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from npuprof.parsers.base import Format, SourceFile

if TYPE_CHECKING:
    from npuprof.capture import Capture

_COUNTERS = re.compile(rb"layer.?name\W{1,9}exec.?status\W|exec.?status\W{1,9}layer.?(name|type)", re.IGNORECASE)


def is_graph(file: SourceFile) -> bool:
    return b"<net" in file.head and b"execTimeMcs=" in file.head


def _parse(files: Sequence[SourceFile], settings: object) -> "Capture":
    from npuprof.parsers.openvino_cpu.benchmark_app import parse

    return parse([file for file in files if is_graph(file)], [file for file in files if not is_graph(file)])


FORMATS = (
    Format(
        "openvino-cpu",
        "OpenVINO on the CPU: benchmark_app's executed graph, or its counters CSV",
        _parse,
        recognises=lambda file: is_graph(file) or bool(_COUNTERS.search(file.head)),
    ),
)
