"""Builds int8 TFLite models layer by layer, with seeded random weights. Needs `ai-edge-litert` for the schema."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

Op, Activation = schema.BuiltinOperator, schema.ActivationFunctionType
# Scale and zero point. He-initialised weights keep activations within these ranges, so outputs are not degenerate.
RELU6, LINEAR, PROBABILITY = (6 / 255, -128), (12 / 255, 0), (1 / 256, -128)
_TYPES = {np.dtype(np.int8): schema.TensorType.INT8, np.dtype(np.int32): schema.TensorType.INT32}


class Builder:
    """Each method adds one op, and returns the index of its output tensor."""

    def __init__(self, seed: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name="main")
        self._model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self._graph], buffers=[schema.BufferT()])

    def shape(self, tensor: int) -> list[int]:
        return list(self._graph.tensors[tensor].shape)

    def input(self, name: str, shape: Sequence[int]) -> int:
        self._graph.inputs.append(self._tensor(name, shape, 2 / 128, 0))
        return self._graph.inputs[-1]

    def conv(self, name: str, x: int, channels: int, kernel: int = 1, stride: int = 1, relu: bool = True) -> int:
        depth = self.shape(x)[3]
        constants = self._weights(name, x, (channels, kernel, kernel, depth), kernel * kernel * depth, axis=0)
        options = schema.Conv2DOptionsT(strideW=stride, strideH=stride)
        return self._weighted(Op.CONV_2D, name, [x, *constants], self._strided(x, stride, channels), options, relu)

    def depthwise(self, name: str, x: int, kernel: int = 3, stride: int = 1) -> int:
        depth = self.shape(x)[3]
        constants = self._weights(name, x, (1, kernel, kernel, depth), kernel * kernel, axis=3)
        options = schema.DepthwiseConv2DOptionsT(strideW=stride, strideH=stride, depthMultiplier=1)
        shape = self._strided(x, stride, depth)
        return self._weighted(Op.DEPTHWISE_CONV_2D, name, [x, *constants], shape, options, relu=True)

    def dense(self, name: str, x: int, units: int, relu: bool = True) -> int:
        rows, depth = self.shape(x)
        constants = self._weights(name, x, (units, depth), depth, axis=None)
        options = schema.FullyConnectedOptionsT()
        return self._weighted(Op.FULLY_CONNECTED, name, [x, *constants], (rows, units), options, relu)

    def add(self, name: str, x: int, y: int) -> int:
        return self._op(Op.ADD, name, [x, y], self.shape(x), LINEAR, schema.AddOptionsT())

    def multiply(self, name: str, x: int, y: int) -> int:
        return self._op(Op.MUL, name, [x, y], self.shape(x), LINEAR, schema.MulOptionsT())

    def sigmoid(self, name: str, x: int) -> int:
        return self._op(Op.LOGISTIC, name, [x], self.shape(x), PROBABILITY)

    def sine(self, name: str, x: int) -> int:
        """No NPU has it, so it shows a fallback."""
        return self._op(Op.SIN, name, [x], self.shape(x), LINEAR)

    def softmax(self, name: str, x: int) -> int:
        return self._op(Op.SOFTMAX, name, [x], self.shape(x), PROBABILITY, schema.SoftmaxOptionsT(beta=1.0))

    def pool(self, name: str, x: int, size: int, average: bool = False) -> int:
        options = schema.Pool2DOptionsT(strideW=size, strideH=size, filterWidth=size, filterHeight=size)
        code = Op.AVERAGE_POOL_2D if average else Op.MAX_POOL_2D
        return self._op(code, name, [x], self._strided(x, size, self.shape(x)[3]), self._range(x), options)

    def flatten(self, name: str, x: int) -> int:
        shape = [1, int(np.prod(self.shape(x)))]
        return self._op(Op.RESHAPE, name, [x, self._integers(f"{name}/shape", shape)], shape, self._range(x))

    def transpose(self, name: str, x: int, order: Sequence[int]) -> int:
        shape = [self.shape(x)[axis] for axis in order]
        return self._op(Op.TRANSPOSE, name, [x, self._integers(f"{name}/order", order)], shape, self._range(x))

    def pad(self, name: str, x: int, amounts: Sequence[Sequence[int]]) -> int:
        shape = np.add(self.shape(x), np.sum(amounts, axis=1)).tolist()
        return self._op(Op.PAD, name, [x, self._integers(f"{name}/amounts", amounts)], shape, self._range(x))

    def concatenate(self, name: str, x: int, y: int) -> int:
        """Along the channels, of tensors with one range."""
        shape = [*self.shape(x)[:3], self.shape(x)[3] + self.shape(y)[3]]
        return self._op(Op.CONCATENATION, name, [x, y], shape, self._range(x), schema.ConcatenationOptionsT(axis=3))

    def finish(self, *outputs: int) -> bytes:
        self._graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self._model.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def _range(self, tensor: int) -> tuple[float, int]:
        quantization = self._graph.tensors[tensor].quantization
        return quantization.scale[0], quantization.zeroPoint[0]

    def _strided(self, x: int, stride: int, channels: int) -> list[int]:
        batch, height, width, _ = self.shape(x)
        return [batch, -(-height // stride), -(-width // stride), channels]

    def _tensor(self, name: str, shape: Sequence[int], scale: Any, zero: int, values: Any = None, axis: int = 0) -> int:
        tensor = schema.TensorT(shape=list(shape), type=schema.TensorType.INT8, name=name)
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[zero] * len(scales), quantizedDimension=axis
            )
        if values is not None:
            tensor.type, tensor.buffer = _TYPES[values.dtype], len(self._model.buffers)
            self._model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1

    def _integers(self, name: str, values: Any) -> int:
        return self._tensor(name, np.shape(values), None, 0, np.array(values, np.int32))

    def _weights(self, name: str, x: int, shape: Sequence[int], fan_in: int, axis: int | None) -> list[int]:
        """Weights and biases, with a scale for each index of `axis`."""
        weights = self._random.normal(0, np.sqrt(2 / fan_in), shape)
        scale = np.abs(weights).max(axis=tuple(a for a in range(len(shape)) if a != axis), keepdims=True) / 127
        bias_scale = scale.ravel() * self._range(x)[0]
        biases = np.rint(self._random.normal(0, 0.1, shape[axis or 0]) / bias_scale).astype(np.int32)
        return [
            self._tensor(
                f"{name}/weights", shape, scale.ravel(), 0, np.rint(weights / scale).astype(np.int8), axis or 0
            ),
            self._tensor(f"{name}/biases", biases.shape, bias_scale, 0, biases),
        ]

    def _weighted(self, code: int, name: str, inputs: list[int], shape: Sequence[int], options: Any, relu: bool) -> int:
        options.fusedActivationFunction = Activation.RELU6 if relu else Activation.NONE
        return self._op(code, name, inputs, shape, RELU6 if relu else LINEAR, options)

    def _op(
        self,
        code: int,
        name: str,
        inputs: list[int],
        shape: Sequence[int],
        span: tuple[float, int],
        options: Any = None,
    ) -> int:
        codes = [known.builtinCode for known in self._model.operatorCodes]
        if code not in codes:
            codes.append(code)
            self._model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        op = schema.OperatorT(opcodeIndex=codes.index(code), inputs=inputs, outputs=[self._tensor(name, shape, *span)])
        if options:
            op.builtinOptions = options
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        self._graph.operators.append(op)
        return op.outputs[0]
