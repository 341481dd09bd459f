"""The state machine: one Job's next step, given its original, its copy and its pods, read in that order.

    waiting → chosen → sent → started
                │       ↓      ↑
                │     withdrawing
                ↓       ↓
                dropping → waiting

Every edit carries the version that it was decided on. A copy runs only once the ticket has its UID, and the
ticket lets go of it only once it can never run again. So safety needs neither a clock nor a single worker.
"""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from bayplan.overflow.copies import FENCE, copy_of, edits_to_pass_on, fence_of, has_run, is_copy_of
from bayplan.overflow.job import FINALIZER, Fields, Job, Phase, Setback, Site, Ticket
from bayplan.overflow.status import lost, mirrored, with_ticket

# Those of the copy. One with a node makes it "bound".
type Pods = Literal["unknown", "none", "unbound", "bound"]

_RANKS = {"sent": 0, "withdrawing": 1, "started": 2}  # The phases that edit a copy, in their only order.


class Step(NamedTuple):
    action: Literal["edit original", "set status", "create copy", "edit copy", "delete copy", "look at pods"]
    body: Fields = {}


def next_step(job: Job, found: Job | None, pods: Pods, site: Site, now: int) -> Step | None:
    """`found` is whatever has the copy's name."""
    ticket = job.ticket
    copy = found if found and is_copy_of(found, job, site.home_id) else None
    if job.is_deleted:
        return removal(copy) if copy else _finalized(job, "edit original", is_held=False)
    if ticket.phase == "waiting":
        return None if job.is_suspended == job.shows("Suspended") else set_ticket(job, ticket, now)
    if job.is_finished:
        return _finalized(copy, "edit copy", is_held=False) if copy else None
    if hold := _finalized(job, "edit original", is_held=True):
        return hold
    if ticket.phase == "chosen":
        return _create(job, found, copy, site, now)
    if ticket.phase == "dropping":
        return removal(copy) if copy else _release(job, pods, now)
    started = replace(ticket, phase="started", why="")
    if not copy or (copy.is_deleted and not copy.is_finished):
        return set_status(job, lost(job, copy or job, started, now))
    if ticket.phase == "started" or has_run(copy) or pods == "bound":
        # The status goes first, since that cluster may refuse an edit for good.
        return set_status(job, mirrored(job, copy, started, now)) or _pass_on(job, copy)
    return _start(job, copy, pods, site, now) if ticket.phase == "sent" else _halt(job, copy, pods, now)


def removal(copy: Job) -> Step | None:
    """In the foreground, so that the copy outlasts its pods."""
    if copy.is_deleted:
        return _finalized(copy, "edit copy", is_held=False)
    return Step("delete copy", {"propagationPolicy": "Foreground", "preconditions": {"uid": copy.uid}})


def set_status(job: Job, status: Fields) -> Step | None:
    if status == job.status:
        return None
    return Step("set status", {"metadata": _as_read(job), "status": dict.fromkeys(job.status) | status})


def set_ticket(job: Job, ticket: Ticket, now: int) -> Step | None:
    return set_status(job, with_ticket(job, ticket, now))


def give_up(job: Job, phase: Phase, why: str, site: Site, now: int) -> Step | None:
    """The cluster sits out for a while, unless the change was the Job's."""
    ticket = job.ticket
    setback = (
        {site.name: Setback(now + site.start_seconds, why)} if job.generation == ticket.generation else {}
    )
    return set_ticket(job, replace(ticket, phase=phase, why=why, setbacks=ticket.setbacks | setback), now)


def _reason_to_leave(job: Job, site: Site, now: int) -> str:
    if job.generation != job.ticket.generation:
        return "The Job was suspended or edited."
    if not site.admits(job.namespace):
        return "The namespace may no longer use it."
    if now > job.ticket.since + site.start_seconds:
        return f"The copy did not start within {site.start_seconds} s."
    return ""


def _create(job: Job, found: Job | None, copy: Job | None, site: Site, now: int) -> Step | None:
    if copy and not copy.is_deleted:
        return set_ticket(job, replace(job.ticket, phase="sent", since=now, copy=copy.uid), now)
    if why := "The copy's name is taken." if found else _reason_to_leave(job, site, now):
        return give_up(job, "dropping", why, site, now)
    return Step("create copy", copy_of(job, job.ticket.attempt, site.home_id))


def _start(job: Job, copy: Job, pods: Pods, site: Site, now: int) -> Step | None:
    if why := _reason_to_leave(job, site, now):
        return Step("look at pods") if pods == "unknown" else give_up(job, "withdrawing", why, site, now)
    return _edit(job, copy, {"suspend": False}) if copy.is_suspended else None


def _halt(job: Job, copy: Job, pods: Pods, now: int) -> Step | None:
    """A copy that is suspended already is fenced too, since an order to resume it may be on its way."""
    if pods == "unknown":
        return Step("look at pods")
    if fence_of(copy) < _fence(job) or not copy.is_suspended:
        return _edit(job, copy, {"suspend": True})
    is_still = pods == "none" and copy.shows("Suspended") and not copy.status.get("active")
    return set_ticket(job, replace(job.ticket, phase="dropping"), now) if is_still else None


def _pass_on(job: Job, copy: Job) -> Step | None:
    edits = edits_to_pass_on(job, copy)
    return _edit(job, copy, edits) if edits else None


def _release(job: Job, pods: Pods, now: int) -> Step | None:
    ticket = job.ticket
    if ticket.copy and pods != "none":
        return Step("look at pods") if pods == "unknown" else None
    setbacks = {name: each for name, each in ticket.setbacks.items() if each.until > now}
    return set_ticket(job, Ticket(since=now, attempt=ticket.attempt, setbacks=setbacks), now)


def _fence(job: Job) -> int:
    """It rises with every change to what the copy should do."""
    return job.generation + _RANKS[job.ticket.phase]


def _edit(job: Job, copy: Job, spec: Fields) -> Step | None:
    """The finalizer keeps the result of a copy that is deleted before it was mirrored."""
    if fence_of(copy) > _fence(job):  # Another worker has read a later original.
        return None
    marks = {"annotations": {FENCE: str(_fence(job))}, "finalizers": _finalizers(copy, is_held=True)}
    return Step("edit copy", {"metadata": _as_read(copy) | marks, "spec": spec})


def _finalized(job: Job, action: Literal["edit original", "edit copy"], *, is_held: bool) -> Step | None:
    if (FINALIZER in job.finalizers) == is_held:
        return None
    return Step(action, {"metadata": _as_read(job) | {"finalizers": _finalizers(job, is_held=is_held)}})


def _finalizers(job: Job, *, is_held: bool) -> list[str]:
    return [each for each in job.finalizers if each != FINALIZER] + [FINALIZER] * is_held


def _as_read(job: Job) -> Fields:
    return {"resourceVersion": job.metadata["resourceVersion"]}
