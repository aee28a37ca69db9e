"""Small models for the OpenVINO collector's tests."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.modules.setdefault("openvino_telemetry", None)
ov = pytest.importorskip("openvino")
op = pytest.importorskip("openvino.opset13")

STAND_IN = Path(__file__).parent / "data" / "openvino"


def port(name, shape, element="f32"):
    node = op.parameter(shape, getattr(ov.Type, element), name=name)
    node.output(0).set_names({name})
    return node


def weights(*shape):
    return op.constant(np.random.default_rng(0).random(shape, np.float32) - 0.5)


def conv(x, filters, name, stride=1):
    return op.convolution(x, filters, [stride] * 2, [1, 1], [1, 1], [1, 1], name=name)


def save(outputs, ports, path="model.xml"):
    for index, node in enumerate(outputs):
        node.output(0).set_names({f"out{index}"})
    ov.save_model(ov.Model(outputs, ports), str(path), compress_to_fp16=False)
    return Path(path)


def tiny(path="model.xml", batch=1):
    x = port("x", [batch, 16, 32, 32])
    return save([op.softmax(conv(x, weights(32, 16, 3, 3), "conv1"), 1, name="softmax")], [x], path)
