"""Queues: who may use how much. Amounts are in the units of shapes."""

from bayplan.model.base import Record

QUEUE = "bayplan.dev/queue"
DEFAULT_QUEUE = "default"  # It needs no object.
MAX_DEPTH = 16


class Queue(Record, frozen=True):
    parent: str = ""
    weight: int = 1
    guaranteed: dict[str, int] = {}
    limit: dict[str, int] = {}  # A zero forbids the resource.
    namespaces: frozenset[str] | None = None  # None inherits, and at the top means all.
    max_head_start: int = 0  # Seconds.
    problem: str = ""  # What of its spec cannot be read.


class QueueStatus(Record, frozen=True):
    """What a Queue object shows."""

    uid: str
    version: str
    generation: int = 0
    shown: str = ""  # Its status, as canonical JSON.


class Served(Record, frozen=True):
    """The API server has the CRD of this resource, which switches its feature on."""


def shown_amount(resource: str, amount: int) -> str:
    """Write an amount as the shortest exact quantity."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    for suffix, size in (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20)) if "/" not in resource else ():
        if amount and not amount % size:
            return f"{amount // size}{suffix}"
    return str(amount)
