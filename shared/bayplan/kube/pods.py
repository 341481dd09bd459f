"""A Pod, reduced to its record and its shape."""

from collections.abc import Iterator
from datetime import datetime

import msgspec

from bayplan.kube.finished import ENDED, reduce_finished
from bayplan.kube.machines.marks import Needs, needs_of, numa_ids
from bayplan.kube.membership import Membership, membership_of
from bayplan.kube.objects import Metadata, Object, Part, RawJson, Reduced, unix_time
from bayplan.kube.queues.marks import seconds_of
from bayplan.kube.requests import ContainerStatus, Resize
from bayplan.kube.shapes import ShapeSpec, reduce_shape
from bayplan.kube.storage import DiskSources
from bayplan.model.caches import cache_by_text
from bayplan.model.facts import ClaimReference, Pod, Wait
from bayplan.model.groups import Wishes
from bayplan.model.limits import LIMITS, MAX_GRACE, excess
from bayplan.model.reservations import KEEP_ROOM
from bayplan.model.selectors import pack_labels
from bayplan.model.shape import Disk, Shape, shape_id

DOOMED = "PreemptionOfGang"
_MAX_LIFETIME = 2**31
_FEW = min(LIMITS.values())


class _Present(Part):
    """A field that matters only by being there."""


class _VolumeClaim(Part):
    claim_name: str


class _Volume(DiskSources):
    name: str = ""
    persistent_volume_claim: _VolumeClaim | None = None
    ephemeral: _Present | None = None


class _DeviceClaim(Part):
    """An entry of the spec, or of the status, which has the names of the claims made from templates."""

    name: str
    resource_claim_name: str = ""


class _Identity(Part):
    """What is left of a spec that cannot be read."""

    node_name: str = ""
    scheduler_name: str = "default-scheduler"


class _Spec(ShapeSpec):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    priority: int = 0
    scheduling_gates: list[_Present] = []
    volumes: list[_Volume] = []
    resource_claims: list[_DeviceClaim] = []
    preemption_policy: str = ""
    restart_policy: str = "Always"
    active_deadline_seconds: int = 0
    termination_grace_period_seconds: int = 30
    workload_ref: _Present | None = None
    scheduling_group: _Present | None = None


class _Condition(Part):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class _Phase(Part):
    phase: str = ""


