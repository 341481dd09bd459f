"""One move: name the pod, have the target held by a Reservation, evict, and see who takes the slot.

Every step is safe to repeat. The Reservation's name is fixed, and the eviction is for one UID.
"""

import msgspec
from msgspec.structs import replace

from bayplan.kube import writes
from bayplan.kube.client import ApiError, KubeClient, Reply
from bayplan.kube.controllers import would_recreate
from bayplan.kube.movements.reading import MovePhase, MoveState
from bayplan.kube.objects import Metadata, Part
from bayplan.kube.paths import namespaced
from bayplan.kube.pods import reduce_pod
from bayplan.kube.queues import GROUP, VERSION
from bayplan.kube.reservations import reservations_path
from bayplan.kube.reservations.reading import reduce_reservation
from bayplan.kube.reservations.writing import successor_reservation
from bayplan.model.decisions import Booking, StandIn
from bayplan.model.facts import Pod
from bayplan.model.limits import MAX_GRACE
from bayplan.model.reports import Outcome, history_key
from bayplan.model.reservations import Replaced, Reservation
from bayplan.model.selectors import equal_to
from bayplan.planning.successors import lasting_labels
from bayplan.runtime import metrics

HOLD_SECONDS = 60  # For the target to have room.
BUDGET_SECONDS = 1800  # For a disruption budget to allow the eviction.
_REPLACEMENT_SECONDS = 120  # For the replacement to be created, once the pod has gone.


class _Spec(Part):
    termination_grace_period_seconds: int = 30
    resource_claims: list[msgspec.Raw] = []


class _Pod(Part):
    spec: _Spec


class _Found(msgspec.Struct):
    uid: str
    pod: Pod
    stand_in: StandIn
    spec: _Spec

    @property
    def seconds_to_replace(self) -> int:
        return min(self.spec.termination_grace_period_seconds, MAX_GRACE) + _REPLACEMENT_SECONDS


class Mover:
    def __init__(self, client: KubeClient, movement: Metadata) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self._client = client
        self._movement = movement

    async def step(self, index: int, move: MoveState, now: float) -> MoveState:
        found = await self._pod(move)
        if move.phase is None:
            refusal = await self._refusal(move, found)
            uid, node = (found.uid, found.pod.node) if found else (move.uid, "")
            return _to(
                replace(move, uid=uid, from_node=node, since=int(now)),
                "Refused" if refusal else "Holding",
                refusal,
            )
        name = f"move-{self._movement.uid}-{index}"
        reservation = await self._reservation(move, name)
        if reservation and reservation.shown.phase == "Used" and (claimant := reservation.shown.claimant):
            phase: MovePhase = "Moved" if claimant.node == move.to_node else "Elsewhere"
            return _to(replace(move, replacement=claimant.pod, node=claimant.node), phase)
        if not found or found.pod.deleted:
            is_awaited = reservation and reservation.shown.phase not in ("Expired", "Invalid")
            lack = "no replacement came in time" if reservation else "the pod went while nothing was held"
            return (
                _to(move, "Evicting", "waiting for the replacement")
                if is_awaited
                else _to(move, "Failed", lack)
            )
        if not reservation:
            return await self._hold(name, move, found, now)
        outcome = await self._evict(move, found, reservation, now)
        if outcome.is_over:
            await self._call("DELETE", reservations_path(move.namespace, name))
        return outcome

    async def _refusal(self, move: MoveState, found: _Found | None) -> str:
        if not found or found.pod.deleted:
            return "there is no such running pod" + (" with that UID" if move.uid else "")
        if found.pod.node in ("", move.to_node):
            return "the pod is on that node already" if found.pod.node else "the pod has no node"
        if found.spec.resource_claims:
            return "the pod has resource claims, whose devices cannot be held for a replacement"
        if found.pod.owner.startswith("DaemonSet/"):
            return "a DaemonSet's pod belongs to its node"
        if not await would_recreate(self._client, move.namespace, found.pod.owner, 1):
            return "no controller would recreate the pod"
        return ""

    async def _hold(self, name: str, move: MoveState, found: _Found, now: float) -> MoveState:
        if move.phase != "Holding" or now > move.since + HOLD_SECONDS + BUDGET_SECONDS:
            return _to(move, "Failed", "its Reservation is gone")
        selector, replaced = equal_to(lasting_labels(found.pod)), Replaced(move.pod, move.uid)
        booking = Booking(found.stand_in, selector, 1, 0, node=move.to_node, replaces=replaced)
        owner = {"apiVersion": f"{GROUP}/{VERSION}", "kind": "Movement", "name": self._movement.name}
        seconds, owners = BUDGET_SECONDS + found.seconds_to_replace, [owner | {"uid": self._movement.uid}]
        body = successor_reservation(name, booking, seconds, ownerReferences=owners)
        reply = await self._client.send("POST", reservations_path(move.namespace), body)
        if reply.ok or reply.status == 409 or writes.is_undecided(reply):
            return move
        return _to(move, "Refused", f"its Reservation cannot be created: {reply.message}")

    async def _evict(self, move: MoveState, found: _Found, reservation: Reservation, now: float) -> MoveState:
        shown = reservation.shown
        if shown.phase and now + found.seconds_to_replace > shown.until:
            return _to(
                move,
                "Failed",
                f"time ran out: {move.message or shown.message or 'maxReservationSeconds is too short'}",
            )
        if shown.phase != "Reserved":
            is_hopeless = shown.phase == "Invalid" or now > reservation.created + HOLD_SECONDS
            why = shown.message or "the binder has not held the target"
            return _to(move, "Refused" if is_hopeless else "Holding", why)
        if refusal := await self._refusal(move, found):
            return _to(move, "Refused", refusal)
        reply = await writes.evict(self._client, move.uid, found.pod, dry_run=False)
        if reply.ok:
            outcome = Outcome(
                "evicted", move.uid, int(now), move.from_node, "", f"Movement {self._movement.name}"
            )
            self.outcomes[history_key(outcome.action, found.pod.full_name)] = outcome
            metrics.EVICTIONS.inc()
        if reply.ok or writes.is_about_another_pod(reply):
            return _to(move, "Evicting", "waiting for the replacement")
        may_pass = reply.status == 429 or writes.is_undecided(reply)
        return _to(move, "Evicting" if may_pass else "Failed", reply.message)

    async def _pod(self, move: MoveState) -> _Found | None:
        if not (reply := await self._call("GET", namespaced("/api/v1", move.namespace, "pods", move.pod))):
            return None
        uid, (pod, shape, _) = reduce_pod(reply.body)
        if not pod or move.uid not in ("", uid):
            return None
        return _Found(uid, pod, StandIn(pod, shape), msgspec.json.decode(reply.body, type=_Pod).spec)

    async def _reservation(self, move: MoveState, name: str) -> Reservation | None:
        reply = await self._call("GET", reservations_path(move.namespace, name))
        reservation: Reservation | None = reduce_reservation(reply.body)[1][0] if reply else None
        return reservation

    async def _call(self, method: str, path: str) -> Reply | None:
        """Return None if it is not there."""
        try:
            return await self._client.call(method, path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise


def _to(move: MoveState, phase: MovePhase, message: str = "") -> MoveState:
    return replace(move, phase=phase, message=message[:300])
