"""What `npuprof tune` tries in OpenVINO: precision, threads and streams on the CPU, and tiles on an NPU."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from npuprof.collectors.agent.stopwatch import Timed
from npuprof.collectors.base import Job
from npuprof.collectors.editing.offers import edited_models, make_edits
from npuprof.collectors.host.tunable import (
    Recipe,
    Start,
    Trial,
    Tuner,
    command_line,
    entry_trials,
    run_recipe,
    setting_trial,
    thread_trials,
)
from npuprof.collectors.openvino.adapter import Stopwatch
from npuprof.collectors.openvino.adapter.messages import NPU_TARGET_PREFIX
from npuprof.collectors.openvino.collecting import OPENVINO
from npuprof.support.files import stem_for_copies
from npuprof.support.progress import remark
from npuprof.targets import builtin_targets

_PRECISIONS = {"f32": "float32", "bf16": "bfloat16", "f16": "float16"}
_STREAMS = "NUM_STREAMS"


def _trials(start: Start) -> Iterator[Trial]:
    chip = start.job.chip or start.capture.target.name or ""
    yield from _npu_trials(start, chip) if chip.startswith(NPU_TARGET_PREFIX) else _cpu_trials(start)
    yield from (Trial(model=model) for model in edited_models(start, "int8"))


def _cpu_trials(start: Start) -> Iterator[Trial]:
    if "precision" not in start.pinned:
        used = set(start.capture.ops["precision"].dropna())
        own = next((name for name in ("bf16", "f16") if _PRECISIONS[name] in used), "f32")
        for name in (name for name in _PRECISIONS if name != own):
            caveat = None if name == "f32" else f"It computes in {_PRECISIONS[name]}."
            yield setting_trial("precision", name, f"INFERENCE_PRECISION_HINT={name}", "runtime setting", caveat=caveat)
    yield from thread_trials(start, "INFERENCE_NUM_THREADS")
    # Point 0 has a stream for each request in flight. More streams than requests would stand idle.
    requests = start.job.jobs
    streams = [(_STREAMS, str(count)) for count in sorted({1, requests // 4, requests // 2} - {0, requests})]
    yield from entry_trials(start, "config", streams, "runtime setting")


def _npu_trials(start: Start, chip: str) -> Iterator[Trial]:
    known = builtin_targets().get(chip)
    if "tiles" not in start.pinned and known:
        for count in range(1, (known.cores or 0) + 1):
            if count != start.capture.target.cores:
                yield setting_trial("tiles", count, f"NPU_TILES={count}", "compiler setting")
    if start.is_measured:
        yield from entry_trials(start, "config", [("NPU_TURBO", "YES")], "runtime setting")


def _rescues(job: Job, pinned: frozenset[str]) -> Iterator[Trial]:
    yield from (Trial(model=model) for model in make_edits(job, ["fold"], remark))
    if "tiles" not in pinned and (job.chip or "").startswith(NPU_TARGET_PREFIX):
        yield setting_trial("tiles", 1, "NPU_TILES=1", "compiler setting")


def _recipe(job: Job, number: int, folder: Path) -> Recipe:
    """A capture needs a stream for each request, so a point with fewer is repeated by OpenVINO's own tool."""
    settings = job.settings
    if _STREAMS not in (settings.config or {}):
        return run_recipe("openvino")(job, number, folder)
    chosen = {"INFERENCE_PRECISION_HINT": settings.precision, "INFERENCE_NUM_THREADS": settings.threads}
    config = {key: str(value) for key, value in chosen.items() if value} | settings.config
    name = f"{stem_for_copies(job.model)}-{number}.json"
    shape = [] if not settings.shape else ["-shape", settings.shape if "[" in settings.shape else f"[{settings.shape}]"]
    options = ["-d", "CPU", "-hint", "none", "-nireq", str(job.jobs), *shape, "-load_config", folder / name]
    return Recipe(
        command_line(["benchmark_app", "-m", job.model, *options]), {name: json.dumps({"CPU": config}).encode()}
    )


TUNER = Tuner(None, _trials, _recipe, _rescues, stopwatch=replace(OPENVINO, adapter=Stopwatch, messages=(Timed,)))
