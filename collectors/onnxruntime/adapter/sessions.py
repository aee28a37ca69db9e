"""Setting up a session, and asking it which provider took which nodes."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from npuprof.collectors.agent import InputError
from npuprof.collectors.onnxruntime.adapter.providers import CPU, Provider
from npuprof.collectors.onnxruntime.adapter.runtime import VERSION, explained, ort

_UNDECODED_BYTE = re.compile(r"[\udc80-\udcff]")  # as Python keeps it in a file's name
_LEVELS = {"none": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "all": "ENABLE_ALL"}


def session_options(
    settings: Mapping[str, Any], threads: int | None = None, sizes: Mapping[str, int] | None = None
) -> ort.SessionOptions:
    """The user's settings. `sizes` fixes the model's open dimensions, by their names."""
    options = ort.SessionOptions()
    level = _LEVELS[settings.get("optimization") or "all"]
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, f"ORT_{level}")
    options.intra_op_num_threads = threads or 0
    for key, value in (settings.get("config") or {}).items():
        with explained(f"ONNX Runtime refuses the config entry {key!r}", kind=InputError):
            options.add_session_config_entry(key, value)
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    return options


def turn_on_profiling(options: ort.SessionOptions, prefix: str) -> None:
    """Have the session time its nodes, into a file whose path begins with `prefix`, and record who took which."""
    options.enable_profiling, options.profile_file_prefix = True, prefix
    record_assignment(options)


def record_assignment(options: ort.SessionOptions) -> None:
    """Have the session remember which provider took which nodes, for `describe_session`."""
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")


class _PathOfBytes(os.PathLike):
    """ONNX Runtime refuses a str whose bytes are not UTF-8, and takes plain bytes for the model itself."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __fspath__(self) -> bytes:
        return os.fsencode(self._path)


def open_session(
    model: str | bytes, name: str, options: ort.SessionOptions, provider: Provider
) -> ort.InferenceSession:
    """Load and compile a model. `name` is for messages."""
    listed: list[Any] | None = [CPU]
    source = _PathOfBytes(model) if isinstance(model, str) and _UNDECODED_BYTE.search(model) else model
    with explained(f"ONNX Runtime cannot load {name}", kind=InputError):
        if provider.devices:
            options.add_provider_for_devices(provider.devices, provider.options)
            listed = None
        elif not provider.unavailable:
            listed = [(provider.name, provider.options)] + [CPU] * (provider.name != CPU)
        # Left to itself, it answers a provider's error by starting again on the CPU, and the reason is lost.
        return ort.InferenceSession(source, options, providers=listed, enable_fallback=0)


def describe_session(session: ort.InferenceSession, requested: str, unavailable: str | None = None) -> dict[str, Any]:
    """The fields of the parser's `Session`. `requested` is the provider that was asked for first."""
    subgraphs = []
    with suppress(Exception):  # before 1.24, or if the session was not told to record this
        subgraphs = [
            {"provider": subgraph.ep_name, "nodes": [(node.name, node.op_type) for node in subgraph.get_nodes()]}
            for subgraph in session.get_provider_graph_assignment_info()
        ]
    if not unavailable and requested not in session.get_providers():
        unavailable = f"{requested} did not start, as happens when its device or driver is missing"
    return {
        "onnxruntime_version": VERSION,
        "requested": None if requested == CPU else requested,
        "unavailable": unavailable,
        "subgraphs": subgraphs,
    }
