"""What ExecuTorch's files add to a compile: the module behind each TOSA operator, and the ops left on the CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec
import numpy as np

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.flatbuffer import Tables

# Slots of the TOSA schema.
_REGIONS, _BLOCKS, _OPERATORS, _LOCATION = 1, 1, 1, 5
# Slots and kinds of instruction in the schema of a .pte file.
_METHODS, _CHAINS, _KERNELS, _DELEGATES, _INSTRUCTIONS, _COMPILE_SPECS = 1, 5, 6, 7, 2, 2
_KERNEL_CALL, _DELEGATE_CALL = 1, 2
_BACKEND = "EthosUBackend"
MAX_METHODS, MAX_STEPS = 1000, 1_000_000  # in one .pte file


class _TorchInfo(msgspec.Struct):
    nn_module_stack: dict[str, tuple[str, str]] | str | None = None  # a path and a class, from the outermost module in


class _Location(msgspec.Struct):
    torch_info: _TorchInfo | None = None


@dataclass(frozen=True)
class Program:
    """What a .pte file says of how it runs."""

    steps: tuple[str | None, ...]  # each op on the CPU by its name, and None for each call to the NPU
    partitions: int
    flags: str  # the options that Vela was given


def is_tosa(head: bytes) -> bool:
    """Whether a file that starts so is a TOSA graph."""
    return head[4:8] == b"TOSA"


def is_program(head: bytes) -> bool:
    """Whether a file that starts so is a .pte file."""
    return head[4:6] == b"ET" and head[6:8].isdigit() and b"\0" in head[:4]


@contextmanager
def _reading(file: SourceFile) -> Iterator[Tables]:
    try:
        yield Tables.root(file.data)
    except (ValueError, IndexError) as error:  # how a FlatBuffer reports an offset that leads nowhere
        raise InputError(f"{file.name} is damaged or cut short ({error}). Export the model again.") from error


def modules_of(tosa: SourceFile) -> dict[int, str]:
    """The innermost PyTorch module of each operator, by its index. It is empty without `DebugMode.TOSA`."""
    with _reading(tosa) as root:
        blocks = root.tables(_REGIONS)[1].tables(_BLOCKS)[1]
        # Vela's tables do not say which block an index is in, so only a graph with one block can be named.
        locations = blocks.tables(_OPERATORS)[1].table(_LOCATION).text(0) if len(blocks) == 1 else ()
    return {index: module for index, location in enumerate(locations) if location and (module := _module(location))}


def _module(location: str) -> str | None:
    try:
        info = msgspec.json.decode(location, type=_Location).torch_info
    except (msgspec.DecodeError, RecursionError):  # other exporters write a location as plain text
        return None
    if not info or not isinstance(info.nn_module_stack, dict) or not info.nn_module_stack:
        return None
    return list(info.nn_module_stack.values())[-1][0]


def read_program(file: SourceFile) -> Program:
    """The steps of every method of a .pte file, one method after another."""
    steps: list[str | None] = []
    partitions, instruction_count, flags = 0, 0, ""
    with _reading(file) as root:
        methods = root.tables(_METHODS)[1]
        if len(methods) > MAX_METHODS:
            raise InputError(f"{file.name} has {len(methods):,} methods, and the limit is {MAX_METHODS:,}.")
        for method in (methods[[index]] for index in range(len(methods))):
            kernels, delegates = method.tables(_KERNELS)[1].text(0), method.tables(_DELEGATES)[1]
            backends = delegates.text(0)
            specs = delegates[np.flatnonzero(backends == _BACKEND)].tables(_COMPILE_SPECS)[1]
            flags = dict(zip(specs.text(0), specs.text(1), strict=True)).get("compile_flags", flags)
            partitions += int((backends == _BACKEND).sum())
            instructions = method.tables(_CHAINS)[1].tables(_INSTRUCTIONS)[1]
            if (instruction_count := instruction_count + len(instructions)) > MAX_STEPS:
                raise InputError(f"{file.name} has over {MAX_STEPS:,} instructions, which is the limit.")
            for kind, index in zip(instructions.number(0, "u1"), instructions.table(1).number(0, "<i4"), strict=True):
                if kind == _KERNEL_CALL:
                    steps.append(kernels[index].rpartition("::")[2])
                elif kind == _DELEGATE_CALL:
                    steps.append(None if backends[index] == _BACKEND else backends[index])
    return Program(tuple(steps), partitions, flags)
