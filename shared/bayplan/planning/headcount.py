"""Headcounts: how many nodes would take a pod, which decides whose it is and how far it may be passed.

A count is exact only while it is small. It serves one walk, in which room only shrinks.
"""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
from msgspec.structs import replace

from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits, ShapeFit, fit_key
from bayplan.planning.placement import FAIR_SAMPLE

MAX_AHEAD = 2048  # How far down the queue all workers together place at once.
PLENTY = MAX_AHEAD + FAIR_SAMPLE
_FIRST_ROWS, _LATER_ROWS = slice(2 * MAX_AHEAD), slice(2 * MAX_AHEAD, None)
_MAX_SIZES = 16


class Headcounts:
    def __init__(self, fits: Fits) -> None:
        self._fits = fits
        self._by_shape: dict[ShapeFit, int] = {}
        self._plentiful = defaultdict[Hashable, list[dict[str, int]]](list)  # Requests, by all other traits.

    def of(self, pod: Pod, ahead: int, *, has_hold: bool) -> int:
        """A pod has plenty of nodes if a larger one of its kind has, so its rules need not be prepared."""
        cluster = self._fits.cluster
        shape = cluster.shapes[pod.shape]
        if has_hold or shape.numa or cluster.nodes.size <= PLENTY:
            return self._count(pod, ahead, has_hold)
        sizeless = replace(shape, requests=tuple(shape.requests), scored=(), images=())
        sizes = self._plentiful[sizeless, fit_key(cluster, pod)[1:]]
        for larger in sizes:
            if all(map(int.__le__, shape.requests.values(), larger.values(), strict=True)):
                return PLENTY
        nodes = self._count(pod, ahead, has_hold)
        if nodes >= PLENTY and not (fit := self._fits.of(pod)).gates and not fit.wide:
            sizes[:] = [shape.requests, *sizes[:_MAX_SIZES]]
        return nodes

    def _count(self, pod: Pod, ahead: int, has_hold: bool) -> int:
        """Many queues' twins may have one shape, which is then counted once."""
        fit = self._fits.of(pod)
        shared = None if fit.wide or has_hold or fit.barred() else fit.local
        if shared and (nodes := self._by_shape.get(shared, 0)) > ahead + FAIR_SAMPLE:
            return nodes
        nodes = int(np.count_nonzero(fit.allows(_FIRST_ROWS)))
        if nodes < PLENTY and self._fits.cluster.nodes.size > _FIRST_ROWS.stop:
            nodes += int(np.count_nonzero(fit.allows(_LATER_ROWS)))
        if shared:
            self._by_shape[shared] = nodes
        return nodes
