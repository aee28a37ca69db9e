"""A scratch folder and the vendor tools that run in it. Neither outlives its owner."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from npuprof.collectors.host import janitor
from npuprof.errors import CollectError, DeadlineError
from npuprof.storage.claiming import clear_away
from npuprof.support.progress import remark
from npuprof.support.units import format_bytes

Command = Sequence[str | os.PathLike[str]]
_FULL_BYTES = 2**20
_LOW_BYTES = 64 * 2**20  # a tool that fails may first delete the large file that did not fit

# A group of its own lets us end a tool's children too, and keeps the terminal's Ctrl-C for us to handle.
_OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    _OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    _OWN_GROUP = {"start_new_session": True}


@dataclass(frozen=True)
class ToolResult:
    """How a vendor's tool ended, and what it printed."""

    status: int  # negative for a signal
    stdout: bytes
    stderr: bytes

    @property
    def ending(self) -> str:
        """How it ended, with its last line of complaint, for an error message."""
        how = f"crashed with signal {-self.status}" if self.status < 0 else f"exited with status {self.status}"
        lines = (self.stderr.strip() or self.stdout.strip()).decode(errors="replace").splitlines()
        return f"{how}: {lines[-1].strip()[:500]}" if lines else how


def find_program(name: str) -> Path | None:
    """A program, by its path or on PATH. Links are not resolved, since an environment's Python is a link to another."""
    found = shutil.which(Path(name).expanduser() if name.startswith("~") else name)
    return Path(found).absolute() if found else None


class Workspace:
    """Use as a context manager. Threads may share one."""

    def __init__(self, while_waiting: Callable[[], object] = lambda: None) -> None:
        """`while_waiting` is work of npuprof's own that is best done while a vendor's tool keeps it waiting."""
        self.while_waiting = while_waiting

    def __enter__(self) -> "Workspace":
        self.path = Path(tempfile.mkdtemp(prefix="npuprof-"))
        self._running: set[int] = set()
        self.on_exit = ExitStack()  # for a tool that outlives one call
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, self.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            **_OWN_GROUP,
        )
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._explain_full_disk(error)
        for pid in self._running.copy():
            janitor.kill_tree(pid)
        try:
            self.on_exit.close()
        finally:
            shutil.rmtree(self.path, ignore_errors=True)
            self._janitor.kill()
            self._janitor.communicate()

    @property
    def temporary_variables(self) -> dict[str, str]:
        """The environment variables that make a tool put its temporary files in the scratch folder."""
        return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.path))

    @contextmanager
    def start(self, command: Command, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
        """Start a process, by default in the scratch folder, and end it and its children on leaving."""
        defaults: dict[str, Any] = {"cwd": self.path, "stdin": subprocess.DEVNULL}
        try:
            process = subprocess.Popen(command, **(defaults | options), **_OWN_GROUP)
        except OSError as error:
            raise CollectError(f"Cannot start {command[0]}: {error.strerror}.") from error
        with process:
            try:
                self._running.add(process.pid)
                self._tell_janitor(f"+{process.pid}")
                yield process
            finally:
                janitor.kill_tree(process.pid)
                self._running.discard(process.pid)
                self._tell_janitor(f"-{process.pid}")

    def run(
        self,
        command: Command,
        *,
        name: str,
        timeout_s: float,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        meanwhile: Callable[[], object] = lambda: None,
    ) -> ToolResult:
        """Run a tool to its end, whatever its status. `env` adds to ours, and `meanwhile` is called while it runs."""
        deadline = time.monotonic() + timeout_s
        options = {"cwd": cwd or self.path, "env": {**os.environ, **self.temporary_variables, **(env or {})}}
        # Files, not pipes: a chatty tool must not block while npuprof is busy.
        with tempfile.TemporaryFile(dir=self.path) as stdout, tempfile.TemporaryFile(dir=self.path) as stderr:
            with self.start(command, stdout=stdout, stderr=stderr, **options) as process:
                self.while_waiting()
                meanwhile()
                while process.poll() is None:
                    if time.monotonic() > deadline:
                        raise DeadlineError(f"{name} had not finished after {timeout_s:g} s and was stopped.")
                    time.sleep(0.003)
            stdout.seek(0)
            stderr.seek(0)
            return ToolResult(process.returncode, stdout.read(), stderr.read())

    def tidy_if_killed(self, profile_folder: Path) -> None:
        """Have half-written files removed from this folder if npuprof is killed."""
        self.if_killed(partial(clear_away, profile_folder.absolute()))

    def if_killed(self, call: Callable[[], object]) -> None:
        """If this process dies, have another make the call before the scratch folder goes. It must pickle."""
        self._tell_janitor(f"!{(pickle.dumps(sys.path) + pickle.dumps(call)).hex()}")

    @contextmanager
    def watching(self, pid: int) -> Iterator[None]:
        """If this process dies within the block, that one is asked to end. It is the user's, so it is not forced to."""
        self._tell_janitor(f"~{pid}")
        try:
            yield
        finally:
            self._tell_janitor(f"-{pid}")

    def _explain_full_disk(self, error: BaseException | None) -> None:
        """Tools seldom say that this is why they failed, and some leave a file cut short and go on."""
        with suppress(OSError):
            free_bytes = shutil.disk_usage(self.path).free
            sentence = (
                f"The temporary folder {self.path.parent} has only {format_bytes(free_bytes)} free, which may be too "
                "little. Free some space, or set TMPDIR to a folder on another disk."
            )
            if not isinstance(error, Exception):
                if free_bytes < _FULL_BYTES:
                    remark(sentence)
            elif free_bytes < _LOW_BYTES and sentence not in getattr(error, "__notes__", ()):
                error.add_note(sentence)

    def _tell_janitor(self, line: str) -> None:
        assert self._janitor.stdin
        with suppress(OSError, ValueError):  # it has already gone, and so has the workspace
            self._janitor.stdin.write(f"{line}\n".encode())
