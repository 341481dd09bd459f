"""Fair order: among equal priorities, the queue furthest below its share goes next.

That is decided level by level down the tree, and anew after each pod. A queue's share counts only what it
holds beyond its guarantee, in its dominant resource, divided by its weight.

A queue may place a short run of twins at once, which is much faster, but only half of its portion of the room
that is left. So the others catch up before room runs out, and by then runs have shrunk to single pods.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bayplan.cluster.accounts import Account
from bayplan.cluster.state import Cluster
from bayplan.planning.tickets import Ticket, Twins

MAX_RUN = 32
_MARGIN = 2

type Lane = Iterator[tuple[Ticket, Twins]]  # One queue's pods, in their own order.
type _Entry = tuple[int, bool, int, tuple[float, float], Ticket, Account]


class FairOrder:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._capacity: dict[str, int] = {}
        self._standings: dict[Account, tuple[int, tuple[float, float]]] = {}  # With the account's version.
        self._first_entries: dict[Account, tuple[int, _Entry]] = {}  # Likewise.
        self._presumed: dict[Account, Counter[str]] = {}
        self._tree = -1

    def presume(self, account: Account, requests: Mapping[str, int], pods: int) -> None:
        """For the rest of this walk, count pods that another worker is placing."""
        for each in account.path:
            more = self._presumed.setdefault(each, Counter())
            for name, amount in requests.items():
                more[name] += amount * pods

    def place_of(self, account: Account, ticket: Ticket) -> tuple[Any, ...]:
        """Return a key that sorts waiting pods about as a walk would."""
        self._refresh()
        return (
            ticket.urgency,
            ticket.is_new,
            [self._standing(each) for each in reversed(account.path)],
            ticket,
        )

    def walk(
        self,
        heads: dict[Account, Ticket],
        lane_of: Callable[[Account], Lane],
        room_for: Callable[[Twins], int],
    ) -> Lane:
        """`room_for` tells roughly how many more such pods there is room for."""
        self._refresh()
        heaps = self._heaps(heads)
        lanes: dict[Account, tuple[Lane, tuple[Ticket, Twins]]] = {}
        weights: dict[Account | None, int] = {}  # Of the children that have a waiting pod.
        while heaps[None]:
            account = heaps[None][0][-1]
            while account.children:
                account = heaps[account][0][-1]
            if account in lanes:
                lane, current = lanes[account]
            else:
                current = next(lane := lane_of(account))
            yield current
            twins, ticket = current[1], None
            following = next(lane, None)
            if following and following[1] is twins and not twins.gang:
                for each in account.path:
                    if each.parent not in weights:
                        weights[each.parent] = sum(entry[-1].queue.weight for entry in heaps[each.parent])
                portion = math.prod(each.queue.weight / weights[each.parent] for each in account.path)
                for _ in range(min(int(room_for(twins) * portion / _MARGIN), MAX_RUN) - 1):
                    yield following
                    if not (following := next(lane, None)) or following[1] is not twins:
                        break
            if following:
                lanes[account], ticket = (lane, following), following[0]
            for each in account.path:
                heap = heaps[each.parent]
                if ticket:
                    heapq.heapreplace(heap, self._entry(each, ticket))
                else:
                    heapq.heappop(heap)
                ticket = heap[0][-2] if heap else None

    def _refresh(self) -> None:
        self._presumed.clear()
        capacity, tree = self._cluster.capacity(), self._cluster.queues.version
        if capacity is not self._capacity or tree != self._tree or len(self._standings) > 65_536:
            self._capacity, self._tree = capacity, tree
            self._standings.clear()
            self._first_entries.clear()

    def _heaps(self, heads: dict[Account, Ticket]) -> dict[Account | None, list[_Entry]]:
        """Return each account's children that have a waiting pod, as a heap. None stands for the top."""
        heaps: dict[Account | None, list[_Entry]] = defaultdict(list)
        known = self._first_entries
        for account, ticket in heads.items():
            # Few of the queues have changed since the last walk.
            version, entry = known.get(account, (-1, None))
            if not entry or version != account.version or entry[-2] is not ticket:
                entry = self._entry(account, ticket)
                known[account] = (account.version, entry)
            heaps[account.parent].append(entry)
        above = {each for parent in heaps if parent for each in parent.path}
        for account in sorted(above, key=lambda each: -len(each.path)):
            heapq.heapify(heaps[account])
            heaps[account.parent].append(self._entry(account, heaps[account][0][-2]))
        heapq.heapify(heaps[None])
        return heaps

    def _entry(self, account: Account, ticket: Ticket) -> _Entry:
        partly_bound_since = 0 if ticket.is_new else ticket.since
        return (ticket.urgency, ticket.is_new, partly_bound_since, self._standing(account), ticket, account)

    def _standing(self, account: Account) -> tuple[float, float]:
        """Of those that borrow nothing, the one that uses the least of its guarantee goes first."""
        more = self._presumed.get(account)
        known = self._standings.get(account)
        if known and known[0] == account.version and not more:
            return known[1]
        share = account.share(self._capacity, more) / account.queue.weight
        filled = 1.0
        if account.guaranteed and not share:
            held = account.staying
            filled = max(
                (held.get(n, 0) + (more[n] if more else 0)) / g for n, g in account.guaranteed.items()
            )
        if not more:
            self._standings[account] = (account.version, (share, filled))
        return share, filled
