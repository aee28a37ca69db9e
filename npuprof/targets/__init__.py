"""A chip's peak figures. The built-in ones are the TOML files here, in the syntax of a user's own."""

import difflib
import os
import tomllib
from dataclasses import dataclass, field, fields, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from npuprof.errors import InputError
from npuprof.support.inputs import note_input
from npuprof.support.text import decode_text, well_formed
from npuprof.support.units import parse_bytes, parse_bytes_per_s, parse_hz

MAX_FILE_BYTES = 32 * 2**10  # of a user's own; reading a dotted key takes memory by the square of its length


def _check_figures(figures: "Memory | Target") -> None:
    """They may come from a log or a manifest, and analysis multiplies and divides by them."""
    for name, value in vars(figures).items():
        for number in value if isinstance(value, tuple) else [value]:
            if isinstance(number, int | float) and number and not 2.0**-62 < number < 2**62:
                raise InputError(f"The target's {name} is {number}, which no chip has. Check where it was read from.")


@dataclass(frozen=True)
class Memory:
    """One of a chip's memories. Any figure may be unknown."""

    on_npu: bool | None = None
    fast: bool | None = None
    capacity_bytes: int | None = None
    bandwidth_bytes_per_s: float | None = None

    def __post_init__(self) -> None:
        _check_figures(self)


@dataclass(frozen=True)
class Target:
    """A chip's peak figures. Any of them may be unknown."""

    name: str | None = None
    description: str | None = None
    base: str | None = None  # the built-in target that a file builds on
    collector: str | None = None  # what `run` uses for it
    clock_hz: float | None = None
    macs_per_cycle: float | None = None  # over all cores
    macs_per_s: float | None = None  # for a chip whose rate is known without a clock
    bandwidth_bytes_per_s: float | None = None  # of system memory
    cores: int | None = None
    beat_bytes: int | None = None  # what one beat of its bus carries, for counters that count beats
    vector_unit: str | None = None  # what the vendor calls the part that works outside the MAC array
    memories: dict[str, Memory] = field(default_factory=dict)
    regions: dict[str, str] = field(default_factory=dict)  # a compiler's logical region, to its memory
    # Names that a user's file may give figures for, even where a model does not use them.
    known_regions: tuple[str, ...] | None = None
    known_memories: tuple[str, ...] | None = None
    # The lowest and highest known ratio of the compiler's estimate to a measurement.
    estimate_ratio: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        _check_figures(self)

    @property
    def peak_macs_per_s(self) -> float | None:
        """The most MACs a second over all cores, or None if that is unknown."""
        if self.macs_per_cycle and self.clock_hz:
            return self.macs_per_cycle * self.clock_hz
        return self.macs_per_s

    def overridden_by(self, other: "Target") -> "Target":
        """These figures, with every one that `other` states in their place."""
        memories = dict(self.memories)
        if other.bandwidth_bytes_per_s:
            memories = {
                name: memory if memory.fast or memory.on_npu else replace(memory, bandwidth_bytes_per_s=None)
                for name, memory in memories.items()
            }
        for name, memory in other.memories.items():
            memories[name] = _overlay(memories.get(name, Memory()), memory)
        return replace(_overlay(self, other), memories=memories, regions=self.regions | other.regions)


TargetSpec = str | os.PathLike[str] | Target | None
Figure = str | float | None
_Figures = TypeVar("_Figures", Memory, Target)


def _overlay(under: _Figures, over: _Figures) -> _Figures:
    stated = {f.name: getattr(over, f.name) for f in fields(over)}
    return replace(under, **{name: value for name, value in stated.items() if value is not None})


@cache
def _builtin_tables() -> dict[str, dict[str, Any]]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {name: table for path in files for name, table in tomllib.loads(path.read_text(encoding="utf-8")).items()}


@cache
def builtin_targets() -> dict[str, Target]:
    """The chips that npuprof knows, by name."""
    return {
        name: _from_table({"name": name} | {key: value for key, value in table.items() if key != "aliases"})
        for name, table in _builtin_tables().items()
    }


def aliases_of(name: str | None) -> list[str]:
    """The other names that `--target` takes for a built-in target, such as the one that the chip is sold under."""
    return [_spelled(alias) for alias in _builtin_tables().get(name or "", {}).get("aliases", ())]


def is_builtin(name: str) -> bool:
    """Whether this is a name of one of the chips that npuprof knows."""
    return _spelled(name) in _by_any_name()


