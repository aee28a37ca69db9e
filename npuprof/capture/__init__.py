"""The plain record of what was captured. Parsers make it; analysis and reports read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from npuprof.capture import schema
from npuprof.capture.provenance import Source
from npuprof.capture.remedy import Remedy
from npuprof.errors import InputError
from npuprof.ops.classes import OP_CLASSES, op_class_of
from npuprof.targets import Target

Columns: TypeAlias = pd.DataFrame | Mapping[str, Any] | None


@dataclass(frozen=True, eq=False)
class Capture:
    """Make one with `make_capture`, and a changed copy with `dataclasses.replace`."""

    model: str
    source: str  # the format or collector that it came from
    runs: pd.DataFrame
    ops: pd.DataFrame
    traffic: pd.DataFrame
    tensors: pd.DataFrame
    memories: pd.DataFrame
    edges: pd.DataFrame
    spans: pd.DataFrame
    sensors: pd.DataFrame
    # By "table.column", or by "table" for all its other numbers.
    provenance: dict[str, Source]
    target: Target = field(default_factory=Target)
    notes: tuple[str, ...] = ()  # whole sentences that a reader needs in order to trust the numbers
    alerts: tuple[str, ...] = ()  # notes that change the answer, and so belong on the first screen
    incomplete: tuple[str, ...] = ()  # reasons why the true latency is higher than the one captured
    unrecorded_transfers: bool = False  # data moves outside the ops' times, and the source does not say when
    stopped_early: bool = False  # the capture was interrupted, so it holds fewer runs than were asked for
    layer_names: tuple[str, ...] = ()  # of meminfo whose tables name none; only for matching, so not stored
    remedies: tuple[Remedy, ...] = ()
    startup_ns: dict[str, int] = field(default_factory=dict)  # measured, by step: "load and compile", "first inference"
    settings: dict[str, Any] = field(default_factory=dict)  # the vendor settings in force
    tools: dict[str, str] = field(default_factory=dict)  # versions, by tool
    model_sha256: str | None = None
    created: str | None = None  # ISO 8601, UTC
    raw: Mapping[str, bytes | Path] = field(default_factory=dict)  # the vendor's files, by name

    def table(self, name: str) -> pd.DataFrame:
        """One of the captured tables, by its name."""
        return getattr(self, name)

    def source_of(self, column: str) -> Source | None:
        """The provenance of "table.column", or None if it holds nothing."""
        table, _, name = column.partition(".")
        if not schema.has_data(self.table(table)[name]):
            return None
        return self.provenance.get(column) or self.provenance.get(table, "unstated")


def make_capture(
    *,
    model: str,
    source: str,
    provenance: Mapping[str, Source],
    runs: Columns = None,
    ops: Columns = None,
    traffic: Columns = None,
    tensors: Columns = None,
    memories: Columns = None,
    edges: Columns = None,
    spans: Columns = None,
    sensors: Columns = None,
    target: Target | None = None,
    notes: Sequence[str] = (),
    alerts: Sequence[str] = (),
    incomplete: Sequence[str] = (),
    unrecorded_transfers: bool = False,
    stopped_early: bool = False,
    layer_names: Sequence[str] = (),
    remedies: Sequence[Remedy] = (),
    startup_ns: Mapping[str, int] | None = None,
    settings: Mapping[str, Any] | None = None,
    tools: Mapping[str, str] | None = None,
    model_sha256: str | None = None,
    created: str | None = None,
    raw: Mapping[str, bytes | Path] | None = None,
) -> Capture:
    """Build a checked `Capture` from whichever columns a source has.

    Each table is a DataFrame or a mapping of columns. Columns that are left out are unknown, and each op's `op_class`
    is looked up from its type. `provenance` says where the numbers came from, by "table" or by "table.column".
    """
    checked_runs, checked_ops = conform_runs(runs, ops)
    checked_memories = schema.conform("memories", memories)
    if checked_memories["memory"].hasnans:
        raise InputError("A memory has no name; every memory needs one.")
    if checked_memories["memory"].duplicated().any():
        raise InputError("The same memory is described twice.")
    if not all(0 <= duration_ns < schema.MAX_TOTAL for duration_ns in (startup_ns or {}).values()):
        raise InputError("A start-up time is negative, or far beyond any real one.")
    return Capture(
        runs=checked_runs,
        ops=checked_ops,
        traffic=schema.conform("traffic", traffic),
        tensors=schema.conform("tensors", tensors),
        memories=checked_memories,
        edges=schema.conform("edges", edges),
        spans=schema.conform("spans", spans),
        sensors=schema.conform("sensors", sensors),
        alerts=tuple(alerts),
        startup_ns=dict(startup_ns or {}),
        model=model,
        source=source,
        provenance=dict(provenance),
        target=target or Target(),
        notes=tuple(notes),
        incomplete=tuple(incomplete),
        unrecorded_transfers=unrecorded_transfers,
        stopped_early=stopped_early,
        layer_names=tuple(layer_names),
        remedies=tuple(remedies),
        settings=dict(settings or {}),
        tools=dict(tools or {}),
        model_sha256=model_sha256,
        created=created,
        raw=raw or {},
    )


def conform_runs(given_runs: Columns, given_ops: Columns) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Conform both tables and fill their defaults: one good run, `layer` from `name`, and `compute` ops."""
    ops = schema.conform("ops", given_ops)
    if ops["name"].hasnans:
        raise InputError(f"Op {int(ops['name'].isna().argmax()) + 1} has no name; every op needs one.")
    if not schema.has_data(ops["run_id"]):
        ops["run_id"] = pd.array(np.zeros(len(ops), np.int64), dtype=schema.INT)
    elif ops["run_id"].hasnans:
        raise InputError(f"Op {int(ops['run_id'].isna().argmax()) + 1} has no run_id, though others have one.")
    ops["layer"] = _filled(ops["layer"], ops["name"])
    ops["kind"] = _filled(ops["kind"], pd.Series(schema.constant_label("compute", len(ops)), copy=False))
    if not schema.has_data(ops["op_class"]):
        ops["op_class"] = _op_classes(ops["layer_type"].array, ops["type"].array)

    _, ids = run_blocks(ops)
    runs = schema.conform("runs", {"run_id": pd.unique(ids)} if given_runs is None else given_runs)
    if not schema.has_data(runs["run_id"]):
        runs["run_id"] = pd.array(np.arange(len(runs)), dtype=schema.INT)
    if runs["run_id"].hasnans or not runs["run_id"].is_unique:
        raise InputError("Every run needs a run_id of its own.")
    if (strays := ids[~np.isin(ids, runs["run_id"].to_numpy(np.int64))]).size:
        raise InputError(f"Some ops belong to run {strays[0]}, which is not among the runs.")
    runs["warmup"] = runs["warmup"].fillna(False)
    runs["status"] = runs["status"].fillna("ok")
    return runs, ops


