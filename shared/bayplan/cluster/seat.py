"""Seat: everything about a pod that matters to the node it occupies."""

from msgspec import Struct


class Seat(Struct, frozen=True, gc=False):
    """Derived from the pod and the decisions on it. A change that leaves the seat equal costs nothing."""

    node: str
    shape: str
    namespace: str
    labels: str
    priority: int
    terminating: bool
