import tempfile

import numpy as np

from tests.fuzz_cases import DATA, read_set
from tests.parsers.onnx_models import node, save_model

# Shapes that only evaluating the graph gives, and ONNX Runtime's own ops, which `onnx` cannot infer.
COMPUTED = [
    node("Shape", "x", "shape"),
    node("Slice", "shape zero two zero one", "front"),
    node("Gather", "shape two", "last"),
    node("Div", "last two", "half"),
    node("ReduceProd", "front", "count"),
    node("Max", "count one", "rows"),
    node("Equal", "half zero", "empty"),
    node("Where", "empty one half", "width"),
    node("Concat", "rows two width", "wanted", axis=0),
    node("Expand", "wanted three", "same"),
    node("Transpose", "same", "still"),
    node("Reshape", "x still", "heads"),
    node("Einsum", "heads heads", "y", equation="...ij,...kj->...ik"),
]
FUSED = [
    node(kind, inputs, output, domain="com.microsoft", **attributes)
    for kind, inputs, output, attributes in (
        ("Attention", "x qkv", "a", {"num_heads": 2}),
        ("SkipLayerNormalization", "a x scale", "b", {}),
        ("MultiHeadAttention", "b b b", "c", {"num_heads": 2}),
        ("GroupQueryAttention", "c c c", "d", {"num_heads": 2, "kv_num_heads": 2}),
        ("FusedMatMul", "d qkv", "e", {"transB": 0}),
        ("MatMulNBits", "e qkv scale", "f", {"K": 24, "N": 8}),
        ("ReorderOutput", "f", "y", {"channels": 4}),
    )
]
WEIGHTS = {"qkv": (8, 24), "scale": (8,)} | {
    name: np.array([number]) for number, name in enumerate(("zero", "one", "two", "three"))
}


def cases():
    """A capture, and then its model."""
    with tempfile.TemporaryDirectory() as folder:
        for nodes in (COMPUTED, FUSED):
            yield "model", [save_model(nodes, {"x": [1, 4, 8]}, WEIGHTS, f"{folder}/model.onnx").read_bytes()]
        relu = [node("Relu", "x", "y")]
        open_sizes = save_model(relu, {"x": ["batch", "tokens"]}, name=f"{folder}/model.onnx").read_bytes()
    yield "csv", [b'name,type,cycles,shape\n/y/Relu,Relu,9,"(2,7) -> (2,7)"\n', open_sizes]
    records = b"name,type,cycles\n/stem/Conv,Conv,90\n/dw/Conv,Conv,40\n/res/Add,Add,5\n/fc/Gemm,Gemm,9\n"
    for model in read_set(f"{DATA}/onnxruntime/*.onnx"):
        yield "csv", [records, model]
    yield "vela", read_set("samples/captures/vela/*", "samples/model.tflite")
    yield "csv", [b"name,cycles\nstem,90\nconv1,40\n", *read_set("samples/model.xml")]
