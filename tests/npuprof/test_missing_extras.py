"""What a user meets who has installed only some of the extras."""

import re
import tomllib

import pytest

from npuprof.api import runtimes
from npuprof.collectors import collectors
from npuprof.support.extras import REQUIREMENTS, install_hint
from npuprof.targets import Target
from tests.support import ROOT, SAMPLES

ONNX = ROOT / "tests/parsers/data/onnxruntime/cnn.onnx"


def requirements_of(extra):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for requirement in declared[extra]:
        if own := re.fullmatch(r"npuprof\[(\w+)\]", requirement):
            yield from requirements_of(own[1])
        elif "!=" not in requirement:  # which only avoids a slow release of another package
            yield requirement


@pytest.mark.parametrize("extra", REQUIREMENTS)
def test_a_hint_installs_what_the_extra_would(extra):
    assert re.findall(r'"(.+?)"', install_hint(extra)) == list(requirements_of(extra))


@pytest.mark.parametrize(
    ("installed", "model", "chip", "settings", "expected"),
    [
        ({"onnxruntime"}, ONNX, None, {}, "onnxruntime"),
        ({"onnxruntime"}, ONNX, "cpu", {}, "onnxruntime"),
        ({"onnxruntime", "openvino"}, ONNX, None, {}, "openvino"),
        (set(), ONNX, None, {}, "openvino"),
        ({"onnxruntime"}, ONNX, "intel-npu-4000", {}, "openvino"),
        ({"onnxruntime"}, ONNX, None, {"python": "env/bin/python"}, "openvino"),
        ({"onnxruntime"}, SAMPLES / "model.xml", None, {}, "openvino"),
    ],
)
def test_an_installed_runtime_stands_in_for_a_missing_one(monkeypatch, installed, model, chip, settings, expected):
    monkeypatch.setattr(runtimes, "find_spec", lambda module: module if module in installed else None)

    assert runtimes.installed_for(collectors()["openvino"], model, Target(base=chip), settings).name == expected
