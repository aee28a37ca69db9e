"""Naming the nodes as the user knows them, and saying where each one ran and why."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from npuprof.parsers.kit.names import unique_names
from npuprof.parsers.onnxruntime.nodes import Node
from npuprof.parsers.onnxruntime.session import CPU_PROVIDER, Session, Subgraph, short_name

PARTITION_TYPE = "Partition"
# What the optimiser adds to a name. The numbers change whenever anything else in the model does.
_ADDED = re.compile(r"(?:_token_\d+|_nchwc|/[A-Za-z]+Fusion/){1,16}$")
_COPIES = frozenset(["MemcpyFromHost", "MemcpyToHost"])
_CONVERSIONS = frozenset(["QuantizeLinear", "DequantizeLinear", "Transpose", "Cast"])


@dataclass(frozen=True)
class Layer:
    """The description that all of one node's executions share. The fields are columns of `ops`."""

    name: str
    layer: str
    type: str | None
    engine: str
    engine_class: str | None
    kind: str
    partition: str | None
    fused: str | None
    fallback_reason: str | None
    at_crossing: bool  # it copies or converts data on the way into or out of a partition


def plain_name(name: str) -> str:
    """A node's name without what the optimiser added."""
    return _ADDED.sub("", name)


def describe_layers(nodes: Sequence[Node], session: Session) -> list[Layer]:
    """A layer for each distinct node. They must be in the order that they first ran."""
    accelerator = session.requested or next((node.provider for node in nodes if node.provider != CPU_PROVIDER), None)
    partitions = _partitions(nodes) if accelerator else [None] * len(nodes)
    names = unique_names(
        (
            f"partition {part}" if n.is_compiled else plain_name(n.name)
            for n, part in zip(nodes, partitions, strict=True)
        ),
        (node.name or node.type for node in nodes),
    )
    contents, crossing = _contents(nodes, session), _at_crossings(nodes)
    layers = []
    for position, node in enumerate(nodes):
        on_cpu = node.provider == CPU_PROVIDER
        fell_back = bool(accelerator) and on_cpu
        members = contents.get(node.name)
        layers.append(
            Layer(
                name=node.name,
                layer=names[position],
                type=PARTITION_TYPE if node.is_compiled else node.type or None,
                engine=short_name(node.provider),
                engine_class="cpu" if on_cpu else None,
                kind="host" if fell_back else "transfer" if node.type in _COPIES else "compute",
                partition=partitions[position],
                fused=",".join(plain_name(name) for name, _ in members.nodes if name) or None if members else None,
                fallback_reason=fallback_reason(node.name, accelerator, session) if accelerator and on_cpu else None,
                at_crossing=position in crossing,
            )
        )
    return layers


def fallback_reason(name: str, provider: str, session: Session) -> str:
    """Why a node is on the CPU, in the provider's own words if it has any."""
    stated = session.unavailable or session.reasons.get(name) or session.reasons.get(plain_name(name))
    return stated or f"the {short_name(provider)} provider did not take it, and gives no reason"


def _partitions(nodes: Sequence[Node]) -> list[str | None]:
    """A compiled node is a partition. So is a stretch of other nodes that one provider runs."""
    counts, labels = Counter[str](), list[str | None]()
    for previous, node in zip([None, *nodes], nodes, strict=False):
        if previous is None or previous.provider != node.provider or previous.is_compiled or node.is_compiled:
            counts[node.provider] += 1
        labels.append(f"{short_name(node.provider)} {counts[node.provider]}")
    return labels


def _contents(nodes: Sequence[Node], session: Session) -> dict[str, Subgraph]:
    """The subgraph behind each compiled node. Its name ends with its place among its provider's subgraphs."""
    contents = {subgraph.name: subgraph for subgraph in session.subgraphs if subgraph.name}
    for provider in {node.provider for node in nodes if node.is_compiled}:
        compiled = [node.name for node in nodes if node.provider == provider and node.is_compiled]
        subgraphs = [subgraph for subgraph in session.subgraphs if subgraph.provider == provider]
        by_place = {str(place): subgraph for place, subgraph in enumerate(subgraphs)}
        if sorted(name.rpartition("_")[2] for name in compiled) == sorted(by_place):
            contents = {name: by_place[name.rpartition("_")[2]] for name in compiled} | contents
    return contents


def _at_crossings(nodes: Sequence[Node]) -> set[int]:
    """The copies between devices, and the conversions that run on the CPU right before or after a partition."""
    found = {position for position, node in enumerate(nodes) if node.type in _COPIES}
    for positions in (range(len(nodes)), reversed(range(len(nodes)))):
        is_next_to_partition = False
        for position in positions:
            node = nodes[position]
            if node.provider != CPU_PROVIDER:
                is_next_to_partition = True
            elif is_next_to_partition := is_next_to_partition and node.type in _CONVERSIONS:
                found.add(position)
    return found
