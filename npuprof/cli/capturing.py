"""`npuprof run` and `npuprof import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import npuprof
from npuprof.cli import options, program
from npuprof.support.progress import remark

if TYPE_CHECKING:
    from npuprof.profile import Profile


@click.command()
@click.argument("model", nargs=-1, required=True, metavar="MODEL")
@options.output_folder
@options.chip
@options.running
@options.flag("--resident", help="Keep tensors on the device; short for --set resident=true.")
@options.flag("--prepare", help="Profile a copy, converted and quantised for the target. For timing only.")
@options.force
def run(
    model: tuple[str, ...],
    output: Path | None,
    runs: int,
    jobs: int,
    inputs: tuple[Path, ...],
    resident: bool,
    prepare: bool,
    **shared: Any,
) -> None:
    """Profile a model, save the profile and print the summary.

    MODEL is a model file. To profile your own program, give `-- COMMAND` in its place.
    """
    words = list(model)
    if program.is_program(words, shared["target"], shared["runtime"]):
        given = {"--runs": runs != 50, "--jobs": jobs != 1, "--input": inputs, "--resident": resident}
        given["--prepare"] = prepare
        unused = [option for option, is_given in given.items() if is_given]
        program.run_program(words, unused=unused, output=output or True, **shared)
    if resident:
        shared["settings"]["resident"] = "true"
    chosen = words[0] if len(words) == 1 else words
    _show(npuprof.run(chosen, runs=runs, jobs=jobs, inputs=inputs, prepare=prepare, output=output or True, **shared))


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=Path, metavar="FILE...")
@options.output_folder
@options.reading
@options.force
def import_(files: tuple[Path, ...], output: Path | None, force: bool, **reading: Any) -> None:
    """Read vendor files, save the profile and print the summary.

    A FILE may also be a folder of vendor files, or - for standard input.
    """
    profile = npuprof.load(*files, **reading)
    profile.save(output, force=force)
    _show(profile)


def _show(profile: "Profile") -> None:
    from npuprof.reports.console import make_console
    from npuprof.reports.terminal import print_report

    remark(f"Saved in {profile.path}")
    print_report(profile.analysis, make_console())