class _Status(_Phase):
    start_time: datetime | None = None
    nominated_node_name: str = ""
    resource_claim_statuses: list[_DeviceClaim] = []
    conditions: list[_Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class _Pod(Object):
    spec: _Spec
    status: _Status = msgspec.field(default_factory=_Status)


class _UnreadablePod(Object):
    spec: _Identity = msgspec.field(default_factory=_Identity)
    status: _Phase = msgspec.field(default_factory=_Phase)


type _ShapeSource = tuple[ShapeSpec, Resize, tuple[Disk, ...], Wishes | None, Needs | None, str]

_decode = msgspec.json.Decoder(_Pod).decode
_encode = msgspec.json.Encoder().encode


def reduce_pod(raw: RawJson) -> Reduced:
    """Return the UID with the pod's record and shape or, once it has ended, with what is left of it."""
    pod: _Pod | _UnreadablePod
    try:
        if (pod := _decode(raw)).status.phase not in ENDED:
            return _reduce(pod)
    except ValueError as error:
        if (pod := msgspec.json.decode(raw, type=_UnreadablePod)).status.phase not in ENDED:
            return _reduce_unreadable(pod, error)
    return pod.metadata.uid, (None, None, reduce_finished(raw))


def _reduce(pod: _Pod) -> Reduced:
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    if metadata.deletion_timestamp and not spec.node_name:
        return metadata.uid, (None, None, None)
    conditions = {condition.type: condition for condition in status.conditions}
    member = membership_of(metadata)
    record = _record(metadata, member, spec.scheduler_name, spec.node_name)
    record.priority, record.keep_room = spec.priority, seconds_of(metadata, KEEP_ROOM)
    record.mortal = spec.restart_policy in ("Never", "OnFailure")
    if spec.active_deadline_seconds:
        lifetime = spec.active_deadline_seconds + max(spec.termination_grace_period_seconds, 0)
        record.mortal, record.lifetime = True, min(lifetime, _MAX_LIFETIME)
        spec.active_deadline_seconds = 0  # Pods that differ only in this share an entry of the shape cache.
    if record.gang or record.lifetime:  # For any other pod, starting must not cost a log entry.
        record.started = unix_time(status.start_time)
        record.running = bool(record.gang) and status.phase == "Running"
    record.volumes = tuple(_volume_claims(metadata, spec))
    resize, needs, unsupported = Resize(), needs_of(metadata.annotations), ""
    if spec.node_name:
        if needs and needs.numa:  # Before the binding, the annotation is only a copy or a wish.
            record.numa = numa_ids(metadata.annotations)
        pending, scheduled = conditions.get("PodResizePending"), conditions.get("PodScheduled")
        record.bound = unix_time(scheduled.last_transition_time) if scheduled else 0
        if (disruption := conditions.get("DisruptionTarget")) and disruption.status == "True":
            record.doomed = disruption.reason == DOOMED
        resize.statuses = status.container_statuses + status.init_container_statuses
        resize.infeasible = pending is not None and pending.reason == "Infeasible"
        if record.owner.startswith("DaemonSet/") and spec.affinity:
            spec.affinity.node_affinity = None  # It names the node, which would make a shape per pod.
    else:
        record.device_claims = tuple(_device_claims(metadata, spec, status))
        unsupported = (
            "pod groups" if spec.workload_ref or spec.scheduling_group else _excess(metadata, record)
        )
        record.never_preempts = spec.preemption_policy == "Never"
        record.nominated = status.nominated_node_name
        record.gated = bool(spec.scheduling_gates)
        if (scheduled := conditions.get("PodScheduled")) and scheduled.status == "False":
            record.shown = Wait(scheduled.reason, scheduled.message)
    disks = [disk for volume in spec.volumes for disk in volume.disks()]
    spec.node_name, spec.volumes, spec.resource_claims = "", [], []
    record.shape, shape = _shape(_encode((spec, resize, disks, member.wishes, needs, unsupported)))
    return metadata.uid, (record, shape, None)


def _volume_claims(metadata: Metadata, spec: _Spec) -> Iterator[ClaimReference]:
    for volume in spec.volumes:
        if volume.persistent_volume_claim:
            yield ClaimReference(volume.persistent_volume_claim.claim_name)
        elif volume.ephemeral:
            yield ClaimReference(f"{metadata.name}-{volume.name}", made_for=metadata.uid)


def _device_claims(metadata: Metadata, spec: _Spec, status: _Status) -> Iterator[ClaimReference]:
    made = {each.name: each.resource_claim_name for each in status.resource_claim_statuses}
    for claim in spec.resource_claims:
        if claim.resource_claim_name:
            yield ClaimReference(claim.resource_claim_name)
        elif made.get(claim.name) != "":  # A status without a name says that no claim is needed.
            yield ClaimReference(made.get(claim.name, ""), made_for=metadata.uid)


def _excess(metadata: Metadata, pod: Pod) -> str:
    labels, volumes, devices = len(metadata.labels), len(pod.volumes), len(pod.device_claims)
    if labels + volumes + devices <= _FEW:
        return ""
    return excess({"labels": labels, "volume claims": volumes, "resource claims": devices})


@cache_by_text
def _shape(source: bytes) -> tuple[str, Shape]:
    """Replicas re-encode to the same bytes, so the arithmetic runs once for them all."""
    shape = reduce_shape(*msgspec.json.decode(source, type=_ShapeSource))
    return shape_id(shape), shape


def _record(metadata: Metadata, member: Membership, scheduler: str, node: str) -> Pod:
    return Pod(
        namespace=metadata.namespace,
        name=metadata.name,
        shape="",
        scheduler=scheduler,
        created=unix_time(metadata.creation_timestamp),
        labels=pack_labels(metadata.labels),
        owner=metadata.owner,
        node=node,
        deleted=_deleted(metadata) if metadata.deletion_timestamp else 0,
        batch=member.batch,
        gang=member.gang,
        role=member.role,
        queue=member.queue,
        head_start=0 if node else member.head_start,
        version="" if node else metadata.resource_version,
    )


def _deleted(metadata: Metadata) -> int:
    """Positive even after a grace period so long that it overflowed in the API server."""
    beyond = max(metadata.deletion_grace_period_seconds - MAX_GRACE, 0)
    return max(unix_time(metadata.deletion_timestamp) - beyond, 1)


def _reduce_unreadable(pod: _UnreadablePod, error: ValueError) -> Reduced:
    """Unbound, such a pod waits and says why. Bound, it closes its node, whose free room is now unknown."""
    member = membership_of(pod.metadata)
    unsupported = f"this pod: {error}"
    shape = Shape({"pods": 1}, (0, 0), wishes=member.wishes, unsupported=unsupported, unreadable=True)
    record = _record(pod.metadata, member, pod.spec.scheduler_name, pod.spec.node_name)
    record.shape = shape_id(shape)
    return pod.metadata.uid, (record, shape, None)
