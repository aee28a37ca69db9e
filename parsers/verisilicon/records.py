"""The driver's records, one for each hardware operation, from among the lines that the program itself printed."""

import numpy as np
import pandas as pd

from npuprof.errors import InputError
from npuprof.parsers.kit.lines import NUMBER, WHOLE_NUMBER, Lines

# A record's lines, in order. Amlogic's driver leaves out the last.
_COUNTERS = (
    *("TOTAL_READ_BANDWIDTH", "TOTAL_WRITE_BANDWIDTH", "AXI_READ_BANDWIDTH", "AXI_WRITE_BANDWIDTH"),
    *("DDR_READ_BANDWIDTH", "DDR_WRITE_BANDWIDTH", "GPUTOTALCYCLES", "GPUIDLECYCLES", "GPUCYCLES"),
)
_COUNTER = (
    rf"\[\s*(?P<number>{WHOLE_NUMBER})\]\s*(?P<counter>{'|'.join(_COUNTERS)})\s*(?:\(MByte\))?:"
    rf"\s*(?P<value>-?{NUMBER})\s*$"
)
_HEADING = (
    r"layer[ _]id:\s*(?P<id>\d+)\s+layer name:\s*(?P<type>\S+)\s+operation\[(?P<step>\d+)\]"
    r"(?:.*target:\s*VXNNE_OPERATION_TARGET_(?P<engine>\w+))?"
)
_MIB = 2**20  # the driver calls these amounts bandwidths, in MByte


def read_records(lines: Lines) -> pd.DataFrame:
    """A row for each whole record, indexed by its first line.

    `ordinal` counts records from the program's start, which may be before the log's. The columns from a record's
    heading are null where the driver prints none.
    """
    if len(cores := lines.matching(r"\bGPU #(?P<core>[1-9])")):
        raise InputError(
            f"{lines.file_name}, line {cores.index[0]}: these counters are from several cores, and npuprof reads "
            "those of one. Run the model on a single core."
        )
    counters = lines.matching(_COUNTER, "number", "value")
    codes, names = pd.factorize(counters.pop("counter"))
    kinds = pd.Index(_COUNTERS).get_indexer(names)[codes]
    width = len(_COUNTERS) - int(not (kinds == len(_COUNTERS) - 1).any())
    # A terminal's scrollback may start within a record, and a log that was cut may end within one.
    first = min(width - kinds[0], len(kinds)) % width if len(kinds) else 0
    counters, kinds = counters[first:], kinds[first:]
    numbers = counters["number"].to_numpy()
    is_astray = kinds != np.arange(len(kinds)) % width
    is_astray[1:] |= (np.diff(numbers) != 1) & (numbers[1:] != 1)
    if is_astray.any():
        raise lines.damaged(counters.index[is_astray.argmax()], "the counter before this one is missing or damaged")
    whole = len(counters) // width * width
    values = counters["value"].to_numpy()[:whole].reshape(-1, width)
    starts = counters.index[:whole:width]
    is_wrong = (values[:, : len(_COUNTERS) - 1] < 0).any(axis=1)
    if width == len(_COUNTERS):
        is_wrong |= values[:, 6] - values[:, 7] != values[:, 8]
    if is_wrong[:-1].any():
        raise lines.damaged(starts[is_wrong.argmax()], "the counters of this record do not add up")
    if is_wrong.all():
        raise InputError(f"{lines.file_name} has no whole record of the driver's counters. Give the whole log.")

    records = pd.DataFrame(values[:, 2:6] * _MIB, starts, ["sram_read", "sram_write", "dram_read", "dram_write"])
    records = records.assign(total_cycles=values[:, 6], idle_cycles=values[:, 7])
    records["ordinal"] = max(int(numbers[0]) - 1, 0) // width + np.arange(len(records))
    records["restarts"] = (numbers[:whole:width] == 1) & (np.arange(len(records)) > 0)
    times = lines.matching(rf"execution time:\s*(?P<time_us>{WHOLE_NUMBER}) us", "time_us")
    for heading in (lines.matching(_HEADING), times):
        # A heading belongs to the record that follows it.
        owners = np.append(starts, 0)[starts.searchsorted(heading.index)]
        records = records.join(heading.set_axis(owners)[~pd.Index(owners).duplicated(keep="last")])
    return records[~is_wrong]
