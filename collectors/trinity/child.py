"""The process that holds libnpuhost, so that a hang or a crash in it costs no finished run."""

import os
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from typing import Any

from npuprof.collectors.trinity.engine import Engine, describe
from npuprof.collectors.trinity.messages import RETAINED_RUNS, Finished, Plan, ProfilingOffError, Ready
from npuprof.collectors.trinity.profiles import DriverProfiles, LibraryProfiles, first_profile
from npuprof.errors import CollectError


class _Runner:
    """Keeps `jobs` runs in flight, and reads each one's profile as it completes."""

    def __init__(self, plan: Plan, engine: Engine, inputs: Sequence[Any], send: Callable[[object], None]) -> None:
        self._plan, self._engine, self._inputs, self._send = plan, engine, inputs, send
        self._in_flight: dict[int, tuple[int, int]] = {}  # a run's id and start, by its index, oldest first
        self._ids: set[int] = set()
        self._origin_ns = engine.lib.npuprof_now_ns()
        self._profiles: LibraryProfiles | DriverProfiles | None = None

    def run(self) -> None:
        """After a failure nothing more is started, and the runs in flight are still collected."""
        failure: CollectError | None = None
        while self._in_flight or (failure is None and len(self._ids) < self._plan.runs):
            try:
                if failure is None and self._has_room():
                    self._start()
                else:
                    self._finish()
            except CollectError as error:
                failure = failure or error
        if failure:
            raise failure

    def _has_room(self) -> bool:
        started = len(self._ids)
        # Starting a run evicts the driver's oldest, which must not be one whose profile is still unread.
        retained = started - next(iter(self._in_flight), started) < RETAINED_RUNS
        # The first run goes alone: it shows where profiles come from.
        jobs = self._plan.jobs if self._profiles else 1
        return started < self._plan.runs and len(self._in_flight) < jobs and retained

    def _start(self) -> None:
        index = len(self._ids)
        run_id, start_ns = self._engine.start(index, self._inputs[index % len(self._inputs)])
        if run_id in self._ids:
            raise CollectError(f"libnpuhost gave the id {run_id} to two runs, so their profiles cannot be told apart.")
        self._ids.add(run_id)
        self._in_flight[index] = run_id, start_ns

    def _finish(self) -> None:
        index, status, end_ns = self._engine.wait()
        if index not in self._in_flight:  # a callback for a run that was refused, or a second one
            return
        run_id, start_ns = self._in_flight.pop(index)
        outcome = describe(status) if status < 0 else "ok"
        run = Finished(index, run_id, start_ns - self._origin_ns, end_ns - start_ns, status=outcome)
        if status >= 0 and self._profiles:
            run = self._profiles.fill(run)
        elif status >= 0:
            self._profiles, run = first_profile(self._engine, self._plan.settings, run)
            self._send(self._profiles.source)
        if self._profiles:
            self._send(run)
        self._engine.release(run_id)
        if run.status != "ok":
            raise CollectError(f"Run {run_id} failed: {run.status}. The kernel log (dmesg) may say why.")


def _serve(connection: Connection) -> None:
    plan: Plan = connection.recv()
    engine = None
    try:
        engine = Engine(plan)
        connection.send(Ready(engine.input_bytes))
        inputs = [engine.inputs(contents) for contents in connection.recv()]
        _Runner(plan, engine, inputs, connection.send).run()
    except (CollectError, ProfilingOffError) as error:
        connection.send(error)
    if engine:
        engine.close()


if __name__ == "__main__":
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)  # or a program that the library starts would hide our end
    _serve(Connection(descriptor))
    os._exit(0)  # the library's threads may still be alive
