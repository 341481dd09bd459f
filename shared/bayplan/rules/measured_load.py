"""Measured load: machines that use less of their cpu and memory win. Unmeasured, requests count."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Rows, Values
from bayplan.cluster.state import Cluster
from bayplan.model.shape import Shape
from bayplan.rules.base import LoadScore, Rule


def _idle(cluster: Cluster, resource: str) -> LoadScore:
    is_measured, measured = cluster.machines.is_measured, cluster.machines.measured[resource]
    offered, requested = cluster.nodes.allocatable.read(resource), cluster.usage.requested[resource]

    def score(rows: Rows) -> Values:
        whole, asked = offered[rows], requested[rows]
        idle = whole - asked - (measured[rows] - asked) * is_measured[rows]
        return np.floor(50 * idle * (idle > 0) / (whole + (whole == 0)))

    return score


def _load_scores(cluster: Cluster, _: Shape) -> Iterator[LoadScore]:
    if cluster.control.policy.load_aware:
        yield from (_idle(cluster, resource) for resource in ("cpu", "memory"))


RULE = Rule(load_scores=_load_scores)
