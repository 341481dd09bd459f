"""Seat: everything about a pod that matters to the node it occupies."""

from msgspec import Struct

from bayplan.model.facts import ClaimReference
from bayplan.model.shape import Shape


class Seat(Struct, frozen=True, gc=False):
    """Derived from the pod and the decisions on it. A change that leaves the seat equal costs nothing."""

    node: str
    shape: Shape
    namespace: str
    labels: str
    priority: int
    volumes: tuple[ClaimReference, ...]
    terminating: bool
    leaving: bool = False  # Terminating, or about to be evicted.
    ending: bool = False  # Leaving, or sure to end by itself.
    promised_volumes: tuple[tuple[str, str], ...] = ()
    held: bool = False  # The pod is not there yet; the room is only set aside.
    unit: str = ""  # For which it is held, unless that is a lone pod's nomination.
