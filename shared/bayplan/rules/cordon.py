"""Cordon: an unschedulable node takes only pods that tolerate being there."""

from collections.abc import Iterator

from bayplan.cluster.state import Cluster
from bayplan.model.shape import Shape, Taint
from bayplan.rules.base import Check, Rule

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    cordoned = cluster.nodes.cordoned
    if cluster.memo("any cordoned", cordoned.any) and not any(t.covers(_CORDON) for t in shape.tolerations):
        allowed = cluster.memo("uncordoned", lambda: ~cordoned)
        yield Check("node(s) were unschedulable", allowed.__getitem__, detail=lambda _: "is cordoned")


RULE = Rule(shape_checks=_checks)
