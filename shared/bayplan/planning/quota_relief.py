"""Quota relief: the pods that must go, wherever they run, before a unit is within its queues' limits."""

from collections import Counter
from collections.abc import Iterable, Set
from itertools import chain
from typing import NamedTuple

from bayplan.cluster.accounts import Account
from bayplan.cluster.state import Cluster
from bayplan.planning.guarantees import Demands
from bayplan.planning.victims import Victims, is_leaving
from bayplan.rules.queue import shortfalls

Excess = Counter[tuple[Account, str]]  # Positive where a limit would be passed.


class QuotaRelief(NamedTuple):
    leaving: list[str]
    lumps: list[list[str]]  # The victims, least important first. A gang that goes whole is one lump.
    excess: Excess  # Once the leaving pods have gone.

    @property
    def gone(self) -> list[str]:
        return [*self.leaving, *(uid for lump in self.lumps for uid in lump)]

    def needed(self, cluster: Cluster, other_victims: Iterable[str], nodes: Set[str]) -> list[str]:
        """Return the victims that are still needed besides these. Those on the unit's nodes make its room."""
        excess = self.excess.copy()
        excess.subtract(_freed(cluster, [*other_victims, *(uid for lump in self.lumps for uid in lump)]))
        needed: list[str] = []
        for lump in reversed(self.lumps):
            freed = _freed(cluster, lump)
            is_on_rows = any(seat.node in nodes for seat in map(cluster.seat, lump) if seat)
            if is_on_rows or any(excess[key] + freed[key] > 0 for key in self.excess):
                needed += lump
            else:
                excess.update(freed)
        return needed


def _freed(cluster: Cluster, uids: Iterable[str]) -> Excess:
    freed: Excess = Counter()
    for pod in map(cluster.pods.__getitem__, uids):
        for account in cluster.queues.of(pod).limited:
            freed.update(
                {(account, name): amount for name, amount in cluster.shapes[pod.shape].requests.items()}
            )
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
        return QuotaRelief([], [], excess)
    accounts = {account for account, _ in excess}
    queues = cluster.queues
    residents = [
        uid
        for name, charged in queues.residents.items()
        if not accounts.isdisjoint(queues.account(name).limited)
        for uid in charged
        if uid in cluster.pods and (cluster.pods[uid].node or uid in cluster.assumed)
    ]
    victims.fits.surveyed += len(residents) // 8
    leaving = [uid for uid in residents if is_leaving(cluster, uid, victims.priority, now)]
    freed = _freed(cluster, leaving)
    # A queue that is above its limit, because that was lowered, is left to drain.
    if any(each.staying.get(name, 0) > each.queue.limit[name] for each, name in excess):
        return None
    excess = Counter({key: amount - freed[key] for key, amount in excess.items() if amount > freed[key]})
    lumps: list[list[str]] = []
    left = excess.copy()
    for lump in victims.least_important(residents) if left else ():
        if (freed := _freed(cluster, lump)).keys() & left.keys() and victims.may_go(lump):
            # A gang that goes whole takes in its spares, which were chosen before it.
            lumps = [each for each in lumps if each[0] not in lump] if len(lump) > 1 else lumps
            lumps.append(lump)
            left = excess - _freed(cluster, chain(*lumps)) if len(lump) > 1 else left - freed
            if not left:
                break
    if left or not victims.may_go(list(chain(*reversed(lumps)))):
        return None
    return QuotaRelief(leaving, lumps, excess)
