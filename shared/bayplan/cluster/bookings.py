"""Which reservations select a pod."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from sortedcontainers import SortedList

from bayplan.cluster.multimap import count
from bayplan.model.decisions import Booking
from bayplan.model.facts import Pod
from bayplan.model.selectors import Selector, SelectorIndex

_MAX_REMEMBERED = 65_536


class _Audience(NamedTuple):
    """Whom a booking is for. A rollout has thousands of bookings, and one audience."""

    namespace: str
    selector: Selector
    is_successor: bool


class BookingIndex:
    def __init__(self) -> None:
        self.version = 0  # Changes with any reservation, booking or slot.
        self.replacing = Counter[str]()  # The UIDs of the pods whose successors have a slot.
        self._namespaces = Counter[str]()
        self._keys: dict[_Audience, SortedList[str]] = {}
        self._index = SelectorIndex[_Audience]()
        self._selecting: dict[tuple[str, str], list[_Audience]] = {}

    def change(self, key: str, old: Booking | None, new: Booking | None) -> None:
        before, after = (each and each.is_open and (each.selector, each.replaces) for each in (old, new))
        if (before or None) == (after or None):
            return
        for booking, sign in ((old, -1), (new, 1)):
            if booking and booking.is_open:
                namespace = booking.stand_in.pod.namespace
                self._file(_Audience(namespace, booking.selector, bool(booking.replaces)), key, sign)
                if booking.replaces:
                    count(self.replacing, booking.replaces.uid, sign)

    def selecting(self, pod: Pod, *, is_successor: bool) -> Iterator[str]:
        """Yield the open bookings for a successor, or the others."""
        return chain(*(self._keys[each] for each in self.audiences(pod) if each.is_successor == is_successor))

    def audiences(self, pod: Pod) -> list[_Audience]:
        if pod.namespace not in self._namespaces:
            return []
        if (found := self._selecting.get(kind := (pod.namespace, pod.labels))) is None:
            if len(self._selecting) >= _MAX_REMEMBERED:
                self._selecting.clear()
            found = self._selecting[kind] = sorted(
                self._index.matching(*kind), key=lambda each: self._keys[each][0]
            )
        return found

    def _file(self, audience: _Audience, key: str, sign: int) -> None:
        keys = self._keys.setdefault(audience, SortedList())
        (keys.add if sign > 0 else keys.remove)(key)
        if len(keys) == (sign > 0):  # Its first, or its last.
            (self._index.add if sign > 0 else self._index.remove)(*audience[:2], audience)
            count(self._namespaces, audience.namespace, sign)
            self._selecting.clear()
        if not keys:
            del self._keys[audience]
