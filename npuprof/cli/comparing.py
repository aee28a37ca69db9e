"""`npuprof diff` and `npuprof summarize`."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.exceptions import Exit

import npuprof
from npuprof.cli import options
from npuprof.cli.reporting import output_kind, write_text
from npuprof.errors import CollectError, InputError
from npuprof.support.files import DEFAULT_FOLDER, new_file
from npuprof.support.progress import remark

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from npuprof.api.diff import Diff


@click.command()
@click.argument("sides", nargs=-1, type=Path, metavar="BEFORE AFTER")
@click.option("--before", multiple=True, type=Path, metavar="PROFILE", help="In place of BEFORE. It may be repeated.")
@click.option("--after", multiple=True, type=Path, metavar="PROFILE", help="In place of AFTER. It may be repeated.")
@options.percent("--fail-above", help="Pass only if shown to be at most this much slower.")
@options.percent("--fail-memory-above", help="Pass only if fast memory grows by at most this much.")
@options.flag("--allow-inconclusive", help="Exit with 0 if only noise leaves the answer open.")
@options.percent("--drift", help="The standard deviation between captures on this machine.")
@options.html
@options.json
@options.flag("--markdown", help="Print Markdown, for a pull request.")
@options.output_file
@options.top(5, help="Rows in each table of the terminal report.")
@options.count("--captures", help="Captures of each model. Default: 5, or up to 40 until --fail-above is decided.")
@click.option("--phase", metavar="NAME", help="A language model's prefill, or decode (the default).")
@options.running
@options.reading
@options.force
def diff(
    sides: tuple[Path, ...],
    before: tuple[Path, ...],
    after: tuple[Path, ...],
    html: bool,
    json: bool,
    markdown: bool,
    output: Path | None,
    top: int,
    force: bool,
    **comparing: Any,
) -> None:
    """Show what changed, and gate on it.

    BEFORE and AFTER are each a profile, a folder of profiles, vendor files or a model.
    With a limit, the exit status is 0 for a pass, 1 for a regression and 2 if undecided.
    """
    kind = output_kind(output, html=html, json=json, markdown=markdown)
    given = [[path] for path in sides]
    if len(given) + bool(before) + bool(after) != 2:
        raise InputError(
            "Give BEFORE and AFTER. For several captures a side, give their folder, or repeat --before and --after."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "These profiles cannot gate")
        result = npuprof.diff(list(before) or given[0], list(after) or given[-1], **comparing)
    _show_diff(result, kind, output, top, force)
    if result.status == 2:
        reason = next(check.reason for check in result.gate.checks if check.outcome == "undecided")
        remark(f"npuprof: the gate is undecided. {reason}")
    elif result.status == 1 and (output or kind == "html"):  # or a CI job's log would not say why it failed
        from npuprof.reports.diff import diff_document

        remark(f"npuprof: the gate failed. {diff_document(result.gate, top).title}.")
    raise Exit(result.status)


def _show_diff(result: "Diff", kind: str, output: Path | None, top: int, force: bool) -> None:
    from npuprof.reports.console import make_console
    from npuprof.reports.diff import diff_document
    from npuprof.reports.json_report import encode
    from npuprof.storage.ownership import is_own_page

    if kind == "html":
        page = output or DEFAULT_FOLDER / "diff.html"
        print(result.to_html(page, force=force or (output is None and is_own_page(page))))
    elif kind != "terminal":
        write_text(result.to_markdown() if kind == "markdown" else encode(result.to_dict()), output, force)
    elif output:
        write_text(diff_document(result.gate, top).to_text() + "\n", output, force)
    else:
        diff_document(result.gate, top).print(make_console())


@click.command()
@click.argument("profiles", nargs=-1, type=Path, metavar="[PROFILE]...")
@click.option("--output", "-o", type=Path, metavar="FILE", help="Write all columns as .csv or .parquet.")
@options.json
@click.option("--plot", type=Path, metavar="FILE", help="Draw the trend as .png, .svg or .pdf.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@options.force
def summarize(
    profiles: tuple[Path, ...], output: Path | None, json: bool, plot: Path | None, scheduler: str | None, force: bool
) -> None:
    """List profiles, one to a row, and plot their trend.

    A PROFILE may also be a folder of profiles. With none, it is ./npuprof-out.
    """
    from npuprof.reports.console import make_console
    from npuprof.reports.history import history_document, plot_trend
    from npuprof.reports.json_report import encode, records
    from npuprof.reports.tables import WRITERS

    for path, suffixes in ((output, WRITERS), (plot, (".png", ".svg", ".pdf"))):
        if path and path.suffix.lower() not in suffixes:
            raise InputError(f"Cannot tell what to write to {path}. Use {' or '.join(suffixes)}.")
    with ExitStack() as stack:
        executor = _dask_executor(scheduler, stack) if scheduler else None
        summary = npuprof.summarize(list(profiles) or DEFAULT_FOLDER, executor)
    if output:
        with new_file(output, force=force) as partial:
            WRITERS[output.suffix.lower()](summary, partial)
    if plot:
        with new_file(plot, force=force) as partial:
            plot_trend(summary).savefig(partial, format=plot.suffix.lower()[1:], dpi=150)
    if json:
        print(encode({"version": 1, "profiles": records(summary), "skipped": summary.attrs["skipped"]}), end="")
    else:
        history_document(summary).print(make_console())


def _dask_executor(address: str, stack: ExitStack) -> "Executor":
    from npuprof.collectors.base import require

    require("distributed", "Dask", "dask")
    from distributed import Client

    try:
        client = stack.enter_context(Client(address, timeout=10))
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise CollectError(f"Cannot use the Dask scheduler at {address}: {error}") from error
    return client.get_executor(pure=False)
