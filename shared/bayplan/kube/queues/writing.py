"""The patch that makes a Queue object show its view. No I/O."""

from collections.abc import Mapping
from typing import Any

import msgspec

from bayplan.kube.custom import MAX_RESOURCES
from bayplan.kube.paths import named
from bayplan.kube.queues import GROUP, RESOURCE, VERSION
from bayplan.kube.writes import Patch
from bayplan.model.queues import QueueStatus, shown_amount
from bayplan.model.timestamps import timestamp
from bayplan.planning.queue_views import QueueView

_MAX_SUMMARY = 120


def status_patch(view: QueueView, shown: QueueStatus, now: float) -> Patch | None:
    """Return nothing if the object already shows `view`. `now` dates a new condition."""
    old = msgspec.json.decode(shown.shown or "{}")
    amounts = {
        "guaranteed": view.guaranteed,
        "limit": view.limit,
        "used": view.used,
        "borrowed": view.borrowed,
        "waiting": view.waiting,
    }
    new = {
        "weight": view.weight,
        **{field: _quantities(each) for field, each in amounts.items() if each},
        "share": f"{view.share:.1%}",
        "waitingPods": view.waiting_pods,
        "summary": {field: _summary(view, amounts[field]) for field in ("guaranteed", "used", "borrowed")},
        "conditions": [_ready(view, shown.generation, old.get("conditions"), now)],
    }
    if not (changes := _difference(old, new)):
        return None
    # The version keeps it off a namesake, and off a status other than the one it was compared with.
    body = {"metadata": {"resourceVersion": shown.version}, "status": changes}
    return Patch(named(f"/apis/{GROUP}/{VERSION}/{RESOURCE}", view.name) + "/status", body)


def _quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    """Waiting pods can name any number of resources, and the server would refuse a longer list."""
    names = sorted(amounts, key=lambda name: ("/" in name, name))[:MAX_RESOURCES]
    return {name: shown_amount(name, amounts[name]) for name in names}


def _summary(view: QueueView, amounts: Mapping[str, int]) -> str:
    counts_pods = "pods" in view.guaranteed or "pods" in view.limit
    parts = (f"{name}={each}" for name, each in _quantities(amounts).items() if name != "pods" or counts_pods)
    line = ",".join(parts)
    return line if len(line) <= _MAX_SUMMARY else f"{line[:_MAX_SUMMARY].rpartition(',')[0]},..."


def _ready(view: QueueView, generation: int, before: object, now: float) -> dict[str, Any]:
    state = {"type": "Ready", "status": "False" if view.problem else "True"}
    since = timestamp(now)
    for each in before if isinstance(before, list) else ():
        if isinstance(each, dict) and state.items() <= each.items():
            since = each.get("lastTransitionTime", since)
    return {
        **state,
        "reason": view.problem.reason if view.problem else "Valid",
        "message": view.problem.message if view.problem else "",
        "observedGeneration": generation,
        "lastTransitionTime": since,
    }


def _difference(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A merge patch keeps the keys that it does not mention, so those that are gone need a null."""
    changes: dict[str, Any] = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != (before := old.get(key)):
            are_maps = isinstance(before, dict) and isinstance(value, dict)
            changes[key] = _difference(old[key], value) if are_maps else value
    return changes
