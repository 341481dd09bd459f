"""Who may be evicted for a pod: by priority and kind of work, within budgets, and with gangs kept whole."""

from collections import Counter

from bayplan.cluster.gang import Gang
from bayplan.cluster.levels import Level, Standing
from bayplan.cluster.news import SPARED
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod


def may_evict(cluster: Cluster, priority: int, standing: Standing, by_batch: bool) -> bool:
    """Whether a higher priority could gain from a level. A SchedulingSpec can make batch work of any pod."""
    return not (by_batch and standing == "service" and priority >= 0) or bool(cluster.gangs.adopting)


class Victims:
    def __init__(self, cluster: Cluster, pod: Pod) -> None:
        self.protected: set[int] = set()  # The rows tried on which a victim was ruled out for now,
        self.blocking: set[str] = set()  # and by which budgets.
        self._cluster = cluster
        self._pod = pod
        self._gang = cluster.gangs.key_of(pod)
        self._is_batch = cluster.is_batch(pod)

    @property
    def may_evict(self) -> bool:
        return self._cluster.control.policy.preemption and not self._pod.never_preempts

    def levels(self) -> list[tuple[int, Standing, Level]]:
        """Return the levels of lower priority from which the pod could gain, lowest first."""
        return (
            [
                (priority, standing, level)
                for (priority, standing), level in sorted(self._cluster.levels.items())
                if priority < self._pod.priority
                and may_evict(self._cluster, priority, standing, self._is_batch)
            ]
            if self.may_evict
            else []
        )

    def outranks(self, other: Pod) -> bool:
        cluster = self._cluster
        if other.priority >= self._pod.priority or not self.may_evict or not cluster.is_ours(other):
            return False
        is_vetoed = self._is_batch and other.priority >= 0 and not cluster.is_batch(other)
        return not is_vetoed and not (self._gang and cluster.gangs.key_of(other) == self._gang)

    def may_go(self, victims: list[str], row: int) -> bool:
        """Whether the Eviction API would let these pods go together."""
        budgets, blocking = self._cluster.budget_index, set[str]()
        spent = Counter[str]()
        for uid in victims:
            spent.update(covering := budgets.covering(self._cluster.pods[uid]))
            if len(covering) > 1:  # It refuses such a pod outright.
                blocking.update(covering)
            if uid in self._cluster.backoffs:
                blocking.add(SPARED)
        blocking.update(key for key, count in spent.items() if count > budgets.allowance(key))
        if blocking:
            self.protected.add(row)
            self.blocking |= blocking
        return not blocking

    def essential(self, candidates: list[str]) -> dict[str, Gang]:
        """Return the candidates without which a gang is short. The last of each gang count as its spares."""
        gangs, essential = self._cluster.gangs, {}
        spare: dict[str, tuple[int, dict[str, int]]] = {}
        for uid in reversed(candidates):
            if member := gangs.members.get(uid):
                gang, role = gangs[member.gang], member.pod.role
                total, by_role = spare.get(gang.key) or gang.surplus()
                if total > 0 and by_role.get(role, 1) > 0:
                    total -= 1
                    by_role |= {role: by_role[role] - 1} if role in by_role else {}
                elif len(gang.placed) > 1:
                    essential[uid] = gang
                spare[gang.key] = (total, by_role)
        return essential

    def may_break(self, gang: Gang, row: int) -> bool:
        """Whether all of a gang may go."""
        pods = self._cluster.pods
        return all(self.outranks(pods[uid]) for uid in gang.placed) and self.may_go(list(gang.placed), row)
