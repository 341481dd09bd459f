"""Units: what is placed together. That is a lone pod, or the members that a gang lacks of its minimum."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.model.decisions import StandIn
from bayplan.model.facts import Pod
from bayplan.planning.fit import Fits
from bayplan.planning.stand_ins import stand_ins_for


class Unit(NamedTuple):
    key: str  # A gang's key, or a lone pod's UID.
    members: dict[str, Pod]
    stand_ins: dict[str, StandIn]
    gang: Gang | None = None  # Not set for a member that follows singly.

    @property
    def pods(self) -> dict[str, Pod]:
        return self.members | {uid: stand_in.pod for uid, stand_in in self.stand_ins.items()}

    @property
    def first(self) -> Pod:
        return next(iter(self.members.values()))

    @property
    def rank(self) -> tuple[int, bool]:
        """Its priority, and whether it is partly bound."""
        return max(pod.priority for pod in self.members.values()), bool(self.gang and self.gang.placed)

    @property
    def since(self) -> int:
        """The Unix time from which it could have been placed."""
        group = self.gang.group if self.gang else None
        return max(group.created if group else 0, *(pod.created for pod in self.members.values()))


def lone(uid: str, pod: Pod) -> Unit:
    return Unit(uid, {uid: pod}, {})


def gang_unit(fits: Fits, gang: Gang, members: dict[str, Pod]) -> Unit:
    return Unit(gang.key, members, {} if gang.placed else stand_ins_for(fits, gang, members), gang)


def line_ups(fits: Fits, gang: Gang) -> list[Unit]:
    """Return the ways to make up a short gang's minimum: its first members, and else its smallest."""
    cluster = fits.cluster
    if gang.terms.obstacle or len(gang.waiting) < gang.missing:
        return []
    ready = {uid: pod for uid in gang.waiting if (pod := cluster.plannable(uid))}
    in_order = sorted(ready.items(), key=lambda each: (-each[1].priority, each[1].created, each[1].name))
    choices = [_choose(gang, in_order)]
    if choices[0] and len(ready) > len(choices[0]):
        size = _sizer(cluster, ready.values())
        smallest = _choose(gang, sorted(in_order, key=lambda each: size(each[1])))
        if smallest.keys() != choices[0].keys():
            choices.append(smallest)
    return [gang_unit(fits, gang, members) for members in choices if members]


def units_of(fits: Fits, uid: str) -> list[Unit]:
    """Return the ways in which a waiting pod, or its short gang, could be tried."""
    pod = fits.cluster.pods[uid]
    gang = fits.cluster.gangs.of(pod)
    return line_ups(fits, gang) if gang and gang.is_short else [lone(uid, pod)]


def _choose(gang: Gang, candidates: list[tuple[str, Pod]]) -> dict[str, Pod]:
    """Take the first that each role lacks, and the first of the rest. Return none if too few are there."""
    lacking = Counter({role: -spare for role, spare in gang.surplus()[1].items() if spare < 0})
    free_places, chosen = gang.missing - lacking.total(), {}
    for uid, pod in candidates:
        if lacking.get(pod.role):
            lacking[pod.role] -= 1
        elif free_places:
            free_places -= 1
        else:
            continue
        chosen[uid] = pod
    return chosen if len(chosen) == gang.missing else {}


def _sizer(cluster: Cluster, pods: Iterable[Pod]) -> Callable[[Pod], float]:
    """Size is the largest share that a pod takes of the largest node."""
    offered = cluster.nodes.allocatable
    sizes = {
        shape: max(
            amount / max(int(offered.read(name).max(initial=0)), 1)
            for name, amount in cluster.shapes[shape].requests.items()
        )
        for shape in {pod.shape for pod in pods}
    }
    return lambda pod: sizes[pod.shape]
