"""The cluster in a few figures. It costs nothing per bound pod, so the binder can keep it current."""

from collections import Counter
from collections.abc import Iterator

from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.reports import NOT_TRIED, Capacity, Overview
from bayplan.planning.partitions import deal_slots, slot_of


def waiting_pods(cluster: Cluster) -> Iterator[tuple[str, Pod]]:
    """Yield our pods that have no node, gated ones too."""
    names, assumed = cluster.control.policy.scheduler_names, cluster.assumed
    return (
        (uid, pod) for uid, pod in cluster.unbound.items() if pod.scheduler in names and uid not in assumed
    )


def reason_of(pod: Pod) -> str:
    return pod.shown.reason if pod.shown else NOT_TRIED


def node_owners(cluster: Cluster) -> dict[str, str]:
    """Return the worker in whose partition each node is. Without a roster there are none."""
    workers = cluster.control.workers

    def build() -> dict[str, str]:
        owners = deal_slots(workers)
        return {name: owners[slot_of(name)] for name in cluster.nodes.records}

    return cluster.memo(("owners", workers), build) if workers else {}


def overview_of(cluster: Cluster) -> Overview:
    waiting, owned = [pod for _, pod in waiting_pods(cluster)], Counter(node_owners(cluster).values())
    return Overview(
        is_listed=cluster.sync is not None,
        partitions={worker: owned[worker] for worker in cluster.control.workers},
        nodes=len(cluster.nodes.records),
        capacity=_capacity(cluster),
        bound=len(cluster.pods) - len(cluster.unbound),
        assumed=len(cluster.assumed.keys() & cluster.unbound.keys()),
        waiting=dict(Counter(map(reason_of, waiting)).most_common()),
        waiting_since=min((pod.created for pod in waiting if not pod.gated), default=0),
        holds=dict(Counter[str](hold.purpose for hold in cluster.holds.values()).most_common()),
        evictions=len(cluster.evictions),
    )


def _capacity(cluster: Cluster) -> dict[str, Capacity]:
    return {
        name: Capacity(
            sum(offered.tolist()), sum((offered - cluster.usage.requested.read(name)).clip(0).tolist())
        )
        for name, offered in sorted(cluster.nodes.allocatable.items())
        if offered.any()
    }
