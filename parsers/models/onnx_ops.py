"""What ONNX's ops and ONNX Runtime's own do: their multiply-accumulates, and the shapes that `onnx` cannot infer."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from npuprof.ops.macs import convolution_macs, matmul_macs, recurrent_macs
from npuprof.parsers.models.graph import Shape

Attributes: TypeAlias = Callable[[str, Any], Any]  # gives an attribute's value, or else the default
Shapes: TypeAlias = Sequence[Any]  # of a node's inputs or outputs; one that is not known is None


def _each(names: str, value: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), value)


# The position of the weights among the inputs.
_CONVOLUTIONS = _each("Conv ConvInteger FusedConv NhwcConv NhwcFusedConv DeformConv", 1) | {"QLinearConv": 3}
_TRANSPOSED = _each("ConvTranspose ConvTransposeWithDynamicPads", 1) | {"QLinearConvTranspose": 3}
_PRODUCTS = _each(
    "MatMul Gemm MatMulInteger MatMulInteger16 QLinearMatMul QGemm FusedGemm FusedMatMul TransposeMatMul GemmFastGelu "
    "DynamicQuantizeMatMul MatMulIntegerToFloat MatMulNBits MatMulBnb4",
    0,
)
_RECURRENT = _each("LSTM GRU RNN DynamicQuantizeLSTM", 1)
_ATTENTION = _each("Attention QAttention MultiHeadAttention GroupQueryAttention", 0)
MULTIPLYING = frozenset({*_CONVOLUTIONS, *_TRANSPOSED, *_PRODUCTS, *_RECURRENT, *_ATTENTION, "Einsum"})
# These quantise their float input as they go, and multiply integers.
QUANTISE_AS_THEY_RUN = frozenset(["DynamicQuantizeMatMul", "DynamicQuantizeLSTM"])

# ONNX Runtime's ops that shape their output as a standard op does: that op, and which inputs it would take.
STANDARD_TWINS: Mapping[str, tuple[str, tuple[int, ...]]] = {
    **_each("Conv FusedConv", ("Conv", (0, 1))),
    **_each("FusedGemm", ("Gemm", (0, 1))),
    **_each("DynamicQuantizeMatMul MatMulIntegerToFloat MatMulInteger16 GemmFastGelu", ("MatMul", (0, 1))),
    **_each("QLinearAdd QLinearMul", ("Add", (0, 3))),
    **_each("AveragePool QLinearAveragePool", ("AveragePool", (0,))),
    **_each("GlobalAveragePool QLinearGlobalAveragePool GlobalMaxPool", ("GlobalAveragePool", (0,))),
    **_each("MaxPool NhwcMaxPool", ("MaxPool", (0,))),
    **_each("NhwcConv NhwcFusedConv", ("Conv", (0, 1))),
    "QLinearConv": ("Conv", (0, 3)),
    "QGemm": ("Gemm", (0, 3)),
    "QLinearConcat": ("Concat", tuple(range(2, 3000, 3))),
}
_KEEP_THEIR_SHAPE = _each(
    "Gelu FastGelu BiasGelu QuickGelu BiasAdd BiasSoftmax BiasDropout LayerNormalization SimplifiedLayerNormalization "
    "GroupNorm RotaryEmbedding QuantizeLinear DequantizeLinear QLinearSigmoid QLinearLeakyRelu QLinearSoftmax "
    "ReorderInput",
    0,
)
# The input whose element type the first output has, where that is not the first input.
TYPED_LIKE = {"QuantizeLinear": 2, "DequantizeLinear": 1, "MatMulIntegerToFloat": 2, "QAttention": 3} | {
    "EmbedLayerNormalization": 2,
    "GatherBlockQuantized": 2,
    "QLinearConcat": 2,
}


def count_macs(kind: str, inputs: Shapes, outputs: Shapes, attribute: Attributes) -> int | None:
    """For an op in `MULTIPLYING`. Bias, activations and quantisation are not multiply-accumulates."""
    first, result = inputs[0], outputs[0]
    if kind == "Einsum":
        return _einsum_macs(attribute("equation", b"").decode(errors="replace"), inputs)
    if first is None:
        return None
    if kind in _RECURRENT:
        weights = inputs[1:3]
        return None if None in weights else recurrent_macs(first[0] * first[1], sum(map(math.prod, weights)))
    if kind in _TRANSPOSED:
        weights = inputs[_TRANSPOSED[kind]]
        return convolution_macs(math.prod(first), weights[0], math.prod(weights)) if weights else None
    if result is None:
        return None
    if kind in _CONVOLUTIONS:
        weights = inputs[_CONVOLUTIONS[kind]]
        return convolution_macs(math.prod(result), weights[0], math.prod(weights)) if weights else None
    if kind in _ATTENTION:
        return _attention_macs(kind, inputs, outputs, attribute)
    return matmul_macs(math.prod(result), first[-2 if kind != "MatMul" and attribute("transA", 0) else -1])


def _attention_macs(kind: str, inputs: Shapes, outputs: Shapes, attribute: Attributes) -> int | None:
    """Queries by keys, then scores by values. ONNX Runtime's Attention also projects its input to all three."""
    query, second, result = inputs[0], inputs[1], outputs[0]
    projects = kind in ("Attention", "QAttention") and second is not None and len(second) == 2
    query_elements, projection = math.prod(result), 0
    if projects:
        projection, key_tokens = math.prod(query) * second[1], query[1]
    elif second is not None and len(query) <= 4:
        key_tokens = second[1] if len(second) == 5 else second[-2]
        query_elements = math.prod(query)
    else:  # the queries, keys and values are packed into one input
        key_tokens = query[1]
    past_at = {"GroupQueryAttention": 3, "MultiHeadAttention": 6, "QAttention": 8}.get(kind, 4)
    if len(inputs) > past_at and inputs[past_at] is not None:
        key_tokens += inputs[past_at][-2]
    return projection + matmul_macs(query_elements + math.prod(result), key_tokens)


