"""Which of a model's files a collector reads, and what must be done to one that it does not."""

from enum import IntEnum
from pathlib import Path

from npuprof.collectors.base import Collector, head_of
from npuprof.errors import InputError
from npuprof.parsers.models import model_format_of, read_graph

# These compilers recognise no file, since only a target chooses them. Both quantise a float model by themselves.
_ONNX_COMPILERS = ("qualcomm", "rknn")
_INT8_TFLITE_COMPILERS = ("vela",)
_QUANTISED_TYPES = ("int8", "uint8", "int16")


class Work(IntEnum):
    """What is done to a file before a collector is given it. The less, the better the file."""

    NONE = 0
    QUANTISE = 1
    CONVERT = 2  # from ONNX to TFLite, which is then quantised


def work_needed(collector: Collector, model: Path, *, always_quantise: bool) -> Work | None:
    """None if the collector cannot be given this file in any form.

    A float model is quantised only for a target that cannot run one, unless `always_quantise` is set.
    """
    # A damaged ONNX file goes to the tool that reads it, which can say what is wrong.
    kind = model_format_of(model) or ("onnx" if model.suffix.lower() == ".onnx" else None)
    if collector.name in _ONNX_COMPILERS:
        return Work.NONE if kind == "onnx" else None
    needs_int8_tflite = collector.name in _INT8_TFLITE_COMPILERS
    if needs_int8_tflite and kind == "onnx":
        return Work.CONVERT
    if not collector.recognises(model, head_of(model)):
        return None
    if kind == "tflite" and (needs_int8_tflite or always_quantise) and is_float_tflite(model):
        return Work.QUANTISE
    return Work.QUANTISE if kind == "onnx" and always_quantise else Work.NONE


def what_it_reads(collector: Collector) -> str:
    """A sentence for a user who gave no file that the collector can take."""
    if collector.name in _ONNX_COMPILERS:
        return "Its compiler is given ONNX models, so add the model's ONNX file."
    return f"It takes {collector.description}."


def is_float_tflite(model: Path) -> bool:
    """Whether no layer's output is quantised. A damaged file is left for its compiler to complain of."""
    try:
        graph = read_graph(model)
    except InputError:
        return False
    outputs = {graph.tensor(name).element_type for node in graph.nodes for name in node.outputs}
    return not outputs.isdisjoint(("float32", "float16")) and outputs.isdisjoint(_QUANTISED_TYPES)
