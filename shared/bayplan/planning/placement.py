"""Placement: the best node for one pod."""

from collections import OrderedDict

import numpy as np

from bayplan.cluster.columns import ALL, Floats, Ints, Mask, Rows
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


class _Layout:
    """A worker's nodes, and the order in which it breaks ties: its own first, one per zone in turn."""

    def __init__(self, cluster: Cluster, partition: Partition | None) -> None:
        nodes = cluster.nodes
        self.own: Mask = nodes.present.copy()
        if partition:
            slots = np.fromiter(map(slot_of, nodes.names), np.int64, nodes.size)
            self.own &= np.array(partition.owns).take(slots)
        self.own_rows: Ints = self.own.nonzero()[0]
        groups = (nodes.label(ZONE).codes * 2 + self.own) * 2 + nodes.present
        by_group = groups.argsort(kind="stable")
        sorted_groups = groups[by_group]
        turn = np.empty(nodes.size, np.int64)
        turn[by_group] = np.arange(nodes.size) - sorted_groups.searchsorted(sorted_groups)
        rank = np.lexsort((groups, turn, ~self.own)).argsort()
        self.tie_break: Floats = 1.5 - _POD_STEP * rank / (nodes.size + 1)


class _Ranking:
    """One shape's keys: 0 where its own checks refuse the node, else its load score plus a tie-break."""

    def __init__(self, cluster: Cluster, shape_id: str, fit: ShapeFit, layout: _Layout) -> None:
        shape = cluster.shapes[shape_id]
        self._changed = cluster.usage.changed
        self._fit = fit
        self._scores = [s for rule in RULES if rule.load_scores for s in rule.load_scores(cluster, shape)]
        self._tie_break = layout.tie_break
        # Scores are whole numbers, so small pods tie for long. Then the pod count follows the policy.
        packs = cluster.control.policy.pack or packed_gpu(cluster, shape)
        self._per_pod = _POD_STEP if packs else -_POD_STEP
        self._pods = cluster.usage.requested["pods"]
        self._keys = np.zeros(cluster.nodes.size)
        self._clock = self._changed.clock
        self._compute(ALL)

    def keys(self) -> Floats:
        changed = self._changed.since(self._clock)
        self._clock = self._changed.clock
        if changed is None or len(changed) > len(self._keys) // 4 + 4:
            self._compute(ALL)
        elif len(changed) > 4:
            self._compute(np.array(changed))
        else:
            for row in changed:
                self._compute(row)
        return self._keys

    def _compute(self, rows: Rows) -> None:
        key = self._tie_break[rows] + self._pods[rows] * self._per_pod
        for score in self._scores:
            key = key + score(rows)
        self._keys[rows] = key * self._fit.allows(rows)


class Placer:
    def __init__(self, fits: Fits, partition: Partition | None = None) -> None:
        self.fits = fits
        self._cluster = fits.cluster
        self._partition = partition
        self._rankings: OrderedDict[str, _Ranking] = OrderedDict()
        self._generation = self._cluster.generation
        self._layout = _Layout(self._cluster, partition)

    def choose(self, pod: Pod, within: Ints | None = None) -> int | None:
        """Return the best row in this partition if that is a fair sample, else in the whole cluster."""
        fit = self.fits.of(pod)
        if fit.local is None or (fit.gates and fit.barred()):
            return None
        keys = self._ranking(pod.shape, fit.local).keys()
        if within is not None:
            rows = within[passing(fit.wide, within, keys.take(within) > 0)]
            if not fit.preferences:
                return int(rows[keys.take(rows).argmax()]) if len(rows) else None
        else:
            if fit.wide:
                keys = keys * passing(fit.wide, ALL, self._cluster.nodes.present)
            if not fit.preferences:
                own_keys = keys.take(self._layout.own_rows)
                if np.count_nonzero(own_keys > 0) >= FAIR_SAMPLE:
                    return int(self._layout.own_rows[own_keys.argmax()])
                return int(keys.argmax()) if keys.any() else None
            rows = (keys > 0).nonzero()[0]

        if not len(rows):
            return None
        liking = sum((preference(rows) for preference in fit.preferences[1:]), fit.preferences[0](rows))
        totals = keys.take(rows) + liking
        best = totals.argmax()
        if not self._layout.own[rows[best]]:
            own = self._layout.own.take(rows)
            best_own = (totals * own).argmax()
            if np.count_nonzero(own) >= FAIR_SAMPLE and liking[best_own] >= liking[best]:
                best = best_own
        return int(rows[best])

    def _ranking(self, shape_id: str, fit: ShapeFit) -> _Ranking:
        if self._generation != self._cluster.generation:
            self._generation = self._cluster.generation
            self._layout = _Layout(self._cluster, self._partition)
            self._rankings.clear()
        if ranking := self._rankings.get(shape_id):
            self._rankings.move_to_end(shape_id)
            return ranking
        if len(self._rankings) >= MAX_RANKINGS:
            self._rankings.popitem(last=False)
        ranking = self._rankings[shape_id] = _Ranking(self._cluster, shape_id, fit, self._layout)
        return ranking
