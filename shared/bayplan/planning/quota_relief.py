"""Quota relief: the pods that must go, wherever they run, before a unit is within its queues' limits."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from bayplan.cluster.accounts import Account
from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.planning.guarantees import Demands
from bayplan.planning.holds import without
from bayplan.planning.victims import Victims, is_leaving
from bayplan.rules.queue import shortfalls

type Excess = Counter[tuple[Account, str]]  # Positive where a limit would be passed.


class QuotaRelief(NamedTuple):
    leaving: list[str]
    displaced: list[str]  # Holds, which yield before any pod does.
    lumps: list[list[str]]  # The victims, least important first. A gang that goes whole is one lump.
    excess: Excess  # Once the leaving pods and those holds have gone.

    @property
    def gone(self) -> list[str]:
        return [*self.leaving, *chain(*self.lumps)]

    @contextmanager
    def granted(self, cluster: Cluster) -> Iterator[None]:
        with without(cluster, "holds", self.displaced), without(cluster, "pods", self.gone):
            yield

    def needed(self, cluster: Cluster, other_victims: list[str], fits: Callable[[], bool]) -> list[str]:
        """Return the victims that are still needed besides these. `fits` tries the unit on the state."""
        excess = self.excess.copy()
        excess.subtract(_freed(cluster, chain(other_victims, *self.lumps)))
        needed = dict.fromkeys(chain(*self.lumps))
        for lump, gang in reversed(self._sparable(cluster, other_victims)):
            freed = _freed(cluster, lump)
            if all(excess[key] + freed[key] <= 0 for key in self.excess):
                gone = (*self.leaving, *other_victims, *(needed.keys() - lump))
                with without(cluster, "holds", self.displaced), without(cluster, "pods", gone):
                    can_stay = not (gang and gang.missing > 0) and fits()
                if can_stay:
                    excess.update(freed)
                    needed = {uid: None for uid in needed if uid not in lump}
        return list(needed)

    def _sparable(self, cluster: Cluster, other_victims: list[str]) -> list[tuple[list[str], Gang | None]]:
        """Return the lumps, each with the gang that it must make whole to stay.

        The other victims were chosen with the lumps gone, so they may be all the rest of a gang.
        """
        gangs, gone = cluster.gangs, {*self.gone, *other_victims}
        hit = {gangs[member.gang] for uid in other_victims if (member := gangs.members.get(uid))}
        remnants = [
            (sorted(left), gang)
            for gang in sorted(hit, key=attrgetter("key"))
            if gang.placed <= gone and (left := gang.placed.difference(other_victims))
        ]
        merged = {uid for lump, _ in remnants for uid in lump}
        return [*((lump, None) for lump in self.lumps if lump[0] not in merged), *remnants]


def _freed(cluster: Cluster, uids: Iterable[str]) -> Excess:
    freed: Excess = Counter()
    for uid in uids:
        if seat := cluster.seat(uid):
            for account in cluster.queues.charged(uid).limited:
                freed.update({(account, name): amount for name, amount in seat.shape.requests.items()})
    return freed


def excess_of(demands: Demands) -> Excess:
    return Counter(
        {
            (each, name): amount
            for account, requests in demands.items()
            for each, name, amount in shortfalls(account, requests)
        }
    )


def quota_relief(cluster: Cluster, victims: Victims, demands: Demands, now: float) -> QuotaRelief | None:
    """Return None if nothing that is allowed makes quota enough."""
    if not (excess := excess_of(demands)):
        return QuotaRelief([], [], [], excess)
    # A queue that is above its limit, because that was lowered, is left to drain.
    if any(each.staying.get(name, 0) > each.queue.limit[name] for each, name in excess):
        return None
    accounts, queues = {account for account, _ in excess}, cluster.queues
    charged = [
        uid
        for name, residents in queues.residents.items()
        if not accounts.isdisjoint(queues.account(name).limited)
        for uid in residents
    ]
    victims.fits.surveyed += len(charged) // 8
    placed = {uid for uid in charged if uid in cluster.assumed or cluster.occupant(uid).node}
    leaving = [uid for uid in charged if uid in placed and is_leaving(cluster, uid, victims.priority, now)]
    kept = [uid for uid in leaving if uid in cluster.heirs]  # Their quota passes to a slot.
    leaving = [uid for uid in leaving if uid not in cluster.heirs]
    excess -= _freed(cluster, leaving)
    displaced = []
    for uid in victims.yielding(sorted(uid for uid in charged if uid not in placed)):
        if (freed := _freed(cluster, [uid])).keys() & excess.keys() and victims.outranks(uid):
            displaced.append(uid)
            excess -= freed
    for uid in kept:
        if (freed := _freed(cluster, [uid])).keys() & excess.keys() and victims.outranks(uid):
            leaving.append(uid)
            displaced += cluster.heirs[uid]
            excess -= freed
    lumps = _least_victims(cluster, victims, placed, excess)
    return None if lumps is None else QuotaRelief(leaving, displaced, lumps, excess)


def _least_victims(
    cluster: Cluster, victims: Victims, placed: set[str], excess: Excess
) -> list[list[str]] | None:
    lumps: list[list[str]] = []
    left, lacking = excess.copy(), {name for _, name in excess}

    def is_useful(lump: list[str]) -> bool:
        return any(not lacking.isdisjoint(cluster.shapes[cluster.pods[uid].shape].requests) for uid in lump)

    for lump in victims.within_guarantees(filter(is_useful, victims.least_important(placed))) if left else ():
        if (freed := _freed(cluster, lump)).keys() & left.keys() and victims.may_go(lump):
            # A gang that goes whole takes in its spares, which were chosen before it.
            lumps = [each for each in lumps if each[0] not in lump] if len(lump) > 1 else lumps
            lumps.append(lump)
            left = excess - _freed(cluster, chain(*lumps)) if len(lump) > 1 else left - freed
            if not left:
                break
    return None if left or not victims.may_go(list(chain(*reversed(lumps)))) else lumps
