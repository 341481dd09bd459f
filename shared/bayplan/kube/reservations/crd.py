"""The Reservation CRD."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from bayplan.kube.crds import Amount, Column, Condition, Schema, custom_resource_definition
from bayplan.kube.custom import MAX_RESOURCES
from bayplan.kube.queues import GROUP, MAX_NAME, VERSION
from bayplan.kube.reservations import MAX_COUNT, MAX_TERMS, MAX_TTL

_Text = Annotated[str, Field(max_length=2 * MAX_NAME)]
_Labels = Annotated[dict[str, _Text], Field(max_length=MAX_TERMS)]


class _Toleration(Schema):
    key: _Text = ""
    operator: Literal["Equal", "Exists"] = "Equal"
    value: _Text = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int = 0


class _Expression(Schema):
    key: _Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[_Text] = Field([], max_length=MAX_TERMS)


class _Selector(Schema):
    """The pods of this namespace that may use the slots. Empty selects all."""

    match_labels: _Labels = {}
    match_expressions: list[_Expression] = Field([], max_length=MAX_TERMS)


class _Replaces(Schema):
    """The one slot is for this pod's successor. It has the pod's needs, and opens once the pod is deleted."""

    name: _Text
    uid: _Text


class _Spec(Schema):
    requests: dict[str, Amount] = Field(max_length=MAX_RESOURCES, description="The size of one slot.")
    count: int = Field(1, ge=1, le=MAX_COUNT, description="How many slots. 1 if absent.")
    node_selector: _Labels = {}
    node_name: _Text = Field("", description="The node for the slots. Absent leaves that to the planner.")
    tolerations: list[_Toleration] = Field([], max_length=MAX_TERMS)
    pod_selector: _Selector
    ttl_seconds: int = Field(3600, ge=1, le=MAX_TTL, description="From its creation. 3600 if absent.")
    replaces: _Replaces = _Replaces.model_construct(name="", uid="")


class _Claimant(Schema):
    """The last pod to use a slot."""

    pod: str = ""
    node: str = ""


class _Status(Schema):
    phase: Literal["Pending", "Reserved", "Used", "Expired", "Invalid"] = "Pending"
    message: str = ""
    nodes: dict[str, int] = Field({}, description="The slots that are held on each node.")
    held: int = Field(0, description="Their sum.")
    used: int = Field(0, description="The slots that pods have taken.")
    claimant: _Claimant = _Claimant.model_construct()
    priority: int = Field(0, description="A pod that could evict one of this priority may take the slots.")
    expires_at: datetime = datetime.min
    conditions: list[Condition] = Field(
        [], max_length=8, description="Ready is true while all slots are held."
    )


class _Reservation(Schema):
    """Room that is booked ahead for pods of this namespace."""

    spec: _Spec
    status: _Status = _Status.model_construct()


def reservation_crd() -> dict[str, Any]:
    columns = [
        Column("Phase", "string", ".status.phase"),
        Column("Held", "integer", ".status.held"),
        Column("Used", "integer", ".status.used"),
        Column("Expires", "string", ".status.expiresAt"),
        Column("Age", "date", ".metadata.creationTimestamp"),
    ]
    return custom_resource_definition(GROUP, VERSION, "Reservation", _Reservation, columns, ["bpr"])
