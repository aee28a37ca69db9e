"""Makes samples/model.tflite: `python -m samples.make_tflite_model`.

A small int8 image classifier of inverted residual blocks, with random weights. Like most exports from PyTorch,
it takes a channels-first image with three channels, which an Ethos-U reads badly.
"""

from pathlib import Path

from samples.tflite_builder import Builder

# Output channels and stride of each block.
BLOCKS = ((24, 2), (24, 1), (40, 2), (40, 1), (80, 2), (80, 1))
EXPANSION = 4


def build() -> bytes:
    net = Builder(seed=1)
    x = net.transpose("to_channels_last", net.input("image", (1, 3, 160, 160)), (0, 2, 3, 1))
    x = net.conv("stem", x, 16, kernel=3, stride=2)
    for number, (channels, stride) in enumerate(BLOCKS, 1):
        y = net.conv(f"block{number}/expand", x, EXPANSION * net.shape(x)[3])
        y = net.depthwise(f"block{number}/depthwise", y, stride=stride)
        y = net.conv(f"block{number}/project", y, channels, relu=False)
        x = net.add(f"block{number}/add", x, y) if net.shape(x) == net.shape(y) else y
    x = net.conv("head/conv", x, 128, kernel=3)
    x = net.flatten("head/flatten", net.pool("head/pool", x, 5, average=True))
    x = net.dense("head/hidden", x, 512)
    x = net.dense("head/logits", x, 10, relu=False)
    return net.finish(net.softmax("probabilities", x))


if __name__ == "__main__":
    Path(__file__).with_name("model.tflite").write_bytes(build())
