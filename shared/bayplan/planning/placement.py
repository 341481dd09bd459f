"""Placement: the best node for one pod."""

from collections import OrderedDict
from typing import NamedTuple

import numpy as np

from bayplan.cluster.columns import ALL, Floats, Ints, Mask, Rows, Values
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits, ShapeFit, passing
from bayplan.planning.partitions import Partition, slot_of
from bayplan.rules.registry import RULES
from bayplan.rules.resources import packed_gpu
from bayplan.rules.spread import ZONE

FAIR_SAMPLE = 100  # kube-scheduler never settles for fewer feasible nodes than this.
MAX_RANKINGS = 128
_POD_STEP = 1 / 4096  # Small enough that no real pod count outweighs one point of score.


class _Part(NamedTuple):
    """The rows that a ranking covers."""

    rows: Ints | slice
    places: Ints  # By row: its index among them, or -1.


class _Layout:
    """A worker's nodes, and the order in which it breaks ties: its own first, one per zone in turn."""

    def __init__(self, cluster: Cluster, partition: Partition | None) -> None:
        nodes = cluster.nodes
        self.own: Mask = nodes.present.copy()
        if partition:
            slots = np.fromiter(map(slot_of, nodes.names), np.int64, nodes.size)
            self.own &= np.array(partition.owns).take(slots)
        self.own_rows: Ints = self.own.nonzero()[0]
        self.whole = self.share = _Part(ALL, np.arange(nodes.size))
        if len(self.own_rows) < len(nodes.records):
            self.share = _Part(self.own_rows, np.where(self.own, self.own.cumsum() - 1, -1))
        groups = (nodes.label(ZONE).codes * 2 + self.own) * 2 + nodes.present
        by_group = groups.argsort(kind="stable")
        sorted_groups = groups[by_group]
        turn = np.empty(nodes.size, np.int64)
        turn[by_group] = np.arange(nodes.size) - sorted_groups.searchsorted(sorted_groups)
        rank = np.lexsort((groups, turn, ~self.own)).argsort()
        self.tie_break: Floats = 1.5 - _POD_STEP * rank / (nodes.size + 1)


class _Ranking:
    """One shape's keys on some nodes: 0 where its own checks refuse, else its load score plus a tie-break."""

    def __init__(self, cluster: Cluster, shape_id: str, fit: ShapeFit, layout: _Layout, part: _Part) -> None:
        shape = cluster.shapes[shape_id]
        self._changed = cluster.usage.changed
        self._fit = fit
        self._part = part
        self._scores = [s for rule in RULES if rule.load_scores for s in rule.load_scores(cluster, shape)]
        self._tie_break = layout.tie_break
        # Scores are whole numbers, so small pods tie for long. Then the pod count follows the policy.
        packs = cluster.control.policy.pack or packed_gpu(cluster, shape)
        self._per_pod = np.float64(_POD_STEP if packs else -_POD_STEP)  # A plain float is slow on one row.
        self._pods = cluster.usage.requested["pods"]
        self._clock = self._changed.clock
        self._keys: Floats = self._compute(part.rows)
        self._fair_until = 0  # By the clock.

    def keys(self) -> Floats:
        changed, places = self._changed.since(self._clock), self._part.places
        self._clock = self._changed.clock
        if changed is None or len(changed) > len(self._keys) // 4 + 4:
            self._keys = self._compute(self._part.rows)
        elif len(changed) > 4:
            rows = np.array(changed)
            rows = rows[places[rows] >= 0]
            self._keys[places[rows]] = self._compute(rows)
        else:
            for row in changed:
                if (place := places[row]) >= 0:
                    self._keys[place] = self._compute(row)
        return self._keys

    def is_fair_sample(self) -> bool:
        """As of the last `keys`. A change closes one node at most, so they are seldom counted."""
        if self._clock >= self._fair_until:
            self._fair_until = self._clock + int(np.count_nonzero(self._keys > 0)) - FAIR_SAMPLE + 1
        return self._clock < self._fair_until

    def _compute(self, rows: Rows) -> Values:
        key = self._tie_break[rows] + self._pods[rows] * self._per_pod
        for score in self._scores:
            key = key + score(rows)
        return key * self._fit.allows(rows)


class Placer:
    def __init__(self, fits: Fits, partition: Partition | None = None) -> None:
        self.fits = fits
        self._cluster = fits.cluster
        self._partition = partition
        self._rankings: OrderedDict[tuple[str, bool], _Ranking] = OrderedDict()
        self._generation = self._cluster.generation
        self._layout = _Layout(self._cluster, partition)

    def choose(self, pod: Pod, within: Ints | None = None) -> int | None:
        """Return the best row in this partition if that is a fair sample, else in the whole cluster."""
        fit = self.fits.of(pod)
        if fit.local is None or (fit.gates and fit.barred()):
            return None
        layout = self._current_layout()
        if within is None and not fit.preferences:
            own = self._ranking(pod.shape, fit.local, layout.share)
            keys = own.keys()
            if fit.wide:
                keys = keys * passing(fit.wide, layout.share.rows, keys > 0)
            if np.count_nonzero(keys > 0) >= FAIR_SAMPLE if fit.wide else own.is_fair_sample():
                return int(keys.argmax() if layout.share is layout.whole else layout.own_rows[keys.argmax()])

        keys = self._ranking(pod.shape, fit.local, layout.whole).keys()
        if within is None:
            rows = passing(fit.wide, ALL, keys > 0).nonzero()[0]
        else:
            rows = within[passing(fit.wide, within, keys.take(within) > 0)]
        if not len(rows):
            return None
        if not fit.preferences:
            return int(rows[keys.take(rows).argmax()])
        liking = sum((preference(rows) for preference in fit.preferences[1:]), fit.preferences[0](rows))
        totals = keys.take(rows) + liking
        best = totals.argmax()
        if not layout.own[rows[best]]:
            as_good = layout.own.take(rows) & (liking >= liking[best])
            if np.count_nonzero(as_good) >= FAIR_SAMPLE:
                best = (totals * as_good).argmax()
        return int(rows[best])

    def _current_layout(self) -> _Layout:
        if self._generation != self._cluster.generation:
            self._generation = self._cluster.generation
            self._layout = _Layout(self._cluster, self._partition)
            self._rankings.clear()
        return self._layout

    def _ranking(self, shape_id: str, fit: ShapeFit, part: _Part) -> _Ranking:
        key = (shape_id, part is self._layout.whole)
        if ranking := self._rankings.get(key):
            self._rankings.move_to_end(key)
            return ranking
        if len(self._rankings) >= MAX_RANKINGS:
            self._rankings.popitem(last=False)
        ranking = self._rankings[key] = _Ranking(self._cluster, shape_id, fit, self._layout, part)
        return ranking
