"""What `npuprof tune` tries for Ethos-U. Latency does not fall steadily with SRAM, so the grid is compiled whole."""

import configparser
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from npuprof.capture.remedy import Takes
from npuprof.collectors.base import Job
from npuprof.collectors.host.tunable import EditedModel, Recipe, Start, Trial, Tuner, command_line
from npuprof.collectors.vela import edits
from npuprof.collectors.vela.boards import BOARDS
from npuprof.collectors.vela.compiling import compile_model, setup_of
from npuprof.collectors.vela.integer_ports import integer_ports
from npuprof.collectors.vela.settings import (
    ARM_CONFIG,
    STRATEGIES,
    VelaSettings,
    arguments,
    config_path,
    read_config,
    section_names,
)
from npuprof.support.files import stem_for_copies
from npuprof.support.units import format_capacity
from npuprof.targets import builtin_targets

# SRAM sizes, as parts of the size that the user has or allows.
_SMALLER, _LARGER = (1 / 4, 1 / 2, 2 / 3, 4 / 5, 9 / 10, 1), (4 / 3, 2)
_RESCUE_SIZES = (9 / 10, 2 / 3)
_SIZE_STEP_BYTES = 1024
_AREAS = ("const_mem_area", "arena_mem_area", "cache_mem_area")


def _trials(start: Start) -> Iterator[Trial]:
    setup = setup_of(start.job)
    chip, own = setup.chip, setup.settings
    grid = list(_settings_grid(start, chip, own))
    strategies = [trial for trial in grid if set(trial.settings) <= {"optimise"}]
    models = _edited_models(start)
    yield from grid
    # Savings do not add, so the fullest edit gets the whole grid again. The lesser one shows what it buys alone.
    for model in models:
        yield from (replace(trial, model=model) for trial in (grid if model is models[-1] else strategies))
    if start.other_chips:
        family = chip.rpartition("-")[0]
        for other in (name for name in builtin_targets() if name.rpartition("-")[0] == family and name != chip):
            system = setup_of(replace(start.job, chip=other)).settings.system_config
            moved = (str(system),) if system != own.system_config else ()
            for edited in (None, *models[-1:]):
                yield from (replace(t, chip=other, model=edited, changes=(*moved, *t.changes)) for t in strategies)


