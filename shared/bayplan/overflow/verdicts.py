"""A waiting Job: which cluster may consider it, and how a cluster's answer goes on its ticket."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from bayplan.model.reports import HOME
from bayplan.overflow.job import Job, Site, Ticket
from bayplan.overflow.steps import Step, set_ticket

_MAX_REFUSAL = 400
_RECOUNT_SECONDS = 60


def is_offered(job: Job, name: str) -> bool:
    """Peers get what home has refused. Among them the first to take it wins, so none waits for another."""
    is_waiting = job.ticket.phase == "waiting" and not (job.is_suspended or job.is_deleted or job.is_finished)
    return is_waiting and (name == HOME or HOME in _refusals(job))


def bar(job: Job, site: Site, now: int) -> str:
    """Return what rules the cluster out whatever room it has."""
    if not site.admits(job.namespace):
        return f"Namespace {job.namespace} may not use it."
    setback = job.ticket.setbacks.get(site.name)
    return f"{setback.why} It is tried again later." if setback and setback.until > now else ""


def choose(job: Job, site: Site, now: int) -> Step | None:
    attempt, setbacks = job.ticket.attempt + 1, job.ticket.setbacks
    return set_ticket(
        job, Ticket("chosen", now, job.generation, attempt, site.name, site.id, setbacks=setbacks), now
    )


def refuse(job: Job, name: str, why: str, clusters: Sequence[str], now: int) -> Step | None:
    """The counts in a reason change all the time, and are not worth a write each."""
    before = _refusals(job)
    answers = before | {name: why[:_MAX_REFUSAL]}
    after = {each: answers[each] for each in clusters if each in answers}
    is_recent = now < job.ticket.since + _RECOUNT_SECONDS
    if after == before or (is_recent and _without_counts(after) == _without_counts(before)):
        return None
    return set_ticket(job, replace(job.ticket, since=now, generation=job.generation, refusals=after), now)


def _refusals(job: Job) -> dict[str, str]:
    return job.ticket.refusals if job.ticket.generation == job.generation else {}


def _without_counts(refusals: dict[str, str]) -> dict[str, str]:
    return {name: re.sub(r"\d+", "", why) for name, why in refusals.items()}
