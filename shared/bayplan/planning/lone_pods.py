"""One attempt at a lone pod: find room for it, else make room, else say why not.

The pod's own hold must not be in the state.
"""

from collections import Counter, defaultdict
from collections.abc import Set
from functools import cache, partial
from itertools import chain

import numpy as np

from bayplan.cluster.columns import ALL
from bayplan.cluster.news import Change
from bayplan.model.decisions import Hold, Placement
from bayplan.model.facts import Pod, Wait
from bayplan.planning.allotment import Asking
from bayplan.planning.bounds import Bounds, Relief
from bayplan.planning.fit import Fits
from bayplan.planning.holds import KEPT_WAIT, Decisions, held_for, held_wait, lendable, without
from bayplan.planning.parking import Park
from bayplan.planning.placement import Placer
from bayplan.planning.preemption import Preemptor
from bayplan.planning.slots import is_kept, predecessors, slots_for
from bayplan.planning.turns import held_note, review_turn, turn_watch
from bayplan.planning.units import Unit, lone
from bayplan.planning.victims import Victims


def find_room(placer: Placer, uid: str, pod: Pod, hold: Hold | None) -> Placement | None:
    nodes = placer.fits.cluster.nodes
    if hold and hold.node in nodes.records and placer.fits.of(pod).allows(nodes.rows[hold.node]):
        return Placement(uid, hold.node)
    row = placer.choose(pod)
    return None if row is None else Placement(uid, nodes.names[row])


def claim_slot(fits: Fits, unit: Unit) -> Placement | None:
    """Room that is kept for a successor comes before other reservations."""
    cluster = fits.cluster
    if not (slots := slots_for(cluster, [unit.first])):
        return None
    # There may be thousands, and the first usually does.
    slot, row = next(iter(slots.items()))
    with without(cluster, "holds", [slot]):
        if fits.of(unit.first).allows(row):
            return Placement(unit.key, cluster.nodes.names[row])
    kept = {key: row for key, row in slots.items() if is_kept(cluster, key)}
    first = _room_under(fits, unit, kept, None) if 0 < len(kept) < len(slots) else None
    return first or _room_under(fits, unit, slots, None)


def awaits_slot(fits: Fits, unit: Unit, now: float) -> bool:
    """Whether it fits in a slot once its predecessor has gone, and so needs no other room."""
    slots = slots_for(fits.cluster, [unit.first])
    if not (leaving := predecessors(fits.cluster, slots, now)):
        return False
    for gone in (leaving[:1], leaving):  # There may be thousands.
        with without(fits.cluster, "pods", gone):
            if _room_under(fits, unit, slots, None):
                return True
    return False


def borrow_room(fits: Fits, unit: Unit, now: float, among: Set[int] | None = None) -> Placement | None:
    """Find a node that takes the pod once the holds that do not count against it are set aside."""
    return _room_under(fits, unit, lendable(fits.cluster, unit, now), among)


def _room_under(fits: Fits, unit: Unit, holds: dict[str, int], among: Set[int] | None) -> Placement | None:
    cluster, on_row = fits.cluster, defaultdict[int, list[str]](list)
    for uid, row in holds.items():
        if among is None or row in among:
            on_row[row].append(uid)
    if not on_row or not (copies := Bounds(fits, unit).copies(Relief(held=True))):
        return None
    rows = np.array(sorted(on_row))
    for row in rows[(copies[0][rows] > 0) & fits.of(unit.first).could_allow(rows)].tolist():
        with without(cluster, "holds", on_row[row]):
            if fits.of(unit.first).allows(row):
                return Placement(unit.key, cluster.nodes.names[row])
    if not fits.of(unit.first).barred():
        return None
    with without(cluster, "holds", chain(*on_row.values())):  # They may have its quota, wherever they are.
        rows = np.flatnonzero(fits.of(unit.first).allows(ALL))
    best = rows[np.isin(rows, list(on_row)).argmax()] if len(rows) else None
    return None if best is None else Placement(unit.key, cluster.nodes.names[best])


