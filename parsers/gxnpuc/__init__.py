"""NationalChip's gxnpuc compiler: its log, the header that it generates, its config, and GRUS timestamp buffers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from npuprof.parsers.base import Format, SourceFile
from npuprof.parsers.gxnpuc.files import role_of
from npuprof.parsers.gxnpuc.settings import TimestampSettings

if TYPE_CHECKING:
    from npuprof.capture import Capture


def _parse(files: Sequence[SourceFile], settings: TimestampSettings) -> "Capture":
    from npuprof.parsers.gxnpuc.assemble import capture_of

    return capture_of(files, settings)


FORMATS = (
    Format(
        name="gxnpuc",
        description="NationalChip gxnpuc: the log of `-v -m`, with its header, config and GRUS timestamp buffers",
        parse=_parse,
        recognises=lambda file: role_of(file) in ("log", "header", "timestamps"),
        accompanies=lambda file: role_of(file) is not None,
        settings=TimestampSettings,
    ),
)
