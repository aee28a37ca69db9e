"""Qualcomm QNN on the Hexagon NPU: its profiles, and what its compiler says. See docs/vendors/qnn.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from npuprof.parsers.base import HEAD_BYTES, MAX_PREAMBLE_BYTES, Format, SourceFile
from npuprof.parsers.kit.signature import Signature
from npuprof.support.settings import setting

if TYPE_CHECKING:
    from npuprof.capture import Capture

# Each kind of file, by what its first bytes hold. The first that fits decides.
_SIGNATURES = {
    "summary": Signature(
        rb'"artifact_type"\s*:\s*"QHAS"|"htp_op_instances"\s*:|"htp_overall_summary"\s*:', b'"qhas"', b'"htp_o'
    ),
    "timeline": Signature(rb'"artifact_type"\s*:\s*"OP_TRACE"|"HTP Op Type"\s*:', b"op_trace", b"htp op type"),
    "op trace": Signature(rb'"(?:subgraph|soc)_traces"\s*:', b"_traces"),
    "events": Signature(
        rb"unit.of.measurement\W.{0,200}identifier|identifier.{0,200}unit.of.measurement\W",
        b"measurement",
        flags=re.IGNORECASE,
    ),
    "viewer text": Signature(
        rb"(?:Accelerator|QNN) \(execute\) time(?: \(cycles\))?\s*:\s*\d", b"(execute) time", flags=re.IGNORECASE
    ),
    "log": Signature(rb"DDR bandwidth summary|\bQnnLogging\]|qnn_execution_provider\.cc:", b"ddr bandwidth", b"qnn"),
}


@dataclass(frozen=True)
class QnnSettings:
    """What `--set` can change."""

    graph: int | None = setting(None, "Which graph to read, from 1, when an event CSV holds several.")


def kind_of(file: SourceFile) -> str | None:
    """Which of QNN's files this is, if any."""
    return next((kind for kind, signature in _SIGNATURES.items() if signature.is_in(file.head)), None)


def located(file: SourceFile) -> tuple[str | None, SourceFile]:
    """A file's kind, even where a long log comes first, and the file from shortly before QNN's part of it."""
    if kind := kind_of(file):
        return kind, file
    start = file.data[:MAX_PREAMBLE_BYTES]
    for kind in ("events", "viewer text"):
        if found := _SIGNATURES[kind].search(start):
            cut = start.find(b"\n", max(found.start() - HEAD_BYTES // 2, 0), found.start()) + 1
            return kind, SourceFile(file.name, file.data[cut:])
    return "log" if _SIGNATURES["log"].is_in(start) else None, file


def _parse(files: Sequence[SourceFile], settings: QnnSettings) -> "Capture":
    from npuprof.parsers.qnn.reading import parse_files

    return parse_files(files, settings.graph)


FORMATS = (
    Format(
        name="qnn",
        description="Qualcomm QNN: the QHAS summary, the event CSV, the viewer's text or trace, or a compile's log",
        parse=_parse,
        recognises=lambda file: kind_of(file) is not None,
        settings=QnnSettings,
    ),
)
