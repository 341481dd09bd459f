"""What if these workloads were created, or these nodes came or went?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Cause, Remedy, listed
from bayplan.insight.causes import SUMMARIES, cause_of
from bayplan.insight.drafts import Draft
from bayplan.insight.explain import IsLate
from bayplan.insight.remedies import RemedySearch
from bayplan.insight.simulation import OutOfTimeError, Simulation, simulating
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.errors import BayplanError
from bayplan.model.groups import gang_name
from bayplan.planning.bounds import Bounds, Relief
from bayplan.planning.fit import fit_key
from bayplan.planning.search import is_independent
from bayplan.planning.units import lone

MAX_ADDED_NODES = 30_000
MAX_COPIED_PODS = 200_000
_UNTAKEN = Relief(held=True, below=-(2**31))  # Kubelets know no holds, and leaving pods count as gone.


class Question(NamedTuple):
    changes: Changes
    workloads: Mapping[str, Sequence[str]]  # The UIDs of each one's pods, which `changes` create.
    added_nodes: Mapping[str, int] = {}  # How many more like each node.
    removed_nodes: Sequence[str] = ()
    copy: Callable[[int], Changes] | None = None  # Set to ask how many more fit.


class Shortage(Struct):
    cause: Cause
    summary: str
    reason: str
    message: str
    requests: dict[str, int]  # Of the pods that wait. Millicores for cpu, whole units otherwise.
    remedies: list[Remedy]


class WorkloadPlan(Struct):
    name: str
    pods: int
    placed: dict[str, str]  # The node of each pod that gets one.
    shortage: Shortage | None = None


class Victim(Struct):
    pod: str
    node: str
    priority: int
    beneficiary: str


class Copies(Struct):
    count: int
    is_exact: bool  # Otherwise the count was cut short, and more may fit.


class Forecast(Struct):
    fits: bool
    workloads: list[WorkloadPlan]
    evictions: list[Victim]
    lost: list[str]  # Pods on removed nodes that no controller would make anew.
    copies: Copies | None = None
    notes: list[str] = []


def forecast(
    cluster: Cluster, question: Question, now: float, patience: Callable[[float], IsLate]
) -> Forecast:
    """The cluster is as it was afterwards. `patience` starts a timer of so many seconds, for the extras."""
    with simulating(cluster, now) as simulation:
        nodes, displaced, lost = change_nodes(cluster, question.added_nodes, question.removed_nodes, now)
        simulation.apply(nodes)
        workloads, evicted = {**question.workloads, **displaced}, set(cluster.evictions)
        simulation.apply(question.changes)
        rejected = _reject_pinned(simulation, question.changes)
        simulation.book_reservations()
        uids = [uid for each in workloads.values() for uid in each if uid in cluster.unbound]
        fits = simulation.run(_all_placed(simulation, uids)) and not rejected
        causes: dict[str, Cause] = {}
        plans = [_plan_of(simulation, name, each, rejected, causes) for name, each in workloads.items()]
        answer = Forecast(fits and not lost, plans, _victims(simulation, evicted, uids), lost)
        _add_remedies(simulation, plans, list(workloads.values()), patience(0.7))
        if question.copy:
            simulation.is_late = patience(20)
            answer.copies = _count_copies(simulation, question.copy) if fits else Copies(0, is_exact=True)
    return answer


def _all_placed(simulation: Simulation, uids: Sequence[str]) -> Callable[[], bool]:
    left = list(uids)

    def holds() -> bool:
        while left and simulation.node_of(left[-1]):
            left.pop()
        return not left

    return holds


def change_nodes(
    cluster: Cluster, added: Mapping[str, int], removed: Sequence[str], now: float
) -> tuple[Changes, dict[str, list[str]], list[str]]:
    """Return the records, the pods that would be made anew, by controller, and those that would be lost."""
    draft = Draft(cluster, now)
    for name in (*added, *removed):
        if name not in cluster.nodes.records:
            raise BayplanError(f"there is no node {name}")
    if sum(added.values()) > MAX_ADDED_NODES:
        raise BayplanError(f"at most {MAX_ADDED_NODES:,} nodes can be added")
    for like, number in added.items():
        draft.add_nodes(like, number)
    displaced, lost = defaultdict[str, list[str]](list), list[str]()
    for name in dict.fromkeys(removed):
        remade, gone = draft.remove_node(name)
        lost += (pod.full_name for pod in gone)
        for uid in remade:
            kind, _, owner = (pod := draft.pod(uid)).owner.partition("/")
            displaced[f"{kind} {pod.namespace}/{owner} (displaced)"].append(uid)
    return draft.changes, displaced, lost


def _reject_pinned(simulation: Simulation, changes: Changes) -> dict[str, str]:
    """Take out the new pods whose `nodeName` is missing or too full, the last first. Return why, by UID."""
    cluster, rejected = simulation.cluster, {}
    for uid, pod in reversed(changes.pods.items()):
        if pod and pod.node:
            row, requests = cluster.nodes.rows[pod.node], cluster.shapes[pod.shape].requests
            if pod.node not in cluster.nodes.records:
                rejected[uid] = f"there is no node {pod.node}."
            elif short := [name for name in requests if _UNTAKEN.free(cluster, name)[row] < 0]:
                rejected[uid] = f"node {pod.node} is short of {listed(short)}, so its kubelet rejects it."
            if uid in rejected:
                simulation.gone[uid] = pod
                simulation.apply(Changes(pods={uid: None}))
    return rejected


def _plan_of(
    simulation: Simulation, name: str, uids: Sequence[str], rejected: dict[str, str], causes: dict[str, Cause]
) -> WorkloadPlan:
    """`causes` are kept by unit, since a gang of bare pods is as many workloads."""
    cluster, placed, requests = simulation.cluster, {}, Counter[str]()
    pods = {uid: cluster.pods.get(uid) or simulation.gone[uid] for uid in uids}
    for uid, pod in pods.items():
        if uid not in rejected and (node := pod.node or simulation.node_of(uid)):
            placed[pod.name] = node
        else:
            requests.update(cluster.shapes[pod.shape].requests)
    plan = WorkloadPlan(name, len(uids), placed)
    if waiting := _waiting(simulation, uids):
        uid, gang = waiting[0], cluster.gangs.of(pods[waiting[0]])
        if (unit := gang.key if gang and gang.is_short and cluster.unplaced(uid) else uid) not in causes:
            causes[unit] = cause_of(simulation, uid)
        cause, wait = causes[unit], simulation.wait_of(uid)
        reason, message = (wait.reason, wait.message) if wait else ("", "")
    elif message := next((rejected[uid] for uid in uids if uid in rejected), ""):
        cause, reason = "capacity", "Rejected"
    else:
        return plan
    plan.shortage = Shortage(cause, SUMMARIES[cause], reason, message, dict(sorted(requests.items())), [])
    return plan


def _waiting(simulation: Simulation, uids: Sequence[str]) -> list[str]:
    return [uid for uid in uids if uid in simulation.cluster.unbound and not simulation.node_of(uid)]


def _victims(simulation: Simulation, earlier: set[str], uids: list[str]) -> list[Victim]:
    """Evictions for pods that wait already would happen anyway."""
    cluster, victims = simulation.cluster, []
    claimants = {uid: f"pod {cluster.pods[uid].full_name}" for uid in uids if uid in cluster.pods}
    gangs = {member.gang for uid in uids if (member := cluster.gangs.members.get(uid))}
    claimants |= {key: f"gang {gang_name(key)}" for key in gangs}
    for uid, eviction in cluster.evictions.items():
        if uid not in earlier and eviction.claimant in claimants:
            pod = cluster.pods.get(uid) or simulation.gone[uid]
            node = pod.node or cluster.assumed[uid].node
            victims.append(Victim(pod.full_name, node, pod.priority, claimants[eviction.claimant]))
    return victims


def _add_remedies(
    simulation: Simulation, plans: list[WorkloadPlan], uids: list[Sequence[str]], is_late: IsLate
) -> None:
    simulation.is_late = is_late
    for plan, own in zip(plans, uids, strict=True):
        if plan.shortage and not is_late() and (waiting := _waiting(simulation, own)):
            plan.shortage.remedies = RemedySearch(simulation, waiting, waiting, all).run(
                may_change_pods=False
            )


def _count_copies(simulation: Simulation, copy: Callable[[int], Changes]) -> Copies:
    """Copies evict nobody. They are added in batches that double, and then halve."""
    control = simulation.cluster.control
    simulation.apply(
        Changes(control={CURRENT: replace(control, policy=replace(control.policy, preemption=False))})
    )
    count, batch, is_growing = 0, 1, True
    try:
        simulation.run()
        if not (size := len(copy(1).pods)) or (exact := _count_by_bounds(simulation, copy(1))) is None:
            while size and batch and (count + batch) * size <= MAX_COPIED_PODS:
                fits = _add_copies(simulation, map(copy, range(count + 1, count + batch + 1)))
                count, is_growing = count + batch * fits, is_growing and fits
                batch = batch * 2 if is_growing else batch if fits and batch == 1 else batch // 2
            return Copies(count, is_exact=not batch)
    except OutOfTimeError:
        return Copies(count, is_exact=False)
    return Copies(exact, is_exact=True)


def _add_copies(simulation: Simulation, copies: Iterable[Changes]) -> bool:
    """Keep them only if all fit."""
    changes = Changes()
    for each in copies:
        changes.merge(each)
    with simulation.supposing(changes) as supposition:
        uids = [uid for uid in changes.pods if uid in simulation.cluster.unbound]
        supposition.keep = bool(uids) and simulation.run(_all_placed(simulation, uids))
    return supposition.keep


def _count_by_bounds(simulation: Simulation, copy: Changes) -> int | None:
    """For alike pods that matter to each other only by their room, the planner's bound is exact."""
    cluster, fits = simulation.cluster, simulation.fits
    with simulation.supposing(copy):
        (uid, pod), *others = ((uid, cluster.pods[uid]) for uid in copy.pods)
        fit = fits.of(pod)
        if any(fit_key(cluster, pod) != fit_key(cluster, other) for _, other in others):
            return None
        if not cluster.plannable(uid) or pod.gang or fit.wide or fit.gates or not is_independent(fits, pod):
            return None
        if cluster.numa.taken.any():  # The bound overlooks the room that NUMA-bound pods keep from others.
            return None
        return sum(int(column.sum()) for column in Bounds(fits, lone(uid, pod)).copies()) // len(copy.pods)
