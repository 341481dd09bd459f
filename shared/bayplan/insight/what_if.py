"""What if these workloads were created, or these nodes came or went?"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Cause, Remedy
from bayplan.insight.causes import SUMMARIES, cause_of
from bayplan.insight.copies import Copies, count_copies
from bayplan.insight.drafts import Draft
from bayplan.insight.explain import IsLate
from bayplan.insight.remedies import RemedySearch
from bayplan.insight.simulation import Simulation, simulating
from bayplan.model.changes import Changes
from bayplan.model.errors import BayplanError
from bayplan.model.groups import gang_name
from bayplan.model.wording import listed
from bayplan.planning.bounds import Relief

MAX_ADDED_NODES = 30_000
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
        fits = simulation.run(simulation.all_placed(uids)) and not rejected
        causes: dict[str, Cause] = {}
        plans = [_plan_of(simulation, name, each, rejected, causes) for name, each in workloads.items()]
        answer = Forecast(fits and not lost, plans, _victims(simulation, evicted, uids), lost)
        _add_remedies(simulation, plans, list(workloads.values()), patience(0.7))
        if question.copy:
            simulation.is_late = patience(20)
            answer.copies = count_copies(simulation, question.copy) if fits else Copies(0, is_exact=True)
    return answer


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