def builtin_target(name: str) -> Target:
    """One of the chips that npuprof knows. For any other name, the error suggests the closest."""
    if is_builtin(name):
        return _by_any_name()[_spelled(name)]
    close = difflib.get_close_matches(_spelled(name), _by_any_name(), n=3)
    hint = f" Did you mean {' or '.join(close)}?" if close else ""
    raise InputError(f"{name!r} is neither a known target nor a TOML file.{hint} `npuprof targets` lists them.")


def _spelled(name: str) -> str:
    return "-".join(name.lower().split())


@cache
def _by_any_name() -> dict[str, Target]:
    return {spelling: target for name, target in builtin_targets().items() for spelling in (name, *aliases_of(name))}


def stated_target(spec: TargetSpec, clock: Figure = None, bandwidth: Figure = None) -> Target:
    """What the user stated, and no more: a built-in name only sets `base`."""
    if spec is None or isinstance(spec, Target):
        target = spec or Target()
    elif not is_builtin(str(spec)) and (Path(spec).is_file() or Path(spec).suffix == ".toml"):
        target = _read_file(Path(spec))
    else:
        target = Target(base=builtin_target(str(spec)).name)
    return target.overridden_by(
        Target(
            clock_hz=None if clock is None else parse_hz(clock),
            bandwidth_bytes_per_s=None if bandwidth is None else parse_bytes_per_s(bandwidth),
        )
    )


def with_base(stated: Target) -> Target:
    """With the figures of the built-in target that it builds on, wherever it states none."""
    return builtin_target(stated.base).overridden_by(stated) if stated.base else stated


def _read_file(path: Path) -> Target:
    note_input(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"it is over the limit of {MAX_FILE_BYTES >> 10} KiB")
        target = _from_table({"name": well_formed(path.stem), **tomllib.loads(decode_text(content))})
        return replace(target, base=builtin_target(target.base).name) if target.base else target
    except (OSError, ValueError, RecursionError, InputError) as error:
        raise InputError(f"Cannot read the target file {path}: {error}") from error


def _of_type(kind: type, wanted: str) -> Any:
    def check(value: Any) -> Any:
        if not isinstance(value, kind):
            raise ValueError(f"{value!r} must be {wanted}")
        return value

    return check


def _positive(value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < float("inf"):
        raise ValueError(f"{value!r} must be a positive number")
    return value


_text, _flag, _table = _of_type(str, "text"), _of_type(bool, "true or false"), _of_type(dict, "a table")
_list = _of_type(list, "a list")


def _range(value: Any) -> tuple[float, float]:
    if len(_list(value)) != 2 or _positive(value[0]) > _positive(value[1]):
        raise ValueError(f"{value!r} must be the lowest and the highest, such as [0.9, 1.1]")
    return value[0], value[1]


# A key of the file: the field that it fills, and how it is read.
_MEMORY_KEYS = {
    "on_npu": ("on_npu", _flag),
    "fast": ("fast", _flag),
    "capacity": ("capacity_bytes", parse_bytes),
    "bandwidth": ("bandwidth_bytes_per_s", parse_bytes_per_s),
}
_TARGET_KEYS = {
    **{key: (key, _text) for key in ("name", "description", "base", "collector", "vector_unit")},
    "clock": ("clock_hz", parse_hz),
    "macs_per_cycle": ("macs_per_cycle", _positive),
    "macs_per_s": ("macs_per_s", _positive),
    "bandwidth": ("bandwidth_bytes_per_s", parse_bytes_per_s),
    **{key: (key, lambda count: int(_positive(count))) for key in ("cores", "beat_bytes")},
    "memories": ("memories", lambda all_: {n: Memory(**_read_keys(m, _MEMORY_KEYS)) for n, m in _table(all_).items()}),
    **{key: (key, lambda names: tuple(map(_text, _list(names)))) for key in ("known_regions", "known_memories")},
    "estimate_ratio": ("estimate_ratio", _range),
    "regions": ("regions", lambda all_: {region: _text(memory) for region, memory in _table(all_).items()}),
}


def _read_keys(table: Any, keys: dict[str, Any]) -> dict[str, Any]:
    if strangers := _table(table).keys() - keys.keys():
        raise ValueError(f"unknown key {min(strangers)!r}; the keys are {', '.join(keys)}")
    return {keys[key][0]: keys[key][1](value) for key, value in table.items()}


def _from_table(table: dict[str, Any]) -> Target:
    return Target(**_read_keys(table, _TARGET_KEYS))
