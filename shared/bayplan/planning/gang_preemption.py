"""Preemption for a gang: nobody is evicted unless the whole unit fits afterwards."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from bayplan.cluster.columns import ALL, Ints
from bayplan.planning.bounds import Bounds, Relief
from bayplan.planning.clearance import Clearance
from bayplan.planning.fit import fit_key
from bayplan.planning.holds import Decisions, Seating, displaced_turns, hold_for, sit, take_seat, without
from bayplan.planning.placement import Placer
from bayplan.planning.preemption import MAX_COMPARED, Preemptor
from bayplan.planning.search import Search
from bayplan.planning.units import Unit
from bayplan.planning.victims import may_evict

MAX_PREEMPTING = 1024  # Pods in the unit. More would keep the binder from its Lease.
_BELOW_ALL = -(2**31)
_MAX_WEIGHED = 100_000  # Pods, as victims.


def eviction_relief(placer: Placer, unit: Unit) -> Relief | None:
    """Return the most room that eviction could make for the unit, or None if it can make none."""
    cluster = placer.fits.cluster
    priority = max((pod.priority for pod in unit.members.values() if not pod.never_preempts), default=None)
    if priority is None or not cluster.control.policy.preemption or len(unit.pods) > MAX_PREEMPTING:
        return None
    by_batch = all(map(cluster.is_batch, unit.members.values()))
    has_prospects = any(
        each < priority and may_evict(cluster, each, standing, by_batch) for each, standing in cluster.levels
    )
    return Relief(held=True, below=priority, by_batch=by_batch) if has_prospects else None


class GangPreemptor:
    """The unit's own holds must not be in the state."""

    def __init__(self, placer: Placer, unit: Unit, bounds: Bounds, now: float) -> None:
        self.blocking: set[str] = set()
        self.pods_weighed = 0
        self._placer = placer
        self._cluster = placer.fits.cluster
        self._unit = unit
        self._bounds = bounds
        self._totals = bounds.totals()
        self._now = now

    def plan(self, relief: Relief, lent: Iterable[str]) -> Decisions | None:
        """Return the evictions, and a hold for each of the unit's pods. The `lent` holds do not count."""
        cluster, unit = self._cluster, self._unit
        order = Search(self._placer, unit, self._bounds).order(self._bounds.hardest_first(relief))
        with without(cluster, "holds", lent):
            attempts = (self._cheapest_within(order, rows) for rows in self._domains(relief))
            if not (found := next(filter(None, attempts), None)):
                return None
        seating, removals = found
        holds = (("holds", uid, hold_for(unit, uid, taken)) for uid, taken in seating.items())
        return [*displaced_turns(cluster, unit, seating), *removals, *holds]

    def _domains(self, most: Relief) -> Iterator[Ints | None]:
        """Those come first in which the least important victims could do, and then those with most room."""
        levels = (level for level, _ in self._cluster.levels if most.below is not None and level < most.below)
        thresholds = [_BELOW_ALL, *sorted({level + 1 for level in levels})]
        free = sum(self._bounds.copies(most._replace(below=_BELOW_ALL)))
        tried: set[bytes] = set()
        for below in thresholds:
            domains = list(self._bounds.domains(most._replace(below=below)))
            required = [rows for rows in domains if rows is not None]
            if not (self._unit.gang and self._unit.gang.terms.preferred):
                required.sort(key=lambda rows: -int(np.take(free, rows).sum()))
            for rows in (*required, *([None] if len(required) < len(domains) else [])):
                if (name := b"" if rows is None else rows.tobytes()) not in tried:
                    tried.add(name)
                    yield rows
                    if self.pods_weighed > _MAX_WEIGHED:
                        return

    def _cheapest_within(self, order: list[str], rows: Ints | None) -> tuple[Seating, Decisions] | None:
        """A large victim that must go anyway may leave room enough to spare those chosen before it."""
        if not (found := self._within(order, rows, [])):
            return None
        cluster, together = self._cluster, defaultdict[str, Decisions](list)
        victims = {uid: record for table, uid, record in found[1] if table == "evictions"}
        hit = {member.gang for uid in victims if (member := cluster.gangs.members.get(uid))}
        whole = {key for key in hit if cluster.gangs[key].placed <= victims.keys()}
        for uid, eviction in victims.items():
            key = cluster.gangs.key_of(cluster.pods[uid])
            together[key if key in whole else uid].append(("evictions", uid, eviction))
        sizes = {key: self._share_freed(evictions) for key, evictions in together.items()}
        if len(set(sizes.values())) < 2:
            return found
        again = self._within(order, rows, together[max(reversed(sizes), key=sizes.__getitem__)])
        return again if again and len(again[1]) < len(found[1]) else found

    def _share_freed(self, evictions: Decisions) -> float:
        cluster, wanted = self._cluster, self._totals
        requests = [cluster.shapes[cluster.pods[uid].shape].requests for _, uid, _ in evictions]
        return sum(sum(each.get(name, 0) for each in requests) / amount for name, amount in wanted.items())

    def _within(
        self, order: list[str], rows: Ints | None, first: Decisions
    ) -> tuple[Seating, Decisions] | None:
        """Seat the members one by one. Each takes free room if there is any, else the cheapest to clear."""
        cluster, unit, pods = self._cluster, self._unit, self._unit.pods
        seating: Seating = {}
        removals = list(first)
        preemptors: dict[Hashable, Preemptor] = {}  # Alike members share the nodes ruled out.
        with cluster.trial():
            for decision in first:
                cluster.put(*decision)
            for uid in order:
                if (row := self._placer.choose(pods[uid], rows)) is not None:
                    seating[uid] = sit(self._placer.fits, unit, uid, pods[uid], row)
                    continue
                pod = pods[uid]
                kind = (fit_key(cluster, pod), pod.priority, pod.never_preempts, pod.batch)
                preemptor = preemptors.setdefault(kind, Preemptor(self._placer.fits, pod, self._now))
                if not (clearance := self._clearance(preemptor, rows, len(order))):
                    return None
                for decision in clearance.removals(cluster, unit.key):
                    cluster.put(*decision)
                    removals.append(decision)
                seating[uid] = take_seat(cluster, unit, uid, clearance.taken)
        return seating, removals

    def _clearance(self, preemptor: Preemptor, rows: Ints | None, members: int) -> Clearance | None:
        while True:
            clearance = preemptor.search(ALL if rows is None else rows, max(MAX_COMPARED // members, 2))
            self.blocking |= preemptor.victims.blocking
            self.pods_weighed += preemptor.pods_weighed
            if not preemptor.unfinished or self.pods_weighed > _MAX_WEIGHED:
                return clearance
