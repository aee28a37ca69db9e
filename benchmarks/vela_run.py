"""`npuprof run` against Vela alone, on MobileNetV2 for Ethos-U65: whole processes, by the wall clock."""

import os
import subprocess
import sys
import tempfile

from benchmarks import ethos_models
from benchmarks.harness import Row, side_by_side
from npuprof.collectors.vela.settings import ARM_CONFIG, VelaSettings, arguments, completed

CHIP, GOAL = "ethos-u65-256", 1.4


def measure() -> list[Row]:
    model = next((path for path in ethos_models.tuned_on() if "mobilenet_v2" in path.name), None)
    if model is None:
        raise SystemExit("This benchmark needs MobileNetV2: set NPUPROF_CORPUS.")
    options = arguments(completed(VelaSettings(), CHIP), CHIP, ARM_CONFIG)
    # As when installed: Python keeps the bytecode of both sides, from a first run that is not timed.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:

        def run(module: str, *words: object) -> None:
            subprocess.run([sys.executable, "-m", module, *map(str, words)], capture_output=True, check=True, env=env)

        def ours() -> None:
            run("npuprof", "run", model, "--target", CHIP, "-o", tempfile.mkdtemp(dir=folder))

        def alone() -> None:
            run("ethosu.vela", model, *options, "--output-dir", tempfile.mkdtemp(dir=folder))

        side_by_side(ours, alone, repeats=1)
        pair = side_by_side(ours, alone, repeats=9)
    work = "`npuprof run` on MobileNetV2 for Ethos-U65, wall time"
    return [Row(work, "Vela alone", str(pair), f"{GOAL} times or less", pair.ratio <= GOAL)]
