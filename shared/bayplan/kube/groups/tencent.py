"""The PodGroup of Tencent's batch-scheduler. Its `minResources` is per pod, which the pods state anyway."""

import msgspec

from bayplan.kube.durations import parse_duration
from bayplan.kube.groups.dialect import Dialect, View, members, pod_counts
from bayplan.kube.groups.x_k8s import FINAL, running_phase
from bayplan.kube.objects import Part, RawJson
from bayplan.kube.wishes import WishError, quoted
from bayplan.model.groups import Group, GroupStatus, Progress, Wishes


class _Spec(Part):
    min_member: int = 0
    max_schedule_time: str | None = None


def _read(raw: RawJson) -> Group:
    spec = msgspec.json.decode(raw, type=_Spec)
    timeout = 60 if spec.max_schedule_time is None else _seconds(spec.max_schedule_time)
    return Group(Wishes(size=spec.min_member), timeout=timeout)


def _seconds(duration: str) -> int:
    if (seconds := parse_duration(duration)) is None:
        raise WishError(f"maxScheduleTime is {quoted(duration)}, not a duration such as 1m30s")
    return seconds


def _view(shown: GroupStatus, progress: Progress) -> View | None:
    if shown.phase in FINAL:
        return None
    if progress.started:
        phase = "Scheduled"
    elif progress.bound:
        phase = "Scheduling"
    else:
        phase = "PreScheduling" if members(progress) >= progress.minimum else "Pending"
    scheduled = progress.bound + progress.succeeded + progress.failed
    return View(running_phase(progress) or phase, {"scheduled": scheduled, **pod_counts(progress)})


DIALECT = Dialect(
    "tencent",
    "batch.scheduler.tencent.com",
    "v1",
    "PodGroup",
    _read,
    _view,
    pod_keys=("group.batch.scheduler.tencent.com",),
)