def _einsum_macs(equation: str, inputs: Shapes) -> int | None:
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    if len(terms) == 1:
        return 0
    if len(terms) != 2 or len(inputs) != 2 or None in inputs:
        return None
    sizes: dict[object, int] = {}
    for term, shape in zip(terms, inputs, strict=True):
        before, _, after = term.partition("...")
        letters = [*before, *range(len(shape) - len(before) - len(after), 0, -1), *after]
        for letter, size in zip(letters, shape, strict=False):
            sizes[letter] = max(size, sizes.get(letter, 0))
    return math.prod(sizes.values())


def private_output_shapes(kind: str, inputs: Shapes, attribute: Attributes) -> list[Shape | None]:
    """The outputs of one of ONNX Runtime's ops that has no standard twin. Those that are not listed are unknown."""
    first, second = inputs[0], inputs[1] if len(inputs) > 1 else None
    if first is None:
        return []
    if kind in _KEEP_THEIR_SHAPE:
        return [first]
    match kind:
        case "SkipLayerNormalization" | "SkipSimplifiedLayerNormalization":
            return [first, None, None, first]
        case "MatMulNBits" | "MatMulBnb4":
            return [(*first[:-1], attribute("N", -1))]
        case "ReorderOutput":
            channels = attribute("channels", first[1])
            return [
                (first[0], *first[2:], channels) if attribute("channels_last", 0) else (first[0], channels, *first[2:])
            ]
        case "EmbedLayerNormalization" if inputs[2]:
            return [(*first, inputs[2][-1]), first[:1], (*first, inputs[2][-1])]
        case "Attention" | "QAttention" if second:
            return [(*first[:2], attribute("qkv_hidden_sizes", [second[1] // 3])[-1])]
        case "MultiHeadAttention" if len(first) == 5:
            return [(*first[:2], first[2] * first[4])]
        case "MultiHeadAttention":
            values = inputs[2] if len(inputs) > 2 else None
            return [(*first[:2], values[-1] if values and len(values) == 3 else first[2])]
        case "GroupQueryAttention":
            heads, shared_heads = attribute("num_heads", 1), attribute("kv_num_heads", 1)
            return [first if second else (*first[:2], first[2] * heads // (heads + 2 * shared_heads))]
        case "FusedMatMul" | "TransposeMatMul" if second and not attribute("transBatchA", attribute("transBatchB", 0)):
            rows, columns = first[-1 if attribute("transA", 0) else -2], second[-2 if attribute("transB", 0) else -1]
            return [(*max(first[:-2], second[:-2], key=lambda batch: (len(batch), math.prod(batch))), rows, columns)]
    return []
