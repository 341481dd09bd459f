"""Reservations and Movements. A reservation's key is `reservation/namespace/name`, which is a unit's too."""

from typing import Literal

from bayplan.model.base import Record
from bayplan.model.selectors import Selector
from bayplan.model.shape import Shape

PREFIX = "reservation/"
KEEP_ROOM = "bayplan.dev/keep-room"
DEFAULT_TTL = 3600
MAX_MOVES = 1000  # In one Movement.

type Phase = Literal["", "Pending", "Reserved", "Used", "Expired", "Invalid"]
FINAL = ("Used", "Expired")


class Replaced(Record, frozen=True):
    """The pod whose successor a slot is for."""

    name: str
    uid: str


class Claimant(Record, frozen=True):
    pod: str
    node: str


class ReservationState(Record, frozen=True):
    """A status. It is also all that is left of the binder's decisions once Redis and the binder are lost."""

    phase: Phase = ""
    message: str = ""
    nodes: dict[str, int] = {}  # The slots that are still held on each.
    used: int = 0
    claimant: Claimant | None = None  # The latest.
    priority: int = 0
    until: int = 0
    generation: int = 0


class Reservation(Record, frozen=True):
    uid: str
    version: str
    created: int
    shape: Shape
    generation: int = 0
    count: int = 1
    selector: Selector = ()
    ttl: int = DEFAULT_TTL
    queue: str = ""
    node: str = ""
    replaces: Replaced | None = None
    is_kept: bool = False  # The binder made it for `keep-room`, and removes it in the end.
    problem: str = ""  # What of its spec cannot be read.
    shown: ReservationState = ReservationState()
    ready_changed: int = 0  # When its Ready condition last did.


class Move(Record, frozen=True):
    pod: str  # As `namespace/name`.
    to_node: str
    phase: str = ""
    message: str = ""


class Movement(Record, frozen=True):
    """One that has not finished."""

    moves: tuple[Move, ...] = ()


def reservation_key(namespace: str, name: str) -> str:
    return f"{PREFIX}{namespace}/{name}"
