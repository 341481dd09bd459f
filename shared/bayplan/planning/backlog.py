"""The backlog: every pod that waits for Bayplan, in queue order, with twins kept together.

Each worker holds all of it, so that it can tell whom its own pods would overtake.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct
from sortedcontainers import SortedList

from bayplan.cluster.gang import Gang
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.selectors import unpack_labels
from bayplan.planning.fair_order import FairOrder, Lane
from bayplan.planning.fit import fit_key
from bayplan.planning.partitions import slot_of
from bayplan.planning.slots import successor_name
from bayplan.planning.tickets import Ticket, Twins


class _Stance(NamedTuple):
    """What of a gang matters to the order and the fate of its waiting members."""

    key: str
    is_short: bool
    is_partly_bound: bool
    since: int
    situation: int  # A hash of the rest.


class _Key(Struct, frozen=True):
    traits: Hashable
    stance: _Stance | None
    queue: str
    head_start: int


def _stance(cluster: Cluster, gang: Gang) -> _Stance:
    group, is_short = gang.group, gang.is_short
    rest = (gang.terms, repr(group), gang.missing, len(cluster.held.get(gang.key, ())) if is_short else 0)
    return _Stance(
        gang.key, is_short, is_short and bool(gang.placed), group.created if group else 0, hash(rest)
    )


def _twin_key(cluster: Cluster, uid: str, pod: Pod) -> Hashable:
    hold = cluster.holds.get(uid)
    held = hold and (uid, hold.node, hold.purpose)
    name = pod.keep_room and successor_name(pod)
    return (
        fit_key(cluster, pod),
        pod.priority,
        pod.never_preempts,
        pod.batch,
        pod.lifetime,
        pod.role,
        held,
        name,
    )


def _hash_key(cluster: Cluster, uid: str, pod: Pod) -> str:
    """Replicas that take each other into account go to one worker, where they do not race."""
    if gang := cluster.gangs.key_of(pod):
        return gang
    shape = cluster.shapes[pod.shape]
    if shape.pod_terms or shape.spreads or (pod.owner and not pod.owner.startswith(("Job/", "DaemonSet/"))):
        return f"{pod.namespace}/{pod.owner or pod.shape}"
    return uid


class Backlog:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._entries: dict[str, tuple[Ticket, Twins, Hashable]] = {}
        self._stances: dict[str, _Stance] = {}  # Of the gangs, as their members were last listed.
        self._priorities = Counter[int]()
        self._twins: dict[Hashable, Twins] = {}
        self._heads: dict[
            str, SortedList[Ticket]
        ] = {}  # By queue: the first ticket of all twins that are awake.
        self._firsts: dict[str, Ticket] = {}  # The first of those.
        self._early: set[str] = set()  # Those that ask for a head start, which their queue caps.
        self.order = FairOrder(cluster)
        self._moved: set[Twins] = set()
        self._labels_version = cluster.read_labels.version
        self.update(cluster.unbound)

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def awake(self) -> int:
        return sum(len(twins.tickets) for twins in self._twins.values() if not twins.asleep)

    @property
    def lowest_priority(self) -> float:
        return min(self._priorities, default=math.inf)

    def twins_of(self, uid: str) -> Twins | None:
        return self._entries[uid][1] if uid in self._entries else None

    def update(self, uids: Iterable[str]) -> list[Twins]:
        """Follow changes to these pods. Return the twins that gained one, lost one or have one to tell."""
        cluster, touched = self._cluster, []
        for uid in uids:
            pod, entry, stance, key = cluster.plannable(uid), self._entries.get(uid), None, None
            if pod:
                if gang := cluster.gangs.of(pod):
                    stance = self._stances.get(gang.key) or self._stances.setdefault(
                        gang.key, _stance(cluster, gang)
                    )
                queue = cluster.queues.name_of(pod) if cluster.queues.is_charging else ""
                key = _Key(
                    _twin_key(cluster, uid, pod), stance, queue, self._head_start(uid, pod, gang, queue)
                )
            else:
                self._early.discard(uid)
            if entry and key != entry[2]:
                touched.append(self._remove(uid))
                entry = None
            if pod and key and not entry:
                touched.append(self._add(uid, pod, key))
            elif entry and pod and pod.nominated and uid not in cluster.holds:
                entry[1].untold.add(uid)  # The nomination landed after its hold had gone.
                touched.append(entry[1])
        self._moved.update(touched)
        return list(dict.fromkeys(touched))

    def update_gangs(self, keys: Iterable[str]) -> list[Twins]:
        """Like `update`, for the members of gangs that changed."""
        touched = []
        for key in keys:
            gang = self._cluster.gangs.get(key)
            if not (gang and gang.waiting):
                self._stances.pop(key, None)
            elif (stance := _stance(self._cluster, gang)) != self._stances.get(key):
                self._stances[key] = stance
                touched += self.update(gang.waiting)
        return touched

    def update_read_labels(self) -> list[Twins]:
        """List anew all twins of whom one carries a label that no selector read before."""
        read, pods = self._cluster.read_labels, self._cluster.pods
        if not (keys := read.since(self._labels_version)):
            return []
        self._labels_version = read.version
        listed = {(twins, pods[uid].labels) for uid, (_, twins, _) in self._entries.items()}
        listed |= {(twins, twins.pod.labels) for twins in self._twins.values()}
        mixed = {twins for twins, labels in listed if not unpack_labels(labels).keys().isdisjoint(keys)}
        uids = [ticket.uid for twins in mixed for ticket in twins.tickets]
        self._moved.update(map(self._remove, uids))
        return [*mixed, *self.update(uids)]

    def update_head_starts(self) -> list[Twins]:
        return self.update(list(self._early))

    def place_of(self, twins: Twins, ticket: Ticket | None = None) -> tuple[Any, ...]:
        return self.order.place_of(self._cluster.queues.account(twins.queue), ticket or twins.tickets[0])

    def set_asleep(self, twins: Twins, asleep: bool) -> None:
        twins.asleep = asleep
        self._moved.add(twins)

    def walk(self, passed: set[Twins], room_for: Callable[[Twins], int]) -> Lane:
        """Yield awake pods in queue order. Adding twins to `passed` skips the rest of them."""
        self._relist()
        if not self._cluster.queues.is_charging:
            return self._lane("", passed)
        account_of = self._cluster.queues.account
        heads = {account_of(name): ticket for name, ticket in self._firsts.items()}
        return self.order.walk(heads, lambda account: self._lane(account.name, passed), room_for)

    def _lane(self, queue: str, passed: set[Twins]) -> Lane:
        heads = iter(self._heads.get(queue, ()))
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

    def _head_start(self, uid: str, pod: Pod, gang: Gang | None, queue: str) -> int:
        if not (asked := (gang and gang.group and gang.group.head_start) or pod.head_start):
            return 0
        self._early.add(uid)
        account = self._cluster.queues.accounts.get(queue)
        return min(asked, account.queue.max_head_start) if account else 0

    def _add(self, uid: str, pod: Pod, key: _Key) -> Twins:
        stance = key.stance
        short = stance if stance and stance.is_short else None
        name = (short, key.queue) if short else key
        if not (twins := self._twins.get(name)):
            twins = self._twins[name] = Twins(name, pod, short.key if short else "", key.queue)
        is_new, since = (not stance.is_partly_bound, stance.since) if stance else (True, 0)
        slot = slot_of(_hash_key(self._cluster, uid, pod))
        ticket = Ticket(
            -pod.priority, is_new, (since or pod.created) - key.head_start, pod.created, pod.name, uid, slot
        )
        twins.tickets.add(ticket)
        twins.untold.add(uid)
        self._entries[uid] = (ticket, twins, key)
        self._priorities[pod.priority] += 1
        return twins

    def _remove(self, uid: str) -> Twins:
        ticket, twins, _ = self._entries.pop(uid)
        twins.tickets.remove(ticket)
        twins.untold.discard(uid)
        if not twins.tickets:
            del self._twins[twins.key]
        self._priorities[-ticket.urgency] -= 1
        if not self._priorities[-ticket.urgency]:
            del self._priorities[-ticket.urgency]
        return twins

    def _relist(self) -> None:
        for twins in self._moved:
            head = twins.tickets[0] if twins.tickets and not twins.asleep else None
            if head is not twins.head:
                heads = self._heads.get(twins.queue) or self._heads.setdefault(twins.queue, SortedList())
                if twins.head:
                    heads.remove(twins.head)
                if head:
                    heads.add(head)
                twins.head = head
                if heads:
                    self._firsts[twins.queue] = heads[0]
                else:
                    del self._heads[twins.queue], self._firsts[twins.queue]
        self._moved.clear()
