"""Which edits a model's findings call for, and asking the worker to make them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from npuprof.capture.remedy import Cause
from npuprof.collectors.base import Job, install_hint
from npuprof.collectors.editing.adapter import Edit, Edited, Editor
from npuprof.collectors.host.shapes import shape_setting
from npuprof.collectors.host.transport import ThisMachine
from npuprof.collectors.host.tunable import EditedModel, Start
from npuprof.collectors.host.worker import Runtime, started_worker
from npuprof.collectors.onnxruntime.adapter.messages import NO_TELEMETRY
from npuprof.errors import NpuprofError
from npuprof.support.files import stem_for_copies
from npuprof.support.settings import timeout_setting

Quantising = Literal["int8", "int8_weights"]
_EDITOR = Runtime("onnxslim", Editor, install_hint("tune"), (Edited,), NO_TELEMETRY)
_OFF_THE_NPU: set[Cause] = {"fallback", "nothing_offloaded"}
_SLOW_ARITHMETIC: set[Cause] = {"arithmetic", "bandwidth", "weights_streamed", "ran_in_float", "unexplained"}
_CALLED_FOR_BY: dict[Edit, set[Cause]] = {
    "fold": {*_OFF_THE_NPU, "data_movement", "attention_copies", "slow_op", "unattributed", "unexplained"},
    "channels_last": {"data_movement", "wasted_bursts", "float_io"},
    "cut_head": {"fallback"},
    "float_weights": {*_OFF_THE_NPU, "ran_in_float"},
    "int8": _SLOW_ARITHMETIC,
    "int8_weights": _SLOW_ARITHMETIC,
}


@dataclass(frozen=True)
class _EditorSettings:
    shape: str | None = shape_setting()
    timeout_s: float = timeout_setting(1800.0, "one edit")


def edited_models(
    start: Start, quantising: Quantising | None = None, unseen: Collection[Cause] = ()
) -> list[EditedModel]:
    """The edits that the findings call for and that apply.

    `quantising` is the kind that this runtime runs well. `unseen` are causes that the vendor's figures cannot show.
    """
    offered: list[Edit] = ["fold", "channels_last", "cut_head", "float_weights", *([quantising] if quantising else [])]
    edits = [edit for edit in offered if {*start.causes, *unseen} & _CALLED_FOR_BY[edit]]
    return make_edits(start.job, edits, start.note, start.fallbacks)


def make_edits(
    job: Job, edits: Collection[Edit], note: Callable[[str], None], fallbacks: Sequence[str] = ()
) -> list[EditedModel]:
    """Each of these edits that applies and passes its check. Whatever goes wrong is noted, and costs only the edits."""
    if not edits or job.model.suffix.lower() != ".onnx":
        return []
    # The vendor's environment need not have onnxslim, so this worker is always npuprof's own Python.
    own = replace(job, settings=_EditorSettings(job.settings.shape), transport=ThisMachine(), jobs=1)
    extras = {"edits": list(edits), "fallbacks": list(fallbacks)}
    models: list[EditedModel] = []
    try:
        with started_worker(own, _EDITOR, _Alerts(note), extras=extras) as worker:
            worker.follow(lambda edited: models.append(_model_of(job, edited)))
    except NpuprofError as error:
        note(f"{'No more' if models else 'No'} edits to the model were tried. {error}")
    return models


def _model_of(job: Job, edited: Edited) -> EditedModel:
    name = f"{stem_for_copies(job.model)}-{edited.suffix}"
    return EditedModel(
        f"{name}.onnx",
        edited.model,
        edited.change,
        edited.caller + (f" That part is saved as {name}-head.onnx." if edited.head else ""),
        caveat=edited.caveat,
        output_error=edited.output_error,
        caller_ns=edited.caller_ns,
        transposed_inputs=tuple(edited.transposed_inputs),
        has_fixed_shapes=edited.has_fixed_shapes,
        other_files=((f"{name}-head.onnx", edited.head),) if edited.head else (),
    )


@dataclass(frozen=True)
class _Alerts:
    """Passes on the worker's alerts. Its notes are about inputs, and the user's own capture has them already."""

    take: Callable[[str], None]

    def alert(self, sentence: str) -> None:
        """Pass it on."""
        self.take(sentence)

    def note(self, sentence: str) -> None:
        """Drop it."""