def _settings_grid(start: Start, chip: str, own: VelaSettings) -> Iterator[Trial]:
    ini = read_config(own.config, chip)
    sram = start.capture.memories.set_index("memory").loc["SRAM"].dropna()
    limit_bytes, used_bytes = sram.get("capacity_bytes"), int(sram["used_bytes"])
    reference_bytes = start.max_fast_bytes or int(limit_bytes or used_bytes)
    parts = _SMALLER + (_LARGER if limit_bytes and not start.max_fast_bytes else ())
    weight_bytes = int(start.capture.tensors.query("first_step.isna()")["size_bytes"].sum())

    for mode in [str(own.memory_mode)] if "memory_mode" in start.pinned else _memory_modes(ini, own):
        weights, activations, cache = _layout(ini, mode)
        is_own = mode == own.memory_mode
        stated = own.arena_cache_size is not None or _inherited(ini, f"Memory_Mode.{mode}", "arena_cache_size")
        # In a cache with no stated size, Vela would take all that it could use.
        default = None if is_own or (activations == cache and not stated) else reference_bytes
        if weights == cache:  # the weights take their part of SRAM first
            sizes = [reference_bytes - weight_bytes] if start.max_fast_bytes else []
        else:
            sizes = [int(reference_bytes * part) for part in parts]
        sizes = [size // _SIZE_STEP_BYTES * _SIZE_STEP_BYTES for size in sizes if size >= _SIZE_STEP_BYTES]
        for strategy in [own.optimise] if "optimise" in start.pinned else STRATEGIES:
            # With Size, Vela ignores the limit unless SRAM is a cache.
            varied = sizes if strategy == "Performance" else sizes[:2] if activations != cache else []
            for size in [None] if "arena_cache_size" in start.pinned else dict.fromkeys([default, *varied]):
                if not (is_own and limit_bytes and size == limit_bytes):
                    yield _trial(own, mode, strategy, size)


def _rescues(job: Job, pinned: frozenset[str]) -> Iterator[Trial]:
    """What to try if Vela fails with the user's settings, with the least change first."""
    setup = setup_of(job)
    own, mode = setup.settings, str(setup.settings.memory_mode)
    ini = read_config(own.config, setup.chip)
    cache_size = _inherited(ini, f"Memory_Mode.{mode}", "arena_cache_size")
    if cache_size.isdecimal() and "arena_cache_size" not in pinned:
        for part in _RESCUE_SIZES:
            yield _trial(own, mode, own.optimise, int(int(cache_size) * part) // _SIZE_STEP_BYTES * _SIZE_STEP_BYTES)
    if "optimise" not in pinned:
        yield from (_trial(own, mode, strategy, None) for strategy in STRATEGIES if strategy != own.optimise)
    if "memory_mode" not in pinned:
        yield from (_trial(own, other, own.optimise, None) for other in _memory_modes(ini, own) if other != mode)


def _trial(own: VelaSettings, mode: str, strategy: str, size_bytes: int | None) -> Trial:
    changed: dict[str, tuple[object, str, Takes]] = {}
    if mode != own.memory_mode:
        changed["memory_mode"] = (mode, mode, "firmware change")
    if strategy != own.optimise:
        changed["optimise"] = (strategy, f"optimise {strategy}", "compiler setting")
    if size_bytes is not None:
        changed["arena_cache_size"] = (size_bytes, f"cache {format_capacity(size_bytes)}", "compiler setting")
    return Trial(
        settings={name: value for name, (value, _, _) in changed.items()},
        changes=tuple(words for _, words, _ in changed.values()),
        takes=tuple(takes for _, _, takes in changed.values()),
    )


def _memory_modes(ini: configparser.ConfigParser, own: VelaSettings) -> list[str]:
    """One mode for each way to place the data, since those that differ only in size are covered by the sizes."""
    by_layout: dict[tuple[str, ...], str] = {}
    for mode in (str(own.memory_mode), *section_names(ini, "Memory_Mode")):
        layout = _layout(ini, mode)
        written_to = _inherited(ini, f"System_Config.{own.system_config}", f"{layout[1].lower()}_port")
        if mode == own.memory_mode or "flash" not in written_to.lower():
            by_layout.setdefault(layout, mode)
    return list(by_layout.values())


def _layout(ini: configparser.ConfigParser, mode: str) -> tuple[str, ...]:
    return tuple(_inherited(ini, f"Memory_Mode.{mode}", area) or "Axi0" for area in _AREAS)


def _inherited(ini: configparser.ConfigParser, section: str, key: str) -> str:
    for _ in ini.sections():  # bounded, since sections can inherit in a circle
        if ini.has_option(section, key):
            return ini[section][key]
        section = ini.get(section, "inherit", fallback="")
    return ""


def _edited_models(start: Start) -> list[EditedModel]:
    """Each builds on the one before."""
    if start.job.model.is_dir() or (data := start.job.model.read_bytes())[4:8] != b"TFL3":
        return []
    steps = []
    if "float_io" in start.causes:
        steps.append((integer_ports, "integer", "integer input and output"))
    if start.causes & {"data_movement", "wasted_bursts"}:
        steps.append((edits.channels_last, "nhwc", "NHWC input"))
    if "wasted_bursts" in start.causes:
        steps.append((edits.pad_channels, "padded", "padded input"))
    models = [EditedModel(f"{stem_for_copies(start.job.model)}.tflite", data, "", "")]
    made: list[str] = []
    for apply, suffix, change in steps:
        if edit := apply(models[-1].data):
            last, made = models[-1], [*made, change]
            words = [*made[:-2], "padded NHWC input"] if made[-2:] == ["NHWC input", "padded input"] else made
            name = f"{Path(last.file_name).stem}-{suffix}.tflite"
            models.append(EditedModel(name, edit.model, ", ".join(words), f"{last.caller} {edit.caller}".strip()))
    return models[1:]


def _recipe(job: Job, number: int, folder: Path) -> Recipe:
    setup = setup_of(job)
    chip, settings = setup.chip, setup.settings
    files = {f"{chip}.ini": BOARDS[chip].ini.encode()} if chip in BOARDS and not settings.config else {}
    # Absolute, because Vela looks for a relative path of two parts among its own files.
    own_file = (folder / f"{chip}.ini").absolute() if files else config_path(settings.config)
    options = arguments(settings, chip, str(own_file) if files or settings.config else ARM_CONFIG)
    if not job.model.is_dir():
        return Recipe(command_line(["vela", job.model, *options]), files)
    # ExecuTorch runs Vela itself, so the settings go into the export.
    values = dict(zip(options[:8:2], options[1:8:2], strict=True))
    return Recipe(
        f"EthosUCompileSpec({values['--accelerator-config']!r}, config_ini={values['--config']!r}, "
        f"system_config={settings.system_config!r}, memory_mode={settings.memory_mode!r}, extra_flags={options[8:]!r})",
        files,
    )


TUNER = Tuner(partial(compile_model, one_of_many=True), _trials, _recipe, rescues=_rescues)
