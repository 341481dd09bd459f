"""Recheck: the only way a planned unit claims room.

Invariant: a pod is assumed on at most one node, and only where every rule allows it in the binder's state.
A gang below its minimum gets all the members that it lacks, or none.
A plan is accepted up to its first refusal, since what follows was planned on top of it and is younger.

Not promised: that the pod binds, or that the node stays within capacity if it shrinks or another
scheduler uses it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import astuple

from bayplan.cluster.columns import ALL
from bayplan.cluster.gang import Gang
from bayplan.model.decisions import Decide, Hold, Placement
from bayplan.model.facts import Pod
from bayplan.planning.clearance import Clearer
from bayplan.planning.fit import Fits
from bayplan.planning.gangs import GangAttempt
from bayplan.planning.holds import Decisions, nomination, without_hold
from bayplan.planning.lone_pods import awaits_slot, borrow_room, review
from bayplan.planning.placement import Placer
from bayplan.planning.starts import assume, start
from bayplan.planning.units import gang_unit, lone

_NEEDLESS = "it fits without eviction"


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
    if (gang := fits.cluster.gangs.of(pod)) and gang.is_short:
        return _commit_gang(fits, gang, placement, now, decide)
    if placement.others:
        return "its gang has started"
    if placement.action != "review" and placement.node not in fits.cluster.nodes.records:
        return "the node is gone"
    if placement.action == "bind":
        return _assume(fits, pod, placement, now, decide)
    return _change_hold(fits, pod, placement, now, decide)


def _assume(fits: Fits, pod: Pod, placement: Placement, now: float, decide: Decide) -> str:
    cluster, uid = fits.cluster, placement.uid
    row = cluster.nodes.rows[placement.node]
    with without_hold(cluster, uid):
        fit = fits.of(pod)
        assumption = None if fit.objection(row) else fit.assumption(row)
    if assumption is None:  # It may still borrow held room.
        return start(fits, lone(uid, pod), {uid: placement.node}, now, decide)
    assume(cluster, uid, assumption, decide)
    return ""


def _change_hold(fits: Fits, pod: Pod, placement: Placement, now: float, decide: Decide) -> str:
    """The victims are chosen here, from the state of this moment. A plan names only the node."""
    cluster, uid = fits.cluster, placement.uid
    own, nominated = {uid: cluster.holds[uid]} if uid in cluster.holds else {}, nomination(cluster, uid)
    clearance = None
    with without_hold(cluster, uid):
        clearer = Clearer(fits, pod, now)
        if fits.of(pod).allows(ALL).any() or borrow_room(fits, lone(uid, pod), now):
            return _NEEDLESS
        if awaits_slot(fits, lone(uid, pod), now):
            return "room is kept for it"
        if nominated and (held := clearer.held_clearance(nominated.node)) and held.needs_only_time:
            return f"room is being made on {nominated.node}"
        if placement.action == "review":
            decisions = review(Placer(fits), lone(uid, pod), own, now, is_overtaken=True)
        elif clearance := clearer.clear(cluster.nodes.rows[placement.node]):
            decisions = clearance.removals(cluster, uid)
            decisions += [] if clearance.ready else [("holds", uid, Hold(*astuple(clearance.taken)))]
        else:
            return "no eviction that is allowed makes room"
    objection = _carry_out(decisions, decide)
    if clearance and clearance.ready:
        assume(cluster, uid, clearance.taken, decide)
        return ""
    return objection


def _commit_gang(fits: Fits, gang: Gang, placement: Placement, now: float, decide: Decide) -> str:
    cluster = fits.cluster
    if placement.action == "bind":
        nodes = {placement.uid: placement.node, **dict(placement.others)}
        members = {uid: pod for uid in nodes if uid in gang.waiting and (pod := cluster.plannable(uid))}
        return start(fits, gang_unit(fits, gang, members), nodes, now, decide)
    attempt = GangAttempt(Placer(fits), gang, now)
    with cluster.trial():
        if attempt.start():
            return _NEEDLESS
    return _carry_out(attempt.remedy(is_overtaken=True), decide)


def _carry_out(decisions: Decisions, decide: Decide) -> str:
    for decision in decisions:
        decide(*decision)
    return "" if decisions else "there is nothing to hold or release"
