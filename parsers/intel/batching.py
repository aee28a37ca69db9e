"""A batch that OpenVINO takes apart: it compiles the model for one sample, and runs that once for each.

Only the end of the exported blob says so. The compiler's schedule and the raw buffer both describe a single sample.
"""

import struct

import numpy as np
import pandas as pd

from npuprof.capture import schema
from npuprof.parsers.kit.runs import check_repeats

MAX_BATCH = 4096
# OpenVINO's own record follows the ELF file: its minor and major version, OpenVINO's version, and a count of sizes.
_OPENING = struct.Struct("<HH6xQ")
_BATCH = struct.Struct("<q")  # after those sizes, from version 2.2 on; 0 if the batch was compiled whole
_FOOTER = struct.Struct("<Q5s")  # where that record begins, and the magic
_MAGIC = b"OVNPU"


def read_batch(blob: bytes) -> int:
    """How many times the compiled model runs in one inference. Raises ValueError if the count cannot be right."""
    if not blob.endswith(_MAGIC):
        return 1
    first, _ = _FOOTER.unpack(blob[-_FOOTER.size :])
    record = blob[first : -_FOOTER.size]
    if len(record) < _OPENING.size:
        return 1
    minor, major, size_count = _OPENING.unpack_from(record)
    batch = record[_OPENING.size + 8 * size_count :]
    if major != 2 or minor < 2 or len(batch) < _BATCH.size:
        return 1
    (count,) = _BATCH.unpack_from(batch)
    if count > MAX_BATCH:
        raise ValueError(f"it states a batch of {count:,}, and the limit is {MAX_BATCH:,}")
    return max(count, 1)


def with_batch(elf: bytes, batch: int) -> bytes:
    """The file with the shortest ending from which `read_batch` gets this batch."""
    return elf + _OPENING.pack(2, 2, 0) + _BATCH.pack(batch) + _FOOTER.pack(len(elf), _MAGIC)


def batch_alert(batch: int) -> str:
    """What a reader must know of a profile in which one sample stands for all."""
    return (
        f"OpenVINO compiled one sample of this batch of {batch:,}, so its tasks are counted {batch:,} times, one after "
        "another. To compile the batch whole, give --set config=NPU_BATCH_MODE=COMPILER."
    )


def repeated_runs(runs: pd.DataFrame, ops: pd.DataFrame, batch: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each run with its ops repeated end to end, once for each sample."""
    if batch == 1:
        return runs, ops
    check_repeats(len(ops), batch, f"A batch of {batch:,}", "Profile a smaller batch, or fewer runs.")
    run = pd.Index(runs["run_id"]).get_indexer(ops["run_id"])
    sample, row = np.divmod(np.arange(len(ops) * batch), max(len(ops), 1))
    order = np.argsort(run[row], kind="stable")
    sample, row = sample[order], row[order]
    sample_ns = schema.ints(runs["duration_ns"].astype(schema.INT).array)
    repeated = ops.take(row).reset_index(drop=True)
    repeated["start_ns"] += sample * sample_ns[run[row]]
    return runs.assign(duration_ns=runs["duration_ns"] * batch, cycles=runs["cycles"] * batch), repeated


def repeated_traffic(traffic: pd.DataFrame | None, batch: int) -> pd.DataFrame | None:
    """The bytes of all the samples together. They have no footprint, since they are never in memory at once."""
    if traffic is None or batch == 1:
        return traffic
    totals = {name: traffic[name] * batch for name in ("read_bytes", "write_bytes")}
    return traffic.assign(**totals, footprint_bytes=schema.null_column(schema.INT, len(traffic)))
