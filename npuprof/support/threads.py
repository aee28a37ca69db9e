"""Sharing work on large arrays among the cores. numpy and Arrow let go of the interpreter's lock while they work."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 8  # more would only wait for the memory
_FEWEST_ROWS = 100_000  # below this, starting threads costs more than it saves


def thread_count() -> int:
    """How many threads are worth starting."""
    return min(pa.cpu_count(), _MAX_THREADS)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], rows: int) -> list[Result]:
    """`work` of each item, in order. It is done on threads if the table that the items are parts of has many `rows`."""
    if rows < _FEWEST_ROWS or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(thread_count()) as threads:
        return list(threads.map(work, items))
