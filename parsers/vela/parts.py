"""One inference of a model whose subgraphs or partitions were compiled one at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.vela.compiles import Compiled, read_compile
from npuprof.parsers.vela.files import role_of
from npuprof.parsers.vela.log import Fallback
from npuprof.parsers.vela.names import Namer
from npuprof.parsers.vela.plan import WHOLE_STEM, Call, Part, Plan
from npuprof.parsers.vela.schedule import cpu_ops
from npuprof.parsers.vela.summary import Summary, read_summary

_KEPT_BY_RUNTIME = "ExecuTorch did not hand it to the NPU"
_QUANTISE, _DEQUANTISE = "quantize_per_tensor", "dequantize_per_tensor"


def read_parts(files: Sequence[SourceFile], plan: Plan) -> Compiled:
    """Join the parts that one inference runs."""
    namer = Namer()
    parts = [_read_part(files, plan, index, namer) for index in range(len(plan.parts))]
    walk = _Walk(plan, parts)
    runtime_ops, pieces = _runtime_ops(plan, namer), []
    for on_cpu, stretch in groupby(enumerate(plan.entries), key=lambda step: isinstance(step[1], str)):
        positions, entries = zip(*stretch, strict=True)
        if on_cpu:
            ops = runtime_ops.loc[positions[0] : positions[-1]]
            pieces.append(Compiled(entries[0], None, ops, pd.DataFrame(), pd.DataFrame()))
        else:
            pieces += [parts[index] for entry in entries for index in walk.run(entry)]
    called = [entry for entry in plan.entries if isinstance(entry, int)]
    if len(called) > 1 and plan.model_format == "tflite":
        each = ", ".join(f"{plan.parts[index].name} {walk.cycles(index):,}" for index in called)
        walk.alerts.append(
            f"The latency is one call of each of the model's {len(called)} signatures. In cycles: {each}. "
            "Choose one with --set signature=NAME."
        )
    if idle := [part.name for index, part in enumerate(plan.parts) if index not in walk.seen]:
        walk.notes.append(f"These subgraphs are no part of this inference, and are left out: {', '.join(idle)}.")
    whole = [file for file in _files_of(files, WHOLE_STEM) if role_of(file) == "summary"]
    summary = read_summary(whole[0]) if whole and plan.model_format == "tflite" else _side_by_side(parts)
    return Compiled(
        name=summary.network,
        summary=summary,
        ops=pd.concat([piece.ops for piece in pieces], ignore_index=True),
        traffic=pd.concat([piece.traffic for piece in pieces], ignore_index=True),
        tensors=_tensors_in_turn(pieces),
        cpu_constant_bytes=sum(part.cpu_constant_bytes for part in parts),
        notes=tuple(dict.fromkeys([*(note for piece in pieces for note in piece.notes), *walk.notes])),
        alerts=tuple(dict.fromkeys([*(alert for piece in pieces for alert in piece.alerts), *walk.alerts])),
        incomplete=tuple(dict.fromkeys([*(why for piece in pieces for why in piece.incomplete), *walk.incomplete])),
    )


def _files_of(files: Sequence[SourceFile], stem: str) -> list[SourceFile]:
    return [file for file in files if file.name.startswith((f"{stem}_", f"{stem}."))]


def _read_part(files: Sequence[SourceFile], plan: Plan, index: int, namer: Namer) -> Compiled:
    part = plan.parts[index]
    own = _files_of(files, part.stem) if len(plan.parts) > 1 else files
    if not any(role_of(file) == "summary" for file in own):
        raise InputError(f"The plan names files such as {part.stem}_summary, which are missing. Give the whole folder.")
    compiled = read_compile(own, part, namer)
    ops = compiled.ops.assign(subgraph=part.name or None)
    if plan.model_format == "tflite":
        ops = ops.assign(subgraph_index=pd.array([index] * len(ops), "Int64"))
    return replace(compiled, ops=ops)


def _runtime_ops(plan: Plan, namer: Namer) -> pd.DataFrame:
    """The ops that the runtime keeps on the CPU, and that Vela therefore never sees, by their place in the plan."""
    kinds = {position: entry for position, entry in enumerate(plan.entries) if isinstance(entry, str)}
    if not kinds:
        return pd.DataFrame()
    names = namer.names(Part(), [""] * len(kinds), kinds.values(), list(kinds))
    ops = cpu_ops(names, [Fallback(kind, kind, _KEPT_BY_RUNTIME) for kind in kinds.values()]).set_axis(list(kinds))
    entries = pd.Series(plan.entries)
    is_edge = (entries == _QUANTISE).cummin() | (entries == _DEQUANTISE)[::-1].cummin()
    is_conversion = ops["type"].isin([_QUANTISE, _DEQUANTISE])
    return ops.assign(precision=ops["precision"].mask(is_conversion, "float32"), is_float_edge=is_edge)


class _Walk:
    """Follows the calls from part to part, and gathers what the reader must be told of them."""

    def __init__(self, plan: Plan, parts: list[Compiled]) -> None:
        self._plan = plan
        self._own_cycles = [int(part.ops["cycles"].sum()) if "cycles" in part.ops else 0 for part in parts]
        self._cycles: dict[int, int] = {}
        self.seen: set[int] = set()
        self.notes: list[str] = []
        self.alerts: list[str] = []
        self.incomplete: list[str] = []

    def cycles(self, index: int) -> int:
        """The cycles of a part with those that it calls."""
        if index not in self._cycles:
            self._cycles[index] = self._own_cycles[index]  # so that a part that calls itself ends the search
            for call in self._plan.parts[index].calls:
                self._cycles[index] += sum(map(self.cycles, self._counted(call)))
        return self._cycles[index]

    def run(self, index: int) -> list[int]:
        """The parts that running this one runs, starting with itself."""
        part = self._plan.parts[index]
        if index in self.seen:
            self.incomplete.append(f"The subgraph {part.name} is called more than once, and counts once.")
            return []
        self.seen.add(index)
        order = [index]
        for call in part.calls:
            counted = self._counted(call)
            names = " and ".join(self._plan.parts[one].name for one in counted)
            cycles = sum(map(self.cycles, counted))
            if call.kind == "loop":
                self.incomplete.append(
                    f"The loop of {names} counts once, since the number of its passes is known only at run time."
                )
                self.notes.append(f"Each further pass through {names} adds {cycles:,} cycles on the NPU.")
            elif call.kind == "branch" and (others := [one for one in call.parts if one not in counted]):
                rest = ", ".join(f"{self._plan.parts[one].name} takes {self.cycles(one):,}" for one in others)
                self.alerts.append(f"The model branches. The slower branch counts: {names}, {cycles:,} cycles; {rest}.")
                self.seen.update(others)
            for callee in counted:
                order += self.run(callee)
        return order

    def _counted(self, call: Call) -> tuple[int, ...]:
        if call.kind == "branch" and call.parts:
            return (max(call.parts, key=self.cycles),)
        return call.parts if call.kind == "loop" else ()


def _side_by_side(parts: list[Compiled]) -> Summary:
    """The memory of partitions that run in turn: they share one arena, and each has weights of its own."""
    summaries = [part.summary for part in parts if part.summary]
    if len(summaries) == 1:
        return summaries[0]
    arena_bytes, constant_bytes = Counter[str](), 0
    for part, summary in zip(parts, summaries, strict=True):
        own_bytes = int(part.tensors["size_bytes"][part.tensors["first_step"].isna()].sum())
        own_bytes = min(own_bytes, summary.used_bytes.get(summary.weights_memory, 0))
        arena_bytes |= Counter(summary.used_bytes) - Counter({summary.weights_memory: own_bytes})
        constant_bytes += own_bytes
    first = summaries[0]
    arena_bytes[first.weights_memory] += constant_bytes
    return replace(
        first,
        used_bytes={memory: arena_bytes[memory] for memory in first.used_bytes},
        weight_bytes=sum(summary.weight_bytes or 0 for summary in summaries),
    )


def _tensors_in_turn(pieces: list[Compiled]) -> pd.DataFrame:
    """Each part counts its steps and its constants' addresses from 0, so its steps are moved to after the last's."""
    tables, next_step = [], 0
    for tensors in (piece.tensors for piece in pieces if len(piece.tensors)):
        first, last = (tensors[column].astype("Int64") + next_step for column in ("first_step", "last_step"))
        address = tensors["address"].astype("Int64").mask(first.isna())
        tables.append(tensors.assign(first_step=first, last_step=last, address=address))
        next_step = int(last.fillna(next_step).max()) + 1
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
