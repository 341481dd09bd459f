"""Scope: Bayplan places only pods that it understands, on nodes that it is given and can account for."""

from collections.abc import Iterator

from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, RefusedError, Rule, only


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    if shape.unsupported:
        # Not `Unschedulable`: an autoscaler would buy nodes that cannot help.
        raise RefusedError(f"Bayplan cannot evaluate {shape.unsupported}", reason="UnsupportedConstraint")
    if selector := cluster.control.policy.node_selector:
        ours = cluster.memo("scope", lambda: cluster.nodes.selected(selector))
        yield only("node(s) didn't match Bayplan's nodeSelector", ours)
    unreadable = cluster.usage.unreadable
    yield Check("node(s) had a pod that Bayplan cannot read", lambda rows: unreadable[rows] == 0, Change.ROOM)


RULE = Rule(shape_checks=_checks)
