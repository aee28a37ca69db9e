"""Builds an ONNX model with rknn-toolkit2, which prints its tables. Takes one argument: the request, as JSON.

This runs in the toolkit's own Python, which may be as old as 3.8 and has no npuprof.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any, NoReturn

_CALIBRATION_SEED = 0


def refuse(message: str) -> NoReturn:
    Path("refusal.txt").write_text(message, encoding="utf-8")
    sys.exit(1)


def input_shapes(inputs: list[Any], given: list[list[int]] | None, notes: list[str]) -> list[list[int]]:
    if given:
        if len(given) != len(inputs):
            names = ", ".join(port.name for port in inputs)
            refuse(f"The setting shapes has {len(given)} shapes, but the model's inputs are: {names}.")
        return given
    shapes = []
    for port in inputs:
        shape = [dim.dim_value for dim in port.type.tensor_type.shape.dim]
        if shape and shape[0] <= 0:
            shape[0] = 1
            notes.append(f"The batch size of {port.name} is not fixed; it was compiled as 1.")
        if min(shape, default=1) <= 0:
            refuse(f"The input {port.name} has no fixed shape. Give one with --set shapes=1x3x224x224.")
        shapes.append(shape)
    return shapes


def write_random_dataset(inputs: list[Any], shapes: list[list[int]]) -> str:
    """Calibration sets the scales, on which the estimate does not depend, so one random sample will do."""
    import numpy as np
    from onnx.helper import tensor_dtype_to_np_dtype

    random = np.random.default_rng(_CALIBRATION_SEED)
    names = [f"input{index}.npy" for index in range(len(inputs))]
    for index, port in enumerate(inputs):
        # Whole-number inputs are often indices, and come out as zeros, which are always in range.
        dtype = tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        np.save(names[index], random.random(shapes[index]).astype(dtype))
    Path("dataset.txt").write_text(" ".join(names) + "\n", encoding="utf-8")
    return "dataset.txt"


def main(request: dict[str, Any]) -> None:
    try:
        from rknn.api import RKNN
    except (ImportError, OSError) as error:
        hint = " Install setuptools<80 beside it." if "pkg_resources" in str(error) else ""
        refuse(f"rknn-toolkit2 does not load in {sys.executable}: {error}.{hint} {request['install_hint']}")
    import onnx

    try:
        graph = onnx.load(request["model"], format="protobuf", load_external_data=False).graph
    except Exception as error:
        refuse(f"{Path(request['model']).name} is damaged, or is not an ONNX model: {error}")
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [port for port in graph.input if port.name not in constants]
    notes: list[str] = []
    shapes = input_shapes(inputs, request["shapes"], notes)
    quantize = request["quantize"] and not any(node.op_type.endswith("uantizeLinear") for node in graph.node)
    dataset = write_random_dataset(inputs, shapes) if quantize else None
    Path("notes.json").write_text(json.dumps(notes), encoding="utf-8")

    sizes = {"inputs": [port.name for port in inputs], "input_size_list": shapes} if notes or request["shapes"] else {}
    toolkit = RKNN(verbose=True)
    failed = (
        toolkit.config(**request["config"])
        or toolkit.load_onnx(request["model"], **sizes)
        or toolkit.build(do_quantization=quantize, dataset=dataset)
    )
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
