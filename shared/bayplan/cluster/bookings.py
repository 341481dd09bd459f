"""Which reservations select a pod."""

from collections import Counter

from bayplan.cluster.multimap import count
from bayplan.model.decisions import Booking
from bayplan.model.facts import Pod
from bayplan.model.selectors import SelectorIndex

_MAX_REMEMBERED = 65_536


class BookingIndex:
    def __init__(self) -> None:
        self.version = 0  # Changes with any reservation, booking or slot.
        self.replacing = Counter[str]()  # The UIDs of the pods whose successors have a slot.
        self._namespaces = Counter[str]()
        self._index = SelectorIndex[str]()
        self._selecting: dict[tuple[str, str], tuple[str, ...]] = {}

    def change(self, key: str, old: Booking | None, new: Booking | None) -> None:
        before, after = (each and each.is_open and (each.selector, each.replaces) for each in (old, new))
        if (before or None) == (after or None):
            return
        self._selecting.clear()
        for booking, sign in ((old, -1), (new, 1)):
            if booking and booking.is_open:
                namespace = booking.stand_in.pod.namespace
                (self._index.add if sign > 0 else self._index.remove)(namespace, booking.selector, key)
                count(self._namespaces, namespace, sign)
                if booking.replaces:
                    count(self.replacing, booking.replaces.uid, sign)

    def selecting(self, pod: Pod) -> tuple[str, ...]:
        if pod.namespace not in self._namespaces:
            return ()
        if (keys := self._selecting.get(kind := (pod.namespace, pod.labels))) is None:
            if len(self._selecting) >= _MAX_REMEMBERED:
                self._selecting.clear()
            keys = self._selecting[kind] = tuple(sorted(self._index.matching(*kind)))
        return keys
