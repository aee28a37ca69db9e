"""Decoding `profile.pop`. Its schema is not public, so only the SDK's `pva` reads it, in a Python that has it."""

import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from npuprof.errors import InputError
from npuprof.workspace import Workspace

EXPORTER = Path(__file__).with_name("pva_export.py")
PYTHON_HELP = "The Python that has the SDK's pva. Default: the first of those at hand that has it."
_FINDS_PVA = "import pva; pva.openReport"


def python_with_pva(workspace: Workspace, stated: str | None, likely: Sequence[str] = ()) -> str | None:
    """The SDK is built for an older Python than npuprof's, so it is usually another."""
    names = [stated] if stated else [*likely, sys.executable, "python3", "python"]
    # Not resolved: a virtual environment's Python is a link, and works only under its own name.
    for python in dict.fromkeys(os.fspath(Path(path).absolute()) for path in map(shutil.which, names) if path):
        if workspace.run([python, "-c", _FINDS_PVA], name="pva", timeout_s=120, cwd=Path.cwd()).status == 0:
            return python
    return None


def missing_pva(stated: str | None) -> str:
    where = f"{stated} cannot import" if stated else "no Python here can import"
    return (
        f"Only the Poplar SDK's pva module reads profile.pop, and {where} it. "
        "Source the SDK's enable script, or name its Python with --set python=PATH."
    )


def export(profile: Path, python: str, workspace: Workspace, timeout_s: float) -> bytes:
    output = workspace.path / "profile.json"
    result = workspace.run([python, EXPORTER, profile, output], name="pva", timeout_s=timeout_s, cwd=Path.cwd())
    if result.status or not output.exists():
        raise InputError(
            f"Cannot read {profile.name}: pva {result.ending.rstrip('.')}. "
            "The file may be cut short, or from another version of the SDK."
        )
    return output.read_bytes()
