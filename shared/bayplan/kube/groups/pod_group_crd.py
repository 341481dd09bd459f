"""A CRD for the PodGroup of scheduler-plugins, for clusters that lack theirs. It takes the same objects."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from bayplan.kube.crds import Column, Quantity, Schema, custom_resource_definition
from bayplan.kube.groups.x_k8s import DIALECT

Int32 = Annotated[int, Field(json_schema_extra={"format": "int32"})]


class _Spec(Schema):
    """What the group needs."""

    min_member: Int32 = Field(1, ge=1, description="No member is placed until this many can be.")
    min_resources: dict[str, Quantity] = Field(
        {}, description="The room that the whole group needs, pods yet to be created included."
    )
    schedule_timeout_seconds: Int32 = Field(
        60, description="How long the group may wait before it times out. 60 if absent; 0 is for ever."
    )


class _Status(Schema):
    """How far the group has come."""

    phase: str = Field("", description="Pending, Scheduling, Running, Finished or Failed.")
    running: Int32 = Field(0, description="Members that are running.")
    succeeded: Int32 = Field(0, description="Members that have succeeded.")
    failed: Int32 = Field(0, description="Members that have failed.")
    occupied_by: str = Field("", description="The members' owners. Bayplan does not write it.")
    schedule_start_time: datetime = Field(
        datetime.min, description="When placing began. Bayplan does not write it."
    )


class _PodGroup(Schema):
    """Pods that are placed together or not at all. They join by the label scheduling.x-k8s.io/pod-group."""

    spec: _Spec = _Spec.model_construct()
    status: _Status = _Status.model_construct()


def pod_group_crd() -> dict[str, Any]:
    columns = [
        Column("Phase", "string", ".status.phase"),
        Column("MinMember", "integer", ".spec.minMember"),
        Column("Running", "integer", ".status.running"),
        Column("Succeeded", "integer", ".status.succeeded"),
        Column("Failed", "integer", ".status.failed"),
        Column("Pool", "string", r".metadata.annotations.bayplan\.dev/pool"),
        Column("Age", "date", ".metadata.creationTimestamp"),
    ]
    # No approval annotation: the API server asks that of k8s.io and its subdomains, and x-k8s.io is neither.
    return custom_resource_definition(
        DIALECT.group, DIALECT.version, DIALECT.kind, _PodGroup, columns, short_names=["pg", "pgs"]
    )
