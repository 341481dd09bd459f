"""Upkeep: the binder ends the holds and turns that time or the facts have overtaken."""

from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Decide
from bayplan.model.facts import Pod
from bayplan.planning.bounds import Bounds
from bayplan.planning.clearance import Clearer
from bayplan.planning.fit import Fits
from bayplan.planning.holds import held_for, hold_for
from bayplan.planning.placement import Placer
from bayplan.planning.search import Search
from bayplan.planning.stand_ins import stand_ins_for
from bayplan.planning.turns import expected_start
from bayplan.planning.units import Unit


def keep_up(cluster: Cluster, now: float, decide: Decide) -> None:
    # The bookkeeper ends those of reservations.
    held = [uid for uid, hold in cluster.holds.items() if hold.purpose != "reservation"]
    for uid in [uid for uid in held if _is_over(cluster, uid, now)]:
        decide("holds", uid, None)
    for key, turn in list(cluster.turns.items()):
        if now >= turn.rests_until or not _waits(cluster, key):
            decide("turns", key, None)
        elif turn.starts and held_for(cluster, key, "turn"):
            # Pods often end before their deadlines. Backfill must not keep the claimant waiting then.
            starts, _ = expected_start(cluster, key, now)
            if starts < turn.starts:
                decide("turns", key, replace(turn, starts=starts))


def _waits(cluster: Cluster, unit: str) -> bool:
    gang = cluster.gangs.get(unit)
    return bool(gang.waiting and gang.is_short) if gang else cluster.unplaced(unit) is not None


def _is_over(cluster: Cluster, uid: str, now: float) -> bool:
    hold = cluster.holds[uid]
    if hold.purpose == "growth":
        gang = cluster.gangs.get(hold.unit)
        return now >= hold.until or not (gang and gang.placed and gang.group and gang.group.resources)
    if hold.purpose == "turn":
        turn = cluster.turns.get(hold.unit)
        if not (turn and now < turn.until and _waits(cluster, hold.unit) and cluster.control.policy.max_hold):
            return True
    # No worker looks after a pod whose scheduler name has left the config.
    return not (_waits(cluster, hold.unit) if hold.stand_in else cluster.unplaced(uid))


def nominated_numa(fits: Fits, pod: Pod, now: float) -> tuple[int, ...]:
    """A nomination names only the node, so choose again which of its NUMA nodes are held."""
    if not fits.cluster.shapes[pod.shape].numa:
        return ()
    if (fit := fits.of(pod)).allows(row := fits.cluster.nodes.rows[pod.nominated]):
        return fit.assumption(row).numa
    clearance = Clearer(fits, pod, now).clear(row)
    return clearance.taken.numa if clearance else ()


def rebuild_growth(fits: Fits, now: float, decide: Decide) -> None:
    """Without the last binder's records, hold what running gangs still lack, as far as there is room."""
    cluster, placer = fits.cluster, Placer(fits)
    for gang in list(cluster.gangs.values()):
        if not (gang.placed and gang.group and gang.group.resources):
            continue
        members = {uid: cluster.pods[uid] for uid in gang.placed}
        until = min(pod.started or int(now) for pod in members.values()) + cluster.control.policy.max_hold
        if now < until and all(map(cluster.is_ours, members.values())) and not gang.succeeded:
            unit = Unit(gang.key, members, stand_ins_for(fits, gang, members), gang)
            search = Search(placer, unit, Bounds(fits, unit))
            with cluster.trial():
                search.first_misfit(list(unit.stand_ins), None)
            for uid, taken in search.seating.items():
                decide("holds", uid, hold_for(unit, uid, taken, "growth", until))
