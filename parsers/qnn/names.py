"""Layer names that are the same in all of QNN's formats, and from one build to the next."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from npuprof.parsers.kit.names import unique_names

_TOKEN = re.compile(r"_token_\d+(?:_\d+)?$")


def layer_names(nodes: Collection[str] | pd.Series) -> list[str]:
    """For distinct nodes. ONNX Runtime's `_token_253_2` goes, unless it is all that tells two apart."""
    return unique_names((_TOKEN.sub("", node) for node in nodes), nodes)


def layer_of_each(nodes: Sequence[str]) -> list[str]:
    """As `layer_names`, for a list in which nodes repeat."""
    distinct = dict.fromkeys(nodes)
    layers = dict(zip(distinct, layer_names(distinct), strict=True))
    return [layers[node] for node in nodes]


def source_names(nodes: Iterable[str]) -> str | None:
    """The ONNX nodes behind an op or a partition, for the column `fused`."""
    return ",".join(dict.fromkeys(_TOKEN.sub("", node) for node in nodes if node)) or None
