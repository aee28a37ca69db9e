"""Writes model.xml and model.bin: a small image classifier with random weights, in OpenVINO's IR.

A convolutional stem and three residual blocks do most of the arithmetic. Three inverted bottlenecks with
squeeze-and-excite move much and compute little, and the classifier reads a million weights to use each once.
"""

import sys
from pathlib import Path

import numpy as np

sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # or the import would report to Intel
import openvino as ov  # noqa: E402
import openvino.opset13 as op  # noqa: E402

random = np.random.default_rng(0)


def weights(*shape: int, fan_in: int) -> ov.Node:
    return op.constant(random.normal(0, fan_in**-0.5, shape).astype(np.float32))


def conv(x: ov.Node, name: str, channels: int, kernel: int, stride: int = 1, *, depthwise: bool = False) -> ov.Node:
    geometry = ([stride] * 2, [kernel // 2] * 2, [kernel // 2] * 2, [1, 1])
    if depthwise:
        x = op.group_convolution(x, weights(channels, 1, 1, kernel, kernel, fan_in=kernel**2), *geometry, name=name)
    else:
        filters = weights(channels, x.shape[1], kernel, kernel, fan_in=x.shape[1] * kernel**2)
        x = op.convolution(x, filters, *geometry, name=name)
    return op.add(x, weights(1, channels, 1, 1, fan_in=100), name=f"{name}_bias")


def conv_relu(x: ov.Node, name: str, channels: int, kernel: int, stride: int = 1, depthwise: bool = False) -> ov.Node:
    return op.relu(conv(x, name, channels, kernel, stride, depthwise=depthwise), name=f"{name}_relu")


def excite(x: ov.Node, name: str) -> ov.Node:
    summary = op.reduce_mean(x, [2, 3], True, name=f"{name}/squeeze")
    gate = op.sigmoid(conv(summary, f"{name}/gate", x.shape[1], 1), name=f"{name}/gate_sigmoid")
    return op.multiply(x, gate, name=f"{name}/excite")


def bottleneck(x: ov.Node, name: str) -> ov.Node:
    wide = conv_relu(x, f"{name}/expand", 4 * x.shape[1], 1)
    wide = conv_relu(wide, f"{name}/depthwise", wide.shape[1], 3, depthwise=True)
    wide = excite(wide, name)
    return op.add(conv(wide, f"{name}/project", x.shape[1], 1), x, name=f"{name}/add")


def residual(x: ov.Node, name: str) -> ov.Node:
    inner = conv(conv_relu(x, f"{name}/conv_a", x.shape[1], 3), f"{name}/conv_b", x.shape[1], 3)
    return op.relu(op.add(inner, x, name=f"{name}/add"), name=f"{name}/relu")


def dense(x: ov.Node, name: str, features: int) -> ov.Node:
    x = op.matmul(x, weights(features, x.shape[1], fan_in=x.shape[1]), False, True, name=name)
    return op.add(x, weights(1, features, fan_in=100), name=f"{name}_bias")


def classifier() -> ov.Model:
    image = op.parameter([1, 3, 448, 448], np.float32, name="image")
    image.output(0).set_names({"image"})
    x = op.multiply(op.subtract(image, np.float32(0.45), name="stem/centre"), np.float32(4.4), name="stem/scale")
    x = conv_relu(x, "stem/conv", 32, 3, stride=2)
    x = op.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2], name="stem/pool").output(0)
    for index in range(3):
        x = bottleneck(x, f"bottleneck_{index}")
    x = conv_relu(x, "downsample/conv", 64, 3, stride=2)
    for index in range(3):
        x = residual(x, f"residual_{index}")
    x = op.avg_pool(x, [14, 14], [0, 0], [0, 0], [14, 14], True, name="head/pool")
    x = op.reshape(x, [1, -1], False, name="head/flatten")
    x = op.relu(dense(x, "head/fc", 1024), name="head/fc_relu")
    scores = op.softmax(dense(x, "head/logits", 200), 1, name="head/softmax")
    scores.output(0).set_names({"scores"})
    return ov.Model([op.result(scores, name="scores")], [image], "classifier")


if __name__ == "__main__":
    ov.save_model(classifier(), Path(__file__).with_name("model.xml"), compress_to_fp16=True)
