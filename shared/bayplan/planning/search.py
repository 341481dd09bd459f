"""The search for a whole unit's nodes, by real placement. It is a good heuristic, not a proof.

Members go hardest first, each to its best node. Where they differ or constrain each other and that fails,
they are packed tightly instead, with bounded backtracking.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping

import numpy as np

from bayplan.cluster.columns import Ints
from bayplan.model.decisions import Hold
from bayplan.model.facts import Pod
from bayplan.planning.bounds import NO_RELIEF, Bounds, Relief
from bayplan.planning.fit import Fits, fit_key
from bayplan.planning.holds import Seating, lendable, sit, sit_all, unsit, without
from bayplan.planning.placement import Placer
from bayplan.planning.units import Unit

MAX_RETREATS = 400  # Per domain.
MAX_STEPS = 4000  # In all, on top of four for each member.
_MAX_ORDERS = 3


def is_independent(fits: Fits, pod: Pod) -> bool:
    """Whether one such pod matters to the next only by the room that it takes on its node."""
    shape = fits.cluster.shapes[pod.shape]
    has_rules = any(term.kind != "prefer" for term in shape.pod_terms) or any(
        s.required for s in shape.spreads
    )
    return not (has_rules or pod.volumes or pod.device_claims or shape.disks or shape.numa)


class Search:
    """Run it inside a trial: a unit that is found stays seated."""

    def __init__(self, placer: Placer, unit: Unit, bounds: Bounds) -> None:
        self.steps = 0
        self.seating: Seating = {}
        self._placer = placer
        self._fits = placer.fits
        self.cluster = placer.fits.cluster
        self.unit = unit
        self._bounds = bounds
        self._pods = unit.pods

    @property
    def is_exhausted(self) -> bool:
        return self.steps > MAX_STEPS + 4 * len(self._pods)

    def run(self) -> bool:
        for rows in self._bounds.domains():
            if self.is_exhausted:
                break
            if self._within(rows):
                return True
        return False

    def order(self, relief: Relief = NO_RELIEF) -> list[str]:
        """Hardest first. Members that want company come after the others, and stand-ins last."""
        shapes = self._bounds.hardest_first(relief)
        place, cluster = {shape: index for index, shape in enumerate(shapes)}, self.cluster
        attracted = {s: any(t.kind == "attract" for t in cluster.shapes[s].pod_terms) for s in shapes}
        keys = {
            uid: (uid in self.unit.stand_ins, attracted.get(pod.shape, False), place.get(pod.shape, -1))
            for uid, pod in self._pods.items()
        }
        return sorted(keys, key=keys.__getitem__)

    def first_misfit(self, order: list[str], rows: Ints | None) -> str:
        """Seat members on their best nodes until one has none, and return that one."""
        row = None
        for uid in order:
            self.steps += 1
            pod = self._pods[uid]
            # Stand-ins stay side by side, since the pods to come may be larger.
            if not (uid in self.unit.stand_ins and row is not None and self._fits.of(pod).allows(row)):
                row = self._placer.choose(pod, rows)
            if row is None:
                return uid
            self.seating[uid] = sit(self._fits, self.unit, uid, pod, row)
        return ""

    def seat_on(self, nodes: Mapping[str, str]) -> bool:
        in_order = {uid: nodes[uid] for uid in self.order()}
        return not sit_all(self._fits, self.unit, in_order, self.seating)

    def seat_in(self, slots: Mapping[str, int]) -> bool:
        """Give each member the next slot that takes it, and free room to those that are left."""
        untried: dict[Hashable, Iterator[tuple[str, int]]] = {}
        left = []
        for uid in self.order():
            offers = untried.setdefault(fit_key(self.cluster, self._pods[uid]), iter(slots.items()))
            if uid in self.unit.stand_ins or not any(self._take_slot(uid, *offer) for offer in offers):
                left.append(uid)
        return bool(self.seating) and not self.first_misfit(left, None)

    def _take_slot(self, uid: str, slot: str, row: int) -> bool:
        if slot not in self.cluster.holds:
            return False
        with self.cluster.trial() as trial:
            self.cluster.put("holds", slot, None)
            trial.keep = bool(self._fits.of(self._pods[uid]).allows(row))
            if trial.keep:
                self.seating[uid] = sit(self._fits, self.unit, uid, self._pods[uid], row)
        return trial.keep

    def _within(self, rows: Ints | None) -> bool:
        order = self.order()
        if not (misfit := self.first_misfit(order, rows)):
            return True
        self._stand_up()
        if len(self._bounds.needs) == 1 and is_independent(self._fits, self.unit.first):
            return False
        tried: list[list[str]] = []
        while order not in tried and len(tried) < _MAX_ORDERS:
            tried.append(order)
            if not (misfit := self._backtrack(order, rows)):
                return True
            # The kind that got stuck goes first next time, or last if it could not even begin.
            shape, is_first = self._pods[misfit].shape, misfit == order[0]
            order = sorted(order, key=lambda uid: (self._pods[uid].shape == shape) == is_first)
        return False

    def _backtrack(self, order: list[str], rows: Ints | None) -> str:
        """Return "" with all seated, or the furthest member that found no node, with none."""
        rows = np.arange(self.cluster.nodes.size) if rows is None else rows
        kinds = [fit_key(self.cluster, self._pods[uid]) for uid in order]
        is_plain = all(is_independent(self._fits, pod) for pod in self._pods.values())
        levels: list[tuple[Iterator[int], set[int]]] = []  # The rows left to try, and those that failed.
        retreats = furthest = 0
        while (depth := len(self.seating)) < len(order):
            uid, furthest = order[depth], max(furthest, depth)
            if depth == len(levels):
                # What failed for the twin before would fail for this one too.
                failed = (
                    set(levels[-1][1]) if depth and is_plain and kinds[depth] == kinds[depth - 1] else set()
                )
                levels.append((self._tightest(self._pods[uid], rows, failed, is_plain), failed))
            self.steps += 1
            if (row := next(levels[-1][0], None)) is not None and not self.is_exhausted:
                self.seating[uid] = sit(self._fits, self.unit, uid, self._pods[uid], row)
                continue
            levels.pop()
            retreats += 1
            if not levels or retreats > MAX_RETREATS or self.is_exhausted:
                self._stand_up()
                return order[furthest]
            previous, taken = self.seating.popitem()
            unsit(self.cluster, self.unit, previous)
            levels[-1][1].add(self.cluster.nodes.rows[taken.node])
        return ""

    def _tightest(self, pod: Pod, rows: Ints, failed: set[int], is_plain: bool) -> Iterator[int]:
        """Yield the rows that take a pod, fullest first. For plain pods, one of each kind is enough."""
        cluster, needs = self.cluster, self._bounds.needs
        rows = rows[self._fits.of(pod).allows(rows)]
        names = sorted({name for need in needs for name in need.fit.requests})
        free = {name: NO_RELIEF.free(cluster, name) for name in names}
        spare = sum(
            free[name][rows] / amount
            for name, amount in cluster.shapes[pod.shape].requests.items()
            if name != "pods"
        )
        seen: set[Hashable] = set()
        for row in rows[np.argsort(spare + np.zeros(len(rows)), kind="stable")].tolist():
            kind = (*(free[name][row] for name in names), *(need.fit.allows(row) for need in needs))
            if row not in failed and not (is_plain and kind in seen):
                seen.add(kind)
                yield row

    def _stand_up(self) -> None:
        while self.seating:
            unsit(self.cluster, self.unit, self.seating.popitem()[0])


def seating_once_gone(
    search: Search, own: Mapping[str, Hold], goes: Callable[[str], bool], now: float
) -> Seating | None:
    """Seat a unit on the nodes held for it, with the pods that go from there gone."""
    cluster, unit = search.cluster, search.unit
    if not own or own.keys() != unit.pods.keys():
        return None
    rows = {cluster.nodes.rows[hold.node] for hold in own.values() if hold.node in cluster.nodes.records}
    lent = [uid for uid, row in lendable(cluster, unit, now).items() if row in rows]
    with without(cluster, "holds", [*own, *lent]):
        for uid in [uid for row in rows for uid in cluster.usage.residents[row] if goes(uid)]:
            cluster.put("pods", uid, None)
        return search.seating if search.seat_on({uid: hold.node for uid, hold in own.items()}) else None
