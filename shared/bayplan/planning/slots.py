"""Slots: the holds of a reservation, which the pods that it selects take before any free room."""

from collections import Counter
from collections.abc import Iterable

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Booking, Decide
from bayplan.model.facts import Pod
from bayplan.model.reservations import Claimant
from bayplan.planning.victims import PATIENCE_SECONDS

Slots = dict[str, int]  # The row of each hold.


def claimable(cluster: Cluster, pod: Pod) -> list[str]:
    """Return the reservations that the pod may use now, those for a successor first."""
    keys = [
        key for key in cluster.booking_index.selecting(pod) if _admits(cluster, cluster.bookings[key], pod)
    ]
    return sorted(keys, key=lambda key: not cluster.bookings[key].replaces) if len(keys) > 1 else keys


def _admits(cluster: Cluster, booking: Booking, pod: Pod) -> bool:
    if not (replaced := booking.replaces):
        return True
    predecessor = cluster.pods.get(replaced.uid)
    is_vacant = predecessor is None or predecessor.deleted > 0
    return is_vacant and (bool(booking.selector) or successor_name(pod) == replaced.name)


def successor_name(pod: Pod) -> str:
    """A pod without labels has nothing else to tell whose place it takes."""
    return pod.name if pod.keep_room and not pod.labels else ""


def slots_for(cluster: Cluster, pods: Iterable[Pod]) -> Slots:
    """What is for one member of a unit is for all."""
    slots: Slots = {}
    if cluster.bookings:
        for key in dict.fromkeys(key for pod in pods for key in claimable(cluster, pod)):
            slots |= cluster.held.get(key, {})
    return slots


def predecessors(cluster: Cluster, slots: Slots, now: float) -> list[str]:
    """Return the pods that have yet to leave the room, or the quota, of these slots."""
    bookings = (cluster.bookings[unit] for unit in {cluster.holds[key].unit for key in slots})
    uids = (booking.replaces.uid for booking in bookings if booking.replaces)
    return [uid for uid in uids if uid in cluster.pods and cluster.pods[uid].deleted > now - PATIENCE_SECONDS]


def use_slots(cluster: Cluster, uid: str, here: list[str], decide: Decide) -> None:
    """A pod that was just assumed uses up as many of these slots on its node as cover it.

    A successor also uses up the slot that was meant for it, wherever that is.
    """
    pod, used = cluster.pods[uid], list[str]()
    owed = Counter(cluster.shapes[pod.shape].requests)
    holds = {key: cluster.holds[key] for key in here if key in cluster.holds}
    for key, hold in sorted(holds.items(), key=lambda each: cluster.is_dormant(each[1])):
        if hold.stand_in:
            requests = Counter(hold.stand_in.shape.requests)
            if not used or (owed & requests).keys() - {"pods"}:
                owed -= requests
                used.append(hold.unit)
                decide("holds", key, None)
    if not any(cluster.bookings[unit].replaces for unit in used):
        for unit in [key for key in claimable(cluster, pod) if cluster.bookings[key].replaces][:1]:
            used.append(unit)
            for key in list(cluster.held.get(unit, ())):
                decide("holds", key, None)
    for unit, count in Counter(used).items():
        booking, claimant = cluster.bookings[unit], Claimant(pod.name, cluster.assumed[uid].node)
        phase = "Used" if booking.used + count >= booking.count else booking.phase
        decide("bookings", unit, replace(booking, used=booking.used + count, claimant=claimant, phase=phase))
