"""Cordon: an unschedulable node takes only pods that tolerate being there."""

from collections.abc import Iterator

from bayplan.cluster.state import Cluster
from bayplan.model.shape import Shape, Taint
from bayplan.rules.base import Check, Rule, only

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    cordoned = cluster.nodes.cordoned
    if cluster.memo("any cordoned", cordoned.any) and not any(t.covers(_CORDON) for t in shape.tolerations):
        yield only("node(s) were unschedulable", cluster.memo("uncordoned", lambda: ~cordoned))


RULE = Rule(shape_checks=_checks)
