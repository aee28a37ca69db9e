"""Each command on a small profile, against the floor: starting Python with the libraries that it cannot do without."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.harness import AS_THE_COMMAND_RUNS, ROOT, Row, side_by_side

CAPTURE = str(ROOT / "samples" / "captures" / "vela")
TABLES = "import click, pandas, pyarrow.parquet"
COMMANDS = {
    ("--help",): "import click",
    ("import", CAPTURE, "-o", "p", "--force"): TABLES,
    ("report", "p"): TABLES,
    ("export", "p", "-o", "t.pftrace", "--force"): TABLES,
    ("diff", "p", "p"): TABLES,
    ("report", "p", "--html"): f"{TABLES}, matplotlib.figure",
}


def measure() -> list[Row]:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    rows = []
    with tempfile.TemporaryDirectory() as folder:

        def python(*words: str) -> str:
            env = environment | {"PYTHONPATH": str(ROOT)}
            return subprocess.run(
                [sys.executable, *words], cwd=folder, env=env, capture_output=True, check=True, text=True
            ).stdout

        for words, floor in COMMANDS.items():
            pair = side_by_side(
                partial(python, "-m", "npuprof", *words), partial(python, "-c", AS_THE_COMMAND_RUNS + floor)
            )
            name = " ".join(word for word in words if word in (words[0], "--html"))
            rows.append(Row(f"`npuprof {name}`", f"`{floor}`", str(pair), "", True))
        loaded = python("-c", "import sys, npuprof.cli; print(*{'pandas', 'matplotlib'} & set(sys.modules))").strip()
    work = "`npuprof --help`, `import npuprof`"
    return [*rows, Row(work, "", f"{loaded or 'neither'} loaded", "pandas and matplotlib are not loaded", not loaded)]