def review(placer: Placer, unit: Unit, own: dict[str, Hold], now: float, *, is_overtaken: bool) -> Decisions:
    """Return what to hold or release for a pod that neither fits nor preempts.

    If the room held for its gang adds up to enough, that is in pieces too small or in the wrong place.
    """
    cluster, pod = placer.fits.cluster, unit.first
    growth, held = held_for(cluster, cluster.gangs.key_of(pod), "growth"), Counter(pods=1)
    for uid in growth:
        held.update(stand_in.shape.requests if (stand_in := cluster.holds[uid].stand_in) else {})
    if growth and not placer.fits.of(pod).refusal and held >= Counter(cluster.shapes[pod.shape].requests):
        return [("holds", uid, None) for uid in growth]
    return review_turn(placer, [unit], own, now, is_overtaken=is_overtaken)


def make_room(
    placer: Placer, uid: str, preemptor: Preemptor, hold: Hold | None, *, is_overtaken: bool
) -> Placement | None:
    """Return None also if the preemptor's search is unfinished."""
    preemptor.unfinished = False
    unit, now = lone(uid, preemptor.pod), preemptor.now
    if placement := borrow_room(placer.fits, unit, now):
        return placement
    if awaits_slot(placer.fits, unit, now):
        return None
    clearance = preemptor.held_clearance(hold.node) if hold and hold.purpose == "nomination" else None
    if clearance and clearance.needs_only_time:
        return None
    if clearance := clearance or preemptor.search():
        return Placement(uid, preemptor.cluster.nodes.names[clearance.row], "hold")
    own = {uid: hold} if hold else {}
    if not preemptor.unfinished and review(placer, unit, own, now, is_overtaken=is_overtaken):
        return Placement(uid, "", "review")
    return None


def explain(uid: str, preemptor: Preemptor, hold: Hold | None, *, is_overtaken: bool) -> Park:
    fits, pod, now = preemptor.fits, preemptor.pod, preemptor.now
    fit, nodes, unit = fits.of(pod), fits.cluster.nodes, lone(uid, pod)
    wait, cures, tallies, evictable = fit.diagnose()
    local = fit.local if Change.ROOM in cures else None
    held_row = nodes.rows[hold.node] if hold else None
    if hold and hold.purpose == "nomination":
        is_barred = fit.barred() is not None  # Then the pods that it waits for may be anywhere.
        return Park(
            held_wait(hold.node), cures, tallies, set(), local, lambda freed: is_barred or held_row in freed
        )
    slots = slots_for(fits.cluster, [pod])
    if awaits_slot(fits, unit, now):
        return Park(KEPT_WAIT, set(), [], set(), None, lambda _: True)
    if wait.reason == "Unschedulable" and nodes.records:
        note = held_note(fits, unit, {uid: hold} if hold else {})
        wait = Wait(wait.reason, f"{wait.message} preemption: {preemptor.excuse(evictable)}{note}")
    for check in fit.failing() if preemptor.has_prospects and not fit.barred() else ():
        cures.add(check.cure)  # Eviction could remove the check that hides this one.
        tallies += check.tallies
    blocking = preemptor.victims.blocking

    was_barred, entitled = fit.barred() is not None, preemptor.victims.entitled

    is_relievable = was_barred and preemptor.has_prospects and preemptor.quota_relief() is not None

    def makes_room(freed: Set[int]) -> bool:
        if slots_for(fits.cluster, [pod]).keys() != slots.keys() or (slots and claim_slot(fits, unit)):
            return True
        if was_barred and not (is_relievable and fit.barred()):
            return not fit.barred() or bool(Victims(fits, pod).entitled - entitled)
        if held_row in freed or borrow_room(fits, unit, now, freed):
            return True
        again = Preemptor(fits, pod, now)
        if again.victims.entitled - entitled:
            return True
        found = again.has_prospects and again.search(np.array(list(freed)))
        return bool(found or again.unfinished or not again.victims.blocking <= blocking)

    park = Park(wait, cures, tallies, blocking, local, makes_room)
    if fit.gates and wait.reason == "Unschedulable" and not hold:
        park.asking = Asking(fits.cluster.queues.of(pod), fits.cluster.shapes[pod.shape].requests)
    bounds = cache(partial(Bounds, fits, unit))
    park.alarm, park.wants_turn = turn_watch(fits.cluster, unit, bounds, now, is_overtaken=is_overtaken)
    return park
