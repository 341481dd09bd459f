"""Holds: room set aside on a node, which counts as its pod being there already.

A nomination lasts while its unit would fit once the leaving pods have gone. A turn lasts until its starving
unit starts, and growth until its gang's work ends, or either until its deadline.

Any hold yields to a pod that could evict its claimant. A turn also yields to a higher rank and lends its room
to pods that end in time; growth lends its room to its own gang, and a reservation to the pods it selects.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Assumption, Hold, Purpose
from bayplan.model.facts import Pod, Wait
from bayplan.planning.fit import Fits
from bayplan.planning.slots import slots_for
from bayplan.planning.units import Unit

type Decisions = list[tuple[str, str, object]]
type Seating = dict[str, Assumption]  # What each pod of a unit takes.

_NOTHING_TO_LIFT = nullcontext()


# Not `Unschedulable`: an autoscaler would buy a node for a pod that has one.
KEPT_WAIT = Wait("WaitingForRoom", "room is kept for it, once the pod that it replaces has gone.")


def held_wait(node: str) -> Wait:
    return Wait(
        "Unschedulable", f"preemption: waiting for pods to leave node {node}, which is held for this pod."
    )


def nomination(cluster: Cluster, uid: str) -> Hold | None:
    hold = cluster.holds.get(uid)
    return hold if hold and hold.purpose == "nomination" else None


def without_hold(cluster: Cluster, uid: str) -> AbstractContextManager[None]:
    """A pod's own hold must not stand in its way. Decide nothing inside this block."""
    return without(cluster, "holds", [uid]) if uid in cluster.holds else _NOTHING_TO_LIFT


@contextmanager
def without(cluster: Cluster, table: str, uids: Iterable[str]) -> Iterator[None]:
    """Begin a trial in which these holds or pods are gone."""
    with cluster.trial():
        for uid in uids:
            cluster.put(table, uid, None)
        yield


def own_holds(cluster: Cluster, unit: Unit) -> dict[str, Hold]:
    """Return the holds that the unit gives up when it starts, or gets new ones."""
    holds, gang = cluster.holds, unit.gang
    if not gang or not holds:
        return {unit.key: holds[unit.key]} if unit.key in holds else {}
    own = {uid: holds[uid] for uid in (*cluster.held.get(gang.key, ()), *gang.waiting) if uid in holds}
    return {uid: hold for uid, hold in own.items() if hold.purpose != "growth" or not gang.placed}


def outranked_turns(cluster: Cluster, unit: Unit) -> list[str]:
    rank = unit.rank if cluster.turns else None
    return [key for key, turn in cluster.turns.items() if rank and turn.rank < rank and key != unit.key]


def lendable(cluster: Cluster, unit: Unit, now: float) -> dict[str, int]:
    """Return the holds that do not count against the unit, each with its row."""
    if not cluster.held:
        return {}
    lifetimes = {pod.lifetime for pod in unit.pods.values()}
    ends = now + max(lifetimes) if all(lifetimes) else float("inf")
    in_time = [key for key, turn in cluster.turns.items() if ends <= turn.starts and key != unit.key]
    rows = slots_for(cluster, unit.members.values())
    for key in (*outranked_turns(cluster, unit), *in_time):
        rows |= held_for(cluster, key, "turn")
    gang = cluster.gangs.of(unit.first)
    return rows | held_for(cluster, gang.key, "growth") if gang and gang.placed else rows


def held_for(cluster: Cluster, unit: str, purpose: Purpose) -> dict[str, int]:
    holds = cluster.holds
    return {uid: row for uid, row in cluster.held.get(unit, {}).items() if holds[uid].purpose == purpose}


def displaced_turns(cluster: Cluster, unit: Unit, seating: Seating) -> Decisions:
    """Return the release of the lesser turns' holds on the unit's nodes. Their claimants choose anew."""
    if not (outranked := outranked_turns(cluster, unit)):
        return []
    rows = {cluster.nodes.rows[taken.node] for taken in seating.values()}
    held = (each for key in outranked for each in held_for(cluster, key, "turn").items())
    return [("holds", uid, None) for uid, row in held if row in rows]


def replacing(own: Mapping[str, Hold], decisions: Decisions) -> Decisions:
    """Add the release of the old holds that get no new one, and leave out those that stay as they are."""
    renewed = {uid for table, uid, _ in decisions if table == "holds"}
    releases: Decisions = [("holds", uid, None) for uid in own if uid not in renewed]
    return releases + [each for each in decisions if each[2] is None or own.get(each[1]) != each[2]]


def hold_for(
    unit: Unit, uid: str, taken: Assumption, purpose: Purpose = "nomination", until: int = 0
) -> Hold:
    return Hold(
        taken.node,
        taken.volumes,
        taken.devices,
        taken.numa,
        unit.key,
        purpose,
        unit.stand_ins.get(uid),
        until,
    )


def sit(fits: Fits, unit: Unit, uid: str, pod: Pod, row: int) -> Assumption:
    """Within a trial, put one of the unit's pods on a row that allows it."""
    return take_seat(fits.cluster, unit, uid, fits.of(pod).assumption(row))


def take_seat(cluster: Cluster, unit: Unit, uid: str, taken: Assumption) -> Assumption:
    if uid in unit.stand_ins:
        cluster.put("holds", uid, hold_for(unit, uid, taken, "growth"))
    else:
        cluster.put("assumed", uid, taken)
    return taken


def unsit(cluster: Cluster, unit: Unit, uid: str) -> None:
    cluster.put("holds" if uid in unit.stand_ins else "assumed", uid, None)


def sit_all(fits: Fits, unit: Unit, nodes: Mapping[str, str], seating: Seating) -> str:
    """Within a trial, put the unit's pods on these nodes in order. Return the first objection."""
    pods, table = unit.pods, fits.cluster.nodes
    if pods.keys() != nodes.keys():
        return "the gang has changed"
    for uid, node in nodes.items():
        if node not in table.records:
            return f"node {node} is gone"
        if objection := fits.of(pods[uid]).objection(table.rows[node]):
            return objection
        seating[uid] = sit(fits, unit, uid, pods[uid], table.rows[node])
    return ""
