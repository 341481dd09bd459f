"""What a pod's successor will be like, and the room that is kept for it once the pod is deleted."""

from collections.abc import Iterable

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.model.decisions import Booking, StandIn
from bayplan.model.facts import Pod
from bayplan.model.reservations import Replaced, reservation_key
from bayplan.model.selectors import Selector, equal_to, unpack_labels

_POD_NAME = "statefulset.kubernetes.io/pod-name"
# A successor has other values for these, or gets them only with its node.
_VOLATILE = {
    *("pod-template-hash", "controller-revision-hash", "pod-template-generation"),
    *("controller-uid", "batch.kubernetes.io/controller-uid"),
    *("topology.kubernetes.io/zone", "topology.kubernetes.io/region"),
}


def lasting_labels(pod: Pod) -> dict[str, str]:
    labels = unpack_labels(pod.labels)
    if _POD_NAME in labels:
        return {_POD_NAME: labels[_POD_NAME]}
    return {key: value for key, value in labels.items() if key not in _VOLATILE}


def successor_selector(cluster: Cluster, pod: Pod) -> Selector:
    """A ReplicaSet's selector is best, since labels may have been added to the pod while it ran."""
    kind, _, name = pod.owner.partition("/")
    known = cluster.replica_sets.get(f"{pod.namespace}/{name}") if kind == "ReplicaSet" else None
    lasting = tuple(each for each in known.selector if each.key not in _VOLATILE) if known else ()
    return lasting or equal_to(lasting_labels(pod))


def successor_stand_in(cluster: Cluster, pod: Pod) -> StandIn:
    """It is in no gang, so it carries what the gang would have told of it."""
    stand_in = Pod(
        pod.namespace, pod.name, pod.shape, pod.scheduler, priority=pod.priority, labels=pod.labels
    )
    stand_in.batch, stand_in.queue = cluster.is_batch(pod), cluster.queues.name_of(pod)
    stand_in.volumes = tuple(claim for claim in pod.volumes if not claim.made_for)
    return StandIn(stand_in, replace(cluster.shapes[pod.shape], wishes=None))


def departures(cluster: Cluster, changes: Changes, now: float) -> dict[str, Booking]:
    """Return the room to keep for the pods that these changes delete. Call it before they are applied."""
    leaving = (
        (uid, old, new.deleted if new else 0)
        for uid, new in changes.pods.items()
        if (new is None or new.deleted)
        and (old := cluster.pods.get(uid))
        and old.keep_room
        and not old.deleted
        if new or not (old.mortal and changes.finished.get(uid))  # Ending by itself is no deletion.
    )
    return _rooms_of(cluster, leaving, now)


def rooms_of_terminating(cluster: Cluster, now: float) -> dict[str, Booking]:
    """For a binder that did not see them deleted. One that was moved may have its replacement already."""
    served = {each.replaces.uid for each in cluster.reservations.values() if each.replaces}
    leaving = (
        (uid, pod, pod.deleted)
        for uid, pod in cluster.pods.items()
        if pod.keep_room and pod.deleted > now and uid not in served
    )
    return _rooms_of(cluster, leaving, now)


def _rooms_of(cluster: Cluster, leaving: Iterable[tuple[str, Pod, int]], now: float) -> dict[str, Booking]:
    """Each pod comes with the time by which it is gone. Room that is meant for another is not kept."""
    most, rooms = cluster.control.policy.max_keep_room, {}
    for uid, pod, gone in leaving if "reservations" in cluster.served else ():
        is_promised = uid in cluster.evictions or uid in cluster.booking_index.replacing
        if most and pod.node and cluster.is_ours(pod) and not is_promised:
            rooms[reservation_key(pod.namespace, f"{pod.name[:240].rstrip('.-')}-{uid[-8:]}")] = Booking(
                successor_stand_in(cluster, pod),
                successor_selector(cluster, pod),
                count=1,
                until=int(min(max(gone, now), now + most)) + min(pod.keep_room, most),
                node=pod.node,
                replaces=Replaced(pod.name, uid),
            )
    return rooms
