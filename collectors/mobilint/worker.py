"""Runs a model under qb Runtime's tracer, in a process of its own: the runtime may crash, hang, or log to stdout.

Run as a script in a scratch folder that holds `job.json`. It reports in `journal`, a JSON array a line.
"""

import json
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import qbruntime

WINDOW_US = 500_000  # the tracer writes only when it stops, so this much is all that a crash can cost
MAX_FAILURES_IN_A_ROW = 10
BASELINE_RUNS = 20
_NUMPY_TYPES = {"Float32": np.float32, "Float16": np.float16, "Int8": np.int8, "Uint8": np.uint8}
_NO_DEVICE = ("Acc_DeviceNotFound", "Driver_NotInitialized")

Arrays = list[np.ndarray]
# Takes a run's id and starts it. Returns what to call to wait for its end.
Submit = Callable[[int], Callable[[], object]]


class Refusal(Exception):
    """A message for the user."""


def now_us() -> int:
    return time.perf_counter_ns() // 1000  # the tracer's clock


def status_of(error: Exception) -> str:
    return str(error).partition("\n")[0].removesuffix(" occurred.") or type(error).__name__


class Session:
    def __init__(self, job: dict[str, Any], tell: Callable[..., None]) -> None:
        self.job, self.tell = job, tell
        self.good_runs = self.failures_in_a_row = self.windows = 0
        self.latencies_us: list[int] = []
        self.busy_us = 0
        self.device_name = ""

    def profile(self) -> None:
        self.accelerator = self._open_device()
        self.device_name = getattr(self.accelerator, "get_device_name", str)()  # release 1.0 has none
        self.tell("device", self.device_name, qbruntime.__version__.lstrip("v"))
        if self.job["resident"]:
            return self._profile_resident()
        try:
            if not self.job["blocking"]:
                return self._profile_async()
        except qbruntime.QbRuntimeError as error:
            if self.good_runs:
                raise
            refusal = (
                f"infer_async refused this model ({status_of(error)}), so it ran in blocking calls, one at a time."
            )
            self.tell("note", refusal)
        with self._launched(is_async=False) as (model, inputs):
            self._run_all(lambda run_id: lambda: model.infer(inputs[run_id % len(inputs)]), 1)

    def _open_device(self) -> Any:
        name, number = self.job["device"], self.job["device_number"]
        try:
            if hasattr(qbruntime.Accelerator, "get_device_name"):
                return qbruntime.Accelerator(name, number)
            return qbruntime.Accelerator(number)  # release 1.0 knows devices only by number
        except qbruntime.QbRuntimeError as error:
            if status_of(error) in _NO_DEVICE:
                raise Refusal(
                    f"No Mobilint NPU was found ({status_of(error)}). Check the card and its driver with "
                    "`mobilint-cli status`. A trace from another machine opens with `npuprof import`."
                ) from error
            raise Refusal(
                f"Cannot open the device {name} {number} ({status_of(error)}). "
                "Choose one with --set device=NAME and --set device_number=N; `npuprof doctor` lists them."
            ) from error

    @contextmanager
    def _launched(self, *, is_async: bool) -> Iterator[tuple[Any, list[Arrays]]]:
        config = self._config()
        config.set_async_pipeline_enabled(is_async)
        model = qbruntime.Model(self.job["model"], config)
        try:
            inputs = self._inputs(model)
            model.launch(self.accelerator)
            yield model, inputs
        except ValueError as error:
            raise Refusal(
                f"The inputs do not fit the model ({str(error).rstrip('.')}). "
                f"It takes {model.get_model_input_shape()}, in that order, as HWC or CHW."
            ) from error
        finally:
            with suppress(qbruntime.QbRuntimeError):
                model.dispose()

    def _config(self) -> Any:
        config, mode, count = qbruntime.ModelConfig(), self.job["core_mode"], self.job["cores"]
        clusters = [qbruntime.Cluster.Cluster0, qbruntime.Cluster.Cluster1]
        cores = [qbruntime.CoreId(cluster, qbruntime.Core[f"Core{n}"]) for cluster in clusters for n in range(4)]
        arguments: dict[str, dict[str, Any]] = {
            "single": {"core_ids": cores[: count or (1 if "regulus" in self.device_name else 8)]},
            **dict.fromkeys(("multi", "global4"), {"clusters": clusters[: (count or 8) // 4]}),  # noqa: RUF024
            "global8": {},
        }
        if mode != "auto" and not getattr(config, f"set_{mode}_core_mode")(**arguments[mode]):
            raise Refusal(f"The runtime refuses core_mode={mode} with these cores.")
        return config

    def _inputs(self, model: Any) -> list[Arrays]:
        shapes = model.get_model_input_shape()
        dtype: Any = np.float32
        if hasattr(model, "get_model_input_data_type"):  # release 1.0 has none
            dtype = _NUMPY_TYPES.get(model.get_model_input_data_type().name, np.float32)
        if not self.job["inputs"]:
            if any(size < 0 for shape in shapes for size in shape):
                self.tell("note", "Inputs of variable length are at their shortest. Give real ones with --input.")
            scale, random = 1 if np.issubdtype(dtype, np.floating) else 127, np.random.default_rng(0)
            return [[(random.random([abs(size) for size in shape]) * scale).astype(dtype) for shape in shapes]]
        sets = []
        for path in self.job["inputs"]:
            with np.load(path) as archive:
                arrays = list(archive.values())
            if len(arrays) != len(shapes):
                raise Refusal(f"The model takes {len(shapes)} arrays, of shapes {shapes}; an input has {len(arrays)}.")
            # The runtime also takes data that is already quantised, whatever the model's own type.
            sets.append([np.ascontiguousarray(a, None if a.dtype == np.int8 else dtype) for a in arrays])
        return sets

    def _profile_async(self) -> None:
        with self._launched(is_async=True) as (model, inputs):

            def submit(run_id: int) -> Callable[[], object]:
                future = model.infer_async(inputs[run_id % len(inputs)])

                def finish() -> object:
                    while not future.wait_for(200):  # get() alone would be deaf to a request to stop
                        pass
                    return future.get()

                return finish

            self._run_all(submit, self.job["jobs"])

    def _profile_resident(self) -> None:
        if not hasattr(qbruntime, "NPUData"):
            raise Refusal(f"--resident needs NPUData, which qb Runtime {qbruntime.__version__} lacks. Upgrade it.")
        with self._launched(is_async=False) as (model, inputs):
            try:
                resident = [self._uploaded(model, arrays) for arrays in inputs]
                outputs = [
                    model.acquire_output_npu_data([abs(size) for size in shape], index, upload=True)
                    for index, shape in enumerate(model.get_model_output_shape())
                ]
                self._run_all(lambda run_id: lambda: model.infer_npu_data(resident[run_id % len(inputs)], outputs), 1)
            except qbruntime.QbRuntimeError as error:
                raise Refusal(
                    f"The model does not run on NPUData ({status_of(error)}), which needs an MXQ of version 7 or "
                    "later, with one NPU part and nothing on the CPU. Leave out --resident."
                ) from error
            self._compare_with_host_tensors(model, inputs)

    def _uploaded(self, model: Any, arrays: Arrays) -> list[Any]:
        tensors = []
        for index, (array, shape) in enumerate(zip(arrays, model.get_model_input_shape(), strict=True)):
            if array.ndim >= 3 and array.shape[-1] != shape[-1] == array.shape[-3]:
                array = np.moveaxis(array, -3, -1)
            quantised = {"dtype": qbruntime.DataType.Int8} if array.dtype == np.int8 else {}
            tensors.append(model.acquire_input_npu_data(list(array.shape), index, **quantised))
            tensors[-1][...] = array
            tensors[-1].launch(self.accelerator)
        return tensors

    def _compare_with_host_tensors(self, model: Any, inputs: list[Arrays]) -> None:
        times_us = []
        with self._traced("baseline.json"):  # so that both sides pay for the tracer
            for call in range(1 + min(self.job["runs"], BASELINE_RUNS)):
                start_us = now_us()
                model.infer(inputs[call % len(inputs)])
                times_us.append(now_us() - start_us)
                self.tell("alive")
        if self.latencies_us:
            self.tell("baseline", median(self.latencies_us), median(times_us[1:]), len(times_us) - 1)

    @contextmanager
    def _traced(self, name: str) -> Iterator[None]:
        if not qbruntime.start_tracing_events(name):
            raise Refusal("The runtime's tracer would not start. Check that the temporary folder can be written to.")
        try:
            yield
        finally:
            qbruntime.stop_tracing_events()
            self.tell("trace", name)

    def _run_all(self, submit: Submit, jobs: int) -> None:
        warmup = self.job["warmup"]
        for waiting in (deque(range(warmup)), deque(range(warmup, warmup + self.job["runs"]))):
            self.busy_us = 0
            while waiting:
                self.windows += 1
                with self._traced(f"trace-{self.windows:05d}.json"):
                    self._run_window(submit, waiting, jobs)
        if jobs > 1:
            self.tell("throughput", len(self.latencies_us) * 1e6 / max(self.busy_us, 1))

    def _run_window(self, submit: Submit, waiting: deque[int], jobs: int) -> None:
        """Ends with nothing in flight, so that no request is split between two traces."""
        opened_us = now_us()
        flying: deque[tuple[int, int, Callable[[], object]]] = deque()
        while True:
            while waiting and len(flying) < jobs and now_us() - opened_us < WINDOW_US:
                run_id, start_us = waiting.popleft(), now_us()
                with self._recording_failure(run_id, start_us):
                    flying.append((run_id, start_us, submit(run_id)))
            if not flying:
                break
            run_id, start_us, finish = flying.popleft()
            with self._recording_failure(run_id, start_us):
                finish()
                self._record(run_id, "ok", start_us)
        self.busy_us += now_us() - opened_us

    @contextmanager
    def _recording_failure(self, run_id: int, start_us: int) -> Iterator[None]:
        try:
            yield
        except qbruntime.QbRuntimeError as error:
            if not self.good_runs:
                raise
            self._record(run_id, status_of(error), start_us)
            if self.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
                raise Refusal(f"{self.failures_in_a_row} runs in a row failed ({status_of(error)}).") from error

    def _record(self, run_id: int, status: str, start_us: int) -> None:
        end_us, is_warmup = now_us(), run_id < self.job["warmup"]
        self.tell("run", run_id, is_warmup, status, start_us, end_us)
        self.good_runs += status == "ok"
        self.failures_in_a_row = 0 if status == "ok" else self.failures_in_a_row + 1
        if status == "ok" and not is_warmup:
            self.latencies_us.append(end_us - start_us)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that the open trace is written
    job = json.loads(Path("job.json").read_bytes())
    with Path("journal").open("ab", buffering=0) as journal:

        def tell(*words: object) -> None:
            journal.write(json.dumps(words).encode() + b"\n")

        try:
            Session(job, tell).profile()
            Path("summary.txt").write_text(qbruntime.get_model_summary(job["model"]), encoding="utf-8")
            tell("done")
        except Refusal as error:
            tell("error", str(error))
        except qbruntime.QbRuntimeError as error:
            tell(
                "error",
                f"qb Runtime cannot run {Path(job['model']).name} ({status_of(error)}). Check that it is an MXQ for "
                "this device. One that was compiled for several core modes needs --set core_mode=MODE.",
            )


if __name__ == "__main__":
    main()
