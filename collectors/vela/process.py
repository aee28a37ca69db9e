"""Starting Vela: in a new process for one compile, or as copies of a waiting one for many."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue

from npuprof.collectors.host.workspace import ToolResult, Workspace
from npuprof.errors import DeadlineError

# `python -m ethosu.vela`, less the garbage collections that its many imports and its exit set off.
VELA_COMMAND = (
    sys.executable,
    "-c",
    "import atexit, gc, runpy; gc.set_threshold(100_000); atexit.register(gc.freeze); "
    "runpy.run_module('ethosu.vela', run_name='__main__')",
)
# Vela imports numpy but has no use for its threads, which take time to start.
VELA_ENVIRONMENT = {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
_IDLE_SERVERS: dict[Path, "SimpleQueue[_Server]"] = {}  # by workspace
_SERVER = Path(__file__).with_name("server.py")


@cache
def vela_version() -> str:
    """The version that is installed."""
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("ethos-u-vela")
    except PackageNotFoundError:
        return "of unknown version"


def run_once(workspace: Workspace, words: Sequence[str], folder: Path, timeout_s: float) -> ToolResult:
    """Run Vela with these arguments in `folder`, in a process of its own."""
    command = [*VELA_COMMAND, *words]
    return workspace.run(
        command, name="Vela", timeout_s=timeout_s, cwd=folder, env=VELA_ENVIRONMENT, meanwhile=_prepare
    )


def _prepare() -> None:
    """Load what reads Vela's output while it is still being written, which saves a twentieth of a small `run`."""
    from npuprof.parsers import vela  # noqa: F401

    vela_version()


def run_warm(workspace: Workspace, words: Sequence[str], folder: Path, timeout_s: float) -> ToolResult:
    """The same as `run_once`, but Vela's start-up is paid once for each thread, and not for each compile."""
    if sys.platform != "linux":  # elsewhere a process that has loaded numpy cannot be forked, or not safely
        return run_once(workspace, words, folder, timeout_s)
    idle = _IDLE_SERVERS.setdefault(workspace.path, SimpleQueue())
    try:
        server = idle.get_nowait()
    except Empty:
        server = _Server(workspace)
        workspace.on_exit.callback(_IDLE_SERVERS.pop, workspace.path, None)
    result = server.run(words, folder, timeout_s)
    if result is None:  # an ordinary start will say what is wrong with this Vela
        return run_once(workspace, words, folder, timeout_s)
    idle.put(server)
    return result


class _Server:
    """A process that has imported Vela, and forks for each compile. It ends with its workspace."""

    def __init__(self, workspace: Workspace) -> None:
        self._ending, self._while_waiting = ExitStack(), workspace.while_waiting
        environment = {**os.environ, **workspace.temporary_variables, **VELA_ENVIRONMENT}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # With -P, the modules beside the server's file cannot hide those that Vela imports.
        started = workspace.start([sys.executable, "-P", _SERVER], bufsize=0, env=environment, **pipes)
        self._process = self._ending.enter_context(started)
        workspace.on_exit.callback(self._ending.close)

    def run(self, words: Sequence[str], folder: Path, timeout_s: float) -> ToolResult | None:
        """None if the server itself has died."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps({"folder": str(folder), "words": list(words)}).encode() + b"\n")
        self._while_waiting()
        if not select.select([self._process.stdout], [], [], timeout_s)[0]:
            self._ending.close()
            raise DeadlineError(f"Vela had not finished after {timeout_s:g} s and was stopped.")
        if not (status := self._process.stdout.readline()):
            self._ending.close()
            return None
        return ToolResult(int(status), *((folder / name).read_bytes() for name in ("stdout", "stderr")))
