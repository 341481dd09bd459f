"""A Reservation object, reduced to what it asks for and what it shows."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Raw
from msgspec.structs import replace

from bayplan.kube.custom import Amounts, briefly, read_in_parts, thousandths
from bayplan.kube.objects import LabelSelector, Part, RawJson, Reduced, label_selector, unix_time
from bayplan.kube.queues.marks import queue_of
from bayplan.kube.reservations import MAX_COUNT, MAX_TERMS, MAX_TTL
from bayplan.model.quantity import MAX_AMOUNT, to_units
from bayplan.model.reservations import (
    DEFAULT_TTL,
    KEEP_ROOM,
    Claimant,
    Phase,
    Replaced,
    Reservation,
    ReservationState,
    reservation_key,
)
from bayplan.model.selectors import equal_to
from bayplan.model.shape import Shape, Toleration


class _Spec(Part):
    """It repeats the CRD's checks, since the installed CRD may be of another release."""

    requests: Amounts
    pod_selector: LabelSelector
    count: Annotated[int, Meta(ge=1, le=MAX_COUNT)] = 1
    node_selector: Annotated[dict[str, str], Meta(max_length=MAX_TERMS)] = {}
    node_name: str = ""
    tolerations: Annotated[tuple[Toleration, ...], Meta(max_length=MAX_TERMS)] = ()
    ttl_seconds: Annotated[int, Meta(ge=1, le=MAX_TTL)] = DEFAULT_TTL
    replaces: Replaced | None = None


class _Condition(Part):
    observed_generation: int = 0
    last_transition_time: datetime | None = None


class _Status(Part):
    phase: Phase = ""
    message: str = ""
    nodes: dict[str, int] = {}
    used: Annotated[int, Meta(ge=0)] = 0
    claimant: Claimant | None = None
    priority: Annotated[int, Meta(ge=-(2**31), lt=2**31)] = 0
    expires_at: datetime | None = None
    conditions: list[_Condition] = []


def reduce_reservation(raw: RawJson) -> Reduced:
    found = read_in_parts(raw)
    metadata, status = found.metadata, _status(found.status)
    ready = next(iter(status.conditions), _Condition())
    record = Reservation(
        uid=metadata.uid,
        version=metadata.resource_version,
        created=unix_time(metadata.creation_timestamp),
        shape=Shape({"pods": 1}, (0, 0)),
        generation=metadata.generation,
        queue=queue_of(metadata),
        is_kept=KEEP_ROOM in metadata.labels,
        shown=_shown(status, ready),
        ready_changed=unix_time(ready.last_transition_time),
    )
    try:
        record = _with_spec(record, msgspec.json.decode(found.spec, type=_Spec))
    except ValueError as error:
        record = replace(record, problem=f"the spec cannot be read: {briefly(error)}")
    return reservation_key(metadata.namespace, metadata.name), (record,)


def _with_spec(record: Reservation, spec: _Spec) -> Reservation:
    milli = thousandths(spec.requests)
    if any(amount < 0 for amount in milli.values()):
        raise ValueError("requests has a negative amount")
    requests = to_units(milli, MAX_AMOUNT + 1) | {"pods": 1}
    scored = (requests.get("cpu", 0), requests.get("memory", 0))
    return replace(
        record,
        shape=Shape(requests, scored, equal_to(spec.node_selector), tolerations=spec.tolerations),
        count=spec.count,
        selector=label_selector(spec.pod_selector),
        ttl=spec.ttl_seconds,
        node=spec.node_name,
        replaces=spec.replaces,
    )


def _status(raw: Raw) -> _Status:
    with suppress(ValueError):
        return msgspec.json.decode(raw, type=_Status)
    return _Status()


def _shown(status: _Status, ready: _Condition) -> ReservationState:
    return ReservationState(
        phase=status.phase,
        message=status.message,
        nodes=status.nodes,
        used=status.used,
        claimant=status.claimant,
        priority=status.priority,
        until=unix_time(status.expires_at),
        generation=ready.observed_generation,
    )
