"""Drafts: changes to the cluster that a person could make, as the records that would be logged."""

from collections.abc import Callable, Iterable
from itertools import count, islice

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.model.facts import ClaimReference, Node, Pod
from bayplan.model.queues import Queue
from bayplan.model.shape import Shape, shape_id
from bayplan.rules.spread import HOSTNAME

OUR_SCHEDULER = "bayplan"
CORDON = "node.kubernetes.io/unschedulable"


def belongs_to_node(pod: Pod) -> bool:
    """Whether it comes and goes with its node."""
    return pod.owner.startswith(("DaemonSet/", "Node/"))


def successor_of(pod: Pod, now: float) -> Pod:
    """Return the pod that would be created in its place."""
    return replace(
        pod, created=int(now), node="", numa=(), bound=0, deleted=0, started=0, running=False, nominated=""
    )


def _as_new(node: Node, name: str) -> Node:
    taints = tuple(taint for taint in node.taints if not taint.key.startswith("node.kubernetes.io/"))
    return replace(node, labels=node.labels | {HOSTNAME: name}, taints=taints, cordoned=False)


class Draft:
    def __init__(self, cluster: Cluster, now: float) -> None:
        self.changes = Changes()
        self._cluster = cluster
        self.now = now

    def uid_of(self, uid: str) -> str:
        """Return the UID of the pod, or of the one that this draft puts in its place."""
        return f"{uid}+" if f"{uid}+" in self.changes.pods else uid

    def pod(self, uid: str) -> Pod:
        return self.changes.pods.get(self.uid_of(uid)) or self._cluster.pods[uid]

    def shape(self, uid: str) -> Shape:
        key = self.pod(uid).shape
        return self.changes.shapes.get(key) or self._cluster.shapes[key]

    def recreate(self, uids: Iterable[str], **fields: object) -> None:
        """A pod's spec cannot be edited, so the new one goes to the back of the queue."""
        for uid in uids:
            successor = replace(successor_of(self.pod(uid), self.now), **fields)
            self.changes.pods |= {uid: None, f"{uid}+": successor}
            if uid in self._cluster.holds:
                self.changes.holds[uid] = None

    def reshape(self, uids: Iterable[str], change: Callable[[Shape], Shape]) -> None:
        changed: dict[str, str] = {}
        for uid in uids:
            if (old := self.pod(uid).shape) not in changed:
                shape = change(self.shape(uid))
                changed[old] = shape_id(shape)
                self.changes.shapes[changed[old]] = shape
            self.recreate([uid], shape=changed[old])

    def queue(self, name: str) -> Queue:
        return self.changes.queue_specs.get(name) or self._cluster.queue_specs.get(name) or Queue()

    def uncordon(self, name: str) -> None:
        node = self._cluster.machines.nodes[name]
        taints = tuple(taint for taint in node.taints if taint.key != CORDON)
        self.changes.nodes[name] = replace(node, cordoned=False, taints=taints)

    def add_nodes(self, like: str, number: int) -> None:
        """They are empty, but for the pods that each such node has."""
        cluster, changes = self._cluster, self.changes
        machines, residents = cluster.machines, cluster.usage.residents[cluster.nodes.rows[like]]
        daemons = {uid: pod for uid in residents if (pod := cluster.pods.get(uid)) and belongs_to_node(pod)}
        names = (name for index in count(1) if (name := f"{like}-new-{index}") not in cluster.nodes.rows)
        for name in list(islice((name for name in names if name not in changes.nodes), number)):
            changes.nodes[name] = _as_new(machines.nodes[like], name) if like in machines.nodes else None
            if managed := machines.managed_nodes.get(like):
                changes.managed_nodes[name] = replace(managed, node=_as_new(managed.node, name))
            if topology := cluster.numa.topologies.get(like):
                changes.topologies[name] = topology
            if reclaimed := machines.reclaimed.get(like):
                changes.reclaimed[name] = reclaimed
            changes.pods |= {f"{uid}@{name}": replace(pod, node=name) for uid, pod in daemons.items()}
            if limits := cluster.storage.attach_limits.get(like):
                changes.attach_limits[name] = limits

    def remove_node(self, name: str) -> tuple[list[str], list[Pod]]:
        """Return the UIDs of the pods that controllers would make anew, and the pods that would be lost."""
        cluster, remade, lost = self._cluster, [], []
        self.changes.nodes[name] = self.changes.managed_nodes[name] = None
        residents = cluster.usage.residents[cluster.nodes.rows[name]]
        claims = self._release_devices(residents)
        for uid in sorted(residents):
            if uid in cluster.holds:
                self.changes.holds[uid] = None
            elif (pod := cluster.pods[uid]).owner and not (pod.deleted or belongs_to_node(pod)):
                self.recreate([uid], scheduler=OUR_SCHEDULER, device_claims=pod.device_claims or claims[uid])
                remade.append(self.uid_of(uid))
            else:
                self.changes.pods[uid] = None
                lost += [] if pod.owner or pod.deleted else [pod]
        return remade, lost

    def _release_devices(self, uids: set[str]) -> dict[str, tuple[ClaimReference, ...]]:
        """Return the claims of each of these pods. Once it is bound, only the claims say whose they are."""
        claims = dict.fromkeys(uids, tuple[ClaimReference, ...]())
        for key, claim in self._cluster.devices.device_claims.items():
            if users := uids.intersection(claim.reserved_for):
                others = tuple(
                    uid
                    for uid in (self.changes.device_claims.get(key) or claim).reserved_for
                    if uid not in users
                )
                self.changes.device_claims[key] = replace(
                    claim, reserved_for=others, allocation=claim.allocation if others else None
                )
                for uid in users:
                    claims[uid] += (ClaimReference(key.partition("/")[2]),)
        return claims
