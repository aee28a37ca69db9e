"""Chains of convolutions as graphs. A model comes with a table that times its layers."""

import flatbuffers
from ai_edge_litert import schema_py_generated as tflite_schema

from benchmarks.large_files import Files, layer_name, time_us

_FEATURES, _WEIGHTS = (1, 16, 40, 40), (16, 16, 1, 1)


def _records(layers: int) -> Files:
    rows = (f"{layer_name(layer)},{time_us(layer)}\n" for layer in range(layers))
    return {"times.csv": "name,duration_us\n" + "".join(rows)}


def tflite(layers: int, runs: int) -> Files:
    """A TFLite model whose layers share one buffer of weights."""

    def tensor(name: str, shape: list[int], buffer: int) -> tflite_schema.TensorT:
        return tflite_schema.TensorT(shape=shape, type=tflite_schema.TensorType.INT8, buffer=buffer, name=name)

    tensors, operators = [tensor("image", [1, 40, 40, 16], 0)], []
    for layer in range(layers):
        tensors += [tensor(f"weights{layer}", [16, 1, 1, 16], 1), tensor(layer_name(layer), [1, 40, 40, 16], 0)]
        operators.append(tflite_schema.OperatorT(inputs=[2 * layer, 2 * layer + 1], outputs=[2 * layer + 2]))
    model = tflite_schema.ModelT(
        version=3,
        operatorCodes=[tflite_schema.OperatorCodeT(builtinCode=tflite_schema.BuiltinOperator.CONV_2D)],
        subgraphs=[tflite_schema.SubGraphT(tensors=tensors, operators=operators, inputs=[0], outputs=[2 * layers])],
        buffers=[tflite_schema.BufferT(), tflite_schema.BufferT(data=[1] * 256)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return {"model.tflite": bytes(builder.Output()), **_records(layers)}


def openvino_model(layers: int, runs: int) -> Files:
    """The XML of an OpenVINO model."""
    return {"model.xml": _network(layers, is_executed=False), **_records(layers)}


def openvino_graph(layers: int, runs: int) -> Files:
    """The executed graph that benchmark_app saves."""
    return {"exec_graph.xml": _network(layers, is_executed=True)}


def _network(layers: int, *, is_executed: bool) -> str:
    def element(key: int, name: str, kind: str, inputs: list[tuple[int, ...]], output: tuple[int, ...]) -> str:
        spent = time_us(key) if inputs else "not_executed"
        data = f'execOrder="{key}" execTimeMcs="{spent}" originalLayersNames="{name}" primitiveType="jit_avx2_f32"'
        opening = f"><data {data}/>" if is_executed else ' version="opset1">'
        ports = "".join(_port(at, shape) for at, shape in enumerate(inputs))
        return (
            f'<layer id="{key}" name="{name}" type="{kind}"{opening}\n'
            f"<input>{ports}</input><output>{_port(2, output)}</output></layer>\n"
        )

    elements, edges = [element(0, "image", "Input" if is_executed else "Parameter", [], _FEATURES)], []
    for layer in range(layers):
        key = 2 * layer + 2
        elements.append(element(key - 1, f"weights{layer}", "Const", [], _WEIGHTS))
        elements.append(element(key, layer_name(layer), "Convolution", [_FEATURES, _WEIGHTS], _FEATURES))
        edges += [
            f'<edge from-layer="{key - 2 + at}" from-port="2" to-layer="{key}" to-port="{at}"/>\n' for at in (0, 1)
        ]
    return (
        f'<net name="chain" version="11">\n<layers>\n{"".join(elements)}</layers><edges>{"".join(edges)}</edges></net>'
    )


def _port(key: int, shape: tuple[int, ...]) -> str:
    return f'<port id="{key}" precision="FP32">{"".join(f"<dim>{size}</dim>" for size in shape)}</port>\n'
