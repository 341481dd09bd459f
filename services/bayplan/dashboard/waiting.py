"""Waiting work by reason, with the pods of a gang or a controller as one row."""

from collections import defaultdict
from heapq import nsmallest
from typing import Literal

from msgspec import Struct

from bayplan.cluster.state import Cluster
from bayplan.insight.overview import reason_of, waiting_pods
from bayplan.model.facts import Pod
from bayplan.model.groups import gang_name

# Whoever may write a pod's status chooses its reason and its message.
MAX_REASONS = 16
MAX_ROWS = 12
MAX_TEXT = 300


class Row(Struct):
    title: str
    kind: Literal["gang", "controller", "pod"]
    pod: str  # The oldest, which speaks for the row.
    pods: int
    since: int
    queue: str
    message: str


class Reason(Struct):
    name: str
    pods: int
    rows: list[Row]  # The largest first, then the oldest.
    more: int


class Waiting(Struct):
    reasons: list[Reason]
    more: int


def waiting_work(cluster: Cluster, search: str = "") -> Waiting:
    """Keep the pods whose name, controller, gang, queue or reason has `search` in it, in any case."""
    key_of, search = cluster.gangs.key_of, search.strip().lower()
    groups = defaultdict[str, defaultdict[tuple[str, str], list[Pod]]](lambda: defaultdict(list))
    for uid, pod in waiting_pods(cluster):
        reason, gang = reason_of(pod), key_of(pod)
        if not search or search in _words(cluster, pod, reason, gang):
            groups[reason][pod.namespace, gang or pod.owner or uid].append(pod)
    counts = {reason: sum(map(len, each.values())) for reason, each in groups.items()}
    reasons = []
    for reason in nsmallest(MAX_REASONS, counts, key=lambda reason: (-counts[reason], reason)):
        largest = nsmallest(MAX_ROWS, groups[reason].values(), key=_rank)
        rows = [_row(cluster, pods) for pods in largest]
        reasons.append(Reason(reason[:MAX_TEXT], counts[reason], rows, len(groups[reason]) - len(rows)))
    return Waiting(reasons, len(counts) - len(reasons))


def _words(cluster: Cluster, pod: Pod, reason: str, gang: str) -> str:
    queue = cluster.queues.name_of(pod)
    return f"{pod.full_name}\n{pod.namespace}/{pod.owner}\n{gang_name(gang)}\n{queue}\n{reason}".lower()


def _rank(pods: list[Pod]) -> tuple[int, int, str]:
    return -len(pods), pods[0].created, pods[0].name


def _row(cluster: Cluster, pods: list[Pod]) -> Row:
    pod = min(pods, key=lambda pod: (pod.created, pod.name))
    queue = cluster.queues.name_of(pod)[:MAX_TEXT] if cluster.queues.is_on else ""
    facts = (pod.full_name, len(pods), pod.created, queue, pod.shown.message[:MAX_TEXT] if pod.shown else "")
    if gang := cluster.gangs.of(pod):
        return Row(gang.name, "gang", *facts)
    if len(pods) > 1:
        return Row(f"{pod.namespace}/{pod.owner}", "controller", *facts)
    return Row(pod.full_name, "pod", *facts)
