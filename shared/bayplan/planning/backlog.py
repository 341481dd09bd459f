"""The backlog: every pod that waits for Bayplan, in queue order, with twins kept together.

Each worker holds all of it, so that it can tell whom its own pods would overtake.
"""

import heapq
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from sortedcontainers import SortedList

from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.planning.fit import fit_key
from bayplan.planning.partitions import slot_of


class Ticket(NamedTuple):
    """A place in the queue. Tickets sort in queue order; creation times are whole seconds."""

    urgency: int  # The negated priority.
    created: int
    name: str
    uid: str
    slot: int  # Decides which worker plans it.


class Twins:
    """Waiting pods that every rule treats alike. If the first fits nowhere, none does."""

    __slots__ = ("asleep", "head", "key", "pod", "tickets", "untold")

    def __init__(self, key: Hashable, pod: Pod) -> None:
        self.key = key
        self.pod = pod  # Stands for them all.
        self.tickets: SortedList[Ticket] = SortedList()
        self.untold: set[str] = set()  # Those whose reason for waiting has not been reported.
        self.asleep = False
        self.head: Ticket | None = None  # The ticket under which the backlog lists them.


def _twin_key(cluster: Cluster, uid: str, pod: Pod) -> Hashable:
    hold = cluster.holds.get(uid)
    return (fit_key(cluster, pod), pod.priority, pod.never_preempts, pod.batch, hold and (uid, hold.node))


def _hash_key(cluster: Cluster, uid: str, pod: Pod) -> str:
    """Replicas that take each other into account go to one worker, where they do not race."""
    shape = cluster.shapes[pod.shape]
    if shape.pod_terms or shape.spreads or (pod.owner and not pod.owner.startswith(("Job/", "DaemonSet/"))):
        return f"{pod.namespace}/{pod.owner or pod.shape}"
    return uid


class Backlog:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._entries: dict[str, tuple[Ticket, Twins]] = {}
        self._twins: dict[Hashable, Twins] = {}
        self._heads: SortedList[Ticket] = SortedList()  # The first ticket of all twins that are awake.
        self._moved: set[Twins] = set()
        self.update(cluster.pods)

    def __len__(self) -> int:
        return len(self._entries)

    def update(self, uids: Iterable[str]) -> list[Twins]:
        """Follow changes to these pods. Return the sleeping twins that gained or lost one."""
        touched = []
        for uid in uids:
            pod, entry = self._cluster.plannable(uid), self._entries.get(uid)
            if entry and not (pod and _twin_key(self._cluster, uid, pod) == entry[1].key):
                touched.append(self._remove(uid))
                entry = None
            if pod and not entry:
                touched.append(self._add(uid, pod))
        self._moved.update(touched)
        return [twins for twins in touched if twins.asleep]

    def set_asleep(self, twins: Twins, asleep: bool) -> None:
        twins.asleep = asleep
        self._moved.add(twins)

    def walk(self, passed: set[Twins]) -> Iterator[tuple[Ticket, Twins]]:
        """Yield awake pods in queue order. Adding twins to `passed` skips the rest of them."""
        self._relist()
        heads = iter(self._heads)
        head = next(heads, None)
        started: list[tuple[Ticket, Twins, Iterator[Ticket]]] = []
        while head or started:
            if head and (not started or head < started[0][0]):
                twins = self._entries[head.uid][1]
                rest = iter(twins.tickets)
                ticket, head = next(rest), next(heads, None)
            else:
                ticket, twins, rest = heapq.heappop(started)
            yield ticket, twins
            if twins not in passed and (following := next(rest, None)):
                heapq.heappush(started, (following, twins, rest))

    def _add(self, uid: str, pod: Pod) -> Twins:
        key = _twin_key(self._cluster, uid, pod)
        if not (twins := self._twins.get(key)):
            twins = self._twins[key] = Twins(key, pod)
        ticket = Ticket(
            -pod.priority, pod.created, pod.name, uid, slot_of(_hash_key(self._cluster, uid, pod))
        )
        twins.tickets.add(ticket)
        twins.untold.add(uid)
        self._entries[uid] = (ticket, twins)
        return twins

    def _remove(self, uid: str) -> Twins:
        ticket, twins = self._entries.pop(uid)
        twins.tickets.remove(ticket)
        twins.untold.discard(uid)
        if not twins.tickets:
            del self._twins[twins.key]
        return twins

    def _relist(self) -> None:
        for twins in self._moved:
            head = twins.tickets[0] if twins.tickets and not twins.asleep else None
            if head is not twins.head:
                if twins.head:
                    self._heads.remove(twins.head)
                if head:
                    self._heads.add(head)
                twins.head = head
        self._moved.clear()
