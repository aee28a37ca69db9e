"""Graphcore's Poplar profiles: `profile.pop`, through the SDK's `pva`, and the text summary, with no SDK."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.files import writing
from npuprof.parsers.base import Format, SourceFile
from npuprof.parsers.graphcore import pop
from npuprof.parsers.graphcore.common import DEVICE_HELP, Device
from npuprof.parsers.graphcore.steps import is_export, parse_export
from npuprof.parsers.graphcore.summary import SummarySettings, is_summary, parse_summary
from npuprof.settings import setting
from npuprof.workspace import Workspace

_SQLITE, _LFS_POINTER = b"SQLite format 3\0", b"version https://git-lfs"


@dataclass(frozen=True)
class ProfileSettings:
    program: str | None = setting(None, "Whose runs to read. Default: the program that computes most.")
    device: Device | None = setting(None, DEVICE_HELP)
    warmup: int = setting(0, "How many of its first runs are warm-up; at most half are.")
    python: str | None = setting(None, pop.PYTHON_HELP)
    timeout_s: float = setting(3600.0, "Stop if pva takes longer to read the profile.")


def _is_pop(file: SourceFile) -> bool:
    return file.head.startswith(_SQLITE) or (file.name.endswith(".pop") and file.head.startswith(_LFS_POINTER))


def _is_debug_info(file: SourceFile) -> bool:
    return file.name.endswith(".cbor")


def _parse(files: Sequence[SourceFile], settings: ProfileSettings) -> Capture:
    # An export beside its profile.pop spares the need for the SDK.
    profiles = [file for file in files if is_export(file)] or [file for file in files if not _is_debug_info(file)]
    if len(profiles) != 1:
        raise InputError("Give one Poplar profile at a time. To compare two, use `npuprof diff`.")
    file = profiles[0]
    if not is_export(file):
        file = SourceFile(file.name, _exported(file, next(filter(_is_debug_info, files), None), settings))
    model = Path(file.name).stem
    return parse_export(file, model=model, program=settings.program, device=settings.device, warmup=settings.warmup)


def _exported(profile: SourceFile, debug_info: SourceFile | None, settings: ProfileSettings) -> bytes:
    if profile.head.startswith(_LFS_POINTER):
        raise InputError(f"{profile.name} is a Git LFS pointer, not the profile. Fetch that with `git lfs pull`.")
    if not profile.head.startswith(_SQLITE):
        raise InputError(f"{profile.name} is not a Poplar profile.pop, which is an SQLite database.")
    with Workspace() as workspace:
        python = pop.python_with_pva(workspace, settings.python)
        if python is None:
            raise InputError(
                f"{pop.missing_pva(settings.python)} Or copy {pop.EXPORTER} to a machine with the SDK, "
                f"run `python {pop.EXPORTER.name} {profile.name} profile.json` there, and import the result."
            )
        with writing(workspace.path):
            for name, file in (("profile.pop", profile), ("debug.cbor", debug_info)):
                if file:
                    (workspace.path / name).write_bytes(file.data)
        return pop.export(workspace.path / "profile.pop", python, workspace, settings.timeout_s)


FORMATS = (
    Format(
        "graphcore",
        "A Poplar profile.pop, where the SDK's pva is at hand, or the JSON that pva_export.py makes of one",
        _parse,
        recognises=lambda file: _is_pop(file) or is_export(file),
        accompanies=_is_debug_info,
        settings=ProfileSettings,
    ),
    Format(
        "graphcore-summary",
        "The text of Poplar's printProfileSummary",
        parse_summary,
        recognises=is_summary,
        settings=SummarySettings,
    ),
)
