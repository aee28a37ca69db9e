"""Timed runs through the asynchronous queue."""

import time
from collections.abc import Callable, Iterable

import numpy as np

from npuprof.collectors.openvino.inputs import Feed, port_name
from npuprof.collectors.openvino.messages import Note, Request, Run
from npuprof.collectors.openvino.runtime import explained, ov
from npuprof.collectors.openvino.tensors import npz_bytes, to_array


class Loop:
    """One load of the model. Each finished run is sent at once, with what `read` makes of its request."""

    def __init__(
        self, compiled: ov.CompiledModel, jobs: int, read: Callable[[ov.InferRequest], bytes], send: Callable
    ) -> None:
        self.compiled, self.finished = compiled, 0
        self._read, self._send = read, send
        self._cpu_time_ns = 0
        with explained("OpenVINO cannot allocate the requests"):
            self._queue = ov.AsyncInferQueue(compiled, jobs)
        self._has_state = bool(self._queue[0].query_state())
        self._queue.set_callback(self._on_finish)

    def run(self, runs: Iterable[tuple[int | None, Feed]]) -> None:
        """Takes each run's id and its inputs, and returns when all have finished."""
        self._cpu_time_ns = time.process_time_ns()
        with explained("The model failed while running", "If it needs particular values, give them with --input."):
            for run_id, feed in runs:
                self._queue.start_async(dict(enumerate(feed)), run_id)
            self._queue.wait_all()

    def counter_names(self) -> list[str]:
        return [counter.node_name for counter in self._queue[0].profiling_info]

    def check_outputs(self, request: Request) -> dict[str, bytes]:
        """After the first run: say if its outputs are not numbers, and return the files that were asked for."""
        tensors = zip(self.compiled.outputs, self._queue[0].output_tensors, strict=True)
        outputs = {port_name(port): to_array(tensor) for port, tensor in tensors}
        if bad := [name for name, array in outputs.items() if array.dtype.kind == "f" and np.isnan(array).any()]:
            self._send(Note(f"The output {bad[0]} holds NaN. Times can differ with inputs that the model expects."))
        return {"outputs.npz": npz_bytes(outputs)} if request.settings.save_outputs else {}

    def close(self) -> None:
        """The queue holds our callback, a cycle that Python cannot see and that would keep every load in memory."""
        del self._queue, self.compiled

    def _on_finish(self, request: ov.InferRequest, run_id: int | None) -> None:
        end_ns, cpu_time_ns = time.perf_counter_ns(), time.process_time_ns()
        duration_ns = round(request.latency * 1e6)
        self.finished += 1
        used_ns = cpu_time_ns - self._cpu_time_ns
        self._send(Run(run_id, end_ns - duration_ns, duration_ns, used_ns, self.finished, self._read(request)))
        if self._has_state:  # or each run would carry on from the last, and be longer
            request.reset_state()
        self._cpu_time_ns = time.process_time_ns()
