"""The command line: a thin layer over the API. Commands import what they need when they run."""

import sys

import click

from npuprof import __version__
from npuprof.cli.capturing import import_, run
from npuprof.cli.compare import compare
from npuprof.cli.comparing import diff, summarize
from npuprof.cli.machine import doctor, targets
from npuprof.cli.process import prepare_streams, quick_exit, start_quickly, stop_on_signals
from npuprof.cli.reporting import export, report
from npuprof.cli.tune import tune
from npuprof.errors import NpuprofError
from npuprof.support.inputs import guarding
from npuprof.support.progress import remark


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are first needed, and not by the alphabet."""
        return list(self.commands)


@click.group(
    cls=_Commands,
    commands=[run, import_, report, export, diff, compare, tune, summarize, targets, doctor],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="npuprof %(version)s", help="Print the version.")
@click.option("--debug", is_flag=True, expose_value=False, help="Show a traceback on failure.")
def app() -> None:
    """Find out why a model is slow on an NPU. Start with `npuprof run MODEL`, then `npuprof report --html`."""


def main() -> None:
    """Exits with 0, with 1 for a failed gate, and with 2 for anything else."""
    words = sys.argv[1:]
    own = words[: words.index("--")] if "--" in words else words  # what follows is the user's own command
    debug = "--debug" in own
    words = [word for word in own if word != "--debug"] + words[len(own) :]
    prepare_streams()
    stop_on_signals()
    start_quickly()
    exit_with = quick_exit()
    exit_with(_exit_status(words, debug))


def _exit_status(words: list[str], debug: bool) -> int:
    # Invoked by hand: click's own loop would turn Ctrl-C into a status that means something else.
    try:
        try:
            with guarding(), app.make_context("npuprof", words) as context:
                app.invoke(context)
        finally:
            sys.stdout.flush()
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except (Exception, KeyboardInterrupt) as error:
        if debug:
            import traceback

            traceback.print_exc()
        elif isinstance(error, click.ClickException):  # a mistake in the arguments
            error.show()
        else:
            remark("\n".join([f"npuprof: {_message(error)}", *getattr(error, "__notes__", ())]))
        return 2
    return 0


def _message(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "interrupted."
    if isinstance(error, NpuprofError | OSError):
        return str(error)
    if isinstance(error, MemoryError):
        return "this machine ran out of memory. Give fewer runs or a smaller input, or use a larger machine."
    return f"unexpected {type(error).__name__}: {error}. This is a bug in npuprof; --debug shows where."
