"""Ends child processes and removes a scratch folder once their owner is gone, even after `kill -9`.

Run as a script with the folder as its argument. Until the owner's pipe closes it reads lines:

    +PID   a tool has started, in a group of its own
    ~PID   the user's program has started
    -PID   either has ended
    !HEX   a pickled import path, and then a pickled function to call before the folder goes
"""

import contextlib
import os
import sys

# This script starts without site-packages, so a function of npuprof's needs a Python of its own.
_CALL = "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); pickle.load(sys.stdin.buffer)()"
_CALL_S = 300
_SIGTERM = 15


def kill_tree(pid: int) -> None:
    """End a process that leads its own group, and everything that it started."""
    if sys.platform == "win32":
        import subprocess

        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, 9)


def _watch(folder: str) -> None:
    signs: dict[int, str] = {}
    calls: list[str] = []
    for line in sys.stdin:
        if line[0] == "!":
            calls.append(line[1:])
        elif line[0] == "-":
            signs.pop(int(line[1:]), None)
        else:
            signs[int(line[1:])] = line[0]
    for pid, sign in signs.items():
        if sign == "+":
            kill_tree(pid)
        else:
            with contextlib.suppress(OSError):
                os.kill(pid, _SIGTERM)
    # Imported only now, so that starting costs the owner's tools next to nothing.
    import shutil
    import subprocess

    for call in calls:
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            subprocess.run([sys.executable, "-P", "-c", _CALL], input=bytes.fromhex(call), timeout=_CALL_S, check=False)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watch(sys.argv[1])