def run_blocks(ops: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The length and run id of each stretch of ops from one run. Far fewer than the ops, so cheap to look up."""
    ids = ops["run_id"].to_numpy(np.int64)
    firsts = np.flatnonzero(np.r_[True, ids[1:] != ids[:-1]][: len(ids)])
    return np.diff(firsts, append=len(ids)), ids[firsts]


def _op_classes(layer_types: pd.Categorical, types: pd.Categorical) -> pd.Categorical:
    """By the type in the user's model where that is known, and otherwise by the vendor's."""

    def codes_of(labels: pd.Categorical) -> np.ndarray:
        if not len(labels.categories):
            return np.full(len(labels), -1, np.int8)
        known = [OP_CLASSES.index(name) if (name := op_class_of(one)) else -1 for one in labels.categories.tolist()]
        return np.array([*known, -1], np.int8)[labels.codes]

    codes = codes_of(types)
    if len(layer_types.categories):
        codes = np.where(layer_types.codes < 0, codes, codes_of(layer_types))
    return pd.Categorical.from_codes(codes, OP_CLASSES, validate=False)


def _filled(labels: pd.Series, defaults: pd.Series) -> pd.Series | pd.Categorical:
    """A whole column is passed on as a Series, which pandas need not copy."""
    missing = labels.array.isna()
    if not missing.any():
        return labels
    if missing.all():
        return defaults
    return pd.Categorical(np.where(missing, defaults.array, labels.array))
