"""An NMNode, reduced to its record. Heartbeats and load averages are left behind."""

import msgspec

from bayplan.kube.custom import Amounts, units
from bayplan.kube.objects import Object, Part, RawJson, Reduced
from bayplan.model.facts import ManagedNode, Node
from bayplan.model.shape import Taint

# No controller taints an NMNode, as one does a Node.
_NOT_READY = Taint("node.kubernetes.io/not-ready", "NoSchedule")


class _Spec(Part):
    taints: tuple[Taint, ...] = ()


class _Condition(Part):
    type: str
    status: str


class _Status(Part):
    resource_capacity: Amounts = {}
    resource_allocatable: Amounts = {}
    node_condition: list[_Condition] = []


class _NMNode(Object):
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


_decode = msgspec.json.Decoder(_NMNode).decode


def reduce_nm_node(raw: RawJson) -> Reduced:
    found = _decode(raw)
    name, status = found.metadata.name, found.status
    allocatable = units(status.resource_allocatable)
    overhead = {
        resource: kept
        for resource, amount in units(status.resource_capacity).items()
        if resource in status.resource_allocatable and (kept := amount - allocatable.get(resource, 0)) > 0
    }
    is_down = any(each.type == "Ready" and each.status != "True" for each in status.node_condition)
    labels = {"kubernetes.io/hostname": name} | found.metadata.labels
    node = Node(allocatable, labels, found.spec.taints + (_NOT_READY,) * is_down)
    return name, (ManagedNode(node, overhead),)
