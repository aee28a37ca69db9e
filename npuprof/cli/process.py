"""Making the process behave well in a shell: it starts quickly, outlives its reader, and stops when it is told to."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TextIO

# A pipe that was closed, a terminal that hung up, and no stream at all. Windows calls a closed pipe invalid.
_NOBODY_READS = (errno.EPIPE, errno.EIO, errno.EBADF, errno.EINVAL)


class _Output:
    """A stream that drops its text once nobody reads it, so that the command still ends with its own status."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        """Write the text, if anyone is still reading."""
        self._attempt(lambda: self._stream.write(text))
        return len(text)

    def flush(self) -> None:
        """Flush the stream, if anyone is still reading."""
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[[], object]) -> None:
        try:
            action()
        except OSError as error:
            # Python flushes once more as it exits, and a failure then would replace the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
            if error.errno not in _NOBODY_READS:
                raise


def start_quickly() -> None:
    """Turn off two things that a short command pays for and does not need."""
    # Collecting garbage among pandas' modules as they load would take a fifth of the time.
    gc.set_threshold(500_000)
    # numpy's threads spin as they start, and take a core from the vendor's tool. npuprof multiplies no matrices.
    # Unlike `os.environ`, `putenv` does not reach the runtimes and programs that npuprof starts and measures.
    os.putenv("OPENBLAS_NUM_THREADS", "1")


def quick_exit() -> Callable[[int], NoReturn]:
    """Returns a `sys.exit` that skips taking pandas' modules apart, which would be a twentieth of a short command.

    Threads still finish, and so do the exit handlers that are registered after this call.
    """
    status: int | None = None

    @atexit.register
    def leave() -> None:
        if status is not None:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    def exit_with(chosen: int) -> NoReturn:
        nonlocal status
        status = chosen
        sys.exit(status)

    return exit_with


def prepare_streams() -> None:
    """Standard output and standard error are UTF-8, and may be closed at any time."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115, PTH123
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="replace")
        setattr(sys, name, _Output(stream))


def stop_on_signals() -> None:
    """Being told to end, or losing the terminal, stops a command as Ctrl-C does, so that it tidies up."""
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) != signal.SIG_IGN:  # as it is under nohup
            signal.signal(number, _interrupt)


def _interrupt(number: int, _frame: object) -> None:
    if number != signal.SIGTERM:
        signal.signal(number, lambda *_: None)  # a terminal and its shell each send one, and tidying up must finish
    raise KeyboardInterrupt
