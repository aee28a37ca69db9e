"""Talking to the child process, with a deadline on every message."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any

from npuprof.collectors.trinity.messages import Plan
from npuprof.errors import CollectError, DeadlineError
from npuprof.workspace import ToolResult, Workspace, same_packages_env

_EXIT_WAIT_S = 5
_LOG_TAIL_BYTES = 4096


@dataclass(frozen=True)
class Child:
    process: subprocess.Popen[bytes]
    connection: Connection
    log: Path  # whatever the library prints
    timeout_s: float

    def send(self, message: object) -> None:
        with suppress(OSError):  # it has died, and `receive` will say how
            self.connection.send(message)

    def receive(self, during: str) -> Any:
        """The next message. One that is an error is raised."""
        try:
            if not self.connection.poll(self.timeout_s):
                raise DeadlineError(
                    f"libnpuhost gave no answer for {self.timeout_s:g} s while {during}, and was stopped."
                )
            message = self.connection.recv()
        except (EOFError, OSError):
            raise CollectError(f"While {during}, libnpuhost {self.ending() or 'ended its process'}") from None
        if isinstance(message, Exception):
            self.ending()  # let it release the device
            raise message
        return message

    def ending(self) -> str | None:
        """Wait for the process to end. None if it did so in good order."""
        try:
            status = self.process.wait(min(self.timeout_s, _EXIT_WAIT_S))
        except subprocess.TimeoutExpired:
            return "hung"
        with self.log.open("rb") as log:
            log.seek(max(self.log.stat().st_size - _LOG_TAIL_BYTES, 0))
            return ToolResult(status, b"", log.read()).ending if status else None


@contextmanager
def start_child(plan: Plan, workspace: Workspace) -> Iterator[Child]:
    ours, theirs = Pipe()
    log = workspace.path / "libnpuhost.log"
    command = [sys.executable, "-P", "-m", "npuprof.collectors.trinity.child", str(theirs.fileno())]
    options: dict[str, Any] = {
        "env": same_packages_env() | {"TMPDIR": str(workspace.path)},
        "pass_fds": [theirs.fileno()],
    }
    with (
        ours,
        theirs,
        log.open("wb") as output,
        workspace.start(command, stdout=output, stderr=output, **options) as process,
    ):
        theirs.close()
        child = Child(process, ours, log, plan.settings.timeout_s)
        child.send(plan)
        yield child
