"""What each pool offers, what is taken and what waits for it, as people are shown it."""

from collections import Counter, defaultdict

from msgspec import Struct

from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.insight.node_views import held_on
from bayplan.planning.progress import pool_of


class Amounts(Struct):
    """Millicores for cpu, whole units otherwise."""

    capacity: int
    allocated: int  # To pods that are bound or being bound.
    held: int  # It can overlap what is allocated, to pods that have yet to leave.
    free: int
    waiting: int  # By the jobs that run in this pool already, and so can use no other.


class Pool(Struct):
    node_class: str
    name: str
    nodes: int
    resources: dict[str, Amounts]


class NodeClass(Struct):
    name: str
    nodes: int
    waiting: dict[str, int]  # By the jobs that any one of its pools could take.


class Pools(Struct):
    pools: list[Pool]
    classes: list[NodeClass]


def view_pools(cluster: Cluster) -> Pools:
    labels, rows = cluster.nodes.label(POOL_KEY), defaultdict[tuple[str, str], list[int]](list)
    for row, code in enumerate(labels.codes.tolist()):
        if label := labels.values[code]:
            node_class, _, pool = label.partition("/")
            rows[node_class, pool].append(row)
    demand = defaultdict[tuple[str, str], Counter[str]](Counter)
    for gang in cluster.gangs.values():
        if node_class := gang.terms.node_class:
            key = (node_class, pool_of(cluster, gang))
            for pod in filter(None, map(cluster.unplaced, gang.waiting)):
                demand[key if key in rows else (node_class, "")].update(cluster.shapes[pod.shape].requests)
    holds = held_on(cluster)
    pools = [
        Pool(*key, len(rows[key]), _amounts(cluster, rows[key], holds, demand[key])) for key in sorted(rows)
    ]
    nodes = Counter[str]()
    for each in pools:
        nodes[each.node_class] += each.nodes
    names = sorted({node_class for node_class, _ in demand})
    return Pools(pools, [NodeClass(n, nodes[n], dict(sorted(demand[n, ""].items()))) for n in names])


def _amounts(
    cluster: Cluster, rows: list[int], holds: dict[int, Counter[str]], waiting: Counter[str]
) -> dict[str, Amounts]:
    held = sum((holds[row] for row in rows if row in holds), Counter[str]())
    amounts = {}
    for name in sorted({*cluster.nodes.allocatable, *cluster.usage.requested, *waiting}):
        offered, taken = cluster.nodes.allocatable.read(name)[rows], cluster.usage.requested.read(name)[rows]
        if offered.any() or taken.any() or waiting[name]:
            amounts[name] = Amounts(
                capacity=sum(offered.tolist()),
                allocated=sum(taken.tolist()) - held[name],
                held=held[name],
                free=sum((offered - taken).clip(0).tolist()),
                waiting=waiting[name],
            )
    return amounts
