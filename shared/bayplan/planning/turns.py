"""Turns: a unit that has waited too long is held the nodes that will free soonest.

It counts only on pods that will end, and holds only its minimum. Among units that could use the same nodes,
one has a turn at a time. A turn that lapses is followed by a rest as long, in which others use the room.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from bayplan.cluster.columns import ALL
from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Hold, Turn
from bayplan.model.facts import Pod
from bayplan.planning.bounds import Bounds, Freed, Relief
from bayplan.planning.fit import Fits, fit_key
from bayplan.planning.holds import Decisions, Seating, held_for, hold_for, outranked_turns, replacing, without
from bayplan.planning.parking import WantsTurn
from bayplan.planning.placement import Placer
from bayplan.planning.search import Search, seating_once_gone
from bayplan.planning.units import Unit
from bayplan.planning.victims import PATIENCE_SECONDS, is_due_to_go

FIRST_TURN_SECONDS = 3600  # Later ones last as long as the unit has waited, up to the policy's limit.
_MIN_REST_SECONDS = 10
_MAX_AWAITED = 8000  # Pods, on top of 16 for each member.
UNKNOWN = 2**62
_ONCE_ALL_HAVE_ENDED = Relief(held=True, ending=True)


class _Ender(NamedTuple):
    ends: int
    crowd: int  # Where ends are unknown, the nodes with the fewest pods to wait for come first.
    row: int
    uid: str


def ends_at(pod: Pod, now: float) -> int | None:
    """Return the Unix time by which a placed pod is gone: UNKNOWN if it will end some time, else None."""
    ends = pod.deleted or (pod.lifetime and (pod.started or int(now)) + pod.lifetime)
    if ends:
        return ends if is_due_to_go(ends, now) else None
    return UNKNOWN if pod.mortal else None


def _gang_key(cluster: Cluster, unit: str) -> str:
    member = cluster.gangs.members.get(unit)
    return member.gang if member else unit


def _is_ender(cluster: Cluster, uid: str, spared_gang: str, now: float) -> bool:
    """A gang cannot wait for its own members to end, nor anyone for a pod whose fellows it keeps out."""
    pod = cluster.pods.get(uid)
    if not (pod and (pod.node or uid in cluster.assumed) and ends_at(pod, now)):
        return False
    if pod.deleted or not (gang := cluster.gangs.of(pod)):
        return True
    needs_others = gang.waiting and (gang.is_short or (pod.owner, pod.shape) not in gang.waiting_kinds)
    return gang.key != spared_gang and bool(pod.lifetime or not needs_others)


def enders_on(cluster: Cluster, rows: Iterable[int], spared_gang: str, now: float) -> list[_Ender]:
    """Return the pods that will end, soonest first."""
    residents = cluster.usage.residents
    return sorted(
        _Ender(ends_at(cluster.pods[uid], now) or 0, len(residents[row]), row, uid)
        for row in rows
        for uid in residents[row]
        if _is_ender(cluster, uid, spared_gang, now)
    )


def timeout_at(unit: Unit) -> float:
    group = unit.gang.group if unit.gang else None
    return unit.since + group.timeout if group and group.timeout and not unit.rank[1] else float("inf")


def _due_at(cluster: Cluster, unit: Unit, now: float, is_overtaken: bool) -> float:
    """Return the time from which the unit may have a turn.

    It need not wait for that if it is partly bound, or if work of lower priority would overtake it.
    """
    policy, turn = cluster.control.policy, cluster.turns.get(unit.key)
    if not policy.max_hold:
        return math.inf
    if turn and now >= turn.until:
        return turn.rests_until
    return 0 if turn or is_overtaken or unit.rank[1] else unit.since + policy.hold_after


def _is_open(cluster: Cluster, unit: Unit, bounds: Bounds) -> bool:
    """Whether a turn might help, and no unit of at least this rank has one on nodes that it could use."""
    if not cluster.usage.ending.read("pods").any():
        return False
    rivals = (cluster.turns.keys() & cluster.held.keys()) - {unit.key, *outranked_turns(cluster, unit)}
    if any(bounds.usable()[list(cluster.held[key].values())].any() for key in rivals):
        return False
    return bounds.might_fit(_ONCE_ALL_HAVE_ENDED)


def review_turn(
    placer: Placer, units: list[Unit], own: dict[str, Hold], now: float, *, is_overtaken: bool
) -> Decisions:
    """Return what gives one of a unit's line-ups a turn, or else releases its holds. A sound turn is kept."""
    cluster = placer.fits.cluster
    due = [unit for unit in units if now >= _due_at(cluster, unit, now, is_overtaken)]
    bounded = [(unit, Bounds(placer.fits, unit)) for unit in due]
    for unit, bounds in bounded if any(hold.purpose == "turn" for hold in own.values()) else ():
        ends = partial(_is_ender, cluster, spared_gang=_gang_key(cluster, unit.key), now=now)
        if seating_once_gone(Search(placer, unit, bounds), own, ends, now):
            return []
    for unit, bounds in bounded:
        if _is_open(cluster, unit, bounds) and (decisions := _plan_turn(placer, unit, bounds, own, now)):
            changes = replacing(own, decisions)
            return changes if len(changes) > 1 or unit.key not in cluster.turns else []
    return replacing(own, [])


def turn_watch(
    cluster: Cluster, unit: Unit, bounds: Callable[[], Bounds], now: float, *, is_overtaken: bool
) -> tuple[float, WantsTurn | None]:
    """For a unit that is about to be parked: when to wake it, and how to tell that it could have a turn."""
    due_at = _due_at(cluster, unit, now, is_overtaken)

    def wants_turn(later: float, is_overtaken: bool) -> bool:
        return later >= _due_at(cluster, unit, later, is_overtaken) and _is_open(cluster, unit, bounds())

    if wants_turn(now, is_overtaken):
        return math.inf, None  # It has its turn, or has just failed to get one.
    return due_at if due_at > now else math.inf, None if unit.key in cluster.held else wants_turn


