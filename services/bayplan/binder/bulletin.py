"""The bulletin: what the binder publishes for people and for Prometheus. No decision waits for it."""

import asyncio
import time
from collections.abc import Callable

from redis.asyncio import Redis

from bayplan.binder.journal import Journal
from bayplan.insight.overview import overview_of
from bayplan.model.facts import Pod
from bayplan.model.reports import Outcome, Overview, history_key
from bayplan.runtime import metrics
from bayplan.store import keys
from bayplan.store.history import add_history
from bayplan.store.reports import publish

_ROUND_SECONDS = 0.1
_MAX_ROUND_SECONDS = 2.5  # An overview lapses soon after.


class Bulletin:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._planners: dict[str, str] = {}  # The worker behind each assumption and eviction, by UID.
        self._outcomes: dict[str, Outcome] = {}

    def credit(self, worker: str, uids: list[str]) -> None:
        self._planners |= dict.fromkeys(uids, worker)

    def bound(self, uid: str, pod: Pod) -> None:
        now = time.time()
        metrics.PODS_BOUND.inc()
        metrics.WAIT_SECONDS.observe(max(now - pod.created, 0))
        self._note(pod, Outcome("bound", uid, int(now), pod.node, self._planners.pop(uid, "")))

    def evicted(self, uid: str, pod: Pod, node: str, beneficiary: str) -> None:
        metrics.EVICTIONS.inc()
        self._note(
            pod, Outcome("evicted", uid, int(time.time()), node, self._planners.pop(uid, ""), beneficiary)
        )

    async def run(self, redis: Redis, ingest_lag: Callable[[], float]) -> None:
        try:
            while True:
                began, cluster = time.monotonic(), self._journal.cluster
                overview = overview_of(cluster)
                _show(overview, ingest_lag())
                for uid in self._planners.keys() - cluster.assumed.keys() - cluster.evictions.keys():
                    del self._planners[uid]
                pause = min(max(100 * (time.monotonic() - began), _ROUND_SECONDS), _MAX_ROUND_SECONDS)
                await publish(redis, keys.OVERVIEW, overview)
                if outcomes := self._outcomes:
                    self._outcomes = {}
                    await add_history(redis, outcomes)
                await asyncio.sleep(pause)
        finally:
            _show(None, 0)

    def _note(self, pod: Pod, outcome: Outcome) -> None:
        self._outcomes[history_key(outcome.action, pod.full_name)] = outcome


def _show(overview: Overview | None, ingest_lag: float) -> None:
    """A binder that does not lead shows zeroes, so that the maximum over replicas is right."""
    metrics.LEADER.labels("binder").set(overview is not None)
    metrics.INGEST_LAG.set(ingest_lag)
    metrics.WORKERS.set(len(overview.partitions) if overview else 0)
    metrics.ASSUMED.set(overview.assumed if overview else 0)
    since = overview.waiting_since if overview else 0
    metrics.OLDEST_WAIT.set(max(time.time() - since, 0) if since else 0)
    waiting, holds = (dict(overview.waiting), overview.holds) if overview else ({}, {})
    for reason in metrics.REASONS:  # Anyone who may write a pod's status can make up a reason.
        metrics.WAITING.labels(reason).set(waiting.pop(reason, 0))
    metrics.WAITING.labels("Other").set(sum(waiting.values()))
    for purpose in metrics.PURPOSES:
        metrics.HOLDS.labels(purpose).set(holds.get(purpose, 0))
