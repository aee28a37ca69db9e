"""`npuprof report --html`, against the least that any page of matplotlib charts costs; and how it grows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import npuprof
from benchmarks.harness import AS_THE_COMMAND_RUNS, ROOT, Row, side_by_side
from benchmarks.synthetic import serial_ops

# As many charts as the sample's page has.
BARE_CHARTS = """
import io, jinja2, pandas
from matplotlib.figure import Figure
for _ in range(9):
    figure = Figure()
    figure.subplots().plot([1, 2])
    figure.savefig(io.StringIO(), format="svg")
"""


def python(*words: object) -> None:
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True, cwd=ROOT)


def measure() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")

        def report(source: Path) -> None:
            python("-m", "npuprof", "report", source, "-o", page, "--force")

        sample = side_by_side(
            lambda: report(ROOT / "samples/captures/vela"), lambda: python("-c", AS_THE_COMMAND_RUNS + BARE_CHARTS)
        )
        large, tenth = (
            npuprof.from_frame(serial_ops(runs=1_000, layers=layers)).save(Path(folder, str(layers)))
            for layers in (5_000, 500)
        )
        growth = side_by_side(lambda: report(large), lambda: report(tenth), repeats=3)
        report(large)
        size_mb = page.stat().st_size / 1e6
    return [
        Row(
            "HTML report of the Vela sample",
            "importing pandas and saving nine one-line charts",
            str(sample),
            "1.5 times",
            sample.ratio <= 1.5,
        ),
        Row(
            "HTML report, 5,000 layers and 1,000 runs",
            "a tenth of the layers",
            f"{growth}, {size_mb:.1f} MB",
            "12 times, 5 MB",
            growth.ratio <= 12 and size_mb < 5,
        ),
    ]
