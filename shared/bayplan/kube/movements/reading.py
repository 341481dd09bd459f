"""A Movement object, and the record of one that has not finished."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from bayplan.kube.objects import Object, Part, RawJson, Reduced
from bayplan.model.names import OBJECT_NAME
from bayplan.model.reservations import MAX_MOVES, Move, Movement

type MovePhase = Literal["Holding", "Evicting", "Moved", "Elsewhere", "Refused", "Failed"]
_Name = Annotated[str, Meta(pattern=OBJECT_NAME)]  # Names go into the paths of requests.


class MoveState(Part):
    """A move of the spec or, with the rest filled in, of the status."""

    namespace: _Name
    pod: _Name
    to_node: _Name
    uid: str = ""
    from_node: str = ""
    phase: MovePhase | None = None
    message: str = ""
    since: int = 0
    replacement: str = ""
    node: str = ""

    @property
    def is_over(self) -> bool:
        return self.phase not in (None, "Holding", "Evicting")


class _Moves(Part):
    moves: Annotated[list[MoveState], Meta(max_length=MAX_MOVES)] = []
    phase: str = ""


class MovementObject(Object):
    spec: _Moves
    status: _Moves = msgspec.field(default_factory=_Moves)

    @property
    def is_over(self) -> bool:
        return self.status.phase not in ("", "Running") or self.metadata.deletion_timestamp is not None


def read_movement(raw: RawJson) -> MovementObject:
    return msgspec.json.decode(raw, type=MovementObject)


def reduce_movement(raw: RawJson) -> Reduced:
    found = read_movement(raw)
    moves = tuple(
        Move(f"{each.namespace}/{each.pod}", each.to_node, each.phase or "", each.message)
        for each in found.status.moves or found.spec.moves
    )
    return found.metadata.name, (None if found.is_over else Movement(moves),)
