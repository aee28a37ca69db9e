"""Running the user's command as their shell would: with its own input, output, signals and exit status."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from npuprof.collectors.host.workspace import Workspace, find_program
from npuprof.errors import CollectError, InputError
from npuprof.support.signals import noting_signals

MOST_LOG_BYTES = 32 * 2**20  # of each stream
_GRACE_S = 2  # for a program that was sent the same signal as npuprof to end
_DRAINING_S = 2  # a process that the program left behind may hold its output open for ever


@dataclass(frozen=True)
class Ended:
    """How a command ended."""

    status: int  # as a shell gives it: 128 plus the number of a signal
    was_interrupted: bool
    start_ns: int  # from 1970, as the journal's times are
    end_ns: int
    log: bytes  # the start of its standard output and then of its standard error, if they were wanted
    is_log_cut: bool


def run_command(command: Sequence[str], variables: Mapping[str, str], workspace: Workspace, *, keep_log: bool) -> Ended:
    """Wait for it to end, however long that takes. `variables` add to our own environment."""
    if (program := find_program(command[0])) is None:
        raise InputError(f"There is no program {command[0]!r}. Give the whole command, such as `python app.py`.")
    copiers = [_Copier(1), _Copier(2)] if keep_log else []
    streams = {name: copier.inlet for name, copier in zip(("stdout", "stderr"), copiers, strict=False)}
    # Windows would look beside our own Python before it looks on PATH.
    words = [str(program), *command[1:]] if sys.platform == "win32" else list(command)
    start_ns, counter_ns = time.time_ns(), time.perf_counter_ns()
    with noting_signals() as heard:  # whether to stop is for the program to decide
        try:
            process = subprocess.Popen(words, env={**os.environ, **variables}, close_fds=False, **streams)  # type: ignore[call-overload]
        except OSError as error:
            raise CollectError(f"Cannot start {command[0]}: {error.strerror}.") from error
        finally:
            for copier in copiers:
                os.close(copier.inlet)
        with workspace.watching(process.pid):
            status = _wait(process, heard)
        end_ns = start_ns + time.perf_counter_ns() - counter_ns
        for copier in copiers:
            copier.join(_DRAINING_S)
    log, is_cut = b"\n".join(copier.kept for copier in copiers), any(copier.is_cut for copier in copiers)
    return Ended(_as_exit_status(status), bool(heard) or status < 0, start_ns, end_ns, log, is_cut)


def _as_exit_status(status: int) -> int:
    """Windows gives a crash or Ctrl-C as a number of 32 bits, which Python can exit with only if it has a sign."""
    return 128 - status if status < 0 else status - 2**32 if status >= 2**31 else status


def _wait(process: "subprocess.Popen[bytes]", heard: list[tuple[int, float]]) -> int:
    """Pass on each signal that the program is unlikely to have had too."""
    ended = threading.Event()

    def pass_on() -> None:
        handled = 0
        while not ended.wait(0.05):
            for number, when_s in heard[handled:]:
                # A terminal sends Ctrl-C to both of us. Anyone else may have sent a signal to npuprof alone.
                is_shared = sys.platform == "win32" or (number == signal.SIGINT and _is_in_foreground())
                if not is_shared and not ended.wait(when_s + _GRACE_S - time.monotonic()):
                    process.send_signal(number)
                handled += 1

    threading.Thread(target=pass_on, daemon=True).start()
    try:
        return process.wait()
    finally:
        ended.set()


def _is_in_foreground() -> bool:
    for descriptor in range(3):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


class _Copier(threading.Thread):
    """Passes one of the program's streams on to ours, and keeps the start of it."""

    def __init__(self, destination: int) -> None:
        super().__init__(daemon=True)
        self.kept, self.is_cut, self._destination = bytearray(), False, destination
        self._outlet, self.inlet = _channel_like(destination)
        self.start()

    def run(self) -> None:
        """If our own reader goes away, the program finds its stream closed, as it would without npuprof."""
        with suppress(OSError):  # which is also how a terminal says that its last writer has gone
            while data := os.read(self._outlet, 2**16):
                room = MOST_LOG_BYTES - len(self.kept)
                self.kept += data[:room]
                self.is_cut |= len(data) > room
                while data:
                    data = data[os.write(self._destination, data) :]
        os.close(self._outlet)


def _channel_like(descriptor: int) -> tuple[int, int]:
    """A program that writes to a terminal must still find one, or it holds its output back."""
    if sys.platform == "win32" or not os.isatty(descriptor):
        return os.pipe()
    import termios
    import tty

    outlet, inlet = os.openpty()
    tty.setraw(inlet)
    termios.tcsetwinsize(inlet, termios.tcgetwinsize(descriptor))
    return outlet, inlet
