"""The Queue CRD."""

from typing import Annotated, Any

from pydantic import Field

from bayplan.kube import durations
from bayplan.kube.crds import Amount, Column, Condition, Schema, custom_resource_definition
from bayplan.kube.custom import MAX_RESOURCES
from bayplan.kube.queues import GROUP, MAX_NAME, MAX_NAMESPACES, MAX_WEIGHT, VERSION
from bayplan.model.names import WORD

_Namespace = Annotated[str, Field(max_length=63, pattern=f"^{WORD}$")]
_Amounts = Annotated[dict[str, Amount], Field(max_length=MAX_RESOURCES)]
_Shown = Annotated[dict[str, str], Field(max_length=MAX_RESOURCES)]


class _Spec(Schema):
    """What the queue and those below it may use."""

    parent: str = Field(
        "",
        max_length=MAX_NAME,
        pattern=rf"^({WORD}(\.{WORD})*)?$",
        description="The queue above this one. Absent at the top.",
    )
    weight: int = Field(
        1,
        ge=1,
        le=MAX_WEIGHT,
        description="Its part of the room beyond guarantees, relative to its siblings. 1 if absent.",
    )
    guaranteed: _Amounts = Field({}, description="Requests that it lends while idle, and can take back.")
    limit: _Amounts = Field({}, description="A hard cap on requests. A zero forbids the resource.")
    namespaces: list[_Namespace] = Field(
        [],
        max_length=MAX_NAMESPACES,
        description="Who may submit. Absent inherits, and at the top means all. Empty means none.",
    )
    max_head_start: str = Field(
        "0",
        max_length=durations.MAX_LENGTH,
        pattern=durations.PATTERN,
        description="The most that bayplan.dev/head-start counts for, such as 1h30m. Zero if absent.",
    )


class _Summary(Schema):
    """Amounts on one line each, for kubectl's columns."""

    guaranteed: str = ""
    used: str = ""
    borrowed: str = ""


class _Status(Schema):
    """Amounts include the queues below."""

    weight: int = Field(1, description="The weight in force.")
    guaranteed: _Shown = Field({}, description="Its guarantee or, where it states none, its children's sum.")
    limit: _Shown = Field({}, description="The limit in force.")
    used: _Shown = Field({}, description="Requests of pods that are bound or being bound, and held room.")
    borrowed: _Shown = Field({}, description="What it uses beyond its guarantee.")
    share: str = Field("", description="The greatest part of any resource of the cluster that it borrows.")
    waiting_pods: int = Field(0, description="Pods that wait for a node.")
    waiting: _Shown = Field({}, description="What those pods request.")
    summary: _Summary = _Summary.model_construct()
    conditions: list[Condition] = Field([], max_length=8, description="Ready is false while it is invalid.")


class _Queue(Schema):
    """A share of the cluster. Namespaces, pod groups and pods join by the label bayplan.dev/queue."""

    spec: _Spec = _Spec.model_construct()
    status: _Status = _Status.model_construct()


def queue_crd() -> dict[str, Any]:
    columns = [
        Column("Parent", "string", ".spec.parent"),
        Column("Weight", "integer", ".status.weight"),
        Column("Guaranteed", "string", ".status.summary.guaranteed"),
        Column("Used", "string", ".status.summary.used"),
        Column("Borrowed", "string", ".status.summary.borrowed"),
        Column("Share", "string", ".status.share"),
        Column("Waiting", "integer", ".status.waitingPods"),
        Column("Ready", "string", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Age", "date", ".metadata.creationTimestamp"),
    ]
    return custom_resource_definition(GROUP, VERSION, "Queue", _Queue, columns, ["bpq"], scope="Cluster")
