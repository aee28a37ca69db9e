"""Putting off a request to stop, while stopping would lose work."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

_STOPPING = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]
Heard = list[tuple[int, float]]  # each signal's number, and when it came by `time.monotonic`


def noting_signals() -> AbstractContextManager[Heard]:
    """Within the block, a signal to stop is only added to the list."""
    return _noting([number for number in _STOPPING if signal.getsignal(number) not in (signal.SIG_IGN, None)])


@contextmanager
def uninterrupted() -> Iterator[Heard]:
    """Ctrl-C, or another signal to stop that Python handles, takes effect only when the block ends."""
    heard: Heard = []
    try:
        with _noting([number for number in _STOPPING if callable(signal.getsignal(number))]) as heard:
            yield heard
    finally:
        if heard:
            signal.raise_signal(heard[0][0])


@contextmanager
def _noting(numbers: list[int]) -> Iterator[Heard]:
    heard: Heard = []
    with ExitStack() as restoring:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            before = signal.signal(number, lambda number, _: heard.append((number, time.monotonic())))
            restoring.callback(signal.signal, number, before)
        yield heard
