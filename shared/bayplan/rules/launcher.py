"""Launchers: a pod needs a machine that has what starts it, a kubelet or a node manager."""

from collections.abc import Iterator

from bayplan.cluster.columns import Mask
from bayplan.cluster.state import Cluster
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, Rule, only


def able(cluster: Cluster, shape: Shape) -> Mask | None:
    """Return the machines that have the pod's launcher, or None if that is all of them."""
    if shape.node_manager:
        return cluster.machines.has_manager
    return cluster.machines.has_kubelet if cluster.machines.managed_nodes else None


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    if (allowed := able(cluster, shape)) is not None:
        yield only(f"node(s) had no {'node manager' if shape.node_manager else 'kubelet'}", allowed)


RULE = Rule(shape_checks=_checks)
