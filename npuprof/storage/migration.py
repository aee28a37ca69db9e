"""Bringing the tables of an earlier format version up to date, in memory. The files are never changed."""

from typing import Any

import pandas as pd

from npuprof.capture import schema
from npuprof.capture.extras import WORD_COLUMNS, extra_name, means_the_same, our_spelling

# In a profile of version 1, any other column is a vendor's or a user's extra, whatever it is called.
_VERSION_1_COLUMNS = {
    "runs": "run_id warmup status start_ns duration_ns cycles",
    "ops": "run_id name layer type engine kind start_ns duration_ns start_cycles cycles compute_cycles critical_cycles "
    "cores mem_read_bytes mem_write_bytes macs engine_class layer_type shape fused fallback_reason work_cycles "
    "vector_ops peak_ratio",
    "traffic": "layer memory data read_bytes write_bytes useful_bytes footprint_bytes busy_cycles",
    "tensors": "name layer memory data size_bytes address first_step last_step",
    "memories": "memory on_npu fast capacity_bytes used_bytes bandwidth_bytes_per_s",
}


def migrated(tables: dict[str, pd.DataFrame], version: int) -> tuple[dict[str, pd.DataFrame], tuple[str, ...]]:
    """The tables as today's format has them, and notes on what changed.

    An extra column that has the name of a newer one of ours becomes ours if it means the same. Otherwise, or if its
    words are spelled another way, its values are kept under another name.
    """
    tables, notes = dict(tables), []
    for table in (name for name in _VERSION_1_COLUMNS if version == 1 and name in tables):
        frame, types = tables[table], schema.RECORD_TYPES if table == "ops" else schema.COLUMNS[table]
        for column in [name for name in frame if name in types and name not in _VERSION_1_COLUMNS[table].split()]:
            values, kept = _distinct(frame[column]), extra_name(column, frame.columns)
            is_text = schema.COLUMNS[table].get(column) in (schema.LABEL, schema.TEXT)
            if not (is_text and means_the_same(column, values)):
                frame = frame.rename(columns={column: kept})
                notes.append(f"The extra column {table}.{column} is now {kept}, since npuprof has one of that name.")
            elif column in WORD_COLUMNS and list(map(our_spelling, values)) != values:
                respelled = frame[column].astype(schema.TEXT).map({value: our_spelling(value) for value in values})
                frame = frame.assign(**{kept: frame[column], column: respelled})
        tables[table] = frame
    return tables, tuple(notes)


def _distinct(column: pd.Series) -> list[Any]:
    """An extra column may hold lists, which cannot be compared, so those are all kept."""
    known = column.dropna()
    return known.tolist() if known.dtype == object else known.unique().tolist()


def says_stopped_early(notes: tuple[str, ...], version: int) -> bool:
    """Version 1 has no field for an interrupted capture. Only this note, whose words were fixed, records it."""
    return version == 1 and any(note.startswith("The capture stopped early") for note in notes)
