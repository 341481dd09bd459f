"""Clearance: who must go from one node so that a pod fits.

The fit is proved by taking pods out of the state and asking the rules.
"""

from typing import NamedTuple

from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Assumption, Eviction, Hold
from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits
from bayplan.planning.guarantees import demands_of
from bayplan.planning.holds import Decisions, nomination, without
from bayplan.planning.quota_relief import QuotaRelief, quota_relief
from bayplan.planning.victims import Victims, is_leaving


class Clearance(NamedTuple):
    """What makes room on a node, once the pods that are leaving it anyway have gone."""

    row: int
    victims: list[str]  # With the rest of each gang that cannot do without them, wherever that runs.
    displaced: list[str]  # Less important holds there, which must yield.
    taken: Assumption  # The volumes and devices that the pod will need there.
    ready: bool  # Only holds were in the way, so the pod can bind at once.

    @property
    def needs_only_time(self) -> bool:
        return not (self.victims or self.displaced or self.ready)

    def removals(self, cluster: Cluster, claimant: str) -> Decisions:
        return [
            *(("holds", uid, None) for uid in self.displaced),
            *evictions(cluster, self.victims, claimant),
        ]


def evictions(cluster: Cluster, victims: list[str], claimant: str) -> Decisions:
    pods, covering = cluster.pods, cluster.budget_index.covering
    return [("evictions", uid, Eviction(claimant, pods[uid].name, *covering(pods[uid]))) for uid in victims]


