"""The bookkeeper: the binder's part in reservations. It books free room, and never evicts for one."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import count

from msgspec.structs import replace

from bayplan.model.changes import Changes
from bayplan.model.decisions import Assumption, Booking, Decide
from bayplan.model.facts import Pod
from bayplan.model.reservations import FINAL, Phase
from bayplan.planning.booking_terms import booking_of, shared_with
from bayplan.planning.fit import Fits
from bayplan.planning.slot_search import SlotSearch, slot_hold

_MAX_EFFORT = 4000  # Per round, in slots tried. The binder has plans to judge.
_EFFORT_PER_ATTEMPT = 20
_AT_ONCE = 8  # More new ones than this wait for a round.
_RETELL_SECONDS = 30
_FREE_WASTE = 100  # Slots that one attempt may try in vain. After more, its namespace rests.
_WASTE_PER_SECOND = 1000
_OBJECT_SECONDS = 60  # How long a finished booking waits for its object to show up.


class Bookkeeper:
    def __init__(self, fits: Fits) -> None:
        self._cluster = fits.cluster
        self._search = SlotSearch(fits)
        self._settled: dict[str, object] = {}  # What each reservation was like when it was last reviewed.
        self._short: dict[str, object] = {}  # Those that lack slots, next first, with the state last tried.
        self._reviewed, self._review_at = (-1, -1), 0.0
        self._told_at: dict[str, float] = {}
        self._rests_until: dict[str, float] = {}  # By namespace.
        self._held = Counter[str]()  # Slots by namespace, as of the last round and what was booked since.

    def follow(self, changes: Changes, rooms: Mapping[str, Booking], now: float, decide: Decide) -> None:
        """A new reservation is booked at once, before the pods that come with it can be placed."""
        self.keep_rooms(rooms, now, decide)
        for key in [key for key in changes.reservations if key not in self._cluster.bookings][:_AT_ONCE]:
            self._review(key, now, decide)
            self._book(key, now, decide)

    def keep_rooms(self, rooms: Mapping[str, Booking], now: float, decide: Decide) -> None:
        """Call it before any plan is judged on the state without those pods."""
        for key, booking in rooms.items():
            if key not in self._cluster.bookings and key not in self._cluster.reservations:
                decide("bookings", key, booking)
                self._book(key, now, decide)

    def keep_up(self, now: float, decide: Decide) -> None:
        cluster = self._cluster
        if now >= self._review_at or self._reviewed != (cluster.booking_index.version, cluster.generation):
            self._reviewed = (cluster.booking_index.version, cluster.generation)
            self._review_all(now, decide)
        self._book_some(list(self._short), now, decide, _MAX_EFFORT)

    def _review_all(self, now: float, decide: Decide) -> None:
        cluster = self._cluster
        keys = cluster.reservations.keys() | cluster.bookings.keys()
        for known in (self._settled, self._short, self._told_at):
            for key in known.keys() - keys:
                del known[key]
        self._rests_until = {namespace: end for namespace, end in self._rests_until.items() if end > now}
        due = [key for key in keys if self._settled.get(key) != self._situation(key, now)]
        for key in sorted(due, key=self._age):
            self._review(key, now, decide)
            self._settled[key] = self._situation(key, now)
        if due:
            self._held = Counter()
            for key, booking in cluster.bookings.items():
                self._held[booking.stand_in.pod.namespace] += len(cluster.held.get(key, ()))
        ends = (each.until + delay for each in cluster.bookings.values() for delay in (0, _OBJECT_SECONDS))
        self._review_at = min((end for end in ends if end > now), default=math.inf)

    def book_before(self, pod: Pod, now: float, decide: Decide) -> None:
        """Room that was just freed goes to a reservation before it goes to a younger pod."""
        if self._short and self._cluster.news.freed:
            ahead = [key for key in self._short if self._age(key) < (-pod.priority, pod.created)]
            self._book_some(ahead, now, decide, 4 * _EFFORT_PER_ATTEMPT)

    def _age(self, key: str) -> tuple[int, int]:
        booking, fact = self._cluster.bookings.get(key), self._cluster.reservations.get(key)
        return -booking.stand_in.pod.priority if booking else 0, fact.created if fact else 0

    def _situation(self, key: str, now: float) -> object:
        cluster, booking = self._cluster, self._cluster.bookings.get(key)
        stage = booking and (now >= booking.until) + (now >= booking.until + _OBJECT_SECONDS)
        return (
            cluster.reservations.get(key),
            booking,
            len(cluster.held.get(key, ())),
            stage,
            cluster.generation,
        )

    def _review(self, key: str, now: float, decide: Decide) -> None:
        cluster = self._cluster
        fact, old = cluster.reservations.get(key), cluster.bookings.get(key)
        if old and old.uid and old.uid != (fact and fact.uid):
            old = None
        if fact:
            booking = None if fact.shown.phase in FINAL else booking_of(cluster, key, fact, old)
        else:
            booking = old if old and now < old.until + _OBJECT_SECONDS else None
        if booking and booking.phase not in FINAL and now >= booking.until:
            booking = replace(booking, phase="Expired", message="")
        is_same = (
            old
            and booking
            and booking.is_open
            and (old.stand_in, old.node) == (booking.stand_in, booking.node)
        )
        kept = self._search.still_possible(key, booking)[: booking.left] if is_same and booking else []
        for slot in cluster.held.get(key, {}).keys() - kept:
            decide("holds", slot, None)
        if booking != cluster.bookings.get(key):
            decide("bookings", key, booking)
        if fact and booking and booking.is_open and not old:
            self._hold(key, self._search.restore(booking, fact.shown.nodes, now), decide)
        self._short.pop(key, None)
        if booking and booking.is_open:
            self._show(key, "", decide)

    def _book_some(self, keys: list[str], now: float, decide: Decide, effort: int) -> None:
        cluster = self._cluster
        for key in keys:
            if effort <= 0:
                return
            if self._short[key] != (cluster.usage.changed.clock, cluster.revision, int(now) // 2):
                effort -= _EFFORT_PER_ATTEMPT - self._search.steps
                self._book(key, now, decide)
                effort -= self._search.steps

    def _book(self, key: str, now: float, decide: Decide) -> None:
        """The first booking takes all slots or none. Those that are lost later come back one by one."""
        cluster, why = self._cluster, ""
        self._short.pop(key, None)
        if not (booking := cluster.bookings.get(key)) or not booking.is_open:
            return
        held, namespace = len(cluster.held.get(key, ())), booking.stand_in.pod.namespace
        if self._held[namespace] + booking.left - held > (most := cluster.control.policy.max_slots):
            why = f"namespace {namespace} may hold {most} slots in all."
        elif booking.left - held <= _FREE_WASTE or now >= self._rests_until.get(namespace, 0):
            steps = self._search.steps
            is_told = now < self._told_at.get(key, 0) + _RETELL_SECONDS
            least = 1 if held or booking.used else booking.left
            found, why = self._search.find(
                booking, booking.left - held, least, self._age(key), now, explains=not is_told
            )
            self._hold(key, found, decide)
            if (waste := self._search.steps - steps - len(found)) > _FREE_WASTE:
                self._rests_until[namespace] = now + waste / _WASTE_PER_SECOND
        if why:
            self._told_at[key] = now
        self._show(key, why, decide)
        if key in self._short:
            self._short[key] = (cluster.usage.changed.clock, cluster.revision, int(now) // 2)

    def _hold(self, key: str, found: Iterable[Assumption], decide: Decide) -> None:
        booking, holds = self._cluster.bookings[key], self._cluster.holds
        names = (name for index in count() if (name := f"{key}#{index}") not in holds)
        for taken, name in zip(found, names, strict=False):
            decide(
                "holds",
                name,
                slot_hold(key, booking.stand_in, taken, shared_with(self._cluster, booking, taken.node)),
            )
            self._held[booking.stand_in.pod.namespace] += 1

    def _show(self, key: str, why: str, decide: Decide) -> None:
        booking = self._cluster.bookings[key]
        is_short = len(self._cluster.held.get(key, ())) < booking.left
        phase: Phase = "Pending" if is_short else "Reserved"
        message = (why or booking.message) if is_short else ""
        if is_short:
            self._short.setdefault(key, None)
        if (phase, message) != (booking.phase, booking.message):
            decide("bookings", key, replace(booking, phase=phase, message=message))
