"""The `tensors` and `memories` tables: what lies where, and for how long. A step is an op's place in the schedule."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from npuprof.errors import InputError
from npuprof.parsers.gxnpuc.listing import Node
from npuprof.parsers.gxnpuc.log import Log
from npuprof.parsers.gxnpuc.schedule import Op

MAX_READS = 2_000_000  # of a buffer by a node, whether directly or through views of several
# By the n of Mem<n>, under the names that the compiler's bandwidth table uses.
REGIONS = {0: "OPS", 1: "DATA", 2: "INSTRUCTION", 3: "DATA_IN", 4: "DATA_OUT", 5: "CACHE", 6: "WEIGHT"}
_REGION_OF_ROLE = {"in": "DATA_IN", "separate_out": "DATA_OUT", "const": "WEIGHT", "const_cache": "CACHE"}


class Tensor(NamedTuple):
    """A row of the `tensors` table."""

    name: str
    layer: str | None
    memory: str
    data: str
    size_bytes: int | None
    address: int | None
    first_step: int | None = None
    last_step: int | None = None


def region_of(node: Node) -> str:
    """The region that holds a node's value."""
    return _REGION_OF_ROLE.get(node.role, "DATA")


def memories(region_bytes: dict[int, int], core: str | None, cache_limit_bytes: int | None) -> dict[str, Any]:
    """The `memories` table: a row for each region that the model uses."""
    sizes = {REGIONS[region]: size for region, size in sorted(region_bytes.items()) if size and region in REGIONS}
    if core in ("LEO", "AQUILA") and "CACHE" in sizes:
        sizes["TMP"] = sizes.pop("CACHE")
    return {
        "memory": list(sizes),
        "used_bytes": list(sizes.values()),
        "on_npu": [False] * len(sizes),
        # The cache exists to be put in the fastest memory. Where the rest goes is the firmware's choice.
        "fast": [name == "CACHE" for name in sizes],
        "capacity_bytes": [cache_limit_bytes if name == "CACHE" else None for name in sizes],
    }


def holders(ops: Sequence[Op], nodes: Sequence[Node]) -> dict[Node, list[Node]]:
    """For each node, the nodes whose buffers hold its value: a reshape has no buffer of its own."""
    runs, read_count = {op.node for op in ops}, 0
    found: dict[Node, list[Node]] = {}
    for node in nodes:
        read_count += sum(len(found.get(source, [source])) for source in node.inputs)
        if read_count > MAX_READS:
            raise InputError(f"The nodes of the -v listing read over {MAX_READS:,} buffers, which is the limit.")
        sources = [source for source in node.inputs if not source.is_constant] or node.inputs[:1]
        if node in runs or not sources:
            found[node] = [node]
        else:
            found[node] = list(dict.fromkeys(h for source in sources for h in found.get(source, [source])))
    return found


def tensors(log: Log, ops: Sequence[Op]) -> list[Tensor]:
    """Every allocation that the log shows, with lifetimes if it has the -v listing."""
    rows = list(_from_listing(log.listing.nodes, ops) if log.listing else _from_tables(log, ops))
    if rows and (size_bytes := log.region_bytes.get(6)):
        listed = sum(row.size_bytes or 0 for row in rows if row.memory == "WEIGHT")
        has_stored_sizes = bool(log.weights) or not (log.listing and ops and ops[0].command_bytes is None)
        if not has_stored_sizes:  # padding and compression make a weight's shape no guide to its size
            rows = _sized_by_address(rows, {"WEIGHT": size_bytes, "CACHE": log.region_bytes[5]})
        elif listed < size_bytes:
            rows.append(Tensor("(lookup tables and padding)", None, "WEIGHT", "weights", size_bytes - listed, None))
    if rows:
        programs = ((REGIONS[region], log.region_bytes.get(region)) for region in (0, 2))
        rows += [Tensor(f"({name.lower()})", None, name, "other", size, 0) for name, size in programs if size]
    if rows and not log.listing:
        ports = ((REGIONS[region], log.region_bytes[region]) for region in (3, 4))
        rows += [Tensor(f"({name.lower()})", None, name, "activations", size, 0) for name, size in ports if size]
    return rows


def _sized_by_address(rows: list[Tensor], region_ends: dict[str, int]) -> list[Tensor]:
    """Each weight reaches to the next one."""
    weights = sorted((row for row in rows if row.data == "weights"), key=lambda row: row.address or 0, reverse=True)
    sized = []
    for row in weights:
        sized.append(row._replace(size_bytes=max(region_ends[row.memory] - (row.address or 0), 0)))
        region_ends[row.memory] = row.address or 0
    return [*reversed(sized), *(row for row in rows if row.data != "weights")]


def _from_listing(nodes: Sequence[Node], ops: Sequence[Op]) -> Iterator[Tensor]:
    holder, last_step = holders(ops, nodes), max(len(ops) - 1, 0)
    made_at = {op.node: step for step, op in enumerate(ops)}
    first_user: dict[Node, Op] = {}
    last_use: dict[Node, int] = {}
    for step, op in enumerate(ops):
        for source in (held for node in (op.node.inputs if op.node else ()) for held in holder[node]):
            first_user.setdefault(source, op)
            last_use[source] = step
    for node in nodes:
        region, user = region_of(node), first_user.get(node)
        if node.is_constant and node.address is None and user and user.node:  # LEO keeps a matrix in its command
            yield Tensor(node.name, user.layer, "INSTRUCTION", "weights", user.command_bytes, user.node.command_address)
        elif node.is_constant and node.size_bytes:
            yield Tensor(node.name, user.layer if user else None, region, "weights", node.size_bytes, node.address)
        elif node.role == "in" and holder[node] == [node]:
            yield Tensor(
                node.name, None, region, "activations", node.size_bytes, node.address, 0, last_use.get(node, 0)
            )
        elif node in made_at:
            step = made_at[node]
            layer, end = ops[step].layer, last_step if region == "DATA_OUT" else last_use.get(node, step)
            yield Tensor(node.name, layer, region, "activations", node.size_bytes, node.address, step, max(end, step))
            if node.scratch_bytes:
                place = (node.scratch_bytes, node.scratch_address)
                yield Tensor(f"{node.name} (scratch)", layer, "DATA", "activations", *place, step, step)


def _from_tables(log: Log, ops: Sequence[Op]) -> Iterator[Tensor]:
    """-m has no lifetimes. It does show which ops make the arena grow, so each growth stands as an allocation."""
    for name, end, size_bytes, cached in log.weights:
        if size_bytes:
            yield Tensor(name, None, "CACHE" if cached else "WEIGHT", "weights", size_bytes, max(end - size_bytes, 0))
    reached = 0
    for step, row in enumerate(row for row in log.data if row.command_bytes):
        if row.arena_bytes > reached:
            growth = (row.arena_bytes - reached, reached, step, len(ops) - 1)
            yield Tensor(f"{row.name} (arena growth)", ops[step].layer, "DATA", "other", *growth)
            reached = row.arena_bytes
