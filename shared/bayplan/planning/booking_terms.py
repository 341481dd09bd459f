"""Between a Reservation object and its booking: what the spec asks for, and what the status shows."""

from collections import Counter

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Booking, StandIn
from bayplan.model.facts import Pod
from bayplan.model.reservations import FINAL, Reservation, ReservationState
from bayplan.model.shape import shape_id
from bayplan.planning.successors import successor_selector, successor_stand_in


def booking_of(cluster: Cluster, key: str, fact: Reservation, old: Booking | None) -> Booking:
    """A slot for a successor is taken from the pod itself while that exists, and then stays as it is."""
    if old and (old.phase in FINAL or (old.replaces and old.is_open)):
        return replace(old, uid=fact.uid)
    policy, (_, namespace, name) = cluster.control.policy, key.split("/")
    predecessor = cluster.pods.get(fact.replaces.uid) if fact.replaces else None
    if predecessor and predecessor.namespace == namespace:
        stand_in, selector = (
            successor_stand_in(cluster, predecessor),
            successor_selector(cluster, predecessor),
        )
    else:
        priority = fact.shown.priority if fact.replaces else 0
        pod = Pod(namespace, name, shape_id(fact.shape), "bayplan", priority=priority, queue=fact.queue)
        stand_in, selector = StandIn(pod, fact.shape), fact.selector
    before = old or fact.shown
    until = fact.created + min(fact.ttl, policy.max_reservation)
    booking = Booking(
        stand_in,
        selector,
        fact.count,
        until,
        fact.uid,
        fact.node,
        fact.replaces,
        before.used,
        before.claimant,
    )
    if problem := fact.problem or _problem(cluster, booking):
        return replace(booking, phase="Invalid", message=problem)
    if not booking.left:
        return replace(booking, phase="Used")
    return replace(booking, phase=old.phase, message=old.message) if old and old.is_open else booking


def _problem(cluster: Cluster, booking: Booking) -> str:
    if booking.count > (most := cluster.control.policy.max_slots):
        return f"count is above {most}, the config's maxReservedSlots."
    if not booking.replaces:
        return ""
    pod = cluster.pods.get(uid := booking.replaces.uid)
    if booking.count != 1 or (pod and pod.namespace != booking.stand_in.pod.namespace):
        return "replaces needs a count of 1, and a pod of this namespace."
    if not pod:
        return ""
    if uid in cluster.booking_index.replacing:
        return f"another reservation is for the successor of {pod.name}."
    return "" if pod.deleted else immovable(cluster, uid)


def shared_with(cluster: Cluster, booking: Booking, node: str) -> str:
    """Return the pod whose quota a slot shares. Not just any, or a tenant could hold twice its limit."""
    if not booking.replaces or not (pod := cluster.pods.get(booking.replaces.uid)):
        return ""
    moves = (move for movement in cluster.movements.values() for move in movement.moves)
    name = pod.full_name
    return booking.replaces.uid if pod.node == node or any(move.pod == name for move in moves) else ""


def immovable(cluster: Cluster, uid: str, leaving: Counter[str] | None = None) -> str:
    """Return why a pod cannot be moved. `leaving` counts the members that each gang loses besides."""
    pod = cluster.pods[uid]
    if not cluster.is_ours(pod):
        return f"{pod.name} belongs to the scheduler {pod.scheduler}, so its successor cannot be steered."
    if (gang := cluster.gangs.of(pod)) and len(gang.placed) > 1:
        spare, by_role = gang.surplus()
        gone = len(gang.placed & cluster.booking_index.replacing.keys()) + (
            leaving[gang.key] if leaving else 0
        )
        if min(spare, by_role.get(pod.role, spare)) <= gone:
            return f"gang {gang.name} cannot do without {pod.name}."
    return ""


def state_of(cluster: Cluster, key: str) -> ReservationState:
    booking, fact = cluster.bookings[key], cluster.reservations.get(key)
    nodes = Counter(cluster.holds[slot].node for slot in cluster.held.get(key, ()))
    return ReservationState(
        phase=booking.phase,
        message=booking.message,
        nodes=dict(sorted(nodes.items())),
        used=booking.used,
        claimant=booking.claimant,
        priority=booking.stand_in.pod.priority,
        until=booking.until,
        generation=fact.generation if fact else 0,
    )
