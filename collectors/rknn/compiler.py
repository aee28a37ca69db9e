"""Rockchip's compiler, rknn-toolkit2: its estimate for an ONNX model. It is proprietary, so we use the user's own."""

import os
import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from npuprof.collectors.base import Collector, Health, Job
from npuprof.collectors.host.shapes import shape_setting
from npuprof.collectors.rknn.container import MAGIC
from npuprof.errors import CollectError, InputError
from npuprof.support.settings import python_setting, setting, timeout_setting

if TYPE_CHECKING:
    from npuprof.collectors.host.tunable import Tuner
    from npuprof.collectors.host.worker import Runtime
    from npuprof.storage.recording import Recorder

PYTHON_VARIABLE = "NPUPROF_RKNN_PYTHON"
_INSTALL_HINT = (
    "Install it with `pip install rknn-toolkit2 'setuptools<80'`, best in an environment of its own, "
    f"and name that one's Python with --set python=PATH or {PYTHON_VARIABLE}."
)
_ERROR_LINE = re.compile(
    r"^E (?:RKNN: \[[\d:.]+\] )?(?!.*Traceback|=)(.+)|^([\w.]*(?:Error|Exception): .+)", re.MULTILINE
)


@dataclass(frozen=True)
class RknnSettings:
    """What `--set` can say about a build."""

    python: str | None = python_setting("rknn-toolkit2", f"${PYTHON_VARIABLE}, or else npuprof's own")
    quantize: bool = setting(True, "Quantise a float model, with random calibration data. Otherwise it runs in FP16.")
    quantized_dtype: str | None = setting(None, "The toolkit's quantized_dtype, such as w8a8 (its default) or w8a16.")
    optimization_level: Literal[0, 1, 2, 3] | None = setting(None, "The toolkit's optimization_level, 3 by default.")
    enable_flash_attention: bool | None = setting(None, "Let the toolkit fuse attention into Flash Attention.")
    shape: str | None = shape_setting()
    timeout_s: float = timeout_setting(1800.0, "the build")


def _toolkit() -> "Runtime":
    from npuprof.collectors.host.worker import Runtime
    from npuprof.collectors.rknn.adapter import Build, RknnToolkit

    return Runtime("rknn-toolkit2", RknnToolkit, _INSTALL_HINT, messages=(Build,), compiles_only=True)


def _with_python(settings: RknnSettings) -> RknnSettings:
    return replace(settings, python=settings.python or os.environ.get(PYTHON_VARIABLE) or None)


def _collect(job: Job, recorder: "Recorder") -> None:
    with job.model.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC:
            raise InputError(
                f"{job.model.name} is already compiled. Run it on a board with --runtime rknn-runtime, or give the "
                "ONNX model for an estimate."
            )
    if job.chip is None:
        raise InputError("Name the chip with --target, such as rk3588, or as `base` in the target file.")
    from npuprof.collectors.host.model_files import refuse_outside_data
    from npuprof.collectors.host.worker import started_worker

    refuse_outside_data(job.model)
    with started_worker(replace(job, settings=_with_python(job.settings)), _toolkit(), recorder) as worker:
        build = worker.receive()

    from npuprof.collectors.host.unreadable import keeping_unreadable
    from npuprof.parsers.base import SourceFile
    from npuprof.parsers.rknn.reading import parse_logs

    log = SourceFile("build.log", build.log)
    if not build.succeeded:
        complaints = _ERROR_LINE.findall(log.text)
        why = f"It says: {''.join(complaints[-1]).strip()[:500]}" if complaints else "It gives no reason."
        raise CollectError(f"rknn-toolkit2 could not build {job.model.name} for {job.chip}. {why}")
    with keeping_unreadable(job, {log.name: log.data}, {}):
        capture = parse_logs([log], chip=job.chip)
    recorder.save(replace(capture, model=job.model.name, raw={log.name: log.data}))


def _check() -> Health:
    from npuprof.collectors.host.worker import health_of

    return health_of(_toolkit(), _with_python(RknnSettings(timeout_s=30)))


def _tuner() -> "Tuner":
    from npuprof.collectors.rknn.tuning import COMPILER_TUNER

    return COMPILER_TUNER


COMPILER = Collector(
    name="rknn",
    description="ONNX models with a Rockchip --target such as rk3588: rknn-toolkit2's estimate",
    settings=RknnSettings,
    recognises=lambda model, head: False,  # ONNX is left to others unless a Rockchip target is named
    collect=_collect,
    check=_check,
    tuner=_tuner,
    executes=False,
)
