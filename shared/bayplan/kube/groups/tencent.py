"""The PodGroup of Tencent's batch-scheduler. Its `minResources` is per pod, which the pods state anyway."""

import math
import re
from fractions import Fraction

import msgspec

from bayplan.kube.groups.dialect import Dialect, View, members, pod_counts
from bayplan.kube.groups.x_k8s import FINAL, running_phase
from bayplan.kube.objects import Part, RawJson
from bayplan.kube.wishes import WishError, quoted
from bayplan.model.groups import Group, GroupStatus, Progress, Wishes

_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_PIECE = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_UNITS)})")
_MAX_TIMEOUT = 2**31 - 1  # What the other dialects can state.


class _Spec(Part):
    min_member: int = 0
    max_schedule_time: str | None = None


def _read(raw: RawJson) -> Group:
    spec = msgspec.json.decode(raw, type=_Spec)
    timeout = 60 if spec.max_schedule_time is None else _seconds(spec.max_schedule_time)
    return Group(Wishes(size=spec.min_member), timeout=timeout)


def _seconds(duration: str) -> int:
    """Read a duration as Go writes it, such as `1m30s`."""
    if duration != "0" and (not 0 < len(duration) <= 64 or _PIECE.sub("", duration)):
        raise WishError(f"maxScheduleTime is {quoted(duration)}, not a duration such as 1m30s")
    nanoseconds = sum((Fraction(n) * _UNITS[unit] for n, unit in _PIECE.findall(duration)), Fraction())
    return min(math.ceil(nanoseconds / 10**9), _MAX_TIMEOUT)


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
