"""Recheck: the only way a planned pod claims room on a node.

Invariant: a pod is assumed on at most one node, and only where every rule allows it in the binder's state.
A plan is accepted up to its first refusal, since what follows was planned on top of it and is younger.

Not promised: that the pod binds, or that the node stays within capacity if it shrinks or another
scheduler uses it.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from bayplan.model.decisions import Assumption, Placement
from bayplan.planning.fit import Fits

# Puts a decision into the cluster state at once: table, key, record.
Decide = Callable[[str, str, object], None]


class Outcome(NamedTuple):
    accepted: list[str]
    refusal: str = ""


def recheck(fits: Fits, placements: Iterable[Placement], decide: Decide) -> Outcome:
    cluster = fits.cluster
    accepted: list[str] = []
    for placement in placements:
        if (pod := cluster.plannable(placement.uid)) is None:
            continue
        if placement.node not in cluster.nodes.records:
            return Outcome(accepted, f"{pod.full_name}: node {placement.node} is gone")
        if objection := fits.of(pod).objection(cluster.nodes.rows[placement.node]):
            return Outcome(accepted, f"{pod.full_name} on {placement.node}: {objection}")
        decide("assumed", placement.uid, Assumption(placement.node))
        accepted.append(placement.uid)
    return Outcome(accepted)
