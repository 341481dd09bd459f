"""Preemption: the node on which making room for a pod costs least.

That is the one with the least important top victim, then the fewest victims, then the lowest sum of their
priorities. Nodes are tried in the order of lower bounds on the first two, so the first is often enough.
"""

from collections import Counter

import numpy as np

from bayplan.cluster.columns import ALL, Floats, Ints, Mask, Rows, Values
from bayplan.model.facts import Pod
from bayplan.planning.clearance import Clearance, Clearer
from bayplan.planning.fit import Fits, summary
from bayplan.planning.victims import Victims

MAX_COMPARED = 100  # Nodes. kube-scheduler's floor is the same.
MAX_WEIGHED = 8000  # Pods, per call. More would keep the worker from its heartbeat.
_FEW_ROWS = 32


class Preemptor(Clearer):
    def __init__(self, fits: Fits, pod: Pod, now: float, victims: Victims | None = None) -> None:
        super().__init__(fits, pod, now, victims)
        self._lending: Mask = np.zeros(0, bool)
        self.ruled_out: set[int] = set()
        self.unfinished = False  # The last search was cut short. Another carries on from there.

    @property
    def has_prospects(self) -> bool:
        return bool(self.victims.levels())

    def search(self, rows: Rows = ALL, most_compared: int = MAX_COMPARED) -> Clearance | None:
        self.unfinished, self.pods_weighed = False, 0
        if not self.has_prospects:
            return None
        if not self.fits.of(self.pod).barred():
            return self._cheapest(rows, most_compared)
        if not (relief := self.quota_relief()):
            return None
        nodes, asked = self.cluster.nodes, np.atleast_1d(np.arange(self.cluster.nodes.size)[rows])
        vacated = [nodes.rows[seat.node] for seat in map(self.cluster.seat, relief.gone) if seat]
        with relief.granted(self.cluster):
            if len(allowed := asked[self.fits.of(self.pod).allows(asked)]):
                row = int(allowed[np.isin(allowed, vacated).argmax()])
            elif found := self._cheapest(rows, most_compared):
                row = found.row
            else:
                return None
        return self.clear(row)

    def _cheapest(self, rows: Rows, most_compared: int) -> Clearance | None:
        candidates, tops, counts = self._prospects(rows)
        if self.ruled_out:
            untried = ~np.isin(candidates, list(self.ruled_out))
            candidates, tops, counts = candidates[untried], tops[untried], counts[untried]
        best: tuple[tuple[float, ...], Clearance] | None = None
        compared = 0
        for index in np.lexsort((counts, tops)):
            if best and (compared >= most_compared or best[0][:2] <= (tops[index], counts[index])):
                break
            if self.pods_weighed >= MAX_WEIGHED:
                self.unfinished = best is None
                break
            if clearance := self.clear(row := int(candidates[index])):
                compared += 1
                cost = self._cost(clearance)
                if not best or cost < best[0]:
                    best = (cost, clearance)
            else:
                self.ruled_out.add(row)
        return best[1] if best else None

    def excuse(self, evictable: Mask) -> str:
        """Say why the search found nothing. `evictable` marks the nodes whose refusal eviction could cure."""
        if self.pod.never_preempts:
            return "not eligible due to preemptionPolicy=Never."
        if not self.victims.may_evict:
            return "switched off."
        total, helpful = len(self.cluster.nodes.records), int(np.count_nonzero(evictable))
        protected = int(np.count_nonzero(evictable[list(self.victims.protected)]))
        reasons = {
            "Preemption is not helpful for scheduling": total - helpful,
            "No preemption victims found for incoming pod": helpful - protected,
            "node(s) had victims that may not be disrupted now": protected,
        }
        return summary(total, Counter(reasons))

    def _cost(self, clearance: Clearance) -> tuple[float, ...]:
        priorities = [self.cluster.pods[uid].priority for uid in clearance.victims]
        top = max(priorities, default=-np.inf)
        return (top, len(priorities), sum(priorities), not clearance.ready, len(clearance.displaced))

    def _prospects(self, rows: Rows) -> tuple[Ints, Floats, Floats]:
        """Return the rows that might be cleared, with lower bounds on the top victim and their number."""
        cluster, pod = self.cluster, self.pod
        wanted, offered = cluster.shapes[pod.shape].requests, cluster.nodes.allocatable
        asked: Ints = np.atleast_1d(np.arange(cluster.nodes.size)[rows])
        asked = asked[self.fits.of(pod).could_allow(asked)]
        short = {
            name: amount - offered.read(name)[asked] + cluster.usage.requested.read(name)[asked]
            for name, amount in wanted.items()
        }
        has_costless: Values = np.zeros(len(asked), bool)
        for (priority, standing), level in cluster.levels.items():
            if standing == "leaving" or (standing == "held" and priority < self.victims.ceiling):
                has_costless |= level.seats[asked] > 0
                short = {name: lack - level.requested.read(name)[asked] for name, lack in short.items()}
        is_enough = np.all([lack <= 0 for lack in short.values()], axis=0)
        tops, counts = np.where(has_costless & is_enough, -np.inf, np.inf), np.zeros(len(asked))
        has_victims = np.zeros(len(asked), bool)
        freed = {name: np.zeros(len(asked), np.int64) for name in wanted}
        largest = {name: np.ones(len(asked), np.int64) for name in wanted}
        for priority, standing, level in self.victims.levels():
            if standing in ("leaving", "held"):
                continue
            for name in wanted:
                freed[name] += level.requested.read(name)[asked]
                np.maximum(largest[name], level.largest.read(name)[asked], out=largest[name])
            has_victims |= level.seats[asked] > 0
            is_enough = has_victims & (tops >= priority)  # A priority may have two levels.
            is_enough &= np.all([freed[name] >= short[name] for name in wanted], axis=0)
            fewest = np.max([np.ceil(short[name] / largest[name]) for name in wanted], axis=0).clip(1)
            tops[is_enough], counts[is_enough] = priority, fewest[is_enough]
        possible = tops < np.inf
        if self.victims.entitled and len(asked) > _FEW_ROWS:
            if len(self._lending) != cluster.nodes.size:
                self._lending = self.victims.lending_rows()
            possible &= (tops < pod.priority) | self._lending[asked]
        return asked[possible], tops[possible], counts[possible]
