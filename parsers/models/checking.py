"""Deciding whether a capture is of this model, and saying how much of it was found there."""

import numpy as np

from npuprof.capture import Capture
from npuprof.errors import InputError
from npuprof.parsers.models import MismatchError
from npuprof.parsers.models.fusion import NONE, PRODUCT_CLASSES
from npuprof.parsers.models.graph import ModelGraph
from npuprof.parsers.models.layers import Layers, shapes_in
from npuprof.parsers.models.matching import INSERTED_CLASSES, Match

MIN_MATCHED_SHARE = 0.5  # of the layers that do arithmetic; below it, they are different models
_MACS_TOLERANCE = 1.2  # a vendor may count padding or a bias, but 224 pixels against 256 differ by 1.3
# A smaller model of the same family lacks products all along the graph. A partition lacks a stretch or two.
_MAX_MISSING_SHARE, _MAX_MISSING_STRETCHES = 0.25, 3
_NEARLY_ALL = 0.9
_MAX_UNKNOWN_TIME = 0.2


def check_same_model(
    capture: Capture, graph: ModelGraph, layers: Layers, match: Match, macs: np.ndarray, *, is_whole: bool
) -> None:
    """Raise InputError if the names, the arithmetic or the layers that are missing show another model."""

    def refusal(reason: str) -> InputError:
        return MismatchError(
            f"{graph.model} is not the model that was profiled: {reason}. Give the model that was run."
        )

    is_matched = np.array(match.is_named)
    # A compiler's own copies are in no model, and neither is a compiled partition, whose class is unknown.
    is_judged = np.array([one is not None and one not in INSERTED_CLASSES for one in layers.op_classes])
    if not (is_matched | layers.is_partition).any() or (
        is_judged.any() and is_matched[is_judged].mean() < MIN_MATCHED_SHARE
    ):
        raise refusal(f"it has only {is_matched.sum():,} of the capture's {len(layers):,} layers")

    known_shapes = {tensor.shape for tensor in graph.tensors.values()}
    for layer in np.flatnonzero(layers.is_partition).tolist():
        written = shapes_in((layers.shapes[layer] or "").partition("->")[2])
        if None not in known_shapes and written and known_shapes.isdisjoint(written):
            raise refusal(f"{layers.names[layer]} writes a tensor of {list(written[0])}, and the model has none")

    multiplies = np.array([one in PRODUCT_CLASSES for one in layers.op_classes]) & layers.works
    products = [layer for node, layer in zip(graph.nodes, match.owner, strict=False) if node.macs != 0]
    if (
        multiplies.any()
        and products
        and not (multiplies | layers.is_partition)[[one for one in products if one != NONE]].any()
    ):
        raise refusal("none of its convolutions and matrix products is among the capture's")

    both = (layers.macs > 0) & (macs > 0)
    ratios = layers.macs[both] / macs[both]
    if ratios.size and (np.abs(np.log(ratios)) < np.log(_MACS_TOLERANCE)).mean() < MIN_MATCHED_SHARE:
        raise refusal(
            f"its layers have other sizes ({macs[both].sum():,.0f} MACs, where the capture has "
            f"{layers.macs[both].sum():,.0f})"
        )

    missing = _missing_products(graph, match)
    stretches = np.count_nonzero(np.diff(missing.astype(int), prepend=0) > 0)
    hides_products = (~is_matched & layers.works & (multiplies | np.equal(layers.op_classes, None))).sum()  # type: ignore[call-overload]
    unexplained = missing.sum() - hides_products
    if (
        is_whole
        and stretches > _MAX_MISSING_STRETCHES + hides_products
        and unexplained > _MAX_MISSING_SHARE * len(missing)
    ):
        raise refusal(f"{missing.sum()} of its {len(missing)} convolutions and matrix products never ran")


def hides_layers(layers: Layers, match: Match) -> bool:
    """Whether much of the time is in rows that name no node, such as a trimmed table's sums of its other ops."""
    is_unknown = ~np.array(match.is_named) & [
        not members and op_class not in INSERTED_CLASSES
        for members, op_class in zip(match.members, layers.op_classes, strict=True)
    ]
    return bool(layers.cost[is_unknown & layers.works].sum() > _MAX_UNKNOWN_TIME * layers.cost.sum())


def covers_the_model(graph: ModelGraph, match: Match) -> bool:
    """Whether the layers name nearly all of the model's products, so that its other nodes were fused, not left out."""
    missing = _missing_products(graph, match)
    return bool(missing.size and missing.mean() <= 1 - _NEARLY_ALL)


def match_note(graph: ModelGraph, layers: Layers, match: Match) -> str:
    """How much of the capture is in the model."""
    is_matched = np.array(match.is_named) | [bool(members) for members in match.members]
    found = f"The graph of {graph.model} matched {is_matched.sum():,} of {len(layers):,} layers"
    if not layers.cost.sum():
        return f"{found}."
    return f"{found}, with {_percent(layers.cost[is_matched].sum() / layers.cost.sum())} of the ops' time."


def lost_work_note(graph: ModelGraph, match: Match) -> tuple[float, str]:
    """The share of the model's MACs that is in no layer, and a sentence that says so."""
    named = {node for nodes in match.named for node in nodes}
    counted = [(at, node.macs) for at, node in enumerate(graph.nodes) if node.macs and not node.subgraph]
    lost_macs = sum(macs for at, macs in counted if match.owner[at] == NONE and at not in named)
    share = lost_macs / max(sum(macs for _, macs in counted), 1)
    return share, (
        f"No layer names the nodes that do {_percent(share)} of the MACs of {graph.model}. They were renamed, they "
        "ran elsewhere, or this is a larger model than the one that was run."
    )


def _missing_products(graph: ModelGraph, match: Match) -> np.ndarray:
    """For each product with weights in the main graph, whether no layer so much as names it."""
    mentioned = {node for nodes in match.named for node in nodes}
    return np.array(
        [
            match.owner[at] == NONE and at not in mentioned
            for at, node in enumerate(graph.nodes)
            if node.macs != 0 and not node.subgraph and not graph.constants.isdisjoint(node.inputs[1:])
        ],
        bool,
    )


def _percent(share: float) -> str:
    """Only all of it is 100%, and only none of it is 0%."""
    return "over 99%" if 0.99 < share < 1 else "under 1%" if 0 < share < 0.01 else f"{share:.0%}"
