"""Starting the worker and listening to it."""

import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from npuprof.collectors.openvino.messages import Request
from npuprof.errors import CollectError, DeadlineError, NpuprofError
from npuprof.files import writing
from npuprof.workspace import ToolResult, Workspace, same_packages_env

REQUEST_FILE = "request.pickle"
_POLL_S = 0.02


class Worker:
    def __init__(self, process: subprocess.Popen[bytes], log: Path, timeout_s: float) -> None:
        self._process, self._log, self._timeout_s = process, log, timeout_s
        self._received: deque[Any] = deque()
        self._reader = threading.Thread(target=self._read, name="npuprof-openvino", daemon=True)
        self._reader.start()

    def proceed(self) -> None:
        """Let the worker start timing. It waits for this, so that our own work does not disturb it."""
        assert self._process.stdin
        with suppress(OSError):  # it has ended, and `messages` will say why
            os.write(self._process.stdin.fileno(), b"\n")

    def messages(self) -> Iterator[Any]:
        """Until the worker ends. Polling keeps Ctrl-C prompt on every system."""
        heard_s = time.monotonic()
        while self._reader.is_alive() or self._received:
            if self._received:
                if isinstance(message := self._received.popleft(), NpuprofError):
                    raise message
                yield message
                heard_s = time.monotonic()
            elif time.monotonic() - heard_s > self._timeout_s:
                raise DeadlineError(f"OpenVINO had made no progress for {self._timeout_s:g} s and was stopped.")
            else:
                self._reader.join(_POLL_S)
        if status := self._process.wait():
            raise CollectError(f"OpenVINO {ToolResult(status, b'', self._log.read_bytes()).ending}")

    def stop(self) -> list[Any]:
        """End the worker now, and return what it had sent that `messages` has not yet given."""
        self._process.kill()
        self._reader.join(1)
        return list(self._received)

    def _read(self) -> None:
        assert self._process.stdout
        with suppress(EOFError, pickle.UnpicklingError, OSError, ValueError):  # the end, or a message cut short by it
            while True:
                self._received.append(pickle.load(self._process.stdout))


@contextmanager
def started_worker(workspace: Workspace, request: Request | None, timeout_s: float) -> Iterator[Worker]:
    """With no request, the worker only describes the runtime."""
    log = workspace.path / "openvino.log"
    with writing(workspace.path), (workspace.path / REQUEST_FILE).open("wb") as file:
        pickle.dump(request, file)
    env = same_packages_env()
    command = [sys.executable, "-m", f"{__package__}.worker"]
    with (
        log.open("wb") as stderr,
        workspace.start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr, env=env) as process,
    ):
        worker = Worker(process, log, timeout_s)
        try:
            yield worker
        finally:
            worker.stop()  # its pipe cannot be closed while the reader waits on it
