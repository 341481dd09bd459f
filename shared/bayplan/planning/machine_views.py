"""A machine's kind and NUMA nodes, and a pod's part of them, for people and for the binding."""

from typing import Literal, NamedTuple

from bayplan.cluster.numa import is_pinning
from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Assumption
from bayplan.model.facts import Pod
from bayplan.model.machines import PINNED, Shares, Topology, pinned_requests


class NumaNodeView(NamedTuple):
    id: int
    socket: int
    allocatable: dict[str, int]
    free: dict[str, int]  # For NUMA-bound pods. Nothing, where one is exclusive.
    exclusive: bool
    pods: list[str]  # As `namespace/name`, with " (held)" where the room is only set aside.


class MachineView(NamedTuple):
    kind: Literal["kubelet", "node-manager", "both"]
    numa_nodes: list[NumaNodeView]


def machine_view(cluster: Cluster, name: str) -> MachineView:
    """Describe one of `cluster.nodes.records`."""
    numa, machines, row = cluster.numa, cluster.machines, cluster.nodes.rows[name]
    topology = numa.topologies.get(name, Topology())
    located = {}
    for uid, seat in numa.bound.get(name, {}).items() if topology.numa_nodes else ():
        ids = {numa_id for numa_id, amounts in numa.shares(uid, seat) if is_pinning(amounts)}
        located[(cluster.occupant(uid).full_name + " (held)" * seat.held)] = ids
    views = []
    for slot, each in enumerate(topology.numa_nodes):
        exclusive = bool(numa.closed[row] >> slot & 1)
        free = {
            resource: 0 if exclusive else max(amount - int(numa.used.read(resource)[row, slot]), 0)
            for resource, amount in each.allocatable.items()
        }
        pods = sorted(pod for pod, ids in located.items() if each.id in ids)
        views.append(NumaNodeView(each.id, each.socket, each.allocatable, free, exclusive, pods))
    if name not in machines.managed_nodes:
        return MachineView("kubelet", views)
    return MachineView("both" if name in machines.nodes else "node-manager", views)


def numa_shares(cluster: Cluster, pod: Pod, assumption: Assumption) -> Shares:
    """Return the cpu and memory that an assumed pod gets of each NUMA node: all of it, if it is exclusive."""
    shape, topology = cluster.shapes[pod.shape], cluster.numa.topologies.get(assumption.node, Topology())
    whole = {each.id: each.allocatable for each in topology.numa_nodes if shape.numa and shape.numa.exclusive}
    shares = ((numa_id, whole.get(numa_id, pinned_requests(shape.requests))) for numa_id in assumption.numa)
    return tuple((numa_id, {name: each.get(name, 0) for name in PINNED}) for numa_id, each in shares)
