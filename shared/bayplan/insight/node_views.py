"""What each node offers and what is taken, as people are shown it."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.insight.overview import node_owners
from bayplan.model.reservations import PREFIX
from bayplan.planning.machine_views import machine_view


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
    kind: str  # Whether a kubelet, a node manager or both run it.
    numa_nodes: list[dict[str, Any]]
    reservations: list[str]  # Those that hold a slot on it.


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
            taken = int(cluster.usage.requested.read(resource)[row])
            aside = held[row][resource] if row in held else 0
            resources[resource] = Room(total, taken - aside, aside, max(total - taken, 0))
        pool = pools.values[pools.codes[row]] or ""
        taints = list(map(str, node.taints))
        machine, units = machine_view(cluster, name), set[str]()
        if row in held:
            units = {cluster.holds[uid].unit for uid in cluster.usage.residents[row] if uid in cluster.holds}
        return NodeView(
            name=name,
            worker=owners.get(name, ""),
            pool=pool,
            cordoned=node.cordoned,
            in_scope=bool(in_scope[row]),
            taints=taints,
            resources=resources,
            kind=machine.kind,
            numa_nodes=[each._asdict() for each in machine.numa_nodes],
            reservations=sorted(unit.removeprefix(PREFIX) for unit in units if unit in cluster.bookings),
        )

    return list(map(view, names))
