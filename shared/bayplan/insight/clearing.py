"""The fewest moves that make room for a unit.

For one pod that is exact, up to a limit on the sets tried per node. A gang's members each take the cheapest
node in turn, which is a heuristic.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement, islice

import numpy as np

from bayplan.cluster.columns import ALL, Floats, Ints
from bayplan.insight.relocation import PlannedMove, Relocator
from bayplan.model.facts import Pod
from bayplan.planning.bounds import NO_RELIEF, Bounds, Relief
from bayplan.planning.clearance import Clearer
from bayplan.planning.fit import Fits, fit_key
from bayplan.planning.holds import own_holds, take_seat, without
from bayplan.planning.placement import Placer
from bayplan.planning.search import Search
from bayplan.planning.units import Unit
from bayplan.planning.victims import ABOVE_ALL

_MAX_SETS = 3000  # Weighed per node. Past that, the largest pods go.
_MAX_OFFERS = 8  # Sets per node for which destinations are sought.
_ENOUGH = 1 - 1e-12
_ANY_POD = Relief(below=ABOVE_ALL)


class Clearing:
    def __init__(self, fits: Fits, unit: Unit, now: float, is_late: Callable[[], bool]) -> None:
        self._fits = fits
        self._cluster = fits.cluster
        self._unit = unit
        self._now = now
        self._is_late = is_late
        self._placer = Placer(fits)
        self._relocator = Relocator(fits)
        self._bounds = Bounds(fits, unit)

    def plans(self) -> list[list[PlannedMove]]:
        """Return the best plan of each domain that was tried, shortest first."""
        found: list[list[PlannedMove]] = []
        with without(self._cluster, "holds", own_holds(self._cluster, self._unit)):
            order = Search(self._placer, self._unit, self._bounds).order(_ANY_POD)
            least = self._least_moves(self._unit.pods[order[0]])
            domains = [
                np.arange(len(least)) if rows is None else rows for rows in self._bounds.domains(_ANY_POD)
            ]
            for rows in sorted(
                domains, key=lambda rows: np.sort(least[rows].clip(0, 999))[: len(order)].mean()
            ):
                self._relocator.closed[:] = False
                most = min(map(len, found), default=2**31)
                with self._cluster.trial():
                    if (moves := self._within(order, rows, most)) is not None:
                        found.append(moves)
        return sorted(found, key=len)

    def _within(self, order: list[str], rows: Ints, most: int) -> list[PlannedMove] | None:
        moves: list[PlannedMove] = []
        offers: dict[object, Iterator[tuple[int, list[str]]]] = {}
        for uid in order:
            pod = self._unit.pods[uid]
            mine = offers.setdefault(fit_key(self._cluster, pod), self._offers(pod, rows))
            for row, going in mine:
                if len(moves) + len(going) >= most:
                    return None
                if (more := self._take(uid, row, going)) is not None:
                    moves += more
                    break
            else:
                return None
        return moves

    def _take(self, uid: str, row: int, going: list[str]) -> list[PlannedMove] | None:
        """Seat a member where these pods leave. Nothing may be moved there afterwards."""
        cluster, pod, closed = self._cluster, self._unit.pods[uid], self._relocator.closed
        with cluster.trial() as trial:
            if (moves := self._relocator.relocate(going)) is None:
                return None
            for each in going:
                cluster.put("pods", each, None)
            if not self._fits.of(pod).allows(row):
                return None
            take_seat(cluster, self._unit, uid, self._fits.of(pod).assumption(row))
            trial.keep = True
        closed[row] |= bool(going)
        return moves

    def _offers(self, pod: Pod, rows: Ints) -> Iterator[tuple[int, list[str]]]:
        """Yield nodes with the pods to move, fewest first. A node's true cost is found when it is due."""
        least = self._least_moves(pod)
        heap: list[tuple[float, bool, int]] = [
            (least[row], True, row) for row in rows[least[rows] < np.inf].tolist()
        ]
        heapq.heapify(heap)
        sets: dict[int, Iterator[list[str]]] = {}
        offered: dict[int, tuple[object, list[str]]] = {}
        while heap and not self._is_late():
            _, is_bound, row = heapq.heappop(heap)
            residents = frozenset(self._cluster.usage.residents[row])
            if not is_bound and offered[row][0] == residents:
                yield row, offered[row][1]
            if is_bound or offered[row][0] != self._cluster.usage.residents[row]:
                sets[row] = islice(self._sets(pod, row), _MAX_OFFERS)
            if (going := next(sets[row], None)) is not None:
                offered[row] = (frozenset(self._cluster.usage.residents[row]), going)
                heapq.heappush(heap, (len(going), False, row))

    def _least_moves(self, pod: Pod) -> Floats:
        """Return a lower bound for each row, infinite where no moves could help."""
        cluster, least = self._cluster, np.zeros(self._cluster.nodes.size)
        levels = [
            level for (_, standing), level in cluster.levels.items() if standing in ("service", "batch")
        ]
        for name, amount in cluster.shapes[pod.shape].requests.items():
            short, largest = amount - NO_RELIEF.free(cluster, name), np.ones(len(least), np.int64)
            for level in levels:
                np.maximum(largest, level.largest.read(name), out=largest)
            is_possible = sum(level.requested.read(name) for level in levels) >= short
            least = np.where(is_possible, np.maximum(least, np.ceil(short / largest)), np.inf)
        return np.where(self._fits.of(pod).could_allow(ALL), least, np.inf)

    def _sets(self, pod: Pod, row: int) -> Iterator[list[str]]:
        """Yield sets of pods whose leaving frees enough, by their number and then their size."""
        cluster, relocator = self._cluster, self._relocator
        offered, taken = cluster.nodes.allocatable, cluster.usage.requested
        wanted = cluster.shapes[pod.shape].requests
        lacks = {
            name: amount - int(offered.read(name)[row] - taken.read(name)[row])
            for name, amount in wanted.items()
        }
        short = {name: lack for name, lack in lacks.items() if lack > 0}
        if not short and self._fits.of(pod).allows(row):
            yield []
            return
        residents = sorted(uid for uid in cluster.usage.residents[row] if relocator.is_movable(uid))
        movable = list(filter(relocator.has_anywhere_to_go, residents))
        kinds = defaultdict[str, list[str]](list)
        for uid in movable:
            if not short.keys().isdisjoint(cluster.shapes[cluster.pods[uid].shape].requests):
                kinds[cluster.pods[uid].shape].append(uid)
        sizes = {
            key: [cluster.shapes[key].requests.get(name, 0) / short[name] for name in short] for key in kinds
        }
        if any(
            sum(sizes[key][index] * len(kinds[key]) for key in kinds) < _ENOUGH for index in range(len(short))
        ):
            return
        is_only_room = all(check.resource or check.passes(row) for check in self._fits.of(pod).checks)
        for chosen in _covers(sizes, {key: len(uids) for key, uids in kinds.items()}) if is_only_room else ():
            yield [uid for key, number in chosen.items() for uid in kinds[key][:number]]
        if going := Clearer(self._fits, pod, self._now).fewest_of(row, movable):
            yield going


def _covers(sizes: dict[str, list[float]], available: dict[str, int]) -> Iterator[Counter[str]]:
    """Yield how many of each kind add up to 1 in every dimension. It stops after the first few sizes."""
    kinds, weighed = sorted(sizes, key=lambda key: sum(sizes[key])), 0
    dimensions = range(len(next(iter(sizes.values()))))
    fewest = max(int(_ENOUGH / max(size[index] for size in sizes.values())) + 1 for index in dimensions)
    for number in range(fewest, sum(available.values()) + 1):
        for chosen in combinations_with_replacement(kinds, number):
            if (weighed := weighed + 1) > _MAX_SETS:
                return
            if all(sum(sizes[key][index] for key in chosen) >= _ENOUGH for index in dimensions):
                counts = Counter(chosen)
                if all(counts[key] <= available[key] for key in counts):
                    yield counts
