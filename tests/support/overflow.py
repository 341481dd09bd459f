"""Originals and copies as plain objects, for the pure parts of overflow."""

import copy

import msgspec

from bayplan.overflow.copies import FENCE, copy_of
from bayplan.overflow.job import FINALIZER, MANAGER, TICKET, Job, Site, Ticket
from tests.support.manifests import pod

NOW = 1_800_000_000
HOME = Site("home", "home-id", "home-id", frozenset("*"), 300)
PEER = Site("peer", "peer-id", "home-id", frozenset({"default"}), 300)
DELETED = {"deletionTimestamp": "2027-01-01T00:00:00Z"}


def conditions(*names):
    return [{"type": name, "status": "True"} for name in names]


def original(phase=None, *, name="train", ticket=None, metadata=None, status=None, template=None, **spec):
    """With a phase, it is on its first attempt at the peer."""
    marks = {"name": name, "namespace": "default", "uid": name, "resourceVersion": "1", "generation": 1}
    marks |= {"creationTimestamp": "2027-01-01T00:00:00Z", "finalizers": [FINALIZER] * bool(phase)}
    status = {"conditions": [], **(status or {})}
    if phase:
        uid = "" if phase == "chosen" else "copy"
        placed = {"cluster": PEER.name, "cluster_id": PEER.id, "copy": uid} if phase != "waiting" else {}
        record = Ticket(
            **{"phase": phase, "since": NOW, "generation": 1, "attempt": 1, **placed, **(ticket or {})}
        )
        status["conditions"] = [
            {"type": TICKET, "message": msgspec.json.encode(record).decode()},
            *status["conditions"],
        ]
    template = copy.deepcopy(template or pod(name, restartPolicy="Never"))
    template = {
        "metadata": {key: template["metadata"].get(key, {}) for key in ("labels", "annotations")},
        "spec": template["spec"],
    }
    spec = {"managedBy": MANAGER, "parallelism": 1, "suspend": False, "template": template, **spec}
    return Job({"metadata": marks | (metadata or {}), "spec": spec, "status": status})


def twin(*, fence=0, metadata=None, status=None, **spec):
    """The copy of `original()`. With a fence, it has been resumed."""
    made = copy_of(original(), 1, PEER.home_id)
    made["metadata"] |= {"uid": "copy", "resourceVersion": "1", **(metadata or {})}
    if fence:
        made["metadata"]["annotations"][FENCE] = str(fence)
        made["metadata"].setdefault("finalizers", [FINALIZER])
    return Job(made | {"spec": made["spec"] | {"suspend": not fence, **spec}, "status": status or {}})


def merged(target, patch):
    """Apply a JSON merge patch."""
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    return {
        k: v
        for k, v in (base | {k: merged(base.get(k), v) for k, v in patch.items()}).items()
        if v is not None
    }


def after(job, step):
    return Job(merged(job.fields, step.body))
