import tempfile
from pathlib import Path

import npuprof
from tests.fuzz_cases import DATA
from tests.support import ROOT


def _files(folder):
    paths = [folder / "manifest.json", *sorted(folder.rglob("*.parquet"))]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def cases():
    """Saved profiles of the first format version, and of today's."""
    for folder in sorted((ROOT / "tests/npuprof/data/version-1-stacks").iterdir()):
        yield "profile", _files(folder)
    for paths in (["samples/captures/vela", "samples/model.tflite"], [f"{DATA}/onnxruntime/par_1.32.0.json"]):
        with tempfile.TemporaryDirectory() as folder:
            yield "profile", _files(npuprof.load(*(ROOT / path for path in paths)).save(Path(folder, "profile")))
