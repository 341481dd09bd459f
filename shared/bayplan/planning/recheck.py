"""Recheck: the only way a planned pod claims room on a node.

Invariant: a pod is assumed on at most one node, and only where every rule allows it in the binder's state.
A plan is accepted up to its first refusal, since what follows was planned on top of it and is younger.

Not promised: that the pod binds, or that the node stays within capacity if it shrinks or another
scheduler uses it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from bayplan.cluster.columns import ALL
from bayplan.model.decisions import Placement
from bayplan.model.facts import Pod
from bayplan.planning.clearance import Clearer
from bayplan.planning.fit import Fits
from bayplan.planning.holds import Decide, assume, held_clearance, needs_only_time, take_room, without_hold


class Outcome(NamedTuple):
    accepted: list[Placement]
    refusal: str = ""


def recheck(fits: Fits, placements: Iterable[Placement], now: float, decide: Decide) -> Outcome:
    accepted: list[Placement] = []
    for placement in placements:
        if pod := fits.cluster.plannable(placement.uid):
            if objection := commit(fits, pod, placement, now, decide):
                return Outcome(accepted, f"{pod.full_name} on {placement.node}: {objection}")
            accepted.append(placement)
    return Outcome(accepted)


def commit(fits: Fits, pod: Pod, placement: Placement, now: float, decide: Decide) -> str:
    """Make the decisions that a placement asks for, or none and return why not."""
    if placement.action != "release" and placement.node not in fits.cluster.nodes.records:
        return "the node is gone"
    if placement.action == "bind":
        return _assume(fits, pod, placement, decide)
    return _change_hold(fits, pod, placement, now, decide)


def _assume(fits: Fits, pod: Pod, placement: Placement, decide: Decide) -> str:
    cluster, uid = fits.cluster, placement.uid
    row = cluster.nodes.rows[placement.node]
    with without_hold(cluster, uid):
        fit = fits.of(pod)
        if objection := fit.objection(row):
            return objection
        assumption = fit.assumption(row)
    assume(cluster, uid, assumption, decide)
    return ""


def _change_hold(fits: Fits, pod: Pod, placement: Placement, now: float, decide: Decide) -> str:
    """The victims are chosen here, from the state of this moment. A plan names only the node."""
    cluster, uid = fits.cluster, placement.uid
    hold, clearer, clearance = cluster.holds.get(uid), Clearer(fits, pod, now), None
    with without_hold(cluster, uid):
        if fits.of(pod).allows(ALL).any():
            return "it fits without eviction"
        if hold and needs_only_time(held_clearance(clearer, hold)):
            return f"room is being made on {hold.node}"
        if placement.action == "hold" and not (
            clearance := clearer.clear(cluster.nodes.rows[placement.node])
        ):
            return "no eviction that is allowed makes room"
    if clearance:
        take_room(cluster, uid, clearance, decide)
    else:
        decide("holds", uid, None)
    return ""
