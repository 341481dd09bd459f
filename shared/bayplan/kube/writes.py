"""The requests that Bayplan makes about single pods."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from bayplan.kube.client import STRATEGIC_PATCH, KubeClient, Reply
from bayplan.kube.paths import namespaced
from bayplan.kube.pods import DOOMED
from bayplan.model.facts import Pod, Wait
from bayplan.model.timestamps import timestamp

# The server gives up on a binding or an eviction after this long, which bounds how late one can land.
WRITE_TIMEOUT = 5
_MAX_NOTE_BYTES = 1024
_REFUSALS = (b"more than one PodDisruptionBudget", b"webhook")  # These come with the status 500 too.
_UNBINDABLE = (b"is being deleted", b"has non-empty .spec.schedulingGates", b"Precondition failed")


class Patch(NamedTuple):
    """A JSON merge patch."""

    path: str
    body: dict[str, Any]


class Event(NamedTuple):
    regarding: dict[str, str]
    scheduler: str
    type: str
    reason: str
    action: str
    note: str
    time: float


def pod_reference(uid: str, pod: Pod) -> dict[str, str]:
    return {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": uid}


def micro_time(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _path(pod: Pod) -> str:
    return namespaced("/api/v1", pod.namespace, "pods", pod.name)


def _query(dry_run: bool) -> str:
    return f"timeout={WRITE_TIMEOUT}s{'&dryRun=All' if dry_run else ''}"


async def bind(
    client: KubeClient, uid: str, pod: Pod, node: str, annotations: dict[str, str], dry_run: bool = False
) -> Reply:
    """The API server copies a binding's annotations to the pod."""
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": uid, **({"annotations": annotations} if annotations else {})},
        "target": {"kind": "Node", "name": node},
    }
    return await client.send("POST", f"{_path(pod)}/binding?{_query(dry_run)}", binding)


def leaves_pod_unbound(reply: Reply) -> bool:
    """Whether a failed binding definitely did nothing, to a pod that has no node."""
    if reply.status >= 500:
        return b"failed calling webhook" in reply.body  # Admission comes before the write.
    if reply.status == 409 and b"fulfilled on pods/binding" in reply.body:
        # Any error of etcd comes in this form too, also a timeout after which the write lands.
        return any(cause in reply.body for cause in _UNBINDABLE)
    return b"is already assigned to node" not in reply.body


async def evict(client: KubeClient, uid: str, pod: Pod, dry_run: bool) -> Reply:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.name, "namespace": pod.namespace},
        "deleteOptions": {"preconditions": {"uid": uid}},
    }
    return await client.send("POST", f"{_path(pod)}/eviction?{_query(dry_run)}", eviction)


def is_undecided(reply: Reply) -> bool:
    """Whether a failed write is worth repeating. A timeout of etcd, after which it may land, gives 500."""
    return reply.transient or (reply.status == 500 and not any(cause in reply.body for cause in _REFUSALS))


def is_about_another_pod(reply: Reply) -> bool:
    """Whether a write failed because the pod is gone, or its name now belongs to another."""
    return reply.status == 404 or (reply.status == 409 and b"UID in" in reply.body)


async def show_wait(client: KubeClient, uid: str, pod: Pod, wait: Wait, nominated: str = "") -> Reply:
    """Set `PodScheduled=False`. The version keeps it from landing on a pod that was bound meanwhile."""
    condition = {"type": "PodScheduled", "status": "False", "reason": wait.reason, "message": wait.message}
    if pod.shown is None:
        condition["lastTransitionTime"] = timestamp(time.time())
    status = {"conditions": [condition], "nominatedNodeName": nominated or None}
    patch = {"metadata": {"uid": uid, "resourceVersion": pod.version}, "status": status}
    return await client.send("PATCH", f"{_path(pod)}/status", patch, STRATEGIC_PATCH)


async def doom(client: KubeClient, uid: str, pod: Pod) -> Reply:
    """Mark a member of a gang that goes whole. If it stays, the disruption controller clears the mark."""
    condition = {"type": "DisruptionTarget", "status": "True", "reason": DOOMED}
    condition["lastTransitionTime"] = timestamp(time.time())
    patch = {"metadata": {"uid": uid}, "status": {"conditions": [condition]}}
    return await client.send("PATCH", f"{_path(pod)}/status", patch, STRATEGIC_PATCH)


async def post_event(client: KubeClient, event: Event, instance: str) -> Reply:
    name, namespace = event.regarding["name"], event.regarding["namespace"]
    body = {
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": f"{name[:230].rstrip('.-')}.{secrets.token_hex(8)}"},
        "eventTime": micro_time(datetime.fromtimestamp(event.time, UTC)),
        "type": event.type,
        "reason": event.reason,
        "action": event.action,
        "note": event.note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore"),
        "regarding": event.regarding,
        "reportingController": event.scheduler,
        "reportingInstance": instance[:128],
    }
    return await client.send("POST", namespaced("/apis/events.k8s.io/v1", namespace, "events"), body)
