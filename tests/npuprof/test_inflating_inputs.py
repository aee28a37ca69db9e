"""Small inputs that ask for huge work are refused, with the limit that they are past."""

import io
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import npuprof
from npuprof.errors import InputError
from npuprof.parsers.models import parse_model
from npuprof.parsers.records import parquet
from tests.support import SAMPLES


def test_functions_that_call_each_other_twice_count_as_the_nodes_that_they_make():
    helper = pytest.importorskip("onnx.helper")
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]

    def model(depth):
        bodies = [[helper.make_node("Relu", ["x"], ["y"])]]
        for level in range(depth):
            bodies.append([helper.make_node(f"f{level}", [a], [b], domain="own") for a, b in ("xt", "ty")])
        functions = [
            helper.make_function("own", f"f{at}", ["x"], ["y"], body, opsets) for at, body in enumerate(bodies)
        ]
        ports = ([helper.make_tensor_value_info(name, 1, [4])] for name in "xy")
        graph = helper.make_graph([helper.make_node(f"f{depth}", ["x"], ["y"], domain="own")], "g", *ports)
        return helper.make_model(graph, functions=functions, opset_imports=opsets).SerializeToString()

    assert len(parse_model("model.onnx", model(3)).graph({}).nodes) == 2**3
    with pytest.raises(InputError, match="over 1,000,000 nodes"):
        parse_model("model.onnx", model(20))


def test_parquet_is_limited_by_what_it_unpacks_to(tmp_path, monkeypatch):
    path, rows = tmp_path / "ops.parquet", np.zeros(20_000, np.int32)
    columns = {"name": "a", "cycles": " " * 60_000 + "1"}
    pq.write_table(pa.table({key: pa.DictionaryArray.from_arrays(rows, [text]) for key, text in columns.items()}), path)
    with pytest.raises(InputError, match="over 1 GiB of text"):
        npuprof.load(path)
    monkeypatch.setattr(parquet, "MAX_CELLS", 100)
    pq.write_table(pa.table({"name": ["a"], "cycles": [1], "extra": [[0] * 99]}), path)
    with pytest.raises(InputError, match="over 100 cells"):
        npuprof.load(path)


def test_runs_in_flight_are_limited():
    with pytest.raises(InputError, match="at most 1,024"):
        npuprof.run(SAMPLES / "model.xml", jobs=1025)


def test_inputs_that_claim_more_than_any_memory_are_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (10**17,)})
    with zipfile.ZipFile(tmp_path / "inputs.npz", "w") as archive:
        archive.writestr("arr_0.npy", header.getvalue())
    with pytest.raises(InputError, match="Cannot read the inputs"):
        npuprof.run(SAMPLES / "model.xml", inputs=[tmp_path / "inputs.npz"])
