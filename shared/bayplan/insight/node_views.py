"""What each node offers and what is taken, as people are shown it."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.insight.overview import node_owners


class Room(Struct):
    """Millicores for cpu, whole units otherwise."""

    total: int
    allocated: int  # To pods that are bound or being bound.
    held: int  # It can overlap what is allocated, to pods that have yet to leave.
    unallocated: int


class NodeView(Struct):
    name: str
    worker: str
    pool: str  # As `class/pool`.
    cordoned: bool
    in_scope: bool  # It matches the config's `nodeSelector`.
    taints: list[str]
    resources: dict[str, Room]


def held_on(cluster: Cluster) -> dict[int, Counter[str]]:
    """Return what is held on each row that has a hold."""
    held: dict[int, Counter[str]] = {}
    for seat in map(cluster.seat, cluster.holds):
        if seat and seat.held:
            held.setdefault(cluster.nodes.rows[seat.node], Counter()).update(seat.shape.requests)
    return held


def view_nodes(cluster: Cluster, names: Iterable[str]) -> list[NodeView]:
    nodes, owners, held = cluster.nodes, node_owners(cluster), held_on(cluster)
    pools, in_scope = nodes.label(POOL_KEY), nodes.selected(cluster.control.policy.node_selector)

    def view(name: str) -> NodeView:
        node, row, resources = nodes.records[name], nodes.rows[name], {}
        for resource, total in node.allocatable.items():
            taken, aside = (
                int(cluster.usage.requested.read(resource)[row]),
                held[row][resource] if row in held else 0,
            )
            resources[resource] = Room(total, taken - aside, aside, max(total - taken, 0))
        pool = pools.values[pools.codes[row]] or ""
        taints = list(map(str, node.taints))
        return NodeView(
            name, owners.get(name, ""), pool, node.cordoned, bool(in_scope[row]), taints, resources
        )

    return list(map(view, names))
