"""Why a pod or a gang waits, or what became of it."""

from collections.abc import Callable

from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.insight.answers import Cause, Explanation
from bayplan.insight.causes import SUMMARIES, cause_of
from bayplan.insight.misfits import misfit_of
from bayplan.insight.remedies import Goal, RemedySearch
from bayplan.insight.reservation_views import moves_of, reservations_on
from bayplan.insight.simulation import OutOfTimeError, Simulation, simulating
from bayplan.model.facts import Pod
from bayplan.model.groups import gang_name
from bayplan.model.reservations import PREFIX
from bayplan.model.wording import counted, listed
from bayplan.planning.bounds import Bounds
from bayplan.planning.holds import nomination
from bayplan.planning.slots import predecessors, slots_for
from bayplan.planning.units import units_of

MAX_MISSES = 3

type IsLate = Callable[[], bool]  # Whether to stop looking for remedies.


def explain_pod(cluster: Cluster, uid: str, now: float, is_late: IsLate = lambda: False) -> Explanation:
    """The cluster is as it was afterwards."""
    pod = cluster.pods[uid]
    answer = _begun(cluster, f"pod {pod.full_name}", pod)
    answer.uid = uid
    if pod.node:
        is_leaving = bool(pod.deleted) or uid in cluster.evictions
        answer.state, answer.node, answer.since = "leaving" if is_leaving else "bound", pod.node, pod.bound
        answer.summary = f"It is {'leaving' if is_leaving else 'bound to'} node {pod.node}."
        for name, move in moves_of(cluster, pod.full_name):
            answer.summary += f" Movement {name} moves it to {move.to_node}."
            answer.reason, answer.message = move.phase, move.message
    elif assumption := cluster.assumed.get(uid):
        answer.state, answer.node = "binding", assumption.node
        claims = [name for name, _ in (*assumption.volumes, *assumption.devices)]
        first = f", once the claims {listed(claims)} are ready" if claims else ""
        answer.summary = f"It is being bound to node {assumption.node}{first}."
        if pod.shown and pod.shown.reason == "SchedulerError":
            answer.reason, answer.message = pod.shown.reason, pod.shown.message
    else:
        _explain_wait(cluster, answer, [uid], all, now, is_late)
    return answer


def explain_gang(cluster: Cluster, gang: Gang, now: float, is_late: IsLate = lambda: False) -> Explanation:
    unplaced = _unplaced_members(cluster, gang)
    if not (gang.everyone and (unplaced or gang.placed)):
        summary = "None of its pods exists, or all have ended."
        return Explanation(f"gang {gang.name}", "waiting", summary, "members", gang=gang.name)
    answer = _begun(cluster, f"gang {gang.name}", cluster.pods[(unplaced or sorted(gang.placed))[0]])
    if unplaced:
        _explain_wait(cluster, answer, unplaced, any, now, is_late)
    if not (unplaced and gang.is_short):
        nodes = sorted({seat.node for uid in gang.placed if (seat := cluster.seat(uid))})
        more = (
            f" {counted(len(unplaced), 'more member')} to follow singly: {answer.summary}" if unplaced else ""
        )
        answer.state = "started"
        answer.summary = f"It has {counted(len(gang.placed), 'member')} on {listed(nodes) or 'nodes'}.{more}"
    return answer


def _begun(cluster: Cluster, subject: str, pod: Pod) -> Explanation:
    queue = cluster.queues.name_of(pod) if cluster.queues.is_on else ""
    gang = gang_name(cluster.gangs.key_of(pod))
    return Explanation(subject, "waiting", "", since=pod.created, queue=queue, gang=gang)


def _unplaced_members(cluster: Cluster, gang: Gang) -> list[str]:
    uids = (uid for uid in gang.everyone if uid in cluster.unbound and uid not in cluster.assumed)
    return sorted(uids, key=lambda uid: (cluster.pods[uid].created, cluster.pods[uid].name))


