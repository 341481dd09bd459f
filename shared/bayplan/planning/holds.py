"""Holds: room set aside on a node for a pod while others leave it.

A hold counts as the pod being there already. It lasts as long as the pod would fit once the leaving pods
have gone, and yields only to a pod that could evict its claimant.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Eviction, Hold
from bayplan.model.facts import Wait
from bayplan.planning.preemption import Clearance, Preemptor

# Puts a decision into the cluster state at once: table, key, record.
Decide = Callable[[str, str, object], None]

_NOTHING_TO_LIFT = nullcontext()


def held_wait(node: str) -> Wait:
    return Wait(
        "Unschedulable", f"preemption: waiting for pods to leave node {node}, which is held for this pod."
    )


def without_hold(cluster: Cluster, uid: str) -> AbstractContextManager[None]:
    """A pod's own hold must not stand in its way. Decide nothing inside this block."""
    return _lifted(cluster, uid) if uid in cluster.holds else _NOTHING_TO_LIFT


@contextmanager
def _lifted(cluster: Cluster, uid: str) -> Iterator[None]:
    with cluster.trial():
        cluster.put("holds", uid, None)
        yield


def is_worth_keeping(cluster: Cluster, preemptor: Preemptor, hold: Hold) -> bool:
    """Whether waiting alone will make room."""
    if hold.node not in cluster.nodes.records:
        return False
    clearance = preemptor.clear(cluster.nodes.rows[hold.node])
    return clearance is not None and not clearance.victims and not clearance.displaced


def take_hold(cluster: Cluster, uid: str, clearance: Clearance, decide: Decide) -> None:
    for other in clearance.displaced:
        decide("holds", other, None)
    for other in clearance.victims:
        victim = cluster.pods[other]
        decide("evictions", other, Eviction(uid, victim.name, *cluster.budget_index.covering(victim)))
    decide("holds", uid, Hold(cluster.nodes.names[clearance.row]))
