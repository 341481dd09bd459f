"""The status of an original. The API server validates it as it would the Job controller's."""

import msgspec

from bayplan.model.timestamps import timestamp
from bayplan.overflow.copies import copy_name
from bayplan.overflow.job import TICKET, Fields, Job, Ticket

PLACED = "Placed"
LOST = "CopyLost"

_COUNTS = ("active", "ready", "terminating")
_MIRRORED = (*_COUNTS, "succeeded", "failed", "completedIndexes", "failedIndexes", "completionTime")
_PRECURSORS = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}


def with_ticket(job: Job, ticket: Ticket, now: int) -> Fields:
    """For a Job that has not started. Nothing is mirrored yet, since counters can never be taken back."""
    conditions = dict(job.conditions)
    is_due = ticket.phase == "waiting" or not job.is_suspended  # A suspension shows once the copy is gone.
    if is_due and job.is_suspended != job.shows("Suspended"):
        words = ("JobSuspended", "Job suspended") if job.is_suspended else ("JobResumed", "Job resumed")
        conditions["Suspended"] = _condition(job, "Suspended", job.is_suspended, *words, now)
    return _assembled(job, job.status, conditions, ticket, now)


def mirrored(job: Job, copy: Job, ticket: Ticket, now: int) -> Fields:
    """Older releases keep fewer of the rules, and a resumed copy gets a new start time."""
    status = {key: copy.status[key] for key in _MIRRORED if key in copy.status}
    status["startTime"] = job.status.get("startTime") or copy.status.get("startTime") or timestamp(now)
    if status.get("ready", 0) > status.get("active", 0):
        status["ready"] = status.get("active", 0)
    status = _within_size(job, status)
    if copy.is_finished:
        status = {key: value for key, value in status.items() if key not in _COUNTS}
    if copy.shows("Complete"):
        status["completionTime"] = max(status.get("completionTime") or timestamp(now), status["startTime"])
    conditions = dict(copy.conditions)
    for ending, precursor in _PRECURSORS.items():
        if copy.shows(ending) and not copy.shows(precursor):
            final = conditions.pop(ending)
            conditions |= {precursor: final | {"type": precursor}, ending: final}
    return _assembled(job, status, conditions, ticket, now)


def lost(job: Job, last_seen: Job, ticket: Ticket, now: int) -> Fields:
    """The copy may have run, so the Job ends here. An outcome that was already certain stands."""
    conditions = dict(last_seen.conditions)
    ending = "Complete" if last_seen.shows("SuccessCriteriaMet") else "Failed"
    words = f"Its copy was deleted on {ticket.cluster}, and it is not run again."
    conditions[ending] = _condition(job, ending, True, LOST, words, now)
    return mirrored(
        job, Job({"status": last_seen.status | {"conditions": [*conditions.values()]}}), ticket, now
    )


def _within_size(job: Job, status: Fields) -> Fields:
    """An Indexed Job may shrink at home, and its copy end before it hears of that."""
    status, size = dict(status), job.spec.get("completions")
    for key in ("completedIndexes", "failedIndexes"):
        if size is not None and status.get(key) and (kept := _indexes_below(size, status.pop(key))):
            status[key] = kept
    if size != job.spec.get("parallelism") and status.get("succeeded", 0) < job.status.get("succeeded", 0):
        status["succeeded"] = job.status["succeeded"]  # It may fall only while the two are equal.
    return status


def _indexes_below(size: int, indexes: str) -> str:
    kept = []
    for span in indexes.split(","):
        first, _, last = span.partition("-")
        if int(last or first) < size:
            kept.append(span)
        elif int(first) < size:
            kept.append(first if int(first) == size - 1 else f"{first}-{size - 1}")
    return ",".join(kept)


def _assembled(job: Job, status: Fields, conditions: dict[str, Fields], ticket: Ticket, now: int) -> Fields:
    """Ours go first, since scripts take the last condition for the outcome."""
    is_placed = ticket.phase in ("sent", "started")
    ours = [
        _condition(job, TICKET, True, "Recorded", msgspec.json.encode(ticket).decode(), now),
        _condition(job, PLACED, is_placed, *_in_words(job, ticket), now),
    ]
    return status | {
        "conditions": ours + [each for name, each in conditions.items() if name not in (TICKET, PLACED)]
    }


def _in_words(job: Job, ticket: Ticket) -> tuple[str, str]:
    copy = f"Job {copy_name(job, ticket.attempt)} on {ticket.cluster}"
    match ticket.phase:
        case "waiting" if job.is_suspended:
            return "Suspended", "It is placed once it is resumed."
        case "waiting":
            refusals = " ".join(f"{name}: {why}" for name, why in ticket.refusals.items())
            return "Waiting", refusals or "No cluster has been tried yet."
        case "chosen":
            return "Chosen", f"Creating {copy}."
        case "sent":
            return "HandedOver", f"Handed over as {copy}."
        case "started":
            return "Started", f"Started as {copy}."
        case "withdrawing" | "dropping":
            return "Withdrawing", f"Withdrawing {copy}. {ticket.why}"


def _condition(job: Job, name: str, holds: bool, reason: str, message: str, now: int) -> Fields:
    before = job.conditions.get(name, {})
    since = before.get("lastTransitionTime") if before.get("status") == str(holds) else None
    condition = {"type": name, "status": str(holds), "reason": reason, "message": message}
    return condition | {"lastTransitionTime": since or timestamp(now)}
