"""Slots: the holds of a reservation, which the pods that it selects take before any free room."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Booking, Decide
from bayplan.model.facts import Pod
from bayplan.model.reservations import Claimant
from bayplan.planning.victims import is_due_to_go

type Slots = dict[str, int]  # The row of each hold.


def _admits(cluster: Cluster, booking: Booking, pod: Pod) -> bool:
    """A slot for a successor opens once its pod is deleted."""
    if not (replaced := booking.replaces):
        return True
    predecessor = cluster.pods.get(replaced.uid)
    is_vacant = predecessor is None or predecessor.deleted > 0
    return is_vacant and (bool(booking.selector) or successor_name(pod) == replaced.name)


def successor_name(pod: Pod) -> str:
    """A pod without labels has nothing else to tell whose place it takes."""
    return pod.name if pod.keep_room and not pod.labels else ""


def slots_for(cluster: Cluster, pods: Iterable[Pod]) -> Slots:
    """Those for a successor come first. What is for one member of a unit is for all."""
    slots: Slots = {}
    if cluster.bookings:
        held, index = cluster.held, cluster.booking_index
        kinds = {(pod.labels, successor_name(pod)): pod for pod in pods}.values()
        for is_successor, pod in product((True, False), kinds):
            for key in filter(held.__contains__, index.selecting(pod, is_successor=is_successor)):
                if _admits(cluster, cluster.bookings[key], pod):
                    slots |= held[key]
    return slots


def predecessors(cluster: Cluster, slots: Slots, now: float) -> list[str]:
    """Return the pods that have yet to leave the room, or the quota, of these slots."""
    bookings = (cluster.bookings[unit] for unit in dict.fromkeys(cluster.holds[key].unit for key in slots))
    uids = (booking.replaces.uid for booking in bookings if booking.replaces)
    return [uid for uid in uids if uid in cluster.pods and is_due_to_go(cluster.pods[uid].deleted, now)]


def use_slots(cluster: Cluster, uid: str, slots: Slots, decide: Decide) -> None:
    """A pod or a stand-in that was just seated uses up as many of these slots on its node as cover it.

    A successor also uses up the slot that was meant for it, wherever that is.
    """
    if not (seat := cluster.seat(uid)):
        return
    pod, holds, used = cluster.occupant(uid), cluster.holds, list[str]()

    def use(key: str) -> None:
        used.append(holds[key].unit)
        decide("holds", key, None)

    owed = Counter(seat.shape.requests)
    here = slots.keys() & cluster.usage.residents[cluster.nodes.rows[seat.node]]
    for key in sorted(here, key=lambda key: (cluster.is_dormant(holds[key]), not is_kept(cluster, key), key)):
        requests = Counter(cluster.bookings[holds[key].unit].stand_in.shape.requests)
        if not used or (owed & requests).keys() - {"pods"}:
            owed -= requests
            use(key)
    if not any(cluster.bookings[unit].replaces for unit in used):
        meant = cluster.booking_index.selecting(pod, is_successor=True)
        if unit := next((key for key in meant if _admits(cluster, cluster.bookings[key], pod)), None):
            used.append(unit)
            for key in list(cluster.held.get(unit, ())):
                decide("holds", key, None)
    for key in _lending_quota(cluster, uid, seat.shape.requests, slots):
        use(key)
    for unit, count in Counter(used).items():
        booking, claimant = cluster.bookings[unit], Claimant(pod.name or uid, seat.node)
        phase = "Used" if booking.used + count >= booking.count else booking.phase
        decide("bookings", unit, replace(booking, used=booking.used + count, claimant=claimant, phase=phase))


def is_kept(cluster: Cluster, slot: str) -> bool:
    return cluster.bookings[cluster.holds[slot].unit].replaces is not None


def _lending_quota(cluster: Cluster, uid: str, resources: Iterable[str], slots: Slots) -> Iterator[str]:
    """Yield slots whose quota the pod has taken, until those that were released leave no limit passed."""
    queues = cluster.queues
    for account, name in product(queues.charged(uid).limited, resources):
        for key in slots:
            if account.used.get(name, 0) <= account.queue.limit.get(name, math.inf):
                break
            seat = cluster.seat(key) if queues.is_charged(key) else None
            if seat and name in seat.shape.requests and account in queues.charged(key).limited:
                yield key
