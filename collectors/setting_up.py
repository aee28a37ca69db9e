"""The commands that set up each compiler and converter, for `npuprof doctor`. npuprof never runs them itself."""

import shlex
import sys
from dataclasses import dataclass

from npuprof.support.extras import REQUIREMENTS

ONNX2TF_VARIABLE = "NPUPROF_ONNX2TF_PYTHON"
QUANTIZER_VARIABLE = "NPUPROF_QUANTIZER_PYTHON"
_ENVIRONMENTS = "$HOME/npuprof-envs"  # both a POSIX shell and PowerShell expand this


@dataclass(frozen=True)
class Setup:
    """How to get one tool."""

    purpose: str  # a sentence on what it is for, and on anything that it needs first
    commands: tuple[str, ...]  # for a POSIX shell, or on Windows for PowerShell


def setups() -> dict[str, Setup]:
    """By the name that `npuprof doctor` gives each tool."""
    gxnpuc = f"{_ENVIRONMENTS}/gxnpuc"
    return {
        "vela": Setup("Arm's compiler for Ethos-U.", _beside_npuprof("vela")),
        "qualcomm": Setup("Qualcomm's compiler.", _beside_npuprof("qualcomm")),
        "openvino": Setup("It runs models on Intel's NPUs and on the CPU.", _beside_npuprof("openvino")),
        "onnxruntime": Setup("It runs ONNX models.", _beside_npuprof("onnxruntime")),
        "rknn": Setup(
            "Rockchip's compiler. It needs Linux, and Python 3.12 or older.",
            _apart("rknn", "3.11", "NPUPROF_RKNN_PYTHON", "rknn-toolkit2", "setuptools<80"),
        ),
        "gxnpuc": Setup(
            "NationalChip's compiler. It needs Linux, and micromamba to get Python 3.7.",
            (
                f'micromamba create -y -p "{gxnpuc}" -c conda-forge python=3.7 pip',
                f"\"{gxnpuc}/bin/pip\" install npu-compiler==1.6.7.post0 tensorflow-cpu==1.15.0 'protobuf<3.21' pandas",
                f'export NPUPROF_GXNPUC="{gxnpuc}/bin/gxnpuc"',
            ),
        ),
        "onnx2tf": Setup(
            "It converts ONNX models for Vela, and needs Python 3.12.",
            _apart("onnx2tf", "3.12", ONNX2TF_VARIABLE, "onnx2tf>=2.6"),
        ),
        "litert-quantizer": Setup(
            "It quantises float models for Vela, and cannot share an environment with onnx2tf.",
            _apart("quantizer", None, QUANTIZER_VARIABLE, "litert-quantizer>=0.11"),
        ),
    }


def _own_python() -> str:
    return f'& "{sys.executable}"' if sys.platform == "win32" else shlex.quote(sys.executable)


def _beside_npuprof(extra: str) -> tuple[str, ...]:
    return (f"{_own_python()} -m pip install {shlex.join(REQUIREMENTS[extra])}",)


def _apart(name: str, version: str | None, variable: str, *requirements: str) -> tuple[str, ...]:
    """For a package whose pinned versions need an environment of their own. `version` is Python's, if it matters."""
    folder, on_windows = f"{_ENVIRONMENTS}/{name}", sys.platform == "win32"
    if version in (None, f"{sys.version_info.major}.{sys.version_info.minor}"):
        maker = _own_python()
    else:
        maker = f"py -{version}" if on_windows else f"python{version}"
    python = f'"{folder}/{"Scripts/python.exe" if on_windows else "bin/python"}"'
    return (
        f'{maker} -m venv "{folder}"',
        f"{'& ' * on_windows}{python} -m pip install {shlex.join(requirements)}",
        f"$env:{variable} = {python}" if on_windows else f"export {variable}={python}",
    )
