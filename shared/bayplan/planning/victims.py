"""Who may be evicted for a pod: by priority, guarantee and kind of work, within budgets, gangs whole."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from bayplan.cluster.accounts import Account
from bayplan.cluster.columns import Mask
from bayplan.cluster.gang import Gang
from bayplan.cluster.levels import Level, Standing
from bayplan.cluster.news import SPARED
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits
from bayplan.planning.guarantees import Claim, Demands, entitled

PATIENCE_SECONDS = 60
ABOVE_ALL = 2**31


def may_evict(cluster: Cluster, priority: int, standing: Standing, by_batch: bool) -> bool:
    """Whether a higher priority could gain from a level. A SchedulingSpec can make batch work of any pod."""
    return not (by_batch and standing == "service" and priority >= 0) or bool(cluster.gangs.adopting)


def is_due_to_go(ends: int, now: float) -> bool:
    """Whether a pod has an end that can be counted on. One that is long overdue may be stuck for good."""
    return ends > now - PATIENCE_SECONDS


def is_leaving(cluster: Cluster, uid: str, priority: int, now: float) -> bool:
    """Whether a pod of this priority may count on its room."""
    other = cluster.occupant(uid)
    if not other.deleted:
        return uid in cluster.evictions and uid not in cluster.holds
    is_soon = other.deleted < now + PATIENCE_SECONDS
    return (is_soon or other.priority < priority) and is_due_to_go(other.deleted, now)


class Victims:
    """For one pod. `demands` are those of its whole unit, if that is more than the pod."""

    def __init__(self, fits: Fits, pod: Pod, demands: Demands | None = None) -> None:
        self.fits = fits
        self.priority = pod.priority
        self.protected: set[int] = set()  # The rows tried on which a victim was ruled out for now,
        self.blocking: set[str] = set()  # and by which budgets.
        self._cluster = cluster = fits.cluster
        self._pod = pod
        self._gang = cluster.gangs.key_of(pod)
        self._is_batch = cluster.is_batch(pod)
        self._claim: Claim | None = None
        if cluster.queues.is_charging:
            account = cluster.queues.of(pod)
            requests = (demands or {}).get(account) or cluster.shapes[pod.shape].requests
            self._claim = Claim(account, entitled(account, requests))

    @property
    def may_evict(self) -> bool:
        return self._cluster.control.policy.preemption and not self._pod.never_preempts

    @property
    def entitled(self) -> frozenset[Account]:
        return self._claim.entitled if self._claim else frozenset()

    @property
    def ceiling(self) -> int:
        """Only priorities below this can be victims. A reclaim heeds none."""
        return ABOVE_ALL if self.entitled else self.priority

    def levels(self) -> list[tuple[int, Standing, Level]]:
        """Return the levels from which the pod could gain, lowest first."""
        ceiling = self.ceiling if self.may_evict else -ABOVE_ALL
        return [
            (priority, standing, level)
            for (priority, standing), level in sorted(self._cluster.levels.items())
            if priority < ceiling and may_evict(self._cluster, priority, standing, self._is_batch)
        ]

    def lending_rows(self) -> Mask:
        """Return the rows on which a pod of another queue might be reclaimed."""
        cluster, rows = self._cluster, np.zeros(self._cluster.nodes.size, bool)
        for name, residents in cluster.queues.residents.items():
            account = cluster.queues.account(name)
            if self._claim and self._claim.apart(account)[0]:
                if any(each.guaranteed for each in account.path):
                    self.fits.surveyed += len(residents) // 8
                    verdicts: dict[object, bool] = {}
                    for uid, row in residents.items():
                        kind = uid if uid in cluster.holds else cluster.pods[uid].shape
                        if kind not in verdicts:
                            verdicts[kind] = self._is_unguarded(uid)
                        rows[row] |= verdicts[kind]
                else:
                    rows[list(residents.values())] = True
        return rows

    def outranks(self, uid: str) -> bool:
        """Whether it may take the place of this pod or hold, if that were the only one."""
        cluster, other = self._cluster, self._cluster.occupant(uid)
        if other.priority >= self.ceiling or not self.may_evict or not cluster.is_ours(other):
            return False
        if self._is_batch and other.priority >= 0 and not cluster.is_batch(other):
            return False
        if self._gang and cluster.gangs.key_of(other) == self._gang:
            return False
        return self._claim is None or self._is_unguarded(uid)

    def yielding(self, holds: list[str]) -> list[str]:
        """Leave out the holds whose victims are still to be evicted, unless it may evict those itself.

        They would be spared once their claimant has lost its hold, so their room cannot be counted on.
        """
        cluster, due = self._cluster, defaultdict[str, list[str]](list)
        claimants = {uid: cluster.holds[uid].unit or uid for uid in holds}
        asked = set(claimants.values())
        self.fits.surveyed += len(cluster.evictions) // 16 if holds else 0
        for uid, eviction in cluster.evictions.items() if holds else ():
            if eviction.claimant in asked and cluster.seat(uid) and not cluster.occupant(uid).deleted:
                due[eviction.claimant].append(uid)
        firm = {claimant for claimant, victims in due.items() if not self._may_take_over(victims)}
        return [uid for uid in holds if claimants[uid] not in firm]

    def _may_take_over(self, due: list[str]) -> bool:
        cluster = self._cluster
        with cluster.trial():
            for uid in due:
                cluster.put("evictions", uid, None)
            return all(map(self.outranks, due)) and self.may_go(due)

    def within_guarantees(self, lumps: Iterable[list[str]]) -> list[list[str]]:
        """Return those that may go, one after another. Each takes its queue closer to its guarantee."""
        if not (claim := self._claim):
            return list(lumps)
        cluster, allowed = self._cluster, []
        for lump in lumps:
            pods = [cluster.pods[uid] for uid in lump]
            is_lower, demands = all(pod.priority < self.priority for pod in pods), Demands()
            for uid, pod in zip(lump, pods, strict=True):
                demands.setdefault(cluster.queues.charged(uid), Counter()).update(
                    cluster.shapes[pod.shape].requests
                )
            if all(claim.allows(account, asked, is_lower=is_lower) for account, asked in demands.items()):
                allowed.append(lump)
                for account, asked in demands.items():
                    claim.take(account, asked)
        claim.give_back()
        return allowed

    def lumps(self, victims: list[str]) -> list[list[str]]:
        """Put the members of each gang that goes whole together."""
        gangs, together, chosen = self._cluster.gangs, defaultdict[str, list[str]](list), set(victims)
        hit = {member.gang for uid in victims if (member := gangs.members.get(uid))}
        whole = {key for key in hit if gangs[key].placed <= chosen}
        for uid in victims:
            member = gangs.members.get(uid)
            together[member.gang if member and member.gang in whole else uid].append(uid)
        return list(together.values())

    def least_important(self, placed: Iterable[str]) -> list[list[str]]:
        """Return what may go of these pods: low priority first, then a gang's spares, then the young."""
        cluster, pods = self._cluster, self._cluster.pods
        staying = (uid for uid in placed if pods[uid].priority < self.ceiling and not pods[uid].deleted)
        candidates = [uid for uid in staying if uid not in cluster.evictions and self.outranks(uid)]
        candidates.sort(key=lambda uid: (pods[uid].priority, -pods[uid].created, uid), reverse=True)
        essential = self.essential(candidates)
        lumps = [[uid] for uid in reversed(candidates) if uid not in essential]
        gangs = sorted(set(essential.values()), key=lambda gang: (len(gang.placed), gang.key))
        allowed = set(candidates)
        lumps += [sorted(gang.placed) for gang in gangs if gang.placed <= allowed]
        lumps.sort(key=lambda lump: max(pods[uid].priority for uid in lump))
        return lumps

    def _is_unguarded(self, uid: str) -> bool:
        cluster, other = self._cluster, self._cluster.occupant(uid)
        seat = cluster.seat(uid) if uid in cluster.holds else None
        requests = seat.shape.requests if seat else cluster.shapes[other.shape].requests
        is_lower, is_counted = other.priority < self.priority, seat is None or seat.stays
        return bool(
            self._claim
            and self._claim.allows(
                cluster.queues.charged(uid), requests, is_lower=is_lower, is_counted=is_counted
            )
        )

    def may_go(self, victims: list[str], row: int | None = None) -> bool:
        """Whether budgets and guarantees let these pods go together. The last is taken first."""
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
            self.protected.update(() if row is None else (row,))
            self.blocking |= blocking
        if blocking or not self._claim or len(victims) < 2:
            return not blocking
        lumps = self.lumps(victims[::-1])
        return len(self.within_guarantees(lumps)) == len(lumps)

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
        return all(map(self.outranks, gang.placed)) and self.may_go(list(gang.placed), row)
