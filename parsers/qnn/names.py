"""Layer names that are the same in both of QNN's formats, and from one build to the next."""

import pandas as pd


def layer_names(nodes: pd.Series) -> pd.Series:
    """For distinct nodes. ONNX Runtime's `_token_253_2` goes, unless it is all that tells two apart."""
    plain = nodes.str.replace(r"_token_\d+(?:_\d+)?$", "", regex=True)
    return plain.mask(plain.duplicated(keep=False) | (plain == ""), nodes)
