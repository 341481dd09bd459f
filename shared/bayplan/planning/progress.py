"""How far a gang has come, for its group object to show."""

import math

from bayplan.cluster.gang import Gang
from bayplan.cluster.nodes import POOL_KEY
from bayplan.cluster.state import Cluster
from bayplan.model.groups import TIMED_OUT, Progress


def is_whole(gang: Gang) -> bool:
    """Whether enough members show as bound, or have succeeded."""
    return gang.bound + gang.credit.total() >= gang.terms.minimum and not gang.missing


def is_cut_short(cluster: Cluster, gang: Gang) -> bool:
    """Tell from the pods alone that the binding or the eviction of a gang was left unfinished.

    A replacement is younger than the members that ran without it. One that was left behind is not.
    """
    if not gang.placed or is_whole(gang):
        return False
    if (is_doomed := any(cluster.pods[uid].doomed for uid in gang.placed)) or gang.succeeded:
        return is_doomed
    began = min(cluster.pods[uid].started or math.inf for uid in gang.placed)
    unbound = [uid for uid in (*gang.waiting, *gang.placed) if not cluster.pods[uid].node]
    return gang.bound + sum(cluster.pods[uid].created <= began for uid in unbound) >= gang.terms.minimum


def pool_of(cluster: Cluster, gang: Gang) -> str:
    """Return the pool in which a gang with a node class runs."""
    if not (gang.terms.node_class and gang.placed):
        return ""
    pools = cluster.nodes.label(POOL_KEY)
    found = (pools.values[pools.codes[row]] for row in gang.rows)
    return next(filter(None, found), "").partition("/")[2]


def progress_of(cluster: Cluster, gang: Gang) -> Progress:
    """The reason is what its first waiting member shows, so the group and its pods tell one story."""
    started, wait = is_whole(gang), None
    if not started and not (wait := gang.terms.obstacle):
        pods = (cluster.pods[uid] for uid in gang.waiting)
        shown = [(pod.created, pod.name, pod.shown) for pod in pods if pod.shown]
        wait = min(shown)[2] if shown else None
    return Progress(
        minimum=gang.terms.minimum,
        pending=gang.live - gang.running,
        bound=gang.bound,
        running=gang.running,
        succeeded=gang.credit.total(),
        failed=gang.failed,
        started=started,
        timed_out=wait is not None and TIMED_OUT in wait.message,
        reason=wait.reason if wait else "",
        message=wait.message if wait else "",
        pool=pool_of(cluster, gang),
    )
