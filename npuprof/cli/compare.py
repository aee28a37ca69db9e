"""`npuprof compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.exceptions import Exit

import npuprof
from npuprof.cli import options
from npuprof.cli.reporting import output_kind, write_text
from npuprof.errors import InputError
from npuprof.storage.claiming import is_free
from npuprof.support.files import DEFAULT_FOLDER
from npuprof.support.progress import remark
from npuprof.support.signals import uninterrupted

if TYPE_CHECKING:
    from npuprof.api.compare import Compared


@click.command()
@click.argument("models", nargs=-1, required=True, type=Path, metavar="MODEL...")
@click.option(
    "--target",
    "targets",
    multiple=True,
    metavar="NAME|FILE",
    help="Repeat for each chip. Default: one of each family that works.",
)
@options.assignments("[TARGET:]KEY=VALUE", help="A setting for every target that has it, or for one.")
@options.flag("--quantize-all", help="Quantise a float model even for targets that can run it as it is.")
@click.option("--by", metavar="op_class|module|layer", help="What to set side by side in the terminal.")
@options.top(6, help="Rows in each table of the terminal report.")
@options.html
@options.json
@options.output_file
@click.option("--save", type=Path, metavar="DIR", help="Keep each target's profile in here.")
@options.repeating
@options.count("--parallel", help="Compilers to run at once. Default: one for each core.")
@options.force
def compare(
    models: tuple[Path, ...],
    targets: tuple[str, ...],
    by: str | None,
    top: int,
    html: bool,
    json: bool,
    output: Path | None,
    save: Path | None,
    force: bool,
    **profiling: Any,
) -> None:
    """Profile one model on several chips, side by side.

    MODEL... are files of one model, and any saved profiles to set beside it.
    The exit status is 2 only if no target gave an answer.
    """
    from npuprof.comparison.side_by_side import GROUPINGS

    kind = output_kind(output, html=html, json=json)
    # What can be refused is refused before the minutes of compiling.
    if by is not None and by not in GROUPINGS:
        raise InputError(f"--by takes {', '.join(GROUPINGS)}, not {by!r}.")
    _check_places(output, save, force)
    result = npuprof.compare(list(models), list(targets) or None, **profiling)
    try:
        _show(result, kind, output, top, by, force)
    finally:
        with uninterrupted():
            if save and result.save(save, force=force):
                remark(f"The profiles are in {save}")
    if not result.profiles:
        remark("npuprof: no target gave an answer.")
        raise Exit(2)


def _check_places(output: Path | None, save: Path | None, force: bool) -> None:
    if output and output.is_dir():
        raise InputError(f"{output} is a folder. Give the name of a file, or keep the profiles there with --save.")
    if save and save.exists() and not save.is_dir():
        raise InputError(f"{save} is a file, and --save takes a folder.")
    is_used = save and not all(map(is_free, save.glob("*")))
    taken = output if output and output.exists() else save if is_used else None
    if taken and not force:
        raise InputError(f"{taken} already exists. Choose another name, or overwrite it with --force.")


def _show(result: "Compared", kind: str, output: Path | None, top: int, by: str | None, force: bool) -> None:
    from npuprof.reports.compare import compare_document
    from npuprof.reports.console import make_console
    from npuprof.reports.json_report import encode
    from npuprof.storage.ownership import is_own_page

    if kind == "html":
        page = output or DEFAULT_FOLDER / "compare.html"
        print(result.to_html(page, force=force or (output is None and is_own_page(page))))
    elif kind == "json":
        write_text(encode(result.to_dict()), output, force)
    else:
        document = compare_document(result.chips, result.side_by_side, top, [by] if by else ())
        if output:
            write_text(document.to_text() + "\n", output, force)
        else:
            document.print(make_console())
