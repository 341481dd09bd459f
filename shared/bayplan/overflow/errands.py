"""Errands: the reads and writes for one Job, in order. Each yields its requests, and is sent the answers."""

from collections.abc import Callable, Generator
from typing import NamedTuple

from bayplan.model.errors import BayplanError
from bayplan.model.reports import HOME
from bayplan.overflow.copies import copy_name, is_copy_of, original_name
from bayplan.overflow.job import MANAGER, Fields, Job, Site
from bayplan.overflow.status import LOST, PLACED
from bayplan.overflow.steps import Pods, Step, give_up, next_step, removal

_MAX_STEPS = 12  # A webhook could undo each edit.
_REFUSALS = (400, 403, 404, 413, 422)
_ANNOUNCED = ("Waiting", "HandedOver", "Withdrawing", LOST)


class Request(NamedTuple):
    action: str  # That of a step, "get original", "get copy" or "announce".
    namespace: str
    name: str
    body: Fields = {}


class Answer(NamedTuple):
    status: int
    body: Fields


class OvertakenError(Exception):
    """The object changed since it was read. The next errand starts from what is there now."""


type Errand = Generator[Request, Answer]


def is_charge_of(job: Job, site: Site) -> bool:
    return site.name == HOME if job.ticket.phase == "waiting" else job.ticket.cluster_id == site.id


def tend(namespace: str, name: str, site: Site, clock: Callable[[], int]) -> Errand:
    """Take one Job as far as it goes. The copy is read second, so it is never older than the ticket."""
    job = yield from _get("get original", namespace, name)
    if not (job and job.spec.get("managedBy") == MANAGER and is_charge_of(job, site)):
        return
    twin = copy_name(job, job.ticket.attempt)
    pods: Pods = "unknown"
    copy = None if job.ticket.phase == "waiting" else (yield from _get("get copy", namespace, twin))
    for _ in range(_MAX_STEPS):
        if not (is_charge_of(job, site) and (step := next_step(job, copy, pods, site, clock()))):
            return
        if step.action == "look at pods":
            pods = yield from _look_at_pods(namespace, job.ticket.copy)
        elif step.action in ("edit original", "set status"):
            job = yield from write(job, step)
        else:
            request = Request(step.action, namespace, twin, step.body)
            answer = yield request
            if step.action == "create copy" and answer.status in _REFUSALS:
                yield from _take_refusal(job, answer, site, clock())
                return
            copy, pods = Job(_accepted(request, answer)), "unknown"
            if step.action == "delete copy":  # The answer may be the Job or a Status.
                copy = yield from _get("get copy", namespace, twin)


def sweep(seen: Job, site: Site) -> Errand:
    """Remove a copy that no ticket stands for. A ticket is older than its copy, and never comes back."""
    name = original_name(seen)
    job = (yield from _get("get original", seen.namespace, name)) if name else None
    if not (job and is_copy_of(seen, job, site.home_id)) and (step := removal(seen)):
        request = Request(step.action, seen.namespace, seen.name, step.body)
        _accepted(request, (yield request))


def write(job: Job, step: Step) -> Generator[Request, Answer, Job]:
    request = Request(step.action, job.namespace, job.name, step.body)
    written = Job(_accepted(request, (yield request)))
    for name in (PLACED, "Failed"):
        before, after = (each.conditions.get(name, {}) for each in (job, written))
        if after != before and after.get("reason") in _ANNOUNCED:
            yield _announcement(job, after["reason"], after["message"])
    return written


def _take_refusal(job: Job, answer: Answer, site: Site, now: int) -> Errand:
    """The server's words may quote the spec. They go in an event, since reasons reach Redis."""
    why = f"It refused the copy with status {answer.status}; the Job's events say why."
    yield _announcement(job, "CopyRefused", f"{site.name}: {answer.body.get('message', '')}")
    if step := give_up(job, "dropping", why, site, now):
        yield from write(job, step)


def _announcement(job: Job, reason: str, note: str) -> Request:
    return Request("announce", job.namespace, job.name, {"uid": job.uid, "reason": reason, "note": note})


def _get(action: str, namespace: str, name: str) -> Generator[Request, Answer, Job | None]:
    request = Request(action, namespace, name)
    answer = yield request
    # A proxy's 404 says nothing about the Job.
    is_absent = answer.status == 404 and answer.body.get("details", {}).get("name") == name
    return None if is_absent else Job(_accepted(request, answer))


def _look_at_pods(namespace: str, copy_uid: str) -> Generator[Request, Answer, Pods]:
    request = Request("look at pods", namespace, copy_uid)
    pods = _accepted(request, (yield request))["items"]
    return "bound" if any(pod["spec"].get("nodeName") for pod in pods) else "unbound" if pods else "none"


def _accepted(request: Request, answer: Answer) -> Fields:
    if answer.status in (404, 409):
        raise OvertakenError
    if answer.status >= 300:
        raise BayplanError(f"cannot {request.action}: the API server answered {answer.status}")
    return answer.body
