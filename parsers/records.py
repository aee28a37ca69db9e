"""A user's own records: a table with `name` and any of the `ops` columns."""

import pandas as pd

from npuprof.capture import Capture, make_capture


def capture_from_frame(ops: pd.DataFrame, model: str) -> Capture:
    ops = ops.rename(columns={"latency_cycles": "cycles"})
    return make_capture(model=model, source="records", ops=ops, provenance={"ops": "unstated"})
