"""Rockchip's compiler, rknn-toolkit2: its estimate for an ONNX model. It is proprietary, so we use the user's own."""

import json
import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from npuprof.collectors.base import Collector, Health, Job, find_program, import_analysis
from npuprof.errors import CollectError, InputError, NpuprofError
from npuprof.settings import setting
from npuprof.workspace import ToolResult, Workspace

if TYPE_CHECKING:
    from npuprof.recording import Recorder

PYTHON_VARIABLE = "NPUPROF_RKNN_PYTHON"
_SCRIPT = Path(__file__).with_name("compile_model.py")
_INSTALL_HINT = (
    "Install it with `pip install rknn-toolkit2 'setuptools<80'`, best in an environment of its own, "
    f"and name that one's Python with --set python=PATH or {PYTHON_VARIABLE}."
)
_PRINT_VERSION = "import importlib.metadata as m; print(m.version('rknn-toolkit2'))"
_ERROR_LINE = re.compile(
    r"^E (?:RKNN: \[[\d:.]+\] )?(?!.*Traceback|=)(.+)|^([\w.]*(?:Error|Exception): .+)", re.MULTILINE
)


def _parse_shapes(value: Any) -> tuple[tuple[int, ...], ...]:
    text = value if isinstance(value, str) else ",".join("x".join(map(str, shape)) for shape in value)
    if not re.fullmatch(r"[1-9]\d{0,8}(?:[x,][1-9]\d{0,8})*", text) or ("," in text and "x" not in text):
        raise InputError(f"shapes={text} is not valid. Write it like 1x3x224x224, with a comma between inputs.")
    return tuple(tuple(map(int, shape.split("x"))) for shape in text.split(","))


@dataclass(frozen=True)
class RknnSettings:
    python: str | None = setting(None, f"The Python that has rknn-toolkit2; by default {PYTHON_VARIABLE}, or this one.")
    quantize: bool = setting(True, "Quantise a float model, with random calibration data. Otherwise it runs in FP16.")
    quantized_dtype: str | None = setting(None, "The toolkit's quantized_dtype, such as w8a8 (its default) or w8a16.")
    optimization_level: Literal[0, 1, 2, 3] | None = setting(None, "The toolkit's optimization_level, 3 by default.")
    enable_flash_attention: bool | None = setting(None, "Let the toolkit fuse attention into Flash Attention.")
    shapes: tuple[tuple[int, ...], ...] | None = setting(
        None, "The inputs' shapes, such as 1x3x640x640,1x77.", _parse_shapes
    )
    timeout_s: float = setting(1800.0, "How long the build may take.")


def _python(named: str | None) -> str:
    named = named or os.environ.get(PYTHON_VARIABLE) or sys.executable
    if not (found := find_program(named)):
        raise CollectError(f"{named} is not a program. Name the Python that has rknn-toolkit2, such as ENV/bin/python.")
    return str(found)


def _is_compiled(model: Path, head: bytes) -> bool:
    """ONNX is left to others unless a Rockchip target is named. A compiled model is taken, to say what to do."""
    return head.startswith(b"RKNN")


def _collect(job: Job, recorder: "Recorder") -> None:
    with job.model.open("rb") as file:
        if _is_compiled(job.model, file.read(4)):
            raise InputError(
                f"{job.model.name} is already compiled, and only a board can run it. There, run your program with "
                "RKNN_LOG_LEVEL=4 and give its output to `npuprof import`. For an estimate, give the ONNX model."
            )
    if job.chip is None:
        raise InputError("Name the chip with --target, such as rk3588, or as `base` in the target file.")
    settings: RknnSettings = job.settings
    options = ("quantized_dtype", "optimization_level", "enable_flash_attention")
    # Only what was asked for: older toolkits lack some of these.
    config = {name: value for name in options if (value := getattr(settings, name)) is not None}
    request = {
        "model": str(job.model),
        "config": {"target_platform": job.chip, **config},
        "quantize": settings.quantize,
        "shapes": settings.shapes,
        "install_hint": _INSTALL_HINT,
    }
    result = job.workspace.run(
        [_python(settings.python), "-B", "-u", _SCRIPT, json.dumps(request)],
        name="rknn-toolkit2",
        timeout_s=settings.timeout_s,
        env={"PYTHONIOENCODING": "utf-8"},
        meanwhile=import_analysis,
    )
    if result.status:
        raise CollectError(_failure(job, result))

    from npuprof.parsers.base import SourceFile
    from npuprof.parsers.rknn.reading import parse_logs

    log = SourceFile("build.log", result.stdout + result.stderr)
    capture = parse_logs([log], chip=job.chip)
    for note in json.loads((job.workspace.path / "notes.json").read_bytes()):
        recorder.note(note)
    recorder.save(replace(capture, model=job.model.name, raw={log.name: log.data}))


def _failure(job: Job, result: ToolResult) -> str:
    from npuprof.parsers.base import SourceFile

    if (refusal := job.workspace.path / "refusal.txt").exists():
        return refusal.read_text(encoding="utf-8")
    complaints = _ERROR_LINE.findall(SourceFile("log", result.stdout + result.stderr).text)
    why = f"It says: {''.join(complaints[-1]).strip()[:500]}" if complaints else f"It {result.ending}"
    return f"rknn-toolkit2 could not build {job.model.name} for {job.chip}. {why}"


def _check() -> Health:
    try:
        with Workspace() as workspace:
            result = workspace.run([_python(None), "-c", _PRINT_VERSION], name="Python", timeout_s=30)
    except NpuprofError as error:
        return Health(False, str(error))
    if result.status:
        return Health(False, f"rknn-toolkit2 is not installed. {_INSTALL_HINT}")
    return Health(True, f"rknn-toolkit2 {result.stdout.decode(errors='replace').strip()}; estimates only")


COLLECTORS = (
    Collector(
        name="rknn",
        description="ONNX models with a Rockchip --target such as rk3588: rknn-toolkit2's estimate",
        settings=RknnSettings,
        recognises=_is_compiled,
        collect=_collect,
        check=_check,
        executes=False,
    ),
)
