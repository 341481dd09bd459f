"""The kind of cause for which the planner leaves a pod waiting."""

from bayplan.cluster.columns import ALL
from bayplan.cluster.news import Change
from bayplan.insight.answers import Cause
from bayplan.insight.misfits import Misfit, misfit_of
from bayplan.insight.simulation import Simulation
from bayplan.planning.bounds import NO_RELIEF, Bounds, Relief
from bayplan.planning.holds import own_holds
from bayplan.planning.units import units_of

SUMMARIES: dict[Cause, str] = {
    "capacity": "The nodes that it may use have too little free room.",
    "size": "It asks for more than any node that it may use has in all.",
    "fragmentation": "There is enough free room in all, but in pieces that are too small or too far apart.",
    "constraints": "A constraint rules out every node that has room, or every node.",
    "quota": "Its queue is at a limit.",
    "queue": "Its queue is missing or invalid, or does not admit it.",
    "members": "Its gang has too few members that can be placed.",
    "group": "Its group is missing or invalid.",
    "hold": "The room that it needs is held for other work.",
    "turn": "There is room now, but work that is ahead of it takes that.",
    "leaving": "Room is held for it, and it waits for the pods there to end.",
    "gated": "It has scheduling gates.",
    "error": "The API server refused a write for it. It is tried again within seconds.",
    "scheduler": "It names a scheduler that Bayplan does not answer to.",
    "unsupported": "It has a constraint that Bayplan cannot evaluate.",
}
_BY_REASON: dict[str, Cause] = {
    "OverQuota": "quota",
    "WaitingForQueue": "queue",
    "InvalidQueue": "queue",
    "NotAllowedInQueue": "queue",
    "WaitingForMembers": "members",
    "WaitingForGroup": "group",
    "InvalidGroup": "group",
    "WaitingForRoom": "leaving",
    "UnsupportedConstraint": "unsupported",
}


def cause_of(simulation: Simulation, uid: str) -> Cause:
    """Unless the simulation is at rest, this may rest on the reason that the pod shows."""
    cluster, fits = simulation.cluster, simulation.fits
    pod, wait = cluster.pods[uid], simulation.wait_of(uid)
    if pod.gated or not cluster.is_ours(pod):
        return "gated" if pod.gated else "scheduler"
    if (wait := wait or pod.shown) and wait.reason in _BY_REASON:
        return _BY_REASON[wait.reason]
    if not (units := units_of(fits, uid)) or not cluster.nodes.records:
        return "capacity" if units else "members"
    if own_holds(cluster, units[0]):
        return "leaving"
    bounds = Bounds(fits, units[0])
    has_room, usable = bounds.might_fit(), bounds.usable()
    if not has_room and bounds.might_fit(Relief(held=True)):
        return "hold"
    is_scattered = all(
        NO_RELIEF.free(cluster, name)[usable].clip(0).sum(dtype=float) >= amount
        for name, amount in bounds.totals().items()
    )
    with misfit_of(fits, uid, simulation.now) as misfit:
        if not usable.any() or (misfit.fit.local and not misfit.fit.local.possible.any()):
            return "size" if _is_only_too_large(misfit) else "constraints"
        if (misfit.is_kept_off(usable) or _has_room_somewhere(misfit)) and (has_room or not units[0].gang):
            return "constraints"
    return "fragmentation" if is_scattered else "capacity"


def _is_only_too_large(misfit: Misfit) -> bool:
    allowed = misfit.cluster.nodes.present & (misfit.fit.local is not None)
    for check in misfit.fit.checks:
        if check.cure == Change.NODES:
            allowed &= check.passes(ALL)
    return bool(allowed.any())


def _has_room_somewhere(misfit: Misfit) -> bool:
    if not misfit.fit.local:
        return True
    roomy = misfit.fit.local.possible.copy()
    for name, free in misfit.free.items():
        roomy &= free >= misfit.requests[name]
    return bool(roomy.any())
