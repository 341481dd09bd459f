"""Image locality: nodes that hold the pod's images win, the more so the larger and more common these are."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.shape import Shape
from bayplan.rules.base import Preference, Rule

_LEAST = 23 * 2**20
_MOST_PER_CONTAINER = 1000 * 2**20


def _preferences(cluster: Cluster, _: Pod, shape: Shape) -> Iterator[Preference]:
    nodes = cluster.nodes
    if not (found := [held for image in shape.images if (held := cluster.images.find(image, nodes))]):
        return
    total = np.zeros(nodes.size)
    for rows, size in found:
        # Scaling by reach keeps the one node that has a rare image from drawing all its pods.
        total[rows] += int(size * (len(rows) / max(len(nodes.records), 1)))
    most = _MOST_PER_CONTAINER * len(shape.images)
    points = np.floor(100 * (total.clip(_LEAST, most) - _LEAST) / (most - _LEAST))
    if points.any():
        yield points.take


RULE = Rule(preferences=_preferences)
