"""Rollback: a gang that is left half bound or half evicted gives its nodes back after a deadline.

A gang that was whole and lost a member is left alone: its work may be worth more than the wait.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from bayplan.binder.evictor import ROLLBACK, Evictor
from bayplan.binder.journal import Journal
from bayplan.binder.slow_calls import SlowCalls
from bayplan.cluster.gang import Gang
from bayplan.kube.controllers import would_recreate
from bayplan.model.decisions import Eviction
from bayplan.model.errors import BayplanError
from bayplan.planning.holds import held_for
from bayplan.planning.progress import is_cut_short, is_whole
from bayplan.runtime.background import Background

log = logging.getLogger(__name__)


class Rollback:
    def __init__(self, calls: SlowCalls, journal: Journal, evictor: Evictor) -> None:
        self.tasks = Background()
        self._calls = calls
        self._journal = journal
        self._evictor = evictor
        self._starting: dict[str, float | None] = {}  # Gang: since when it has been partly bound.

    def watch(self, gangs: Iterable[str]) -> None:
        """These gangs begin to bind."""
        self._starting.update(dict.fromkeys(gangs))

    def notice(self, key: str) -> None:
        """A member shows bound. By the next check its gang may have been whole and have lost one again."""
        if key in self._starting and is_whole(self._journal.cluster.gangs[key]):
            del self._starting[key]

    def take_over(self) -> None:
        cluster = self._journal.cluster
        self.watch(key for key, gang in cluster.gangs.items() if is_cut_short(cluster, gang))

    def check(self) -> None:
        cluster, now = self._journal.cluster, time.monotonic()
        self.watch(self._evictor.half_evicted)
        self._evictor.half_evicted.clear()
        evicted = cluster.evictions.keys() & cluster.gangs.members.keys() if self._starting else ()
        under_way = {cluster.gangs.members[uid].gang for uid in evicted}
        for key, since in list(self._starting.items()):
            if key in under_way:
                continue  # Its members count as gone, but are back if an eviction is called off.
            gang = cluster.gangs.get(key)
            if not gang or not gang.placed or is_whole(gang):
                del self._starting[key]
            elif self._is_stuck(gang) and since is None:
                self._starting[key] = now
            elif self._is_stuck(gang) and since and now > since + cluster.control.policy.rollback_after:
                self._starting[key] = now
                self.tasks.start(key, self._roll_back(key))

    def _is_stuck(self, gang: Gang) -> bool:
        cluster = self._journal.cluster
        is_partly_bound = gang.bound > 0 and gang.missing > 0
        return (
            is_partly_bound
            and cluster.control.policy.preemption
            and not held_for(cluster, gang.key, "nomination")
        )

    async def _roll_back(self, key: str) -> None:
        cluster, by_owner = self._journal.cluster, defaultdict[tuple[str, str], list[str]](list)
        for uid in cluster.gangs[key].placed if key in cluster.gangs else ():
            if (pod := cluster.pods[uid]).node and cluster.is_ours(pod):
                by_owner[pod.namespace, pod.owner].append(uid)
        victims = []
        for (namespace, owner), uids in by_owner.items():
            try:
                if await would_recreate(self._calls.client, namespace, owner, len(uids)):
                    victims += uids
                    continue
                cause = "no controller would recreate them"
            except BayplanError as error:
                cause = str(error)
            log.warning(
                "not rolling back some of a partly bound gang",
                extra={"gang": key, "owner": owner, "cause": cause},
            )
        cluster = self._journal.cluster
        if (
            (gang := cluster.gangs.get(key))
            and self._is_stuck(gang)
            and (victims := [u for u in victims if u in gang.placed])
        ):
            for uid in victims:
                pod = cluster.pods[uid]
                budgets = cluster.budget_index.covering(pod)[:1]
                self._journal.decide("evictions", uid, Eviction(f"{ROLLBACK}{key}", pod.name, *budgets))
            self._journal.once_logged(partial(self._evictor.start, f"{ROLLBACK}{key}", victims))
