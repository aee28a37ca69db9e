"""Notebooks, run in a real kernel."""

import re
import shutil
from importlib.util import find_spec

import pytest

from tests.support import SAMPLES

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")


def executed(notebook):
    """Each code cell's outputs, by its source."""
    nbclient.NotebookClient(notebook, timeout=600).execute()
    return {cell.source: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def shown(outputs, kind):
    return [output.data[kind] for output in outputs if kind in output.get("data", {})]


def printed(outputs):
    return "".join(output.get("text", "") for output in outputs)


@pytest.fixture(autouse=True)
def plain_kernel(monkeypatch, tmp_path):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))


def test_the_tour_goes_from_a_model_to_a_checked_fix(tmp_path):
    pytest.importorskip("ethosu.vela")
    if not find_spec("openvino"):
        pytest.skip("OpenVINO is not installed")
    for name in ("model.tflite", "model.xml", "model.bin"):
        shutil.copy(SAMPLES / name, tmp_path)
    cells = executed(nbformat.read(SAMPLES / "tour.ipynb", as_version=4))
    outputs = [output for own in cells.values() for output in own]
    assert "Bursts to DRAM are wasted: stem" in shown(outputs, "text/html")[0]
    assert all(len(shown(own, "image/png")) == (".plot." in source) for source, own in cells.items())
    assert int(re.search(r"after: (-\d+)%", printed(outputs))[1]) < -25
    assert re.search(r"\d [µm]s, measured", printed(outputs))
    assert "Warning" not in printed(outputs)
    assert (tmp_path / "npuprof-out" / "report.html").is_file()


def test_run_shows_progress_inside_a_running_event_loop_and_an_assigned_plot_shows_once():
    pytest.importorskip("openvino")
    run = f"""
import asyncio, npuprof
async def capture():
    assert asyncio.get_running_loop().is_running()
    return npuprof.run({str(SAMPLES / "model.xml")!r}, target="cpu", runs=3, warmup=1)
profile = await capture()
"""
    plot = "figure = profile.plot.runs()"
    cells = executed(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, (run, plot)))))
    assert "4/4" in printed(cells[run])
    assert len(shown(cells[plot], "image/png")) == 1
