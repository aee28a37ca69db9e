"""Giving a capture its model's graph: the model that `run` ran, or one that is named beside a vendor's files."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuprof.collectors.agent import Port
from npuprof.collectors.host.shapes import by_port, settle_shapes, shape_setting
from npuprof.errors import InputError, NpuprofError, StorageError
from npuprof.parsers.models import MismatchError, is_compiled, model_format, model_format_of, open_model, parse_model
from npuprof.storage.ownership import part_files
from npuprof.support.inputs import note_input
from npuprof.support.progress import remark
from npuprof.support.settings import build_settings, setting_name

if TYPE_CHECKING:
    from npuprof.capture import Capture
    from npuprof.parsers.base import SourceFile
    from npuprof.parsers.models.graph import Input, Model, ModelGraph, Shape

Arrays = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class _ModelSettings:
    shape: str | None = shape_setting()


class ModelBeside:
    """The model among the paths that `load` was given, if there is one."""

    def __init__(self, paths: Sequence[Path], settings: Mapping[str, Any]) -> None:
        models = list(dict.fromkeys(path for path in paths if model_format_of(path) and not is_compiled(path)))
        if len(models) > 1:
            raise InputError(f"{models[0].name} and {models[1].name} are both models. Give only the one that was run.")
        self._path = models[0] if models else None
        self._stored: SourceFile | None = None
        self.other_paths = [path for path in paths if not (self._path and _is_part_of(path, self._path))]
        if self._path and not self.other_paths:
            raise InputError(
                f"{self._path.name} is a model, not a capture. Use `npuprof run`, or name its capture beside it."
            )
        own = {key: value for key, value in settings.items() if self._path and setting_name(key) == "shape"}
        self.other_settings = {key: value for key, value in settings.items() if key not in own}
        self._shape = build_settings(_ModelSettings, own, "A model").shape

    def take_stored(self, found: "list[SourceFile]") -> None:
        """Take out of a folder's files the graph that a profile kept with its raw files."""
        for file in [one for one in found if model_format(one.name, one.head) == "stored"]:
            found.remove(file)
            self._stored = file

    def attached(self, capture: "Capture") -> "Capture":
        """The capture with the model's graph. A model that the user named is refused if it is another one."""
        if self._path:
            note_input(self._path)
            return _with_model(capture, _opened(self._path), self._shape, ())
        if self._stored:
            try:
                return _with_model(capture, parse_model(self._stored.name, self._stored.data), None, ())
            except InputError as error:
                return _without_graph(capture, str(error))
        return capture


class ModelOfRun:
    """The model that a collector runs. Whatever goes wrong with its graph, the capture is kept."""

    def __init__(self, path: Path, shape: str | None, arrays: Arrays) -> None:
        description = path.with_suffix(".xml") if path.suffix == ".bin" else path  # OpenVINO takes either of its files
        self._path = description if model_format_of(description) else None
        self._shape, self._arrays = shape, arrays

    def read_ahead(self) -> None:
        """Do the reading and the imports now, while a vendor's tool is keeping npuprof waiting."""
        if self._path:
            import npuprof.parsers.models.attaching  # noqa: F401

            with suppress(Exception):  # `attached` meets the same fault, and reports it
                _ = self._model

    def attached(self, capture: "Capture") -> "Capture":
        """The capture with the graph, or with a note on why not. A streamed capture's header is left as it is."""
        if not self._path or capture.ops.empty:
            return capture
        try:
            return _with_model(capture, self._model, self._shape, self._arrays)
        except MismatchError:  # this is the model that ran, so the user has nothing to mend
            return _without_graph(capture, "The runtime changed its layers too much for them to be matched.")
        except NpuprofError as error:
            return _without_graph(capture, str(error))
        except Exception as error:  # a measurement is worth more than the graph, even if the fault is ours
            return _without_graph(capture, f"This is a bug in npuprof; please report it ({error!r:.200}).")

    def add_to_profile(self, folder: Path) -> None:
        """Save a streamed profile again with the graph, now that its ops are all there."""
        if not self._path or part_files(folder):  # parts remain if there was no room to join them
            return
        from npuprof.storage import profiles

        capture = profiles.open_capture(folder)
        richer = self.attached(capture)
        added = {name: file for name, file in richer.raw.items() if name not in capture.raw}
        try:
            # Each file is replaced whole and keeps its rows, so the profile opens wherever this stops.
            profiles.save(replace(richer, raw=added), folder)
        except StorageError as error:
            remark(f"The profile is saved without the model's graph. {error}")

    @cached_property
    def _model(self) -> "Model":
        assert self._path
        return _opened(self._path)


