"""Making the copy of a model that a target is given."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from npuprof.collectors.host.model_files import refuse_outside_data
from npuprof.collectors.onnxruntime.quantising import quantise_for_timing
from npuprof.collectors.onnxruntime.settings import QuantisingSettings
from npuprof.collectors.preparing.needs import Work, is_float_tflite
from npuprof.collectors.preparing.tools import CONVERTER, QUANTISER, PreparingSettings
from npuprof.errors import CollectError
from npuprof.parsers.models import model_format_of
from npuprof.support.files import stem_for_copies
from npuprof.support.progress import remark
from npuprof.support.text import well_formed

if TYPE_CHECKING:
    from npuprof.capture import Capture


@dataclass
class Prepared:
    """The file to profile, and what a report on it must say."""

    original: Path
    path: Path
    is_converted: bool = False  # to another format, in which one op may have become several
    notes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)

    def note(self, sentence: str) -> None:
        """Keep a sentence for the report's notes."""
        self.notes.append(sentence)

    def alert(self, sentence: str) -> None:
        """Keep a sentence for the report's first screen."""
        self.alerts.append(sentence)

    def described(self, capture: "Capture") -> "Capture":
        """The copy's capture, under the name of the user's model, and saying what was done to that."""
        if self.path == self.original:
            return capture
        notes, alerts = (*self.notes, *capture.notes), (*self.alerts, *capture.alerts)
        if self.is_converted and (capture.ops["kind"] == "host").any():
            alerts = (*alerts, "Some layers may be on the CPU only because of how the converter wrote them.")
        return replace(capture, model=well_formed(self.original.name), notes=notes, alerts=alerts)


def prepare(model: Path, work: Work, settings: PreparingSettings, folder: Path) -> Prepared:
    """Do the `work` on a copy in `folder`. The model itself is never changed."""
    if work == Work.NONE:
        return Prepared(model, model)
    refuse_outside_data(model)
    folder.mkdir(parents=True)
    if work == Work.QUANTISE and model_format_of(model) != "tflite":
        return _quantised_onnx(model, settings, folder)
    # Both tools are looked for first, so that the user hears at once of all that is missing.
    checks = [tool.check(settings) for tool in ((CONVERTER, QUANTISER) if work == Work.CONVERT else (QUANTISER,))]
    if missing := [health.detail for health in checks if not health.ready]:
        needed = "converted to TFLite and quantised" if work == Work.CONVERT else "quantised"
        sentences = [f"{model.name} must first be {needed}.", *missing, "`npuprof doctor` gives the exact commands."]
        raise CollectError(" ".join(sentences))
    prepared, source, steps = Prepared(model, folder / f"{stem_for_copies(model)}.tflite"), model, []
    if work == Work.CONVERT:
        remark(f"Converting {model.name} to TFLite")
        source = folder / "converted"
        CONVERTER.apply(model, source, model.name, settings, prepared)
        prepared.is_converted = True
        steps.append("converted to TFLite by onnx2tf")
    if work == Work.QUANTISE or is_float_tflite(source):
        remark(f"Quantising {model.name}")
        QUANTISER.apply(source, prepared.path, model.name, settings, prepared)
        steps.append("quantised to int8 with made-up calibration data")
    else:
        source.rename(prepared.path)  # the ONNX model was quantised already
    prepared.alert(f"A copy of the model was {' and '.join(steps)}. It is good for timing only.")
    return prepared


def _quantised_onnx(model: Path, settings: PreparingSettings, folder: Path) -> Prepared:
    remark(f"Quantising {model.name}")
    prepared = Prepared(model, folder / f"{stem_for_copies(model)}.onnx")
    quantising = QuantisingSettings(shape=settings.shape, timeout_s=settings.timeout_s)
    return prepared if quantise_for_timing(model, prepared.path, quantising, prepared) else Prepared(model, model)
