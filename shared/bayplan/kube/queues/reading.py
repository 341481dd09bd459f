"""A Queue object, reduced to what it allows and what it shows."""

from typing import Annotated

import msgspec
from msgspec import Meta, Raw

from bayplan.kube.custom import Amounts, briefly, read_in_parts
from bayplan.kube.durations import parse_duration_or_seconds
from bayplan.kube.objects import Part, RawJson, Reduced
from bayplan.kube.queues import MAX_NAME, MAX_NAMESPACES, MAX_WEIGHT
from bayplan.kube.wishes import quoted
from bayplan.model.quantity import MAX_AMOUNT, parse_milli, to_units
from bayplan.model.queues import Queue, QueueStatus

_MAX_RESOURCE_NAME = 326  # `requests.` and the longest qualified name.

_Name = Annotated[str, Meta(max_length=MAX_NAME)]


class _Place(Part):
    parent: _Name = ""


class _Guarantee(Part):
    guaranteed: Amounts = {}


class _Spec(Part):
    """It repeats the CRD's checks, since the installed CRD may be of another release."""

    weight: Annotated[int, Meta(ge=1, le=MAX_WEIGHT)] = 1
    limit: Amounts = {}
    namespaces: Annotated[list[_Name], Meta(max_length=MAX_NAMESPACES)] | None = None
    max_head_start: str | int = 0


def reduce_queue(raw: RawJson) -> Reduced:
    found = read_in_parts(raw)
    metadata = found.metadata
    status = QueueStatus(metadata.uid, metadata.resource_version, metadata.generation, _shown(found.status))
    return metadata.name, (_queue(found.spec), status)


def _queue(raw: Raw) -> Queue:
    """Its place and its guarantee outlast a slip elsewhere, which must not expose its pods to reclaim."""
    parent = ""
    guaranteed: dict[str, int] = {}
    try:
        parent = msgspec.json.decode(raw, type=_Place).parent
        guaranteed = _amounts("guaranteed", msgspec.json.decode(raw, type=_Guarantee).guaranteed)
        spec = msgspec.json.decode(raw, type=_Spec)
        if (head_start := parse_duration_or_seconds(text := str(spec.max_head_start))) is None:
            raise ValueError(f"maxHeadStart is {quoted(text)}, not a duration such as 1h30m")
        return Queue(
            parent=parent,
            weight=spec.weight,
            guaranteed=guaranteed,
            limit=_amounts("limit", spec.limit),
            namespaces=None if spec.namespaces is None else frozenset(spec.namespaces),
            max_head_start=head_start,
        )
    except ValueError as error:
        return Queue(parent=parent, guaranteed=guaranteed, problem=briefly(error))


def _amounts(field: str, amounts: Amounts) -> dict[str, int]:
    """Take a ResourceQuota's keys too. Of two for one resource the smaller holds, as it would there."""
    milli: dict[str, int] = {}
    for key, quantity in amounts.items():
        name = "pods" if key == "count/pods" else key.removeprefix("requests.")
        # Ignoring such a key would lift a cap that its author relies on.
        if not name or name.startswith(("limits.", "count/")) or len(key) > _MAX_RESOURCE_NAME:
            raise ValueError(f"{field} has {quoted(key)}, and a queue counts only what pods request")
        if (amount := parse_milli(str(quantity))) < 0:
            raise ValueError(f"{field} has a negative amount of {quoted(name)}")
        milli[name] = min(amount, milli.get(name, amount))
    return dict.fromkeys(sorted(milli), 0) | to_units(milli, MAX_AMOUNT)


def _shown(raw: Raw) -> str:
    try:
        status = msgspec.json.decode(raw, type=dict[str, object])
    except ValueError:
        return ""
    return msgspec.json.encode(status, order="sorted").decode() if status else ""
