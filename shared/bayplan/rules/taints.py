"""Taints: hard ones need a toleration, and soft ones count against a node."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.columns import Categories, Floats, Ints, Mask
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.shape import Shape, Taint
from bayplan.rules.base import Check, Preference, Rule

WEIGHT = 3
_HARD = ("NoSchedule", "NoExecute")


def facing(cluster: Cluster, shape: Shape) -> Categories[tuple[Taint, ...]]:
    """Return the taints that apply to a pod: those of its launcher."""
    return cluster.machines.manager_taints if shape.node_manager else cluster.nodes.taints


def tolerated(cluster: Cluster, shape: Shape) -> Mask | None:
    """Return the nodes whose hard taints are all tolerated, or None if that is all of them."""

    def build() -> Mask | None:
        counts = _untolerated(cluster, shape, _HARD)
        return None if counts is None else counts == 0

    return cluster.memo(("hard taints", shape.node_manager, shape.tolerations), build)


def untolerated_of(taints: tuple[Taint, ...], shape: Shape, effects: tuple[str, ...] = _HARD) -> list[Taint]:
    return [
        t for t in taints if t.effect in effects and not any(each.covers(t) for each in shape.tolerations)
    ]


def _untolerated(cluster: Cluster, shape: Shape, effects: tuple[str, ...]) -> Ints | None:
    counts = facing(cluster, shape).map(lambda taints: len(untolerated_of(taints or (), shape, effects)))
    return counts if counts.any() else None


def _checks(cluster: Cluster, shape: Shape) -> Iterator[Check]:
    def detail(row: int) -> str:
        column = facing(cluster, shape)
        taints = column.values[column.codes[row]] or ()
        return f"has the taint {', '.join(map(str, untolerated_of(taints, shape)))}"

    if (allowed := tolerated(cluster, shape)) is not None:
        yield Check("node(s) had untolerated taint(s)", allowed.__getitem__, detail=detail)


def _preferences(cluster: Cluster, _: Pod, shape: Shape) -> Iterator[Preference]:
    key = ("soft taints", shape.node_manager, shape.tolerations)
    counts = cluster.memo(key, lambda: _untolerated(cluster, shape, ("PreferNoSchedule",)))
    if counts is None:
        return

    def score(rows: Ints) -> Floats:
        raw = counts.take(rows)
        points: Floats = WEIGHT * (100 - np.floor(100 * raw / raw.max(initial=1)))
        return points

    yield score


RULE = Rule(shape_checks=_checks, preferences=_preferences)
