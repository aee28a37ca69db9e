"""`npuprof run` and `compare` on a real model, against a script that only drives the vendor's own profiler or compiler.

The scripts load, compile and run as npuprof does. They parse, analyse, save and print nothing.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import npuprof
from benchmarks.harness import Row, side_by_side

_OPENVINO = """
import sys
sys.modules["openvino_telemetry"] = sys.modules["openvino.tools.ovc"] = None
import numpy as np, openvino
compiled = openvino.Core().compile_model(sys.argv[1], "CPU", {"PERF_COUNT": "YES", "NUM_STREAMS": "1"})
request, image = compiled.create_infer_request(), np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
for _ in range(55):
    request.infer(image)
    request.get_profiling_info()
"""
_ONNX_RUNTIME = """
import sys, numpy as np, onnxruntime
image = np.random.default_rng(0).random((1, 3, 224, 224), np.float32)
for is_profiled, runs in ((True, int(sys.argv[2])), (False, 55)):
    options = onnxruntime.SessionOptions()
    options.enable_profiling = is_profiled
    session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
    for _ in range(runs):
        session.run(None, {session.get_inputs()[0].name: image})
    session.end_profiling()
    del session
"""
_QUALCOMM = """
import sys, numpy as np, onnxruntime, onnxruntime_qnn
from onnxruntime.quantization import quantize
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.optimized_model_filepath = "folded.onnx"
name = onnxruntime.InferenceSession(sys.argv[1], options).get_inputs()[0].name
feeds = iter([{name: np.random.default_rng(0).random((1, 3, 224, 224), np.float32)}])
class Calibration:
    def get_next(self):
        return next(feeds, None)
quantize("folded.onnx", "quantised.onnx", get_qnn_qdq_config("folded.onnx", Calibration()))
onnxruntime.register_execution_provider_library("QNNExecutionProvider", onnxruntime_qnn.get_library_path())
options = onnxruntime.SessionOptions()
devices = [one for one in onnxruntime.get_ep_devices() if one.ep_name == "QNNExecutionProvider"]
backend = {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "soc_model": sys.argv[2]}
options.add_provider_for_devices(devices, backend)
assert "QNNExecutionProvider" in onnxruntime.InferenceSession("quantised.onnx", options).get_providers()
"""
_CHIP = "sc8480xp"


def measure() -> list[Row]:
    """For each runtime, the whole command and the call in a Python that has imported npuprof; then `compare`."""
    from npuprof.collectors.onnxruntime.adapter.chips import SOC_MODELS
    from npuprof.collectors.onnxruntime.settings import Settings

    if not (model := Path(os.environ.get("NPUPROF_MODELS", ""), "resnet50.onnx").absolute()).is_file():
        raise SystemExit("This benchmark needs resnet50.onnx: set NPUPROF_MODELS.")
    cases = {
        "OpenVINO": ({"runtime": "openvino", "target": "cpu"}, _OPENVINO, ()),
        "ONNX Runtime": ({"runtime": "onnxruntime"}, _ONNX_RUNTIME, (Settings().profiled_runs + 5,)),
        "Qualcomm's compiler": ({"target": _CHIP}, _QUALCOMM, (SOC_MODELS[_CHIP],)),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:

        def python(*words: object) -> None:
            env = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
            subprocess.run([sys.executable, *map(str, words)], cwd=folder, env=env, capture_output=True, check=True)

        def command(name: str, *words: object) -> None:
            python("-m", "npuprof", name, model, *words)

        for name, (choice, script, arguments) in cases.items():
            options = [word for key, value in choice.items() for word in (f"--{key}", value)]
            bare, call = partial(python, "-c", script, model, *arguments), partial(npuprof.run, model, **choice)
            call()  # so that the CPU's peaks are known, and npuprof's modules loaded
            by_command, by_call = (side_by_side(ours, bare, 3) for ours in (partial(command, "run", *options), call))
            result = f"{by_command}; from Python, {by_call.ratio:.2f} times"
            rows.append(
                Row(f"`npuprof run` on ResNet-50 with {name}", "a script that only drives it", result, "", True)
            )

        targets = (_CHIP, "qcs9100", "cpu")
        pair = side_by_side(
            partial(command, "compare", *(word for target in targets for word in ("--target", target))),
            lambda: [command("run", "--target", target) for target in targets],
            3,
        )
    work = "`npuprof compare` of ResNet-50 on two Qualcomm chips and the CPU"
    return [*rows, Row(work, "`npuprof run` for each", str(pair), "", True)]
