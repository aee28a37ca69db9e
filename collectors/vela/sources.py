"""What Vela is to compile: a TFLite model, a TOSA graph, or the partitions in ExecuTorch's folder of intermediates."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from npuprof.collectors.vela.settings import COMPILED_MARK, VelaSettings, accelerator_of, read_config, section_names
from npuprof.collectors.vela.subgraphs import alone, read_subgraphs
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.vela.executorch import Program, is_program, is_tosa, modules_of, read_program
from npuprof.parsers.vela.plan import MAX_PARTS, WHOLE_STEM, Part, Plan
from npuprof.parsers.vela.summary import read_summary
from npuprof.support.origins import origin_of
from npuprof.support.units import plural
from npuprof.targets import builtin_targets

_TAG = re.compile(r"output_(tag(\d{1,9}))_")
_EXPORT_STEPS = (
    "Lower the model with ExecuTorch's EthosUPartitioner, after calling dump_intermediate_artifacts_to(FOLDER) and "
    "dump_debug_info(EthosUCompileSpec.DebugMode.TOSA) on the compile spec. Then use `npuprof run FOLDER`."
)


@dataclass(frozen=True)
class Source:
    """A model as Vela is given it."""

    graphs: dict[str, bytes] = field(repr=False)  # each is compiled by itself, under this file name
    plan: Plan


@dataclass(frozen=True)
class Export:
    """What ExecuTorch compiled a model for."""

    accelerator: str
    system_config: str
    memory_mode: str
    optimise: str | None = None


def read_source(model: Path, settings: VelaSettings) -> Source:
    """Read a model, or say what to do to get one that Vela takes."""
    if model.is_dir():
        source = _partitions(model)
    elif (file := _read(model)).head[4:8] == b"TFL3":
        return _subgraphs(file, settings.signature)
    elif is_tosa(file.head):
        source = Source({f"{WHOLE_STEM}.tosa": file.data}, Plan((Part(modules=modules_of(file)),), model_format="tosa"))
    elif is_program(file.head):
        raise InputError(f"{model.name} holds only what Vela made of the model, with no layers. {_EXPORT_STEPS}")
    elif model.suffix.lower() in (".pt", ".pt2", ".pth"):
        raise InputError(f"{model.name} is a PyTorch model, which Vela cannot read. {_EXPORT_STEPS}")
    else:
        origin = origin_of(file.head, model.name, as_model=True)
        raise InputError(
            f"{model.name} is not a TFLite model. Ethos-U needs a .tflite file quantised to int8, or a .tosa file."
            + (f" {model.name} {origin}" if origin else "")
            + (" Add --prepare to convert and quantise a copy, for timing." if model.suffix.lower() == ".onnx" else "")
        )
    if settings.signature is not None:
        raise InputError(
            f"signature={settings.signature} is for TFLite models. To profile one partition, name its file."
        )
    return source


def _read(path: Path) -> SourceFile:
    try:
        return SourceFile(path.name, path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _subgraphs(file: SourceFile, signature: str | None) -> Source:
    if COMPILED_MARK in file.data:
        raise InputError(f"{file.name} has already been compiled by Vela. Give the model that it was compiled from.")
    graphs = {f"{WHOLE_STEM}.tflite": file.data}
    try:
        parts, entries = read_subgraphs(file.data, signature)
        if len(parts) > 1:
            graphs |= {f"{part.stem}.tflite": alone(file.data, index) for index, part in enumerate(parts)}
    except (ValueError, IndexError) as error:  # how a FlatBuffer reports an offset that leads nowhere
        raise InputError(f"{file.name} is damaged or cut short ({error}). Export the model again.") from error
    return Source(graphs, Plan(parts, entries if len(parts) > 1 else (), model_format="tflite"))


def _partitions(folder: Path) -> Source:
    """With several partitions, out.tosa is only a copy of the last one, so the tagged files come first."""
    paths = sorted(folder.glob("*.tosa"))
    tags = sorted((int(tag[2]), tag[1], path) for path in paths if (tag := _TAG.match(path.name)))
    named = [(name, path) for _, name, path in tags] or [(path.stem, path) for path in paths]
    if len(named) > 1 and len({name for _, name, _ in tags}) != len(named):
        raise InputError(
            f"{folder.name} has {len(named)} TOSA files that are not the partitions of one export. Name one."
        )
    if not 0 < len(named) <= MAX_PARTS:
        raise InputError(f"{folder.name} has {len(named)} TOSA files; npuprof takes 1 to {MAX_PARTS}. {_EXPORT_STEPS}")
    files = [_read(path) for _, path in named]
    if strangers := [file.name for file in files if not is_tosa(file.head)]:
        raise InputError(f"{strangers[0]} is not a TOSA graph. Export the model again.")
    parts = tuple(
        Part(name if len(named) > 1 else "", f"part{index}", modules=modules_of(file))
        for index, ((name, _), file) in enumerate(zip(named, files, strict=True))
    )
    entries: list[int | str] = [*range(len(parts))]
    if program := _program_in(folder):
        if program.partitions != len(parts):
            raise InputError(
                f"The .pte file in {folder.name} has {plural(program.partitions, 'partition')} for the NPU, but there "
                f"are TOSA files for {len(parts)}. Export again, into an empty folder."
            )
        # Nothing ties a call to its tag, so the partitions fill the calls in the order of their tags.
        calls = iter(entries)
        entries = [step or next(calls, 0) for step in program.steps]
    graphs = {f"{part.stem}.tosa": file.data for part, file in zip(parts, files, strict=True)}
    return Source(graphs, Plan(parts, tuple(entries), has_program=program is not None, model_format="tosa"))


def _program_in(folder: Path) -> Program | None:
    paths = sorted(folder.glob("*.pte"))
    if len(paths) > 1:
        raise InputError(f"{folder.name} has both {paths[0].name} and {paths[1].name}. Keep only this export's.")
    return read_program(_read(paths[0])) if paths else None


def export_in(folder: Path) -> Export | None:
    """From the .pte file if it is there, and else from the summary that Vela left."""
    if (program := _program_in(folder)) and program.flags:
        flags = dict(re.findall(r"--([a-z-]+)[= ](?!-)(\S+)", program.flags))
        npu, system, mode = (flags.get(name, "") for name in ("accelerator-config", "system-config", "memory-mode"))
        export = Export(npu, system, mode, flags.get("optimise"))
    elif len(paths := [*folder.glob("*_summary_*.csv"), *folder.glob("output/*_summary_*.csv")]) == 1:
        summary = read_summary(_read(paths[0]))
        export = Export(summary.target.name or "", summary.system_config, summary.memory_mode)
    else:
        return None
    return export if export.accelerator in builtin_targets() else None


def as_exported(settings: VelaSettings, chip: str, export: Export) -> VelaSettings:
    """The export's system and memory mode, wherever the user chose none and the NPU is the one that it was for."""
    if accelerator_of(chip) != export.accelerator:
        return settings
    ini = read_config(settings.config, chip)
    systems, modes = ({name.lower() for name in section_names(ini, kind)} for kind in ("System_Config", "Memory_Mode"))
    return replace(
        settings,
        system_config=settings.system_config
        or (export.system_config if export.system_config.lower() in systems else None),
        memory_mode=settings.memory_mode or (export.memory_mode if export.memory_mode.lower() in modes else None),
    )
