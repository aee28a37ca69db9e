"""`npuprof run -- COMMAND`."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from click.exceptions import Exit

from npuprof.support.progress import remark


def is_program(words: Sequence[str], target: str | None, runtime: str | None) -> bool:
    """Whether the words are a command to record, and not a model or a command for a collector that wraps its own."""
    follows_dashes = sys.argv[-len(words) - 1 :][:1] == ["--"]
    if len(words) == 1 and not follows_dashes:
        return False
    from npuprof.api.command import has_own_wrapper
    from npuprof.api.run import recognising_collector

    first = Path(words[0])
    is_model = first.exists() and (recognising_collector(first) or not (follows_dashes or shutil.which(words[0])))
    return not is_model and not has_own_wrapper(target, runtime)


def run_program(command: Sequence[str], *, unused: Sequence[str] = (), **options: Any) -> NoReturn:
    """Exit with the program's own status. Standard output is the program's too, so the report goes to the other."""
    from npuprof.api.command import record_command
    from npuprof.reports.console import make_console
    from npuprof.reports.terminal import print_report

    if unused:
        remark(f"Not used: {', '.join(unused)}. Your program chooses its own inputs and calls.")
    recording = record_command(command, **options)
    console = make_console(sys.stderr)
    told = len(recording.notes)
    with recording.keeping_errors():
        console.print()
        recording.document.print(console)
        if recording.profiles:
            console.print()
            print_report(recording.busiest.analysis, console)
    for note in recording.notes[told:]:
        remark(note)
    for profile in recording.profiles:
        if profile.path:
            remark(f"Saved in {profile.path}" + f" ({profile.model})" * (len(recording.profiles) > 1))
    if recording.exit_status:
        remark(f"The program ended with status {recording.exit_status}.")
    raise Exit(recording.exit_status or 0)