def _opened(path: Path) -> "Model":
    """An OpenVINO model is given the means to take other shapes, which a parser has not, since it runs nothing."""
    model = open_model(path)
    if model_format_of(path) != "openvino":
        return model

    def graph(shapes: "Mapping[str, Shape]") -> "ModelGraph":
        from npuprof.collectors.openvino.reshaping import output_shapes
        from npuprof.parsers.models.openvino_model import read_openvino

        if any(shapes.get(one.name, one.shape) != one.shape for one in model.inputs):
            return read_openvino(model.name, path.read_bytes(), output_shapes(path, shapes)).graph({})
        return model.graph({})

    return replace(model, graph=graph)


def _is_part_of(path: Path, model: Path) -> bool:
    """The model itself, or the file of weights that a pattern such as `model.*` picks up with it."""
    weights = (f"{model.stem}.bin", f"{model.name}.data", f"{model.name}_data")
    return path == model or (path.parent == model.parent and path.name in weights and model.suffix != ".tflite")


def _without_graph(capture: "Capture", reason: str) -> "Capture":
    return replace(capture, notes=(*capture.notes, f"The model's graph was not used. {reason}"))


def _with_model(capture: "Capture", model: "Model", stated: str | None, arrays: Arrays) -> "Capture":
    from npuprof.capture.phases import phases_of
    from npuprof.parsers.models.attaching import with_graph

    notes: list[str] = []
    shapes = _input_shapes(capture, model, stated, arrays, notes)
    graph = model.graph(shapes)
    is_sized = all(shapes.get(port.name, port.shape) == port.shape for port in graph.inputs)
    if not is_sized:
        notes = [f"{model.name} does not state the shapes that it ran at, so its graph gave no MACs or bytes."]
    if phases_of(capture.runs):  # each step has other shapes, and its own counts
        notes = []
    richer = with_graph(capture, graph if is_sized else graph.without_sizes())
    return replace(richer, notes=tuple(dict.fromkeys((*richer.notes, *notes))))


def _input_shapes(
    capture: "Capture", model: "Model", stated: str | None, arrays: Arrays, notes: list[str]
) -> dict[str, "Shape"]:
    """From the inputs that ran, or else the `shape` setting, the capture, and last a batch of 1."""
    import numpy as np

    from npuprof.parsers.models.captured_shapes import captured_input_shapes

    ports = [_port(one) for one in model.inputs]
    shapes: dict[int, Shape] = {}
    if stated:
        # An input that the setting leaves open is passed as given, since the capture may yet settle it.
        everything = [dict.fromkeys(one.name for one in model.inputs)]
        shapes |= settle_shapes(ports, stated, everything, notes.append)
    with suppress(InputError):  # the runtime knows the inputs by other names than the file does
        sets = [{at: np.shape(array) for at, array in by_port(ports, one).items()} for one in arrays]
        if any(one != sets[0] for one in sets):
            notes.append("The inputs had several shapes, so the model's graph gave only what does not depend on them.")
            return {}
        shapes |= {at: shape for one in sets[:1] for at, shape in one.items() if model.inputs[at].is_dynamic}
    named = {model.inputs[at].name: shape for at, shape in shapes.items()}

    def still_open() -> "list[Input]":
        return [one for one in model.inputs if one.is_dynamic and one.name not in named]

    if still_open():
        named = captured_input_shapes(capture, model) | named
    if left := still_open():
        try:
            batches = settle_shapes([_port(one) for one in left], None, None, lambda sentence: None)
        except InputError as error:
            notes.append(f"The model's graph gave only what does not depend on its inputs' sizes. {error}")
        else:
            named |= {left[at].name: shape for at, shape in batches.items()}
            notes.append(f"The graph of {model.name} was read for a batch of 1. For another, give --set shape=...")
    return named


def _port(declared: "Input") -> Port:
    sizes = None if declared.shape is None else [(1, None) if size is None else size for size in declared.shape]
    return Port(declared.name, sizes, "")  # type: ignore[arg-type]
