from tests.fuzz_cases import DATA, read_set
from tests.parsers.test_qnn_files import SPLIT, device_profile


def cases():
    for pattern in ("par_1.32.0.json", "qdq_1.32.0.json", "det_1.24.1.json", "hardmax_p*"):
        yield "onnxruntime", read_set(f"{DATA}/onnxruntime/{pattern}")
    for profile, model in (("cnn_1.16.3.json", "cnn.onnx"), ("qdq_1.32.0.json", "cnn_qdq.onnx"), ("det_*", "det.onnx")):
        yield "onnxruntime", read_set(f"{DATA}/onnxruntime/{profile}", f"{DATA}/onnxruntime/{model}")
    yield "onnxruntime", [device_profile().encode(), SPLIT.encode()]
