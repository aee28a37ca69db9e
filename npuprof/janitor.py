"""Ends child processes and removes a scratch folder once their owner is gone, even after `kill -9`.

Run as a script with the folder as its argument. It reads `+PID` and `-PID` lines until the owner's pipe closes.
"""

import contextlib
import os
import sys


def kill_tree(pid: int) -> None:
    """End a process that leads its own group, and everything that it started."""
    if sys.platform == "win32":
        import subprocess

        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, 9)


def _watch(folder: str) -> None:
    running: set[int] = set()
    for line in sys.stdin:
        (running.add if line[0] == "+" else running.discard)(int(line[1:]))
    for pid in running:
        kill_tree(pid)
    import shutil

    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watch(sys.argv[1])
