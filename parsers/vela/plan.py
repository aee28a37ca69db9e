"""What Vela's own files do not say of a compile: how it was set up, and what is known of the model that went in.

A profile keeps this in place of the model, which holds the weights. Vela's tables describe one graph only, so a model
of several subgraphs or partitions is compiled a part at a time, and the plan says how the parts belong together.
"""

from typing import Literal

import msgspec

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.kit.json import read_json

FILE_NAME = "plan.json"
SIGNATURE = b'"npuprof_vela_plan"'
MAX_PARTS = 256
WHOLE_STEM = "model"  # what the files of the whole model's compile are named after

CallKind = Literal["loop", "branch", "setup"]


class Call(msgspec.Struct, frozen=True):
    """An op that runs other parts: all of them over and over, one of them, or all of them once at start-up."""

    kind: CallKind
    parts: tuple[int, ...]


class Part(msgspec.Struct, frozen=True, omit_defaults=True):
    """One graph that Vela compiles. Its dictionaries go by the operator's index in that graph."""

    name: str = ""  # empty for a model's only graph
    stem: str = WHOLE_STEM  # what its files are named after
    calls: tuple[Call, ...] = ()
    modules: dict[int, str] = {}  # the PyTorch module that an operator came from
    constant_bytes: dict[int, dict[int, int]] = {}  # the size of each buffer that it reads, by the buffer's index
    filter_elements: dict[int, int] = {}  # the size of its second input, where that is a constant


class Plan(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="npuprof_vela_plan", tag=1):
    """The model's parts, and the settings that advice depends on."""

    parts: tuple[Part, ...] = (Part(),)
    # What one inference runs, in order: a part by its index, or the name of an op that the runtime keeps on the CPU.
    # It is empty if the model's only graph is all that is known to run.
    entries: tuple[int | str, ...] = ()
    has_program: bool = False  # a .pte file told which ops stay on the CPU
    missing_partitions: int = 0  # that the model has for the NPU, besides `parts`
    model: str | None = None  # the name of the user's file
    model_format: Literal["tflite", "tosa"] | None = None
    board: str | None = None  # the built-in target whose system it was compiled for
    has_own_system: bool = False  # the INI file was the user's or a board's, and not Arm's examples
    optimise: str | None = None
    ignore_ops: str | None = None


def read_plan(file: SourceFile) -> Plan:
    """Decode a plan, and check that every part it refers to exists."""
    plan: Plan = read_json(file, Plan, "a whole plan of a compile", "Profile the model again.")
    if len(plan.parts) > MAX_PARTS:
        raise InputError(
            f"{file.name} lists {len(plan.parts):,} subgraphs or partitions, and the limit is {MAX_PARTS}."
        )
    named = [index for part in plan.parts for call in part.calls for index in call.parts]
    named += [entry for entry in plan.entries if isinstance(entry, int)]
    sizes = [size for part in plan.parts for buffers in part.constant_bytes.values() for size in buffers.values()]
    sizes += [size for part in plan.parts for size in part.filter_elements.values()]
    is_whole = len(plan.parts) > 0 and all(0 <= index < len(plan.parts) for index in named)
    if not is_whole or not all(0 <= size < 2**40 for size in sizes):
        raise InputError(f"{file.name} is damaged: its parts or sizes are out of range. Profile the model again.")
    return plan


def plan_file(plan: Plan) -> SourceFile:
    """The plan as the file that a profile keeps."""
    return SourceFile(FILE_NAME, msgspec.json.encode(plan))
