"""Starts: a unit takes its nodes, all of them or none, and gives up whatever was held for it."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Assumption, Decide, StandIn
from bayplan.planning.fit import Fits
from bayplan.planning.holds import (
    Decisions,
    Seating,
    displaced_turns,
    hold_for,
    lendable,
    own_holds,
    sit_all,
    without,
)
from bayplan.planning.slots import Slots, slots_for, use_slots
from bayplan.planning.stand_ins import with_requests
from bayplan.planning.units import Unit


def start(fits: Fits, unit: Unit, nodes: Mapping[str, str], now: float, decide: Decide) -> str:
    """Return the first objection, or "" once the unit is assumed on these nodes."""
    cluster = fits.cluster
    own = own_holds(cluster, unit)
    decisions: Decisions = [("holds", uid, None) for uid in own]
    objection, seating = _rehearse(fits, unit, nodes, list(own))
    if objection and (lent := lendable(cluster, unit, now)):
        rows = {cluster.nodes.rows.get(node) for node in nodes.values()}
        # A hold elsewhere matters only through affinity or spread, and there may be thousands.
        for lifted in ([uid for uid, row in lent.items() if row in rows], list(lent)):
            objection, seating = _rehearse(fits, unit, nodes, [*own, *lifted])
            if not objection:
                break
        decisions += displaced_turns(cluster, unit, seating)
    if objection:
        return objection
    for decision in decisions:
        decide(*decision)
    until = int(now) + cluster.control.policy.max_hold
    slots = slots_for(cluster, unit.members.values())
    for uid in unit.members:
        assume(cluster, uid, seating[uid], decide, slots)
    for uid in unit.stand_ins:
        decide("holds", uid, hold_for(unit, uid, seating[uid], purpose="growth", until=until))
        if slots:
            use_slots(cluster, uid, slots, decide)
    if unit.key in cluster.turns:
        decide("turns", unit.key, None)
    return ""


def _rehearse(fits: Fits, unit: Unit, nodes: Mapping[str, str], lifted: list[str]) -> tuple[str, Seating]:
    seating: Seating = {}
    with without(fits.cluster, "holds", lifted):
        if not (objection := sit_all(fits, unit, nodes, seating)) and unit.gang and unit.gang.is_short:
            objection = "its gang needs more members"
    return objection, seating


def assume(
    cluster: Cluster, uid: str, assumption: Assumption, decide: Decide, slots: Slots | None = None
) -> None:
    """`slots` are those of its whole unit."""
    if uid in cluster.holds:
        decide("holds", uid, None)
    if uid in cluster.turns:
        decide("turns", uid, None)
    decide("assumed", uid, assumption)
    if cluster.held and (member := cluster.gangs.members.get(uid)) and member.gang in cluster.held:
        _draw_on_growth(cluster, member.gang, uid, decide)
    if slots or (cluster.bookings and cluster.booking_index.audiences(cluster.pods[uid])):
        use_slots(cluster, uid, slots or slots_for(cluster, [cluster.pods[uid]]), decide)


def _draw_on_growth(cluster: Cluster, gang: str, uid: str, decide: Decide) -> None:
    """What a member takes is held for its gang no longer: first on its own node, then anywhere."""
    row, held = cluster.gangs.members[uid].row, cluster.held[gang]
    owed = Counter(cluster.shapes[cluster.pods[uid].shape].requests)
    owed.pop("pods", None)
    for key in sorted(held, key=lambda key: held[key] != row):
        hold = cluster.holds[key]
        if hold.purpose == "growth" and hold.stand_in:
            requests = Counter(hold.stand_in.shape.requests)
            left, owed = requests - owed, owed - requests
            if left != requests:
                smaller = StandIn(hold.stand_in.pod, with_requests(hold.stand_in.shape, left))
                decide("holds", key, replace(hold, stand_in=smaller) if left else None)
            if not owed:
                return
