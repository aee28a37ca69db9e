"""Models as graphs: ONNX, TFLite and OpenVINO IR, and setting one beside a capture. See docs/models.md.

Listing the formats imports this package, so each reader is imported only when it is needed.
"""

import mmap
import re
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from npuprof.errors import InputError
from npuprof.support.extras import install_hint
from npuprof.support.text import well_formed

if TYPE_CHECKING:
    from npuprof.parsers.models.graph import Model, ModelGraph, Shape

HEAD_BYTES = 4096
# An ONNX file starts with its IR version. Then comes the name of its producer, or else its graph.
_ONNX_START = re.compile(
    rb"\x08[\x03-\x1f](\x12[\x01-\x40][ -~]{2}|\x12\x00[\x1a\x22\x28\x32\x3a]|\x3a.{1,5}\x0a)", re.DOTALL
)
_OPENVINO_START = re.compile(rb'<net\b[^>]*>\s*<layers>\s*<layer\b[^>]*version="opset')


class MismatchError(InputError):
    """A model's graph does not fit the layers of a capture."""


def model_format(name: str, head: bytes) -> str | None:
    """Which kind of model a file holds: "onnx", "tflite", "openvino" or "stored". None for any other file."""
    if head.startswith(b'{"npuprof_graph":'):
        return "stored"
    if head[4:8] == b"TFL3":
        return "tflite"
    if _OPENVINO_START.search(head):
        return "openvino"
    if _ONNX_START.match(head) or (name.lower().endswith(".onnx") and head.startswith(b"\x08")):
        return "onnx"
    return None


def model_format_of(path: Path) -> str | None:
    """As `model_format`, for a path. Anything but a readable, ordinary file is not a model."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return model_format(path.name, file.read(HEAD_BYTES))
    return None


def is_compiled(path: Path) -> bool:
    """Whether this is a TFLite file that a compiler wrote, which belongs with its other output."""
    if model_format_of(path) != "tflite":
        return False
    from npuprof.parsers.models.tflite_model import holds_compiled_op

    with suppress(OSError), path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return holds_compiled_op(data)  # type: ignore[arg-type]
    return False


def open_model(path: Path) -> "Model":
    """Read a model file. It is mapped into memory, so the pages that hold its weights are never touched."""
    try:
        with path.open("rb") as file:
            if not path.stat().st_size:
                raise InputError(f"{path.name} is empty.")
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return parse_model(well_formed(path.name), data)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def read_graph(path: Path, input_shapes: "Mapping[str, Shape] | None" = None) -> "ModelGraph":
    """A model file's graph. `input_shapes` settles the sizes that an ONNX model leaves open, by input name."""
    return open_model(path).graph(input_shapes or {})


def parse_model(name: str, data: bytes | mmap.mmap) -> "Model":
    """As `open_model`, for a file's content."""
    match model_format(name, data[:HEAD_BYTES]):
        case "onnx":
            if find_spec("onnx") is None:
                raise InputError(f"Reading {name} needs the onnx package. {install_hint('onnx')}")
            from npuprof.parsers.models.onnx_model import read_onnx

            return read_onnx(name, data)
        case "tflite":
            from npuprof.parsers.models.tflite_model import read_tflite

            return read_tflite(name, data)  # type: ignore[arg-type]
        case "openvino":
            from npuprof.parsers.models.openvino_model import MAX_XML_BYTES, read_openvino

            return read_openvino(name, data[: MAX_XML_BYTES + 1])
        case "stored":
            from npuprof.parsers.models.stored import read_stored

            return read_stored(name, data[:])
    raise InputError(f"{name} is not an ONNX model, a TFLite model or the XML of an OpenVINO model.")
