"""Which of Vela's files is which, and what a profile keeps of them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile, raw_files
from npuprof.parsers.vela import log as logs
from npuprof.parsers.vela import plan as plans
from npuprof.parsers.vela.executorch import Program, is_program, is_tosa, modules_of, read_program
from npuprof.parsers.vela.tables import PER_LAYER_HEADER, SUMMARY_HEADER

Role = Literal["database", "summary", "per-layer table", "log", "plan"]

# Folders that Vela's files name. Tensors' names can look like paths too, so only these places are touched.
_FOLDERS = re.compile(
    rb"((?:source|optimised)=\"|Performance for NPU Graph? )[^\"\r\n]{0,4096}[/\\]"
    rb"|(?<=')[^'\r\n]{0,4096}[/\\](?=[^'/\\\r\n]{1,255}\.(?:ini|tflite|tosa)')"
    rb"|(?<![^\s=\"])[^\s=\"']{0,4096}[/\\](?=[^\s/\\]{1,255}\.(?:ini|tflite|tosa|py)\b)"
)
# Few lines have any of these words, and looking for them is many times faster than trying that pattern.
_BESIDE_A_FOLDER = re.compile(rb'\.(?:ini|tflite|tosa|py)|="|Performance for NPU')


def role_by_head(file: SourceFile) -> Role | None:
    """What a file is, going by its start alone."""
    head = SourceFile(file.name, file.head[:4096]).text
    if "<debug " in head and "<table name=" in head:
        return "database"
    if plans.SIGNATURE in file.head[:64]:
        return "plan"
    lower = head.lower()  # every file is tried, and plain words are found many times faster than a pattern
    if "accelerator_configuration" in lower and SUMMARY_HEADER.search(head):
        return "summary"
    if "nng operator" in lower and PER_LAYER_HEADER.search(head):
        return "per-layer table"
    return "log" if b"\0" not in file.head and logs.SIGNATURE.search(file.head) else None


def role_of(file: SourceFile) -> Role | None:
    """What a file is. Vela's output is found even where it lies deep in the log of a whole build."""
    return role_by_head(file) or ("log" if b"\0" not in file.head and logs.SIGNATURE.search(file.data) else None)


def _is_model(file: SourceFile) -> bool:
    return file.head[4:8] == b"TFL3" or is_tosa(file.head) or is_program(file.head)


def _is_config(file: SourceFile) -> bool:
    return b"\0" not in file.head and b"[System_Config." in file.head


def accompanies(file: SourceFile) -> bool:
    """Whether this is the log, or one of the models and INI files that lie beside Vela's tables."""
    return _is_model(file) or _is_config(file) or role_of(file) == "log"


def only(files: Sequence[SourceFile], role: Role) -> SourceFile | None:
    """The one file with this role, if there is any."""
    found = [file for file in files if role_of(file) == role]
    if len(found) > 1:
        raise InputError(
            f"{found[0].name} and {found[1].name} are each the {role} of a Vela compile. Name the files of one compile."
        )
    return found[0] if found else None


def plan_among(files: Sequence[SourceFile]) -> plans.Plan | None:
    """The plan that a profile kept, or one made from the .tosa and .pte files that lie beside the tables."""
    if file := only(files, "plan"):
        return plans.read_plan(file)
    graphs, programs = ([file for file in files if is_kind(file.head)] for is_kind in (is_tosa, is_program))
    if len(graphs) != 1 and len(programs) != 1:
        return None
    parts = (plans.Part(modules=modules_of(graphs[0]) if len(graphs) == 1 else {}),)
    program = read_program(programs[0]) if len(programs) == 1 else Program((), 1, "")
    # The tables are of one partition. Of several, nothing says which, so the ops around it cannot be placed.
    is_whole = program.partitions == 1 and program.steps.count(None) == 1
    has_summary = any(role_of(file) == "summary" for file in files)
    entries = tuple(step or 0 for step in program.steps) if is_whole and has_summary else ()
    return plans.Plan(parts, entries, bool(entries), max(program.partitions - 1, 0), model_format="tosa")


def kept_files(files: Sequence[SourceFile], plan: plans.Plan | None) -> dict[str, bytes | Path]:
    """What is needed to read the compile again, with no model, and with no folder of the user's in it."""
    kept = [plans.plan_file(plan)] if plan else []
    for file in files:
        role = role_of(file)
        if role in ("database", "log"):
            kept.append(SourceFile(file.name, _without_folders(file.data)))
        elif role in ("summary", "per-layer table") or (role is None and _is_config(file)):
            kept.append(file)
    return raw_files(kept)


def _without_folders(data: bytes) -> bytes:
    lines = data.splitlines(keepends=True)
    return b"".join(_FOLDERS.sub(rb"\1", line) if _BESIDE_A_FOLDER.search(line) else line for line in lines)
