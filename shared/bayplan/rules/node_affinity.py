"""Node selector and node affinity, required and preferred."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Floats, Ints, Mask
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.selectors import NodeTerm
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, Preference, RefusedError, Rule, only

WEIGHT = 2


def nodes_matching(cluster: Cluster, terms: tuple[NodeTerm, ...] | None) -> Mask:
    """For the node selector of a volume, a device or a group. Without one, all nodes match."""
    if terms is None:
        return cluster.nodes.present
    return cluster.memo(("terms", terms), lambda: cluster.nodes.matching_any(terms))


def selected(cluster: Cluster, shape: Shape) -> Mask | None:
    """Return the nodes that the pod may use, or None if it does not choose."""
    if not shape.node_selector and shape.node_terms is None:
        return None

    def build() -> Mask:
        mask = cluster.nodes.selected(shape.node_selector)
        return mask if shape.node_terms is None else mask & cluster.nodes.matching_any(shape.node_terms)

    return cluster.memo(("node affinity", shape.node_selector, shape.node_terms), build)


def _pinning(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    """When every term names its node, kube-scheduler gives all other nodes this one reason."""
    pinned: set[str] = set()
    for term in shape.node_terms or ():
        if not (named := [set(each.values) for each in term.names if each.operator == "In"]):
            return
        pinned |= set.intersection(*named)
    if pinned:
        yield only("node(s) didn't satisfy plugin(s) [NodeAffinity]", cluster.nodes.named(pinned))
    elif shape.node_terms:
        raise RefusedError("pod affinity terms conflict")


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    if (allowed := selected(cluster, shape)) is not None:
        yield only("node(s) didn't match Pod's node affinity/selector", allowed)


def _preferences(cluster: Cluster, _: Pod, shape: Shape) -> Iterator[Preference]:
    if not shape.node_preferences:
        return

    def build() -> Ints:
        total = np.zeros(cluster.nodes.size, np.int64)
        for weight, term in shape.node_preferences:
            total += weight * cluster.nodes.matching_any((term,))
        return total

    weights = cluster.memo(("node preferences", shape.node_preferences), build)

    def score(rows: Ints) -> Floats:
        raw = weights.take(rows)
        points: Floats = WEIGHT * np.floor(100 * raw / raw.max(initial=1))
        return points

    yield score


PINNING_RULE = Rule(shape_checks=_pinning)
RULE = Rule(shape_checks=_checks, preferences=_preferences)
