"""The Reservation objects that Bayplan makes, and the patch that makes one show its state. No I/O."""

from typing import Any

from bayplan.kube.objects import condition
from bayplan.kube.queues import GROUP, VERSION
from bayplan.kube.reservations import MAX_TERMS, reservations_path
from bayplan.kube.writes import Patch
from bayplan.model.decisions import Booking
from bayplan.model.queues import QUEUE, shown_amount
from bayplan.model.reservations import Reservation, ReservationState
from bayplan.model.timestamps import timestamp


def successor_reservation(name: str, booking: Booking, seconds: int, **metadata: Any) -> dict[str, Any]:
    """The spec says enough to hold the slot again after its pod, Redis and the binder are all gone."""
    pod, shape = booking.stand_in.pod, booking.stand_in.shape
    terms = [{"key": e.key, "operator": e.operator, "values": e.values[:MAX_TERMS]} for e in booking.selector]
    tolerations = [each for each in shape.tolerations if each.operator in ("Equal", "Exists")]
    spec = {
        "requests": {name: shown_amount(name, n) for name, n in shape.requests.items() if name != "pods"},
        "nodeName": booking.node,
        "tolerations": tolerations[:MAX_TERMS],
        "podSelector": {"matchExpressions": terms[:MAX_TERMS]},
        "ttlSeconds": max(seconds, 1),
        "replaces": booking.replaces,
    }
    metadata |= {"name": name, "annotations": {QUEUE: pod.queue} if pod.queue else {}}
    return {"apiVersion": f"{GROUP}/{VERSION}", "kind": "Reservation", "metadata": metadata, "spec": spec}


def status_patch(key: str, fact: Reservation, state: ReservationState, now: float) -> Patch:
    _, namespace, name = key.split("/")
    is_ready = state.phase == "Reserved"
    since = (is_ready == (fact.shown.phase == "Reserved") and fact.ready_changed) or now
    status = {
        "phase": state.phase,
        "message": state.message,
        "nodes": dict.fromkeys(fact.shown.nodes) | state.nodes,  # A merge patch removes a key by null.
        "held": sum(state.nodes.values()),
        "used": state.used,
        "claimant": state.claimant,
        "priority": state.priority,
        "expiresAt": timestamp(state.until),
        "conditions": [condition("Ready", is_ready, state.phase, state.message, fact.generation, since)],
    }
    body = {"metadata": {"resourceVersion": fact.version}, "status": status}
    return Patch(f"{reservations_path(namespace, name)}/status", body)
