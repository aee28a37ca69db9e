"""`npuprof tune`."""

import os
import sys
from pathlib import Path
from typing import Any

import click
from click.exceptions import Exit

from npuprof.cli import options
from npuprof.errors import InputError
from npuprof.support.progress import remark


@click.command()
@click.argument("model", type=Path)
@options.target
@options.runtime
@options.on
@options.assignments(help="A setting to keep fixed; see `npuprof targets NAME`.")
@options.inputs
@click.option(
    "--max-sram",
    metavar="SIZE",
    help="Pick the fastest that fits in this much fast memory, such as 256KiB. Default: the target's capacity.",
)
@click.option(
    "--max-latency", metavar="TIME", help="Pick the one that needs least memory and is this fast, such as 5ms."
)
@options.flag("--allow-lossy", help="Let a point be picked although it changes the outputs.")
@options.percent("--max-error", help="The same, but only if the outputs move by at most this much.")
@options.count("--in-flight", 1, help="Tune for throughput, with this many requests at once.")
@options.count("--captures", help="The most pairs of captures to confirm a gain. Default: 10.")
@options.flag("--other-npus", help="Try the NPU's other sizes too.")
@options.count("--jobs", help="Compiles at once. Default: one a core, up to 8.")
@options.flag("--all", "every_point", help="Show every point, not only the best ones.")
@options.flag("--html", help="Print the path of the page, in place of the report.")
@options.json
@options.output_folder
@options.force
def tune(
    model: Path, captures: int | None, every_point: bool, html: bool, json: bool, output: Path | None, **searching: Any
) -> None:
    """Try other settings and edits, and report what each buys.

    MODEL is a model, such as .onnx or .tflite, or a gxnpuc config. Each set of settings and edits that is tried is a
    "point", and point 0 is your own. The exit status is 1 if no point meets your limits.
    """
    from npuprof.api.tune import DEFAULT_PAIRS, tune
    from npuprof.reports.console import make_console
    from npuprof.reports.json_report import encode
    from npuprof.reports.tuning import tuning_document

    if html and json:
        raise InputError("Choose one of --html and --json. The output folder holds both.")
    tuning = tune(model, captures=DEFAULT_PAIRS if captures is None else captures, output=output or True, **searching)
    remark(f"Saved in {tuning.path}")
    if html:
        print(f"{tuning.path}{os.sep}tuning.html")
    elif json:
        sys.stdout.write(encode(tuning.to_dict()))
    else:
        tuning_document(tuning, every_point=every_point).print(make_console())
    if tuning.best is None:
        raise Exit(1)
