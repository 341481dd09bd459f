"""The evictor: carries out logged holds. It nominates a unit's pods first, and then evicts its victims.

The nomination is the hold's only trace in the API server, from which it is rebuilt if Redis is lost.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from itertools import batched

from bayplan.binder.backoff import Backoffs
from bayplan.binder.bulletin import Bulletin
from bayplan.binder.journal import Journal
from bayplan.binder.reporter import Reporter
from bayplan.binder.slow_calls import SlowCalls
from bayplan.kube import writes
from bayplan.kube.client import ApiError
from bayplan.model.decisions import Hold
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Pod, Wait
from bayplan.model.groups import gang_name
from bayplan.planning.holds import held_for, held_wait, nomination
from bayplan.runtime import metrics
from bayplan.runtime.background import Background

log = logging.getLogger(__name__)

ROLLBACK = "rollback:"  # Before a gang's key, as the claimant of its own members.
_PERSIST_SECONDS = 30
_AT_ONCE = 16
_SPARE_SECONDS = 30.0  # How long a victim whose eviction was refused is left alone.
_BUDGET_LAG_SECONDS = 5.0


class _RefusedError(BayplanError):
    """The API server will not evict this victim now."""


class Evictor:
    def __init__(
        self, calls: SlowCalls, journal: Journal, reporter: Reporter, backoffs: Backoffs, bulletin: Bulletin
    ) -> None:
        self._bulletin = bulletin
        self.tasks = Background()
        self.half_evicted: set[str] = set()  # Gangs that may end so, for the rollback to watch.
        self._calls = calls
        self._journal = journal
        self._reporter = reporter
        self._backoffs = backoffs
        self._sent: dict[str, float] = {}  # Victim: when it was evicted.
        self._pending: dict[str, list[str]] = {}  # Claimant: the victims still to evict.

    def start(self, claimant: str, victims: Iterable[str]) -> None:
        if claimant not in self._pending:
            self._pending[claimant] = []
            self.tasks.start(claimant, self._carry_out(claimant))
        self._pending[claimant].extend(victims)

    def retire_settled(self) -> None:
        """Drop each eviction once the victim and its budget show it. A budget does so only briefly."""
        cluster, now = self._journal.cluster, time.monotonic()
        for uid, eviction in list(cluster.evictions.items()):
            if (victim := cluster.pods.get(uid)) and not victim.deleted:
                continue
            budget = cluster.budgets.get(eviction.budget)
            is_charged = budget is None or eviction.name in budget.disrupted
            if is_charged or now > self._sent.setdefault(uid, now) + _BUDGET_LAG_SECONDS:
                self._drop(uid)

    async def _carry_out(self, claimant: str) -> None:
        victims = self._pending[claimant]
        try:
            while True:
                batch, victims[:] = victims[:], []
                await self._evict_all(claimant, batch)
                if not victims:
                    return
        finally:
            del self._pending[claimant]

    async def _evict_all(self, claimant: str, victims: list[str]) -> None:
        cluster = self._journal.cluster
        # Those that a budget could refuse go first, and the rest are rehearsed, so a refusal wastes none.
        victims.sort(key=lambda uid: uid not in cluster.evictions or not cluster.evictions[uid].budget)
        broken: set[str] = set()
        try:
            await self._each(self._nominate, list(self._holds(claimant)))
            await self._each(partial(self._evict, claimant, broken, dry_run=True), victims[1:])
            await self._each(partial(self._doom, claimant), victims[1:])
            for some in (victims[:1], victims[1:]):
                await self._each(partial(self._evict, claimant, broken, dry_run=False), some)
        except BayplanError as error:
            metrics.FAILED_WRITES.labels("eviction").inc()
            log.warning("giving up an eviction", extra={"claimant": claimant, "cause": str(error)})
            if not isinstance(error, _RefusedError):  # An eviction may have landed unheard.
                self.half_evicted |= broken
            for uid, hold in self._holds(claimant).items():
                self._journal.decide("holds", uid, None)
                if not hold.stand_in:
                    self._backoffs.start(uid, str(error))
                    self._reporter.show(uid, Wait("Unschedulable", f"preemption failed: {error}"))
        for uid in victims:
            if uid not in self._sent and self._is_for(claimant, uid):
                self._spare(uid)

    def _spare(self, uid: str) -> None:
        cluster = self._journal.cluster
        if (victim := cluster.pods.get(uid)) and victim.doomed:  # The last binder may have broken its gang.
            self.half_evicted.add(cluster.gangs.key_of(victim))
        self._drop(uid)

    async def _each(self, request: Callable[[str], Awaitable[None]], uids: list[str]) -> None:
        """Make a few requests at a time, and stop after the first batch in which one fails."""
        for some in batched(uids, _AT_ONCE, strict=False):
            batch = (self._calls.persist(partial(request, uid), _PERSIST_SECONDS) for uid in some)
            for outcome in await asyncio.gather(*batch, return_exceptions=True):
                if outcome:
                    raise outcome

    def _holds(self, claimant: str) -> dict[str, Hold]:
        cluster = self._journal.cluster
        uids = (claimant, *held_for(cluster, claimant, "nomination"))
        return {uid: hold for uid in uids if (hold := nomination(cluster, uid))}

    async def _nominate(self, uid: str) -> None:
        cluster = self._journal.cluster
        if (hold := nomination(cluster, uid)) and (pod := cluster.unplaced(uid)):
            # Even if the pod shows it already: a write that cleared it may not be in the log yet.
            reply = await writes.show_wait(
                self._calls.client, uid, pod, wait := held_wait(hold.node), hold.node
            )
            if not reply.ok:
                raise ApiError(f"the nomination of {pod.full_name}", reply)
            if (pod.shown, pod.nominated) != (wait, hold.node):
                self._reporter.event(uid, pod, "Warning", "FailedScheduling", "Scheduling", wait.message)

    async def _doom(self, claimant: str, uid: str) -> None:
        """From this mark a successor without our records can tell that a gang is half evicted."""
        cluster = self._journal.cluster
        victim = cluster.pods.get(uid)
        gang = cluster.gangs.of(victim) if victim and self._is_for(claimant, uid) else None
        if victim and gang and not gang.placed and self._is_wanted(claimant, uid, set()):
            reply = await writes.doom(self._calls.client, uid, victim)
            if writes.is_undecided(reply):  # After a refusal, its eviction tells what is the matter.
                raise ApiError(f"the marking of {victim.full_name}", reply)

    def _is_wanted(self, claimant: str, uid: str, broken: set[str]) -> bool:
        """A victim is spared if its room is no longer needed, unless its gang is broken already."""
        cluster = self._journal.cluster
        seat, member = cluster.seat(uid), cluster.gangs.members.get(uid)
        if claimant.startswith(ROLLBACK) or (member and member.gang in broken):
            return True
        if hold := nomination(cluster, claimant):
            # A victim elsewhere is part of a gang, or frees quota.
            is_useful = seat and (member or seat.node == hold.node or cluster.queues.is_charging)
            return bool(cluster.unplaced(claimant) and is_useful)
        return any(nomination(cluster, uid) for uid in cluster.held.get(claimant, ()))

    async def _evict(self, claimant: str, broken: set[str], uid: str, *, dry_run: bool) -> None:
        cluster = self._journal.cluster
        victim, seat = cluster.pods.get(uid), cluster.seat(uid)
        if (
            not (victim and seat and self._is_for(claimant, uid))
            or victim.deleted
            or not self._is_wanted(claimant, uid, broken)
        ):
            return
        if not cluster.control.policy.preemption:
            raise _RefusedError("preemption was switched off")
        if not dry_run and (gang := cluster.gangs.of(victim)) and not gang.placed:
            broken.add(gang.key)
        reply = await writes.evict(self._calls.client, uid, victim, dry_run)
        if writes.is_undecided(reply):
            raise ApiError(f"the eviction of {victim.full_name}", reply)
        if not reply.ok and not writes.is_about_another_pod(reply):
            self._backoffs.spare(uid, reply.message, _SPARE_SECONDS)
            raise _RefusedError(f"{victim.full_name} cannot be evicted: {reply.message}")
        if not dry_run:
            self.half_evicted |= broken  # A member that goes for another claimant may yet be spared.
            if self._is_for(claimant, uid):
                self._sent[uid] = time.monotonic()
            if reply.ok:
                self._announce(claimant, uid, victim, seat.node)

    def _announce(self, claimant: str, uid: str, victim: Pod, node: str) -> None:
        if claimant.startswith(ROLLBACK):
            note = "Evicted because the rest of its gang could not be bound in time"
            self._reporter.event(uid, victim, "Warning", "RolledBack", "Evicting", note)
            self._bulletin.evicted(uid, victim, node, f"the rollback of gang {gang_name(claimant)}")
        else:
            by = f"gang {gang_name(claimant)}" if "/" in claimant else f"pod {claimant}"
            self._reporter.event(
                uid, victim, "Normal", "Preempted", "Preempting", f"Preempted by {by} on node {node}"
            )
            pod = self._journal.cluster.pods.get(claimant)
            self._bulletin.evicted(uid, victim, node, f"pod {pod.full_name}" if pod else by)

    def _is_for(self, claimant: str, uid: str) -> bool:
        eviction = self._journal.cluster.evictions.get(uid)
        return eviction is not None and eviction.claimant == claimant

    def _drop(self, uid: str) -> None:
        self._sent.pop(uid, None)
        self._journal.decide("evictions", uid, None)
