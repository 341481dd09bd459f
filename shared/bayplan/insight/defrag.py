"""Defragmentation: moves that let a blocked unit start, or that empty whole nodes."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.insight.clearing import Clearing
from bayplan.insight.drafts import belongs_to_node
from bayplan.insight.explain import IsLate
from bayplan.insight.relocation import PlannedMove, Relocator
from bayplan.insight.simulation import Simulation, simulating
from bayplan.model.changes import Changes
from bayplan.model.reservations import MAX_MOVES
from bayplan.model.wording import listed
from bayplan.planning.bounds import Bounds
from bayplan.planning.fit import Fits, fit_key
from bayplan.planning.units import Unit, units_of


class Repacking(Struct):
    goal: str  # What the moves achieve or, if there are none, why not.
    moves: list[PlannedMove] = []
    emptied: list[str] = []
    is_met: bool = False


def unblock(cluster: Cluster, wanted: list[str] | None, now: float, is_late: IsLate) -> Repacking:
    """Plan for the unit of these waiting pods, or for the first in the queue that moves can help."""
    with simulating(cluster, now) as simulation:
        simulation.run()
        if wanted and any(map(simulation.node_of, wanted)):
            return Repacking("It will be placed without any move.", is_met=True)
        for unit in _blocked(simulation, wanted or list(cluster.unbound)):
            name = f"gang {unit.gang.name}" if unit.gang else f"pod {unit.first.full_name}"
            for moves in Clearing(simulation.fits, unit, now, is_late).plans():
                if 0 < len(moves) <= MAX_MOVES and _starts_after(simulation, unit, moves):
                    return Repacking(f"Then {name} can start.", moves, is_met=True)
            if is_late():
                return Repacking("No moves were found in time.")
        if wanted:
            return Repacking("No moves that are allowed let it start; `bayplan explain` says why it waits.")
        is_idle = not any(cluster.plannable(uid) for uid in cluster.unbound)
        return Repacking(
            "Nothing waits." if is_idle else "No waiting work can be helped by moves.", is_met=is_idle
        )


def _blocked(simulation: Simulation, uids: list[str]) -> Iterator[Unit]:
    """Yield one of each kind, by priority and age."""
    cluster, seen = simulation.cluster, set[object]()
    pods = {uid: pod for uid in uids if (pod := cluster.plannable(uid))}
    for uid in sorted(pods, key=lambda uid: (-pods[uid].priority, pods[uid].created, pods[uid].name)):
        gang = cluster.gangs.of(pods[uid])
        if (kind := gang if gang and gang.is_short else fit_key(cluster, pods[uid])) not in seen:
            seen.add(kind)
            units = units_of(simulation.fits, uid)
            yield from (unit for unit in units if not Bounds(simulation.fits, unit).over_quota())


def _starts_after(simulation: Simulation, unit: Unit, moves: list[PlannedMove]) -> bool:
    """The proof: with the pods on their targets, the planner starts the unit and evicts nobody."""
    cluster, moved = simulation.cluster, Changes()
    for move in moves:
        moved.pods[move.uid] = replace(cluster.pods[move.uid], node=move.to_node, numa=())
    evictions = len(cluster.evictions)
    with simulation.supposing(moved):
        is_started = simulation.run(lambda: any(map(simulation.node_of, unit.members)))
        return is_started and len(cluster.evictions) == evictions


def empty_nodes(cluster: Cluster, number: int, is_late: IsLate) -> Repacking:
    """Those with the fewest pods go first. No pod is moved onto a node that is empty already."""
    nodes, relocator = cluster.nodes, Relocator(Fits(cluster))
    ours = np.flatnonzero(nodes.selected(cluster.control.policy.node_selector)).tolist()
    tenants = {row: _tenants(cluster, row) for row in ours}
    relocator.closed[[row for row in ours if not tenants[row]]] = True
    answer = Repacking("")
    with cluster.trial():
        for row in sorted(
            (row for row in ours if tenants[row]), key=lambda row: (len(tenants[row]), nodes.names[row])
        ):
            if (
                len(answer.emptied) == number
                or is_late()
                or len(answer.moves) + len(tenants[row]) > MAX_MOVES
            ):
                break
            going = _tenants(cluster, row)  # By now it may have holds, which do not move.
            may_go = all(map(relocator.is_movable, going)) and all(map(relocator.has_anywhere_to_go, going))
            if may_go and (moves := relocator.relocate(going)):
                relocator.closed[row] = True
                answer.moves += moves
                answer.emptied.append(nodes.names[row])
    answer.is_met = len(answer.emptied) == number
    answer.goal = (
        f"Then {listed(answer.emptied, 10)} will be empty." if answer.emptied else "No node can be emptied."
    )
    return answer


def _tenants(cluster: Cluster, row: int) -> list[str]:
    pods = ((uid, cluster.occupant(uid)) for uid in cluster.usage.residents[row])
    return sorted(uid for uid, pod in pods if not (pod.deleted or belongs_to_node(pod)))
