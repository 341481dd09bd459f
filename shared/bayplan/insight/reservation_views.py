"""Reservations and moves, as people are shown them."""

from collections.abc import Iterator

from msgspec import Struct

from bayplan.cluster.columns import Mask
from bayplan.cluster.state import Cluster
from bayplan.model.reservations import PREFIX, Move, Phase
from bayplan.planning.booking_terms import state_of


class ReservationView(Struct):
    name: str  # As `namespace/name`.
    phase: Phase
    message: str
    count: int
    used: int
    nodes: dict[str, int]  # The slots that are held on each.
    until: int
    replaces: str  # The pod whose successor it is for.


def view_reservation(cluster: Cluster, key: str) -> ReservationView | None:
    booking, fact, name = cluster.bookings.get(key), cluster.reservations.get(key), key.removeprefix(PREFIX)
    if not (either := booking or fact):
        return None
    state = state_of(cluster, key) if booking else cluster.reservations[key].shown
    replaces = either.replaces.name if either.replaces else ""
    return ReservationView(
        name, state.phase, state.message, either.count, state.used, state.nodes, state.until, replaces
    )


def reservations_on(cluster: Cluster, rows: Mask) -> list[str]:
    """Return the keys of those that hold slots on these rows, the one with the most first."""
    slots = {
        key: int(rows[list(cluster.held[key].values())].sum())
        for key in cluster.bookings.keys() & cluster.held.keys()
    }
    return sorted((key for key in slots if slots[key]), key=lambda key: (-slots[key], key))


def moves_of(cluster: Cluster, pod: str) -> Iterator[tuple[str, Move]]:
    """Yield the unfinished Movements that name a pod, each with its move."""
    return (
        (name, move) for name, each in cluster.movements.items() for move in each.moves if move.pod == pod
    )
