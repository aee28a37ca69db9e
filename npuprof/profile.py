"""`Profile`: a thin front over a capture, its analysis and its reports."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from npuprof import schema, storage
from npuprof.analysis import Analysis
from npuprof.analysis.latency import Latency
from npuprof.analysis.memory import MemoryUse
from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.files import PathLike, new_file
from npuprof.folders import claimed_folder
from npuprof.provenance import Source
from npuprof.targets import Figure, Target, TargetSpec, stated_target, with_base

if TYPE_CHECKING:
    from npuprof.reports.plots import Plots

EXPORTED_TABLES = (*schema.TABLES, "layers", "findings")


class Profile:
    """Get one from `npuprof.run`, `load` or `from_frame`. Every table is a plain DataFrame, and yours to change."""

    def __init__(self, captured: Capture, path: Path | None = None) -> None:
        self.captured = captured  # as stored: before the target's figures are applied
        self.path = path  # the folder that it was saved in or opened from

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.captured)

    @property
    def model(self) -> str:
        return self.captured.model

    @property
    def target(self) -> Target:
        return self.captured.target

    @property
    def runs(self) -> pd.DataFrame:
        return self.table("runs")

    @property
    def ops(self) -> pd.DataFrame:
        return self.table("ops")

    @property
    def traffic(self) -> pd.DataFrame:
        return self.table("traffic")

    @property
    def tensors(self) -> pd.DataFrame:
        return self.table("tensors")

    @property
    def memories(self) -> pd.DataFrame:
        return self.table("memories")

    @property
    def layers(self) -> pd.DataFrame:
        return self.table("layers")

    @property
    def findings(self) -> pd.DataFrame:
        return self.table("findings")

    @property
    def latency(self) -> Latency:
        return self.analysis.latency

    @property
    def memory(self) -> MemoryUse:
        return self.analysis.memory

    @property
    def provenance(self) -> dict[str, Source]:
        return dict(self.analysis.provenance)

    @property
    def notes(self) -> tuple[str, ...]:
        return self.analysis.notes

    @property
    def plot(self) -> "Plots":
        from npuprof.reports.plots import Plots

        return Plots(self.analysis)

    def table(self, name: str) -> pd.DataFrame:
        if name not in EXPORTED_TABLES:
            raise InputError(f"There is no table {name!r}. The tables are {', '.join(EXPORTED_TABLES)}.")
        if name in schema.TABLES:
            return self.analysis.capture.table(name).copy(deep=False)
        return (self.analysis.layers if name == "layers" else self.analysis.findings_table).copy(deep=False)

    def by(self, grouping: str) -> pd.DataFrame:
        """Costs by "type", "block", "engine", "engine_class" or "bound"."""
        return self.analysis.by(grouping).copy(deep=False)

    def with_target(self, target: TargetSpec = None, *, clock: Figure = None, bandwidth: Figure = None) -> "Profile":
        """The same capture, judged by other figures."""
        figures, own, notes = with_base(stated_target(target, clock, bandwidth)), self.target, self.captured.notes
        if figures == Target():
            return self
        if figures.base and own.collector and figures.base != (own.base or own.name):
            notes = (*notes, f"Captured on {own.name}, and judged by the peak figures of {figures.base}.")
        return Profile(replace(self.captured, target=own.overridden_by(figures), notes=notes), self.path)

    def save(self, folder: PathLike | None = None, *, force: bool = False) -> Path:
        """Save in `folder`, or in a new one in `npuprof-out`. Returns where."""
        with claimed_folder(folder, self.model, force=force) as claimed:
            storage.save(self.captured, claimed)
        self.path = Path(folder or claimed)
        return self.path

    def export(self, path: PathLike, table: str = "ops", *, force: bool = False) -> Path:
        """Write a trace (`.pftrace`) or one table (`.csv`, `.parquet`), by the extension."""
        suffix = Path(path).suffix.lower()
        if suffix in (".pftrace", ".perfetto-trace"):
            return self.to_perfetto(path, force=force)
        from npuprof.parsers.records.runs import ops_with_runs
        from npuprof.reports.tables import WRITERS

        if suffix not in WRITERS:
            raise InputError(f"Cannot tell what to write to {path}. Use .pftrace, {' or '.join(WRITERS)}.")
        frame = ops_with_runs(self.analysis.capture) if table == "ops" else self.table(table)
        with new_file(path, force=force) as partial:
            WRITERS[suffix](frame, partial)
        return Path(path)

    def to_perfetto(self, path: PathLike, *, force: bool = False) -> Path:
        from npuprof.reports.perfetto import write_trace

        with new_file(path, force=force) as partial, partial.open("wb") as file:
            write_trace(self.analysis, file)
        return Path(path)

    def to_html(self, path: PathLike, *, force: bool = False) -> Path:
        from npuprof.reports.html import render_html

        with new_file(path, force=force) as partial:
            partial.write_text(render_html(self.analysis), encoding="utf-8")
        return Path(path)

    def to_dict(self) -> dict[str, Any]:
        """What `npuprof report --json` prints."""
        from npuprof.reports.json_report import report_data

        return report_data(self.analysis)

    def __repr__(self) -> str:
        from npuprof.reports.terminal import plain_summary

        return plain_summary(self.analysis)

    def _repr_html_(self) -> str:
        from npuprof.reports.html import render_summary

        return render_summary(self.analysis)
