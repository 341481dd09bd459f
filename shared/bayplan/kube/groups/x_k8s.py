"""The PodGroup of scheduler-plugins."""

import msgspec

from bayplan.kube.groups.dialect import Dialect, View, members, pod_counts
from bayplan.kube.groups.resources import Amounts, min_resources
from bayplan.kube.objects import Part, RawJson
from bayplan.model.groups import Group, GroupStatus, Progress, Wishes

FINAL = ("Finished", "Failed")


class _Spec(Part):
    min_member: int = 0
    min_resources: Amounts | None = None
    schedule_timeout_seconds: int = 60


def _read(raw: RawJson) -> Group:
    spec = msgspec.json.decode(raw, type=_Spec)
    return Group(
        Wishes(size=spec.min_member),
        resources=min_resources(spec.min_resources),
        timeout=max(spec.schedule_timeout_seconds, 0),
    )


def running_phase(progress: Progress) -> str:
    """Return the phase of a group whose pods have come far enough to decide it, or ""."""
    up = progress.running + progress.succeeded
    if progress.succeeded >= progress.minimum:
        return "Finished"
    if progress.failed and up + progress.failed >= progress.minimum:
        return "Failed"
    return "Running" if up >= progress.minimum else ""


def _view(shown: GroupStatus, progress: Progress) -> View | None:
    """Its own controller may be running too, and would undo any other answer."""
    if shown.phase in FINAL:
        return None
    waiting = "Scheduling" if members(progress) >= progress.minimum else "Pending"
    return View(running_phase(progress) or waiting, pod_counts(progress))


DIALECT = Dialect(
    "x-k8s",
    "scheduling.x-k8s.io",
    "v1alpha1",
    "PodGroup",
    _read,
    _view,
    pod_keys=("scheduling.x-k8s.io/pod-group",),
    has_status_subresource=True,
)
