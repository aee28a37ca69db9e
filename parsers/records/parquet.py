"""A Parquet file's columns, if they unpack to no more than the limits."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from npuprof.capture.schema import BOOL, FLOAT, INT, RECORD_TYPES
from npuprof.errors import InputError
from npuprof.parsers.base import SourceFile
from npuprof.parsers.records.columns import MAX_CELLS, Records, match_columns

MAX_NUMBER_TEXT_BYTES = 2**30  # in one column


def read_parquet(file: SourceFile) -> Records:
    """The file's columns, with the types that it gives them."""
    try:
        metadata = pq.read_metadata(pa.BufferReader(pa.py_buffer(file.content)))
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        # A list has many values in one cell, and each takes as much memory as a cell does.
        values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        if max(values, metadata.num_rows * metadata.num_columns) > MAX_CELLS:
            raise InputError(f"{file.name} has over {MAX_CELLS:,} cells, which is the limit. Keep fewer runs.")
        texts = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
        table = pq.ParquetFile(
            pa.BufferReader(pa.py_buffer(file.content)),
            metadata=metadata,
            read_dictionary=texts,
            page_checksum_verification=True,
        ).read()
        table.validate(full=True)
    except MemoryError:
        raise  # Arrow's own is also an ArrowException, but says nothing against the file
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{file.name} is damaged or cut short, and cannot be read as Parquet ({error}).") from error
    table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
    headings = match_columns(table.column_names, file.name)
    table = table.rename_columns(headings.names)
    _check_numbers_as_text(table, file.name)
    return Records(file.name, table, headings)


def _check_numbers_as_text(table: pa.Table, file_name: str) -> None:
    """Parquet stores a text once however many rows have it, but a number is read from each row's own copy."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        if RECORD_TYPES.get(name) in (INT, FLOAT, BOOL) and pa.types.is_dictionary(column.type):
            lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in column.chunks)
            if sum(pc.sum(some, min_count=0).as_py() for some in lengths) > MAX_NUMBER_TEXT_BYTES:
                raise InputError(
                    f"The column {name} of {file_name} has over {MAX_NUMBER_TEXT_BYTES >> 30} GiB of text, which is "
                    "the limit. Save it as numbers."
                )
