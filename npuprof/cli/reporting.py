"""`npuprof report` and `npuprof export`."""

import sys
from pathlib import Path
from typing import Any

import click

import npuprof
from npuprof.cli import options
from npuprof.errors import InputError
from npuprof.storage.ownership import PAGE, is_own_page
from npuprof.support.files import DEFAULT_FOLDER, new_file
from npuprof.support.progress import remark


@click.command()
@options.sources
@click.option(
    "--by", metavar="NAME", help="Group the layers by type, block, module, partition, precision, engine or bound."
)
@options.top(None, help="How many findings and rows to show.")
@options.html
@options.json
@options.output_file
@options.phase
@options.reading
@options.force
def report(
    sources: tuple[Path, ...],
    by: str | None,
    top: int | None,
    html: bool,
    json: bool,
    output: Path | None,
    phase: str | None,
    force: bool,
    **reading: Any,
) -> None:
    """Explain a profile, in the terminal, as HTML or as JSON.

    SOURCE is a saved profile, or vendor files or folders. With none, it is the newest profile in ./npuprof-out.
    """
    kind = output_kind(output, html=html, json=json)
    profile = npuprof.load(*sources, **reading)
    if phase is not None:
        profile = profile.phase(phase)
    if kind == "html":
        default = (profile.path or DEFAULT_FOLDER) / PAGE
        print(profile.to_html(output or default, force=force or (output is None and is_own_page(default))))
    elif kind == "json":
        from npuprof.reports.json_report import encode, report_data

        write_text(encode(report_data(profile.analysis, by)), output, force)
    else:
        from npuprof.reports.console import captured_text, make_console
        from npuprof.reports.terminal import print_report

        if output is None:
            print_report(profile.analysis, make_console(), by=by, top=top)
        else:
            text = captured_text(lambda console: print_report(profile.analysis, console, by=by, top=top))
            write_text(text + "\n", output, force)


@click.command()
@options.sources
@click.option("--output", "-o", required=True, type=Path, metavar="FILE", help="A .pftrace, .csv or .parquet file.")
@click.option(
    "--table",
    default="ops",
    show_default=True,
    metavar="NAME",
    help="ops, runs, layers, findings, traffic, tensors, memories, edges, spans or sensors.",
)
@options.phase
@options.reading
@options.force
def export(sources: tuple[Path, ...], output: Path, table: str, phase: str | None, force: bool, **reading: Any) -> None:
    """Write a Perfetto trace, or a table as CSV or Parquet.

    SOURCE is a saved profile, or vendor files or folders. With none, it is the newest profile in ./npuprof-out.
    """
    profile = npuprof.load(*sources, **reading)
    if phase is not None:
        profile = profile.phase(phase)
    remark(f"Wrote {profile.export(output, table, force=force)}")


def output_kind(output: Path | None, **flags: bool) -> str:
    """The one flag that is set, or else the kind that the output's extension names, or else "terminal"."""
    chosen = [kind for kind, is_set in flags.items() if is_set]
    if len(chosen) > 1:
        raise InputError(f"Choose one of {' and '.join(f'--{kind}' for kind in chosen)}.")
    extension = output.suffix.lower().lstrip(".") if output else ""
    by_extension = {"htm": "html", "md": "markdown"}.get(extension, extension)
    return chosen[0] if chosen else by_extension if by_extension in flags else "terminal"


def write_text(text: str, output: Path | None, force: bool) -> None:
    """Write to the file, or to standard output if there is none."""
    if output is None:
        sys.stdout.write(text)
    else:
        with new_file(output, force=force) as partial:
            partial.write_text(text, encoding="utf-8")
