"""Vela's settings, and the command line that they make."""

import configparser
import shlex
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from npuprof.collectors.vela.boards import BOARDS
from npuprof.errors import InputError
from npuprof.support.settings import setting, timeout_setting
from npuprof.support.text import decode_text
from npuprof.support.units import parse_bytes

DEFAULT_CHIP = "ethos-u55-256"  # Vela's own
ARM_CONFIG = "Arm/vela.ini"
COMPILED_MARK = b"\x07\0\0\0ethos-u\0"  # the name of the custom op that holds a command stream
STRATEGIES = ("Performance", "Size")


def _strategy(value: str) -> str:
    if str(value).capitalize() not in STRATEGIES:
        raise InputError(f"optimise={value} is not valid. Choose {' or '.join(STRATEGIES)}.")
    return str(value).capitalize()


@dataclass(frozen=True)
class VelaSettings:
    """What `--set` takes for Vela."""

    config: str | None = setting(None, "Your own INI file. Default: the board's figures, or Arm's example systems.")
    system_config: str | None = setting(None, "A System_Config of the INI. Default: Arm's usual one for the NPU.")
    memory_mode: str | None = setting(
        None, "A Memory_Mode of the INI. Default: Shared_Sram on U55, else Dedicated_Sram_384KB."
    )
    optimise: str = setting("Performance", "Performance, or Size for the least SRAM.", _strategy)
    arena_cache_size: int | None = setting(None, "The SRAM that Vela may use, such as 256KiB.", parse_bytes)
    ignore_ops: str | None = setting(None, "TFLite op types to leave on the CPU, separated by commas.")
    signature: str | None = setting(None, "The one signature to profile, of a TFLite model that has several.")
    options: str = setting("", "Any other options for Vela, as on its command line.")
    timeout_s: float = timeout_setting(600.0, "the compiler")


def _default_system(chip: str) -> tuple[str, str]:
    if chip in BOARDS:
        return next(iter(BOARDS[chip].flashes)), "Shared_Sram"
    _, family, size = chip.split("-")
    if family == "u55":
        return "Ethos_U55_High_End_Embedded", "Shared_Sram"
    if family == "u65":
        return "Ethos_U65_High_End", "Dedicated_Sram_384KB"
    grade = {"128": "Low", "256": "Mid", "512": "Mid"}.get(size, "High")
    return f"Ethos_U85_SYS_DRAM_{grade}", "Dedicated_Sram_384KB"


def accelerator_of(chip: str) -> str:
    """The NPU of a built-in target, which is the target itself unless it is a board."""
    return BOARDS[chip].accelerator if chip in BOARDS else chip


def config_path(config: str | None) -> Path:
    """A file of the user's, or one that comes with Vela, such as Arm/vela.ini."""
    if config and Path(config).expanduser().is_file():
        return Path(config).expanduser().absolute()
    spec = find_spec("ethosu")
    for folder in (spec and spec.submodule_search_locations) or ():
        if (packaged := Path(folder, "config_files", config or ARM_CONFIG)).is_file():
            return packaged
    raise InputError(f"The INI file {config or ARM_CONFIG} does not exist.")


def config_text(config: str | None, chip: str) -> str:
    """The INI file to compile with: the user's, or else the board's, or else Arm's."""
    if config is None and chip in BOARDS:
        return BOARDS[chip].ini
    try:
        return decode_text(config_path(config).read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {config}: {error.strerror}.") from error


def read_config(config: str | None, chip: str = DEFAULT_CHIP) -> configparser.ConfigParser:
    """The sections of the INI file to compile with."""
    try:
        return _parsed(config_text(config, chip), str(config))
    except configparser.Error as error:
        raise InputError(f"Cannot read {config} as a Vela INI file: {' '.join(str(error).split())[:300]}") from error


@lru_cache(maxsize=8)  # `tune` asks several times for each point
def _parsed(text: str, origin: str) -> configparser.ConfigParser:
    ini = configparser.ConfigParser(interpolation=None)
    ini.optionxform = str  # type: ignore[assignment, method-assign]  # Vela's native core minds the case of keys
    ini.read_string(text, origin)
    return ini


def section_names(ini: configparser.ConfigParser, kind: str) -> list[str]:
    """The names of an INI file's system configs, or of its memory modes."""
    return [name.partition(".")[2] for name in ini.sections() if name.startswith(f"{kind}.")]


def completed(settings: VelaSettings, chip: str) -> VelaSettings:
    """With a system config and a memory mode, both known to be in the INI file."""
    ini, where = read_config(settings.config, chip), settings.config or (chip if chip in BOARDS else ARM_CONFIG)

    def choose(kind: str, given: str | None, usual: str) -> str:
        names = section_names(ini, kind)
        if not names:
            raise InputError(f"{where} has no [{kind}.NAME] section. Copy one from Vela's {ARM_CONFIG}.")
        wanted = given or (names[0] if len(names) == 1 else usual)
        if found := [name for name in names if name == wanted] or [n for n in names if n.lower() == wanted.lower()]:
            return found[0]
        problem = f"has no {kind} {given!r}" if given else f"has several {kind} sections"
        raise InputError(f"{where} {problem}. Choose with --set {kind.lower()}=NAME: {', '.join(names)}.")

    system, mode = _default_system(chip)
    return replace(
        settings,
        system_config=choose("System_Config", settings.system_config, system),
        memory_mode=choose("Memory_Mode", settings.memory_mode, mode),
    )


def arguments(settings: VelaSettings, chip: str, config: str) -> list[str]:
    """The options that decide what Vela compiles, from `completed` settings."""
    options = {
        "--accelerator-config": accelerator_of(chip),
        "--config": config,
        "--system-config": settings.system_config,
        "--memory-mode": settings.memory_mode,
        "--optimise": settings.optimise,
        "--arena-cache-size": settings.arena_cache_size,
        "--ignore-ops": settings.ignore_ops,
    }
    try:
        others = shlex.split(settings.options)
    except ValueError as error:
        raise InputError(f"options={settings.options} is not valid: {error}.") from error
    return [word for option, value in options.items() if value is not None for word in (option, str(value))] + others
