"""The evictor: carries out logged holds. It nominates the claimant first, and then evicts its victims.

The nomination is the hold's only trace in the API server, from which it is rebuilt if Redis is lost.
"""

import logging
import time
from collections.abc import Iterable
from functools import partial

from bayplan.binder.backoff import Backoffs
from bayplan.binder.journal import Journal
from bayplan.binder.reporter import Reporter
from bayplan.binder.slow_calls import SlowCalls
from bayplan.kube import writes
from bayplan.kube.client import ApiError
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Wait
from bayplan.planning.holds import held_wait
from bayplan.runtime import metrics
from bayplan.runtime.background import Background

log = logging.getLogger(__name__)

_PERSIST_SECONDS = 30
_SPARE_SECONDS = 30.0  # How long a victim whose eviction was refused is left alone.
_BUDGET_LAG_SECONDS = 5.0


class _RefusedError(BayplanError):
    """The API server will not evict this victim now."""


class Evictor:
    def __init__(self, calls: SlowCalls, journal: Journal, reporter: Reporter, backoffs: Backoffs) -> None:
        self.tasks = Background()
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
        cluster, persist = self._journal.cluster, partial(self._calls.persist, seconds=_PERSIST_SECONDS)
        # Those that a budget could refuse go first, and the rest are rehearsed, so a refusal wastes none.
        victims.sort(key=lambda uid: uid not in cluster.evictions or not cluster.evictions[uid].budget)
        try:
            await persist(partial(self._nominate, claimant))
            for uid in victims[1:]:
                await persist(partial(self._evict, claimant, uid, dry_run=True))
            for uid in victims:
                await persist(partial(self._evict, claimant, uid, dry_run=False))
        except BayplanError as error:
            metrics.FAILED_WRITES.labels("eviction").inc()
            log.warning("giving up a preemption", extra={"claimant": claimant, "cause": str(error)})
            if claimant in self._journal.cluster.holds:
                self._journal.decide("holds", claimant, None)
                self._backoffs.start(claimant, str(error))
                self._reporter.show(claimant, Wait("Unschedulable", f"preemption failed: {error}"))
        for uid in victims:
            if uid not in self._sent and self._is_for(claimant, uid):
                self._drop(uid)

    async def _nominate(self, claimant: str) -> None:
        cluster = self._journal.cluster
        if (hold := cluster.holds.get(claimant)) and (pod := cluster.unplaced(claimant)):
            wait = held_wait(hold.node)
            if (pod.shown, pod.nominated) != (wait, hold.node):
                reply = await writes.show_wait(self._calls.client, claimant, pod, wait, hold.node)
                if not reply.ok:
                    raise ApiError(f"the nomination of {pod.full_name}", reply)
                self._reporter.event(claimant, pod, "Warning", "FailedScheduling", "Scheduling", wait.message)

    async def _evict(self, claimant: str, uid: str, dry_run: bool) -> None:
        cluster = self._journal.cluster
        hold, victim, seat = cluster.holds.get(claimant), cluster.pods.get(uid), cluster.seat(uid)
        is_wanted = hold and seat and seat.node == hold.node and cluster.unplaced(claimant)
        if not (hold and victim and is_wanted and self._is_for(claimant, uid)) or victim.deleted:
            return
        if not cluster.control.policy.preemption:
            raise _RefusedError("preemption was switched off")
        reply = await writes.evict(self._calls.client, uid, victim, dry_run)
        if reply.transient:
            raise ApiError(f"the eviction of {victim.full_name}", reply)
        if not reply.ok and not writes.is_about_another_pod(reply):
            self._backoffs.spare(uid, reply.message, _SPARE_SECONDS)
            raise _RefusedError(f"{victim.full_name} cannot be evicted: {reply.message}")
        if not dry_run:
            if self._is_for(claimant, uid):
                self._sent[uid] = time.monotonic()
            if reply.ok:
                metrics.EVICTIONS.inc()
                note = f"Preempted by pod {claimant} on node {hold.node}"
                self._reporter.event(uid, victim, "Normal", "Preempted", "Preempting", note)

    def _is_for(self, claimant: str, uid: str) -> bool:
        eviction = self._journal.cluster.evictions.get(uid)
        return eviction is not None and eviction.claimant == claimant

    def _drop(self, uid: str) -> None:
        self._sent.pop(uid, None)
        self._journal.decide("evictions", uid, None)
