"""The Movement CRD."""

from typing import Annotated, Any, Literal

from pydantic import Field

from bayplan.kube.crds import Column, Condition, Schema, custom_resource_definition
from bayplan.kube.movements.reading import MovePhase
from bayplan.kube.queues import GROUP, MAX_NAME, VERSION
from bayplan.model.names import OBJECT_NAME
from bayplan.model.reservations import MAX_MOVES

_Name = Annotated[str, Field(max_length=MAX_NAME, pattern=OBJECT_NAME)]


class _Move(Schema):
    namespace: _Name
    pod: _Name
    to_node: _Name
    uid: str = Field("", max_length=64, description="Refuses the move if the pod has another UID.")


class _Spec(Schema):
    moves: list[_Move] = Field(
        min_length=1, max_length=MAX_MOVES, description="Read once. Later edits are ignored."
    )


class _Outcome(Schema):
    namespace: str = ""
    pod: str = ""
    to_node: str = ""
    uid: str = Field("", description="Of the pod as it was first seen.")
    from_node: str = ""
    phase: MovePhase = "Holding"
    message: str = ""
    since: int = Field(0, description="The Unix time at which the move began.")
    replacement: str = ""
    node: str = Field("", description="Where the replacement went.")


class _Status(Schema):
    phase: Literal["Running", "Succeeded", "Failed"] = "Running"
    moved: str = Field("", description="How many pods reached their targets, of how many.")
    moves: list[_Outcome] = Field([], max_length=MAX_MOVES)
    conditions: list[Condition] = Field(
        [], max_length=8, description="Complete is true once every move has ended."
    )


class _Movement(Schema):
    """Pods to evict, each with the node that is held for its replacement."""

    spec: _Spec
    status: _Status = _Status.model_construct()


def movement_crd() -> dict[str, Any]:
    columns = [
        Column("Phase", "string", ".status.phase"),
        Column("Moved", "string", ".status.moved"),
        Column("Age", "date", ".metadata.creationTimestamp"),
    ]
    return custom_resource_definition(
        GROUP, VERSION, "Movement", _Movement, columns, ["bpm"], scope="Cluster"
    )
