"""Seat: everything about a pod that matters to the node it occupies."""

from msgspec import Struct

from bayplan.model.facts import ClaimReference


class Seat(Struct, frozen=True, gc=False):
    """Derived from the pod and the decisions on it. A change that leaves the seat equal costs nothing."""

    node: str
    shape: str
    namespace: str
    labels: str
    priority: int
    volumes: tuple[ClaimReference, ...]
    terminating: bool
    leaving: bool  # Terminating, or about to be evicted.
    held: bool = False  # The pod is not there yet; the room is only set aside.
    promised_volumes: tuple[tuple[str, str], ...] = ()
