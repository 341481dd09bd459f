"""What the simulated kubelet does next to a bound pod, and when. No I/O."""

import time
from datetime import datetime
from enum import Enum, auto
from typing import Any, NamedTuple

from msgspec import Struct, field

from bayplan.model.timestamps import timestamp

RUN_SECONDS = "sandbox.bayplan.dev/run-seconds"
STOP_SECONDS = "sandbox.bayplan.dev/stop-seconds"
DEFAULT_JOB_SECONDS = 3.0


class _Owner(Struct):
    kind: str


class _Metadata(Struct, rename="camel"):
    name: str
    namespace: str
    uid: str
    annotations: dict[str, str] = {}
    owner_references: list[_Owner] = []
    deletion_grace_period_seconds: int | None = None  # Set exactly when the pod is terminating.


class _Container(Struct):
    name: str
    image: str = ""


class _Spec(Struct, rename="camel"):
    containers: list[_Container]
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None


class _Status(Struct, rename="camel"):
    phase: str = "Pending"
    start_time: datetime | None = None


class Pod(Struct):
    metadata: _Metadata
    spec: _Spec
    status: _Status = field(default_factory=_Status)


class Action(Enum):
    START = auto()
    FINISH = auto()
    STOP = auto()
    EXPIRE = auto()
    REMOVE = auto()


_PHASES = {
    Action.START: "Running",
    Action.FINISH: "Succeeded",
    Action.STOP: "Failed",
    Action.EXPIRE: "Failed",
}


class Step(NamedTuple):
    action: Action
    delay: float = 0.0


def next_step(pod: Pod) -> Step | None:
    grace = pod.metadata.deletion_grace_period_seconds
    if pod.status.phase in ("Succeeded", "Failed"):
        # Zero counts too: a removal sets it first, and giving up at that point would strand the pod.
        return None if grace is None else Step(Action.REMOVE)
    if grace is not None:
        # A real kubelet also reports a final phase first, and the Job controller can wait for it.
        return Step(Action.STOP, min(_seconds(pod, STOP_SECONDS) or 0.0, grace))
    if pod.status.phase != "Running":
        return Step(Action.START)
    run_time, deadline = _run_time(pod), pod.spec.active_deadline_seconds
    if deadline is not None and (run_time is None or run_time > deadline):
        return Step(Action.EXPIRE, deadline)
    return None if run_time is None else Step(Action.FINISH, run_time)


def seconds_until(step: Step, pod: Pod, now: float) -> float:
    """A deadline counts from the pod's start, even if it was set or shortened later."""
    if step.action is Action.EXPIRE and pod.status.start_time:
        return max(pod.status.start_time.timestamp() + step.delay - now, 0)
    return step.delay


def _run_time(pod: Pod) -> float | None:
    if pod.spec.restart_policy == "Always":
        return None
    if (run_time := _seconds(pod, RUN_SECONDS)) is not None:
        return run_time
    is_of_job = any(owner.kind == "Job" for owner in pod.metadata.owner_references)
    return DEFAULT_JOB_SECONDS if is_of_job else None


def status_after(action: Action, pod: Pod) -> dict[str, Any]:
    """The strategic merge patch of the pod's status."""
    now = timestamp(time.time())
    running = action is Action.START
    state: dict[str, Any]
    if running:
        state = {"running": {"startedAt": now}}
    elif action is Action.FINISH:
        state = {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}
    else:
        state = {"terminated": {"exitCode": 143, "reason": "Error", "finishedAt": now}}
    conditions = {"ContainersReady": running, "Ready": running}
    status: dict[str, Any] = {"phase": _PHASES[action]}
    if action is Action.EXPIRE:
        status["reason"] = "DeadlineExceeded"
        status["message"] = "Pod was active on the node longer than the specified deadline"
    if running:
        conditions["Initialized"] = True
        status["startTime"] = now
    status["conditions"] = [
        {"type": name, "status": str(holds), "lastTransitionTime": now} for name, holds in conditions.items()
    ]
    status["containerStatuses"] = [
        {"name": each.name, "image": each.image, "ready": running, "started": running, "state": state}
        for each in pod.spec.containers
    ]
    return status


def _seconds(pod: Pod, annotation: str) -> float | None:
    """An annotation that is not a number of seconds counts as absent."""
    try:
        seconds = float(pod.metadata.annotations.get(annotation, ""))
    except ValueError:
        return None
    return seconds if seconds >= 0 else None
