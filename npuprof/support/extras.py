"""The packages behind npuprof's extras, and how to tell a user to get them."""

# As in pyproject.toml, which a test checks. They are named outright, since npuprof itself may have come from a wheel
# or a git URL, where no one command would install an extra.
REQUIREMENTS = {
    "mobilint": ("mobilint-qb-runtime>=1.4",),
    "onnx": ("onnx>=1.16",),
    "onnxruntime": ("onnx>=1.16", "onnxruntime>=1.20"),
    "openvino": ("openvino>=2026.4",),
    "qualcomm": ("onnx>=1.16", "onnxruntime>=1.20", "onnxruntime-qnn>=2.9"),
    "trinity": ("cffi>=1.17",),
    "tune": ("onnx>=1.16", "onnxruntime>=1.20", "onnxslim>=0.1.99"),
    "vela": ("ethos-u-vela>=5.2",),
    "dask": ("distributed>=2024.1",),
}


def install_hint(extra: str) -> str:
    """A sentence on how to install one of npuprof's extras."""
    # Double quotes keep the `>` from every shell, Windows' included.
    quoted = " ".join(f'"{requirement}"' for requirement in REQUIREMENTS[extra])
    return f"Install it with `pip install {quoted}`."
