"""A user's own records: a CSV or Parquet file, or a DataFrame, with `name` and any of the `ops` columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.parsers.base import LAST_RESORT, Format, SourceFile
from npuprof.parsers.records.cells import DecimalMark
from npuprof.parsers.records.cleaning import typed_ops
from npuprof.parsers.records.columns import Records, match_columns
from npuprof.parsers.records.delimited import find_header, read_delimited
from npuprof.parsers.records.parquet import read_parquet
from npuprof.parsers.records.runs import capture_of, joined, with_cut_run_failed
from npuprof.support.arrow import to_arrow
from npuprof.support.settings import setting


@dataclass(frozen=True)
class RecordSettings:
    """What `--set` takes for a user's own records."""

    decimal: DecimalMark | None = setting(None, "The decimal mark, point or comma, where 1.234 could mean either.")


def capture_from_frame(ops: pd.DataFrame, model: str) -> Capture:
    """The capture of a DataFrame that has a row for each op."""
    if not isinstance(ops, pd.DataFrame):
        raise InputError(f"from_frame takes a pandas DataFrame, not {type(ops).__name__}. For a file, use load.")
    if levels := [level for level in ops.index.names if level is not None and level not in ops.columns]:
        ops = ops.reset_index(levels)
    headings = match_columns([str(label) for label in ops.columns], "The DataFrame")
    records = Records("The DataFrame", to_arrow(ops.set_axis(headings.names, axis="columns")), headings)
    return capture_of(*typed_ops(records, None), model=model, source="records")


def _parse(
    read: Callable[[SourceFile], Records], source: str, files: Sequence[SourceFile], settings: RecordSettings
) -> Capture:
    records = [read(file) for file in files]
    parts = [typed_ops(one, settings.decimal) for one in records]
    ops = joined([ops for ops, _ in parts], [file.name for file in files])
    notes = tuple(dict.fromkeys(note for _, notes in parts for note in notes))
    capture = capture_of(ops, notes, model=Path(files[0].name).stem, source=source)
    return with_cut_run_failed(capture, records[-1].open_column) if records[-1].is_text else capture


FORMATS = (
    Format(
        "parquet",
        "Your own records, or what `npuprof export` wrote, as Parquet",
        partial(_parse, read_parquet, "parquet"),
        recognises=lambda file: file.head.startswith(b"PAR1"),
        settings=RecordSettings,
        priority=LAST_RESORT,
    ),
    Format(
        "csv",
        "Your own records, or what `npuprof export` wrote, as CSV",
        partial(_parse, read_delimited, "csv"),
        recognises=lambda file: find_header(file) is not None,
        settings=RecordSettings,
        priority=LAST_RESORT,
    ),
)
