"""Preemption: which pods must go, from which node, so that a pod fits.

The fit is proved by taking the victims out of the state and asking the rules. Of all ways, the best has
the least important top victim, then the fewest victims, then the lowest sum of their priorities.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from bayplan.cluster.columns import ALL, Floats, Ints, Mask, Rows, Values
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits, summary

MAX_COMPARED = 100  # Nodes, most promising first. kube-scheduler's floor is the same.
PATIENCE_SECONDS = 60


class Clearance(NamedTuple):
    """What makes room on a node, once the pods that are leaving it anyway have gone."""

    row: int
    victims: list[str]
    displaced: list[str]  # Less important pods whose holds there must yield.


class Preemptor:
    """Answers for one pod, whose own hold must not be in the state."""

    def __init__(self, fits: Fits, pod: Pod, now: float) -> None:
        self._fits = fits
        self._cluster: Cluster = fits.cluster
        self._pod = pod
        self._now = now
        self.protected: set[int] = set()  # The rows tried on which a budget ruled out a victim.
        self.pods_weighed = 0

    @property
    def may_evict(self) -> bool:
        return self._cluster.control.policy.preemption and not self._pod.never_preempts

    @property
    def has_prospects(self) -> bool:
        return self.may_evict and any(priority < self._pod.priority for priority, _ in self._cluster.levels)

    def search(self, rows: Rows = ALL) -> Clearance | None:
        if not self.has_prospects:
            return None
        candidates, tops, counts = self._prospects(rows)
        best: tuple[tuple[float, ...], Clearance] | None = None
        compared = 0
        for index in np.lexsort((counts, tops)):
            if best and (compared >= MAX_COMPARED or best[0][:2] <= (tops[index], counts[index])):
                break
            if clearance := self.clear(int(candidates[index])):
                compared += 1
                cost = self._cost(clearance)
                if not best or cost < best[0]:
                    best = (cost, clearance)
        return best[1] if best else None

    def clear(self, row: int) -> Clearance | None:
        """Return the least that makes room on one node, or None if nothing that is allowed does."""
        cluster = self._cluster
        residents = {uid: cluster.pods[uid] for uid in cluster.usage.residents[row]}
        self.pods_weighed += len(residents)
        leaving = [uid for uid, other in residents.items() if self._is_leaving(uid, other)]
        holders = [uid for uid, other in residents.items() if uid in cluster.holds and self._outranks(other)]
        evictable = self._within_budgets(row, [uid for uid in residents if self._is_evictable(uid)])
        if not (leaving or holders or evictable):
            return None
        with cluster.trial():
            for uid in (*leaving, *holders, *evictable):
                cluster.put("pods", uid, None)
            if not self._fits.of(self._pod).allows(row):
                return None
            # Give back all that can stay, most important first. A hold yields before a running pod does.
            victims = [uid for uid in reversed(evictable) if not self._can_stay(uid, residents[uid], row)]
            holders.sort(key=lambda uid: (-residents[uid].priority, residents[uid].created, uid))
            displaced = [uid for uid in holders if not self._can_stay(uid, residents[uid], row)]
        return Clearance(row, victims, displaced)

    def excuse(self, evictable: Mask) -> str:
        """Say why the search found nothing. `evictable` marks the nodes whose refusal eviction could cure."""
        if not self.may_evict:
            return (
                "not eligible due to preemptionPolicy=Never." if self._pod.never_preempts else "switched off."
            )
        total, helpful = len(self._cluster.nodes.records), int(np.count_nonzero(evictable))
        reasons = {
            "Preemption is not helpful for scheduling": total - helpful,
            "No preemption victims found for incoming pod": helpful - len(self.protected),
            "node(s) had victims that may not be disrupted now": len(self.protected),
        }
        return summary(total, Counter(reasons))

    def _can_stay(self, uid: str, other: Pod, row: int) -> bool:
        self._cluster.put("pods", uid, other)
        if self._fits.of(self._pod).allows(row):
            return True
        self._cluster.put("pods", uid, None)
        return False

    def _is_leaving(self, uid: str, other: Pod) -> bool:
        """Whether to count on its room. A pod that is long overdue may be stuck for good."""
        if not other.deleted:
            return uid in self._cluster.evictions and uid not in self._cluster.holds
        seconds = other.deleted - self._now
        return seconds > -PATIENCE_SECONDS and (
            seconds < PATIENCE_SECONDS or other.priority < self._pod.priority
        )

    def _outranks(self, other: Pod) -> bool:
        pod = self._pod
        is_vetoed = pod.batch and not other.batch and other.priority >= 0
        return (
            self.may_evict
            and other.priority < pod.priority
            and not is_vetoed
            and self._cluster.is_ours(other)
        )

    def _is_evictable(self, uid: str) -> bool:
        cluster, other = self._cluster, self._cluster.pods[uid]
        return self._outranks(other) and not (
            other.deleted or uid in cluster.evictions or uid in cluster.holds
        )

    def _within_budgets(self, row: int, uids: list[str]) -> list[str]:
        """Return those that may all go together, the most expendable first."""
        cluster, wanted = self._cluster, self._cluster.shapes[self._pod.shape].requests

        def expendability(uid: str) -> tuple[float, ...]:
            other = cluster.pods[uid]
            requests = cluster.shapes[other.shape].requests
            share = sum(min(requests.get(resource, 0) / amount, 1) for resource, amount in wanted.items())
            return (other.priority, -share, -other.created)

        allowed, spent = [], Counter[str]()
        for uid in sorted(sorted(uids), key=expendability):
            budgets = cluster.budget_index.covering(cluster.pods[uid])
            # The Eviction API refuses a pod that has several budgets. One that it just refused sits out.
            is_spent = any(spent[key] >= cluster.budget_index.allowance(key) for key in budgets)
            if is_spent or len(budgets) > 1 or uid in cluster.backoffs:
                self.protected.add(row)
            else:
                spent.update(budgets)
                allowed.append(uid)
        return allowed

    def _cost(self, clearance: Clearance) -> tuple[float, ...]:
        priorities = [self._cluster.pods[uid].priority for uid in clearance.victims]
        return (max(priorities, default=-np.inf), len(priorities), sum(priorities), len(clearance.displaced))

    def _prospects(self, rows: Rows) -> tuple[Ints, Floats, Floats]:
        """Return the rows that might be cleared, with lower bounds on the top victim and their number."""
        cluster, pod = self._cluster, self._pod
        wanted = cluster.shapes[pod.shape].requests
        asked: Ints = np.atleast_1d(np.arange(cluster.nodes.size)[rows])
        asked = asked[self._fits.of(pod).could_allow(asked)]
        short = {
            name: amount
            - cluster.nodes.allocatable.read(name)[asked]
            + cluster.usage.requested.read(name)[asked]
            for name, amount in wanted.items()
        }
        has_costless: Values = np.zeros(len(asked), bool)
        for (priority, standing), level in cluster.levels.items():
            if standing == "leaving" or (standing == "held" and priority < pod.priority):
                has_costless |= level.requested.read("pods")[asked] > 0
                short = {name: lack - level.requested.read(name)[asked] for name, lack in short.items()}
        is_enough = np.all([lack <= 0 for lack in short.values()], axis=0)
        tops, counts = np.where(has_costless & is_enough, -np.inf, np.inf), np.zeros(len(asked))
        freed = {name: np.zeros(len(asked), np.int64) for name in wanted}
        largest = {name: np.ones(len(asked), np.int64) for name in wanted}
        for priority in sorted(
            p for p, standing in cluster.levels if p < pod.priority and standing == "running"
        ):
            level = cluster.levels[priority, "running"]
            for name in wanted:
                freed[name] += level.requested.read(name)[asked]
                np.maximum(largest[name], level.largest.read(name)[asked], out=largest[name])
            is_enough = freed["pods"] > 0
            is_enough &= np.all([freed[name] >= short[name] for name in wanted], axis=0) & (tops == np.inf)
            fewest = np.max([np.ceil(short[name] / largest[name]) for name in wanted], axis=0).clip(1)
            tops[is_enough], counts[is_enough] = priority, fewest[is_enough]
        possible = tops < np.inf
        return asked[possible], tops[possible], counts[possible]