def _explain_wait(
    cluster: Cluster, answer: Explanation, wanted: list[str], goal: Goal, now: float, is_late: IsLate
) -> None:
    """First the planner runs as it is about to, since its verdict on a pod depends on those ahead."""
    uid = wanted[0]
    if backoff := cluster.backoffs.get(uid):
        answer.reason, answer.message = "SchedulerError", backoff.error
        _conclude(answer, "error")
        return
    with simulating(cluster, now) as simulation:

        def is_placed() -> bool:
            return goal(bool(simulation.node_of(each)) for each in wanted)

        simulation.is_late = is_late
        has_room = any(Bounds(simulation.fits, unit).might_fit() for unit in units_of(simulation.fits, uid))
        before = len(cluster.assumed)
        try:
            is_at_once = simulation.run(is_placed, lets_leave=False)
            ahead, awaited = len(cluster.assumed) - before, _awaited(cluster, uid, now)
            if is_at_once or simulation.run(is_placed):
                answer.node = next(filter(None, map(simulation.node_of, wanted)))
                _conclude_placed(answer, is_at_once, awaited)
            else:
                _diagnose(simulation, answer, wanted, goal, is_overtaken=has_room and ahead > 0)
        except OutOfTimeError:
            if (shown := cluster.pods[uid].shown) and not has_room:  # The last attempt's verdict stands.
                _diagnose(simulation, answer, wanted, goal, is_overtaken=False)
            else:
                answer.reason, answer.message = (shown.reason, shown.message) if shown else ("", "")
                answer.cause = "turn"
                answer.summary = "Too much work is ahead of it to tell how it will fare."
            answer.is_cut_short = True


def _awaited(cluster: Cluster, uid: str, now: float) -> list[str]:
    """Return the pods that are leaving the nodes held for its unit."""
    gang = cluster.gangs.of(cluster.pods[uid])
    holds = filter(None, (nomination(cluster, each) for each in (gang.waiting if gang else [uid])))
    residents = {each for hold in holds for each in cluster.usage.residents[cluster.nodes.rows[hold.node]]}
    residents.update(predecessors(cluster, slots_for(cluster, [cluster.pods[uid]]), now))
    return sorted(
        cluster.pods[each].full_name for each in residents if (s := cluster.seat(each)) and s.leaving
    )


def _conclude_placed(answer: Explanation, is_at_once: bool, awaited: list[str]) -> None:
    if is_at_once:
        answer.cause = "turn"
        answer.summary = f"It fits, on {answer.node} for one, and waits only for its turn."
    else:
        who = listed(awaited) or "the terminating pods"
        answer.cause, answer.summary = "leaving", f"It goes to {answer.node} after the exit of {who}."


def _conclude(answer: Explanation, cause: Cause) -> None:
    answer.cause, answer.summary = cause, SUMMARIES[cause]


def _diagnose(
    simulation: Simulation, answer: Explanation, wanted: list[str], goal: Goal, *, is_overtaken: bool
) -> None:
    cluster, uid = simulation.cluster, wanted[0]
    pod, wait = cluster.pods[uid], simulation.wait_of(uid)
    if wait := wait or pod.shown:
        answer.reason, answer.message = wait.reason, wait.message
    cause = cause_of(simulation, uid)
    _conclude(answer, "turn" if is_overtaken and cause in ("capacity", "fragmentation", "quota") else cause)
    with misfit_of(simulation.fits, uid, simulation.now) as misfit:
        if misfit.fit.local:
            if cause == "hold" and (keys := reservations_on(cluster, misfit.fit.local.possible)):
                answer.summary += f" Reservations: {listed([key.removeprefix(PREFIX) for key in keys])}."
            answer.nodes, answer.funnel = len(cluster.nodes.records), misfit.funnel()
            if answer.funnel and not answer.funnel[-1].left:
                answer.misses = list(map(misfit.miss, misfit.nearest()[:MAX_MISSES]))
    gang = cluster.gangs.of(pod)
    unit = _unplaced_members(cluster, gang) if gang and gang.is_short else [uid]
    search = RemedySearch(simulation, unit, [each for each in wanted if each in unit], goal)
    answer.remedies, answer.is_cut_short = search.run(), search.is_cut_short