class Clearer:
    """Answers for one pod, whose own hold must not be in the state."""

    def __init__(self, fits: Fits, pod: Pod, now: float, victims: Victims | None = None) -> None:
        self.fits = fits
        self.cluster = fits.cluster
        self.pod = pod
        self.now = now
        self.pods_weighed = 0
        self.victims = victims or Victims(fits, pod)

    def clear(self, row: int) -> Clearance | None:
        """Return the least that makes room on one node, or None if nothing that is allowed does."""
        if not self.fits.of(self.pod).barred():
            return self._clear(row)
        if not (relief := self.quota_relief()):
            return None
        cluster, fits = self.cluster, lambda: bool(self.fits.of(self.pod).allows(row))
        with relief.granted(cluster):
            found = self._try(row, [], [], []) or self._clear(row)
        if not found:
            return None
        with without(cluster, "holds", found.displaced):
            leaving = [
                uid
                for uid in cluster.usage.residents[row]
                if is_leaving(cluster, uid, self.pod.priority, self.now)
            ]
            victims = found.victims + relief._replace(leaving=relief.leaving + leaving).needed(
                cluster, found.victims, fits
            )
        if not self.victims.may_go(victims, row):
            return None
        return Clearance(row, victims, relief.displaced + found.displaced, found.taken, ready=False)

    def fewest_of(self, row: int, uids: list[str]) -> list[str]:
        """Return those that must go for the pod to fit, whether or not it may evict them."""
        found = self._try(row, [], [], sorted(uids, key=self._importance, reverse=True))
        return found.victims if found else []

    def quota_relief(self) -> QuotaRelief | None:
        return quota_relief(self.cluster, self.victims, demands_of(self.cluster, [self.pod]), self.now)

    def _clear(self, row: int) -> Clearance | None:
        cluster, victims = self.cluster, self.victims
        residents = sorted(cluster.usage.residents[row], key=self._importance, reverse=True)
        self.pods_weighed += len(residents)
        self.fits.surveyed += len(residents)
        leaving = [uid for uid in residents if is_leaving(cluster, uid, self.pod.priority, self.now)]
        outranked = [uid for uid in residents if victims.outranks(uid)]
        holders = [uid for uid in outranked if self._is_held(uid)]
        if holders and (now := self._try(row, [], holders, [])):
            later = self._try(row, leaving, holders, [])  # Holds that fit beside the pod by then may stay.
            return now._replace(displaced=(later or now).displaced, ready=True)
        if leaving and (passing := self._pass_younger(row, residents, leaving, holders)):
            return passing

        placed = [uid for uid in outranked if uid not in holders and uid not in cluster.evictions]
        holders = victims.yielding(holders)
        evictable = [uid for uid in placed if not cluster.pods[uid].deleted and victims.may_go([uid], row)]
        if not (leaving or holders or evictable):
            return None
        if not cluster.queues.is_charging:
            return self._try_within_budgets(row, leaving, holders, evictable)
        # If a queue's least important pods use up what it can spare and are too small, try its largest.
        spare = self._within_guarantees(evictable, evictable[::-1])
        if (clearance := self._try_within_budgets(row, leaving, holders, spare)) or len(spare) == len(
            evictable
        ):
            return clearance
        largest = sorted(evictable, key=lambda uid: self._importance(uid)[1])
        return self._try_within_budgets(row, leaving, holders, self._within_guarantees(evictable, largest))

    def _pass_younger(
        self, row: int, residents: list[str], leaving: list[str], holders: list[str]
    ) -> Clearance | None:
        """Take room that is free now from younger claimants, if what is still to come is enough for them.

        Otherwise all that are nominated to a node would wait for the last of their victims.
        """
        cluster = self.cluster
        younger = [uid for uid in residents if uid not in holders and self._is_younger_claimant(uid)]
        if not younger or not (now := self._try(row, [], [*holders, *younger], [])):
            return None
        # The pod's own victims would be spared once it is placed.
        sure = [u for u in leaving if cluster.occupant(u).deleted or cluster.evictions[u].claimant in younger]
        later = self._try(row, sure, holders, []) and self._try(row, leaving, holders, [])
        return later and now._replace(displaced=later.displaced, ready=True)

    def _is_younger_claimant(self, uid: str) -> bool:
        """Chosen volumes, devices and NUMA nodes are not interchangeable, so their claimants do not count."""
        hold, pod = nomination(self.cluster, uid), self.pod
        if not hold or hold != Hold(hold.node) or not self._is_held(uid):
            return False
        other = self.cluster.occupant(uid)
        return other.priority == pod.priority and (other.created, other.name) > (pod.created, pod.name)

    def _try_within_budgets(
        self, row: int, leaving: list[str], holders: list[str], evictable: list[str]
    ) -> Clearance | None:
        cluster, victims = self.cluster, self.victims
        clearance = self._try_keeping_gangs_whole(row, leaving, holders, evictable)
        if clearance and not victims.may_go(clearance.victims, row):
            # Too many of one budget. Let the pods that have a budget be the first to stay.
            evictable.sort(key=lambda uid: not cluster.budget_index.covering(cluster.pods[uid]))
            clearance = self._try_keeping_gangs_whole(row, leaving, holders, evictable)
        return clearance if clearance and victims.may_go(clearance.victims, row) else None

    def held_clearance(self, node: str) -> Clearance | None:
        """Return what makes room on a held node, unless that takes a further eviction."""
        nodes = self.cluster.nodes
        clearance = self.clear(nodes.rows[node]) if node in nodes.records else None
        return clearance if clearance and not clearance.victims else None

    def _within_guarantees(self, evictable: list[str], order: list[str]) -> list[str]:
        """Keep the first in this order that each queue can spare. Whole gangs are weighed later."""
        essential = self.victims.essential(evictable)
        spare = self.victims.within_guarantees([uid] for uid in order if uid not in essential)
        kept = {lump[0] for lump in spare}
        return [uid for uid in evictable if uid in kept or uid in essential]

    def _try_keeping_gangs_whole(
        self, row: int, leaving: list[str], holders: list[str], evictable: list[str]
    ) -> Clearance | None:
        """Of equal priorities, the pods that a gang needs stay first. If one cannot, all of its gang goes."""
        pods = self.cluster.pods
        if not (essential := self.victims.essential(evictable)):
            return self._try(row, leaving, holders, evictable)
        gangs = set(essential.values())
        self.pods_weighed += sum(len(gang.placed) for gang in gangs) // 16
        breakable = {gang for gang in gangs if self.victims.may_break(gang, row)}
        evictable = [uid for uid in evictable if uid not in essential or essential[uid] in breakable]
        evictable.sort(
            key=lambda uid: (-pods[uid].priority, -len(essential[uid].placed) if uid in essential else 0)
        )
        doomed: set[str] = set()
        while True:
            here = doomed & self.cluster.usage.residents[row]
            clearance = self._try(row, [*leaving, *here], holders, [u for u in evictable if u not in here])
            broken: list[Gang] = (
                [essential[uid] for uid in clearance.victims if uid in essential] if clearance else []
            )
            if not clearance or not broken:
                return clearance and clearance._replace(victims=clearance.victims + sorted(doomed))
            doomed |= broken[0].placed

    def _try(
        self, row: int, leaving: list[str], holders: list[str], evictable: list[str]
    ) -> Clearance | None:
        """Take these away, then give back in order each that can stay. Holds yield before pods do."""
        cluster = self.cluster
        away: dict[str, tuple[str, object]] = {
            uid: ("pods", cluster.pods[uid]) for uid in (*leaving, *evictable)
        }
        away |= {uid: ("holds", cluster.holds[uid]) for uid in holders}

        def can_stay(uid: str) -> bool:
            table, record = away[uid]
            cluster.put(table, uid, record)
            if self.fits.of(self.pod).allows(row):
                return True
            cluster.put(table, uid, None)
            return False

        with cluster.trial():
            for uid, (table, _) in away.items():
                cluster.put(table, uid, None)
            if not self.fits.of(self.pod).allows(row):
                return None
            victims = [uid for uid in evictable if not can_stay(uid)]
            displaced = [uid for uid in holders if not can_stay(uid)]
            return Clearance(row, victims, displaced, self.fits.of(self.pod).assumption(row), ready=False)

    def _is_held(self, uid: str) -> bool:
        return uid in self.cluster.holds and (seat := self.cluster.seat(uid)) is not None and seat.held

    def _importance(self, uid: str) -> tuple[int, float, int, str]:
        """Of equal priorities the small ones stay, so that fewer go, and then the old ones."""
        other, shapes = self.cluster.occupant(uid), self.cluster.shapes
        requests = shapes[other.shape].requests if uid in self.cluster.pods else {}
        wanted = shapes[self.pod.shape].requests
        share = sum(min(requests.get(resource, 0) / amount, 1) for resource, amount in wanted.items())
        return (other.priority, -share, -other.created, uid)