def held_note(fits: Fits, unit: Unit, own: dict[str, Hold]) -> str:
    """Say so if holds are a part of why a unit waits."""
    if own:
        return " Room is being held for it."
    if (
        fits.cluster.held
        and (bounds := Bounds(fits, unit)).might_fit(Relief(held=True))
        and not bounds.might_fit()
    ):
        return " Room is being held for other work."
    return ""


def _plan_turn(placer: Placer, unit: Unit, bounds: Bounds, own: Iterable[str], now: float) -> Decisions:
    cluster, usable = placer.fits.cluster, bounds.usable()
    lesser = (held_for(cluster, key, "turn") for key in outranked_turns(cluster, unit))
    displaced = [uid for held in lesser if usable[list(held.values())].any() for uid in held]
    with without(cluster, "holds", [*own, *displaced]):
        if not (seating := _soonest_seating(placer, unit, bounds, now)):
            return []
        holds: Decisions = [
            ("holds", uid, hold_for(unit, uid, taken, "turn")) for uid, taken in seating.items()
        ]
        for decision in holds:
            cluster.put(*decision)
        turn = _turn(cluster, unit, now)
    return [*(("holds", uid, None) for uid in displaced), *holds, ("turns", unit.key, turn)]


def _soonest_seating(placer: Placer, unit: Unit, bounds: Bounds, now: float) -> Seating | None:
    """Wait for as few of the first pods to end as the bounds allow, and for more if placement fails."""
    cluster = placer.fits.cluster
    roomy = np.any(bounds.copies(_ONCE_ALL_HAVE_ENDED), axis=0) & bounds.usable()
    samples = {fit_key(cluster, pod): pod for pod in unit.pods.values()}
    if len(samples) == 1:  # Unlike members may be what lets the others in.
        roomy &= placer.fits.of(unit.first).could_allow(ALL)
    rows = set(np.flatnonzero(roomy).tolist())
    # A turn on a nominated node would stand in the way of a pod whose victims are leaving already.
    rows -= {
        cluster.nodes.rows.get(hold.node) for hold in cluster.holds.values() if hold.purpose == "nomination"
    }
    enders = enders_on(cluster, rows, _gang_key(cluster, unit.key), now)
    placer.fits.surveyed += len(enders) // 4
    on_row = np.array([ender.row for ender in enders], np.int64)
    requests = [cluster.shapes[cluster.pods[ender.uid].shape].requests for ender in enders]
    names = {name for need in bounds.needs for name in need.fit.requests}
    amounts = {name: np.array([each.get(name, 0) for each in requests], float) for name in names}

    def freed(count: int) -> Freed:
        return {
            name: np.bincount(on_row[:count], amounts[name][:count], cluster.nodes.size) for name in names
        }

    count = bisect_left(range(len(enders) + 1), True, key=lambda n: bounds.might_fit(freed=freed(n)))
    search = Search(placer, unit, bounds)
    while count <= len(enders) and not search.is_exhausted:
        useful = np.any(bounds.copies(freed=freed(count)), axis=0)
        gone = [ender.uid for ender in enders[:count] if useful[ender.row]]
        if len(gone) > _MAX_AWAITED + 16 * len(unit.pods):
            return None
        search.steps += len(gone) // 4
        with without(cluster, "pods", gone):
            if search.run():
                return search.seating
        count = min(2 * count + 1, len(enders)) if count < len(enders) else count + 1
    return None


def expected_start(cluster: Cluster, key: str, now: float) -> tuple[int, bool]:
    """Return the last deadline among the pods in the way of a turn, and whether they all have one."""
    starts, is_certain = 0, True
    held = held_for(cluster, key, "turn")
    names = {name for uid in held if (seat := cluster.seat(uid)) for name in seat.shape.requests}
    offered, requested = cluster.nodes.allocatable, cluster.usage.requested
    for row in set(held.values()):
        excess = {name: int(requested.read(name)[row] - offered.read(name)[row]) for name in names}
        for ender in (
            enders_on(cluster, [row], _gang_key(cluster, key), now) if max(excess.values()) > 0 else ()
        ):
            requests = cluster.shapes[cluster.pods[ender.uid].shape].requests
            if any(excess.get(name, 0) > 0 for name in requests):
                excess = {name: amount - requests.get(name, 0) for name, amount in excess.items()}
                is_certain &= ender.ends != UNKNOWN
                starts = max(starts, ender.ends if ender.ends != UNKNOWN else 0)
    return starts, is_certain


def _turn(cluster: Cluster, unit: Unit, now: float) -> Turn:
    starts, is_certain = expected_start(cluster, unit.key, now)
    if (turn := cluster.turns.get(unit.key)) and now < turn.until:
        return Turn(unit.rank, turn.until, turn.rests_until, starts)  # New nodes buy no more time.
    group, timeout = unit.gang.group if unit.gang else None, timeout_at(unit)
    least = group.timeout if group and timeout < math.inf else FIRST_TURN_SECONDS
    length = max(least, now - unit.since, starts + PATIENCE_SECONDS - now if is_certain else 0)
    length = min(timeout - now if now < timeout < math.inf else length, cluster.control.policy.max_hold)
    until = math.ceil(now + length)
    return Turn(unit.rank, until, until + max(int(length), _MIN_REST_SECONDS), starts)
