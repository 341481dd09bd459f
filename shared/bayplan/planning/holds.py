"""Holds: room set aside on a node for a pod while others leave it.

A hold counts as the pod being there already. It lasts as long as the pod would fit once the leaving pods
have gone, and yields only to a pod that could evict its claimant.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from msgspec.structs import astuple

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Assumption, Eviction, Hold
from bayplan.model.facts import Wait
from bayplan.planning.clearance import Clearance, Clearer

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


def held_clearance(clearer: Clearer, hold: Hold | None) -> Clearance | None:
    """Return what makes room on the held node, unless that takes a further eviction."""
    nodes = clearer.cluster.nodes
    if not hold or hold.node not in nodes.records:
        return None
    clearance = clearer.clear(nodes.rows[hold.node])
    return clearance if clearance and not clearance.victims else None


def needs_only_time(clearance: Clearance | None) -> bool:
    return clearance is not None and not (clearance.victims or clearance.displaced or clearance.ready)


def assume(cluster: Cluster, uid: str, assumption: Assumption, decide: Decide) -> None:
    if uid in cluster.holds:
        decide("holds", uid, None)
    decide("assumed", uid, assumption)


def take_room(cluster: Cluster, uid: str, clearance: Clearance, decide: Decide) -> None:
    for other in clearance.displaced:
        decide("holds", other, None)
    for other in clearance.victims:
        victim = cluster.pods[other]
        decide("evictions", other, Eviction(uid, victim.name, *cluster.budget_index.covering(victim)))
    if clearance.ready:
        assume(cluster, uid, clearance.taken, decide)
    else:
        decide("holds", uid, Hold(*astuple(clearance.taken)))
