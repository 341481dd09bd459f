"""Preemption for a gang: nobody is evicted unless the whole unit fits afterwards."""

from collections.abc import Collection, Hashable, Iterator

import numpy as np

from bayplan.cluster.columns import ALL, Ints
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.planning.bounds import Bounds, Relief
from bayplan.planning.clearance import Clearance, evictions
from bayplan.planning.fit import fit_key
from bayplan.planning.guarantees import entitled
from bayplan.planning.holds import (
    Decisions,
    Seating,
    displaced_turns,
    hold_for,
    sit,
    sit_all,
    take_seat,
    without,
)
from bayplan.planning.placement import Placer
from bayplan.planning.preemption import MAX_COMPARED, Preemptor
from bayplan.planning.quota_relief import quota_relief
from bayplan.planning.search import Search
from bayplan.planning.units import Unit
from bayplan.planning.victims import ABOVE_ALL, Victims, may_evict

MAX_PREEMPTING = 1024  # Pods in the unit. More would keep the binder from its Lease.
_BELOW_ALL = -(2**31)
_MAX_WEIGHED = 100_000  # Pods, as victims.


def eviction_relief(cluster: Cluster, unit: Unit, bounds: Bounds) -> Relief | None:
    """Return the most room that eviction could make for the unit, or None if it can make none."""
    priority = max((pod.priority for pod in unit.members.values() if not pod.never_preempts), default=None)
    if priority is None or not cluster.control.policy.preemption or len(unit.pods) > MAX_PREEMPTING:
        return None
    if any(entitled(account, requests) for account, requests in bounds.demands.items()):
        priority = ABOVE_ALL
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
        self.has_quota = False  # Or could make it, so that only nodes were lacking.
        self._placer = placer
        self._cluster = placer.fits.cluster
        self._unit = unit
        self._bounds = bounds
        self._totals = bounds.totals()
        self._now = now
        self._claims: dict[Hashable, Victims] = {}

    def plan(self, relief: Relief, lent: Collection[str]) -> Decisions | None:
        """Return the evictions, and a hold for each of the unit's pods. The `lent` holds do not count."""
        cluster, unit = self._cluster, self._unit
        order = Search(self._placer, unit, self._bounds).order(relief)
        weakest = min(unit.members.values(), key=lambda pod: (not pod.never_preempts, pod.priority))
        victims = Victims(self._placer.fits, weakest, self._bounds.demands)
        # Made before any member is seated, since each then counts towards the guarantee.
        self._claims = {
            kind: Victims(self._placer.fits, pod, self._bounds.demands) for kind, pod in self._kinds().items()
        }
        quota = quota_relief(cluster, victims, self._bounds.demands, self._now)
        self.blocking |= victims.blocking
        if not quota:
            return None
        self.has_quota = True
        with without(cluster, "holds", lent), quota.granted(cluster):
            attempts = (self._cheapest_within(order, rows) for rows in self._domains(relief))
            if not (found := next(filter(None, attempts), None)):
                return None
        seating, removals = found
        evicted = [uid for table, uid, _ in removals if table == "evictions"]
        released = [uid for table, uid, _ in removals if table == "holds"]
        nodes = {uid: taken.node for uid, taken in seating.items()}
        with without(cluster, "holds", [*lent, *released]):
            for_quota = quota.needed(
                cluster, evicted, lambda: not sit_all(self._placer.fits, unit, nodes, {})
            )
        removals += [("holds", uid, None) for uid in quota.displaced]
        if for_quota and not victims.may_go(evicted + for_quota):
            return None
        holds = (("holds", uid, hold_for(unit, uid, taken)) for uid, taken in seating.items())
        return [
            *displaced_turns(cluster, unit, seating),
            *removals,
            *evictions(cluster, for_quota, unit.key),
            *holds,
        ]

    def _kinds(self) -> dict[Hashable, Pod]:
        return {self._kind(pod): pod for pod in self._unit.pods.values()}

    def _kind(self, pod: Pod) -> Hashable:
        return (fit_key(self._cluster, pod), pod.priority, pod.never_preempts, pod.batch)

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
        victims = [uid for table, uid, _ in found[1] if table == "evictions"]
        lumps = next(iter(self._claims.values())).lumps(victims)
        if len(set(sizes := [self._share_freed(lump) for lump in lumps])) < 2:
            return found
        largest = lumps[max(reversed(range(len(lumps))), key=sizes.__getitem__)]
        again = self._within(order, rows, evictions(self._cluster, largest, self._unit.key))
        return again if again and len(again[1]) < len(found[1]) else found

    def _share_freed(self, victims: list[str]) -> float:
        cluster, wanted = self._cluster, self._totals
        requests = [cluster.shapes[cluster.pods[uid].shape].requests for uid in victims]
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
                if not (preemptor := preemptors.get(kind := self._kind(pods[uid]))):
                    preemptor = preemptors[kind] = Preemptor(
                        self._placer.fits, pods[uid], self._now, self._claims[kind]
                    )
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
