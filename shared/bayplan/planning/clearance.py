"""Clearance: who must go from one node so that a pod fits, and who may be evicted at all.

The fit is proved by taking pods out of the state and asking the rules.
"""

from collections import Counter
from typing import NamedTuple

from bayplan.cluster.news import SPARED
from bayplan.model.decisions import Assumption
from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits

PATIENCE_SECONDS = 60


class Clearance(NamedTuple):
    """What makes room on a node, once the pods that are leaving it anyway have gone."""

    row: int
    victims: list[str]
    displaced: list[str]  # Less important pods whose holds there must yield.
    taken: Assumption  # The volumes and devices that the pod will need there.
    ready: bool  # Only holds were in the way, so the pod can bind at once.


class Clearer:
    """Answers for one pod, whose own hold must not be in the state."""

    def __init__(self, fits: Fits, pod: Pod, now: float) -> None:
        self.fits = fits
        self.cluster = fits.cluster
        self.pod = pod
        self.now = now
        self.pods_weighed = 0
        self.protected: set[int] = set()  # The rows tried on which a victim was ruled out for now,
        self.blocking: set[str] = set()  # and by which budgets.

    @property
    def may_evict(self) -> bool:
        return self.cluster.control.policy.preemption and not self.pod.never_preempts

    def clear(self, row: int) -> Clearance | None:
        """Return the least that makes room on one node, or None if nothing that is allowed does."""
        cluster = self.cluster
        residents = sorted(cluster.usage.residents[row], key=self._importance, reverse=True)
        self.pods_weighed += len(residents)
        leaving = [uid for uid in residents if self._is_leaving(uid)]
        outranked = [uid for uid in residents if self._outranks(cluster.pods[uid])]
        holders = [uid for uid in outranked if uid in cluster.holds]
        if holders and (now := self._try(row, [], holders, [])):
            later = self._try(row, leaving, holders, [])  # Holds that fit beside the pod by then may stay.
            return now._replace(displaced=(later or now).displaced, ready=True)

        running = [uid for uid in outranked if not (cluster.pods[uid].deleted or uid in cluster.evictions)]
        evictable = [uid for uid in running if uid not in cluster.holds and self._may_go([uid], row)]
        if not (leaving or holders or evictable):
            return None
        clearance = self._try(row, leaving, holders, evictable)
        if clearance and not self._may_go(clearance.victims, row):
            # Too many of one budget. Let the pods that have a budget be the first to stay.
            evictable.sort(key=lambda uid: not cluster.budget_index.covering(cluster.pods[uid]))
            clearance = self._try(row, leaving, holders, evictable)
        return clearance if clearance and self._may_go(clearance.victims, row) else None

    def _try(
        self, row: int, leaving: list[str], holders: list[str], evictable: list[str]
    ) -> Clearance | None:
        """Take these pods away, then give back in order each that can stay. Holds yield before pods do."""
        cluster = self.cluster
        away = {uid: cluster.pods[uid] for uid in (*leaving, *holders, *evictable)}

        def can_stay(uid: str) -> bool:
            cluster.put("pods", uid, away[uid])
            if self.fits.of(self.pod).allows(row):
                return True
            cluster.put("pods", uid, None)
            return False

        with cluster.trial():
            for uid in away:
                cluster.put("pods", uid, None)
            if not self.fits.of(self.pod).allows(row):
                return None
            victims = [uid for uid in evictable if not can_stay(uid)]
            displaced = [uid for uid in holders if not can_stay(uid)]
            return Clearance(row, victims, displaced, self.fits.of(self.pod).assumption(row), ready=False)

    def _importance(self, uid: str) -> tuple[int, float, int, str]:
        """Of equal priorities the small ones stay, so that fewer go, and then the old ones."""
        other, shapes = self.cluster.pods[uid], self.cluster.shapes
        requests, wanted = shapes[other.shape].requests, shapes[self.pod.shape].requests
        share = sum(min(requests.get(resource, 0) / amount, 1) for resource, amount in wanted.items())
        return (other.priority, -share, -other.created, uid)

    def _is_leaving(self, uid: str) -> bool:
        """Whether to count on its room. A pod that is long overdue may be stuck for good."""
        other = self.cluster.pods[uid]
        if not other.deleted:
            return uid in self.cluster.evictions and uid not in self.cluster.holds
        seconds = other.deleted - self.now
        is_due = seconds < PATIENCE_SECONDS or other.priority < self.pod.priority
        return is_due and seconds > -PATIENCE_SECONDS

    def _outranks(self, other: Pod) -> bool:
        is_vetoed = self.pod.batch and not other.batch and other.priority >= 0
        is_lower = other.priority < self.pod.priority
        return is_lower and self.may_evict and not is_vetoed and self.cluster.is_ours(other)

    def _may_go(self, victims: list[str], row: int) -> bool:
        """Whether the Eviction API would let these pods go together."""
        budgets, blocking = self.cluster.budget_index, set[str]()
        spent = Counter[str]()
        for uid in victims:
            spent.update(covering := budgets.covering(self.cluster.pods[uid]))
            if len(covering) > 1:  # It refuses such a pod outright.
                blocking.update(covering)
            if uid in self.cluster.backoffs:
                blocking.add(SPARED)
        blocking.update(key for key, count in spent.items() if count > budgets.allowance(key))
        if blocking:
            self.protected.add(row)
            self.blocking |= blocking
        return not blocking
