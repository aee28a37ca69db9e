"""Sorting the files that a user gives together: buffers, the model, and the run logs of `npuprof run`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from npuprof.capture import Capture, make_capture
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile, raw_files
from npuprof.parsers.kit.json import read_json
from npuprof.parsers.trinity.buffers import capture_of
from npuprof.parsers.trinity.model import Model, is_model, read_model
from npuprof.parsers.trinity.run_log import Records, Run, RunLog, Setup, is_run_log
from npuprof.support.settings import setting
from npuprof.support.units import plural
from npuprof.targets import builtin_target


@dataclass(frozen=True)
class Settings:
    """What `--set` can change when buffers are read."""

    layer_map: bool = setting(True, "Group instructions into layers by the model's map.")


def parse_buffers(records: Records | None, files: Sequence[SourceFile], settings: Settings) -> Capture:
    """`records` is what the user says that the buffers hold. Run logs say it themselves."""
    models, log_files, buffers = [], [], []
    for file in files:
        if is_model(file):
            models.append(file)
        elif is_run_log(file):
            log_files.append(file)
        else:
            buffers.append(file)
    kept = raw_files(buffers)
    if log_files:
        logs = [read_json(file, RunLog, "a whole Trinity run log", "Save it again.") for file in log_files]
        setup, runs, buffers = _logged_runs(logs, buffers)
    elif records and buffers:
        setup = _setup_of(records, _only(models)) if models else Setup(records, buffers[0].name)
        runs = [Run(index, name) for index, name in enumerate(kept)]
    else:
        raise InputError(f"There is no {'profile buffer' if records else 'run log'} among these files.")
    setup.layer_map &= settings.layer_map
    model = read_model(_only(models), setup.model_bytes) if models else None
    capture = capture_of(setup, runs, buffers, model) if runs or model is None else _meminfo(setup, model)
    excerpts = [model.excerpt] if model else []
    return replace(capture, raw=kept | raw_files([*excerpts, *(log_files or [_log_file(setup, runs)])]))


def _setup_of(records: Records, model: SourceFile) -> Setup:
    return Setup(records, model.name, len(model.data), hashlib.sha256(model.data).hexdigest())


def _log_file(setup: Setup, runs: list[Run]) -> SourceFile:
    """It tells a later import what the buffers hold, and how long the model was before its weights were left out."""
    return SourceFile("npuprof-runs.json", msgspec.json.encode(RunLog(1, setup, runs)))


def _logged_runs(logs: Sequence[RunLog], buffers: Sequence[SourceFile]) -> tuple[Setup, list[Run], list[SourceFile]]:
    setup, runs = logs[0].setup, [run for log in logs for run in log.runs]
    if any(log.setup != setup for log in logs) or len({run.run_id for run in runs}) < len(runs):
        raise InputError("These run logs are from different captures. Import one profile's raw folder at a time.")
    by_name, listed = {file.name: file for file in buffers}, []
    for run in runs:
        if run.file is None:
            continue
        if run.file not in by_name:
            raise InputError(f"{run.file}, the buffer of run {run.run_id}, is missing. Give the whole raw folder.")
        listed.append(by_name.pop(run.file))
        if run.size_bytes not in (0, size := listed[-1].size_bytes):
            raise InputError(f"{run.file} has {size:,} bytes, but {run.size_bytes:,} were saved. Copy it again.")
    if by_name:
        left_out = f"No run log lists {plural(len(by_name), 'buffer')}, such as {min(by_name)}; they are left out."
        setup = msgspec.structs.replace(setup, notes=[*setup.notes, left_out])
    return setup, runs, listed


def _only(models: Sequence[SourceFile]) -> SourceFile:
    if len(models) > 1:
        raise InputError(f"Give one model, not both {models[0].name} and {models[1].name}.")
    return models[0]


def parse_model(files: Sequence[SourceFile], settings: Any) -> Capture:
    """The model alone is meminfo."""
    setup, model = _setup_of("trinity-driver", _only(files)), read_model(files[0])
    return replace(_meminfo(setup, model), raw=raw_files([model.excerpt, _log_file(setup, [])]))


def _meminfo(setup: Setup, model: Model) -> Capture:
    if not (tables := model.meminfo()):
        raise InputError(
            f"The header of {model.name} does not confirm its own sizes, so there is nothing to show without a "
            "profile. Run it with `npuprof run`, or give its buffers too, with --format trinity-driver."
        )
    return make_capture(
        model=setup.model,
        source="trinity-model",
        **tables,
        provenance={"tensors": "derived"},
        target=builtin_target("trinity"),
        model_sha256=setup.model_sha256,
    )
