"""The TFLite models that Ethos-U verdicts and remedies are scored on."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import ROOT
from samples.tflite_builder import Builder

System = tuple[str, dict[str, Any]]  # a target and its settings
SYSTEMS: tuple[System, ...] = (
    ("ethos-u55-32", {"system_config": "Ethos_U55_Deep_Embedded"}),
    ("ethos-u55-128", {}),
    ("ethos-u55-256", {"memory_mode": "Sram_Only"}),
    ("ethos-u65-256", {}),
    ("ethos-u65-512", {"memory_mode": "Shared_Sram"}),
    ("ethos-u85-128", {}),
    ("ethos-u85-256", {}),
    ("ethos-u85-512", {"system_config": "Ethos_U85_SYS_Flash_High", "memory_mode": "Shared_Sram"}),
    ("ethos-u85-2048", {}),
)


def tuned_on() -> list[Path]:
    """The corpus's quantised models and our sample. The rules were worked out while looking at these."""
    corpus = Path(os.environ.get("NPUPROF_CORPUS", ROOT / "corpus"), "public", "vela", "models")
    # ToyCar is the anomaly model again, with a float input.
    skipped = ("float32", "ToyCar")
    public = [path for path in sorted(corpus.glob("*.tflite")) if not any(word in path.name for word in skipped)]
    return [*public, ROOT / "samples" / "model.tflite"]


def held_out(folder: Path) -> list[Path]:
    """Generated models that are only ever scored. Do not change a rule to suit them."""
    paths = []
    for seed, (name, build) in enumerate(_HELD_OUT.items()):
        net = Builder(seed)
        paths.append(folder / f"{name}.tflite")
        paths[-1].write_bytes(net.finish(build(net)))
    return paths


def _perceptron(net: Builder, rows: int, widths: tuple[int, ...]) -> int:
    x = net.input("features", (rows, widths[0]))
    for index, width in enumerate(widths[1:]):
        x = net.dense(f"dense{index}", x, width)
    return x


def _plain_convolutions(net: Builder) -> int:
    x = net.input("image", (1, 64, 64, 3))
    for index, channels in enumerate((32, 64, 128)):
        x = net.conv(f"stage{index}/b", net.conv(f"stage{index}/a", x, channels, 3), channels, 3)
        x = net.pool(f"stage{index}/pool", x, 2)
    return net.softmax("classes", net.dense("logits", net.dense("hidden", net.flatten("flat", x), 64), 20, relu=False))


def _residual(net: Builder) -> int:
    x = net.conv("stem", net.input("image", (1, 96, 96, 3)), 16, 5, 2)
    for index, channels in enumerate((16, 32, 64, 128)):
        x = net.conv(f"stage{index}/down", x, channels, 3, 2 if index else 1)
        y = net.conv(f"stage{index}/b", net.conv(f"stage{index}/a", x, channels, 3), channels, 3, relu=False)
        x = net.add(f"stage{index}/add", x, y)
    return net.dense("logits", net.flatten("flat", net.pool("pool", x, 6, average=True)), 100, relu=False)


def _gated_audio(net: Builder) -> int:
    x = net.conv("stem", net.input("spectrogram", (1, 98, 40, 1)), 48, 5, 2)
    for index in range(3):
        y = net.conv(f"block{index}/mix", net.depthwise(f"block{index}/depthwise", x, 5), 48, relu=False)
        x = net.multiply(f"block{index}/gate", y, net.sigmoid(f"block{index}/sigmoid", y))
    return net.dense("logits", net.flatten("flat", net.pool("pool", x, 7)), 35, relu=False)


def _fire_modules(net: Builder) -> int:
    x = net.transpose("transpose", net.input("image", (1, 3, 160, 160)), (0, 2, 3, 1))
    x = net.conv("stem", x, 32, 3, 2)
    for index, channels in enumerate((32, 64, 96)):
        x = net.conv(f"fire{index}/squeeze", net.pool(f"fire{index}/pool", x, 2), channels // 2)
        narrow, wide = net.conv(f"fire{index}/1x1", x, channels), net.conv(f"fire{index}/3x3", x, channels, 3)
        x = net.concatenate(f"fire{index}/concat", narrow, wide)
    return net.conv("boxes", x, 30, relu=False)


def _denoiser(net: Builder) -> int:
    x = image = net.input("image", (1, 180, 240, 4))
    for index in range(3):
        x = net.conv(f"conv{index}", x, 16, 3)
    return net.add("clean", image, net.conv("noise", x, 4, 3, relu=False))


def _wide_separable(net: Builder) -> int:
    x = net.conv("stem", net.input("image", (1, 128, 72, 1)), 24, 7, 2)
    for index, channels in enumerate((72, 200, 400)):
        x = net.conv(f"block{index}/mix", net.depthwise(f"block{index}/depthwise", x, 3), channels)
        x = net.pool(f"block{index}/pool", x, 2)
    return net.dense("logits", net.flatten("flat", net.pool("pool", x, 4, average=True)), 300, relu=False)


def _deep_and_small(net: Builder) -> int:
    x = net.input("features", (1, 10, 10, 160))
    for index, kernel in enumerate((3, 1, 5, 1)):
        x = net.add(f"block{index}/add", x, net.conv(f"block{index}/conv", x, 160, kernel, relu=False))
    return x


_HELD_OUT: dict[str, Callable[[Builder], int]] = {
    "wide_perceptron": lambda net: _perceptron(net, 1, (784, 512, 256, 10)),
    "narrow_perceptron": lambda net: _perceptron(net, 1, (40, 64, 64, 32, 64, 8)),
    "batched_perceptron": lambda net: _perceptron(net, 32, (192, 768, 192, 96)),
    "plain_convolutions": _plain_convolutions,
    "residual": _residual,
    "gated_audio": _gated_audio,
    "fire_modules": _fire_modules,
    "denoiser": _denoiser,
    "odd_perceptron": lambda net: _perceptron(net, 5, (1000, 333, 77, 1200, 3)),
    "wide_separable": _wide_separable,
    "deep_and_small": _deep_and_small,
}
