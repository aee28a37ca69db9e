"""The child process in which OpenVINO runs."""

import os
import pickle
import sys
import threading
from pathlib import Path

from npuprof.collectors.openvino.messages import NPU_TARGET_PREFIX, Note, Request
from npuprof.collectors.openvino.session import REQUEST_FILE
from npuprof.errors import CollectError, InputError, NpuprofError

RAW_BUFFER_FILE = "profiling.out"


class Channel:
    """Our standard output carries the messages. Whatever else is printed goes to the log."""

    def __init__(self) -> None:
        self._pipe = os.fdopen(os.dup(1), "wb")
        self._lock = threading.Lock()
        os.dup2(2, 1)

    def send(self, message: object) -> None:
        with self._lock:
            self._pipe.write(pickle.dumps(message))
            self._pipe.flush()

    def wait_until_quiet(self) -> None:
        """Until the parent has finished its own work."""
        sys.stdin.buffer.readline()


def _serve(request: Request | None, channel: Channel) -> None:
    # Set before any library loads: an NPU driver may read them only once.
    os.environ.update(NPU_PRINT_PROFILING="RAW", NPU_PROFILING_OUTPUT_FILE=RAW_BUFFER_FILE)
    from npuprof.collectors.openvino import cpu, npu, runtime

    core = runtime.ov.Core()
    if request is None:
        channel.send(f"OpenVINO {runtime.VERSION} on {runtime.device_name(core, 'CPU')}; {npu.describe(core)}")
        return
    chip, settings = request.chip, request.settings
    present = None if chip == "cpu" else npu.present_platform(core)
    wanted = chip.removeprefix(NPU_TARGET_PREFIX) if chip and chip != "cpu" else present
    if wanted is None:
        if settings.estimate or settings.tiles:
            raise InputError(f"estimate and tiles are for an NPU. Name one, such as --target {NPU_TARGET_PREFIX}4000.")
        if chip is None:
            channel.send(Note("No Intel NPU was found, so this ran on the CPU."))
        cpu.profile(core, request, channel)
    elif wanted == present and not settings.estimate:
        npu.profile(core, request, channel, wanted, Path(RAW_BUFFER_FILE))
    else:
        npu.estimate(core, request, channel, wanted)


def main() -> None:
    channel = Channel()
    try:
        _serve(pickle.loads(Path(REQUEST_FILE).read_bytes()), channel)
    except NpuprofError as error:
        channel.send(error)
    except ImportError as error:
        channel.send(CollectError(f"OpenVINO is installed but does not load: {error}. Install it again."))
    except MemoryError:
        channel.send(CollectError("There is not enough memory for this model at these shapes."))
    os._exit(0)  # nothing is left to write, and unloading the runtime only takes time


if __name__ == "__main__":
    main()
