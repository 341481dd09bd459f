"""Reservation objects show their slots. Those for `keep-room` are also made and removed here."""

import asyncio
import time
from collections.abc import Callable, Iterable
from functools import partial

from bayplan.binder.journal import Journal
from bayplan.binder.slow_calls import SlowCalls
from bayplan.binder.status_writes import RETRY_SECONDS, attempt, send, write_in_rounds
from bayplan.kube.reservations import reservations_path
from bayplan.kube.reservations.writing import status_patch, successor_reservation
from bayplan.model.reservations import FINAL, KEEP_ROOM, PREFIX
from bayplan.planning.booking_terms import state_of

_ROUND_SECONDS = 0.2
_KEPT_SECONDS = 600  # How long after its expiry a finished one for `keep-room` stays to be looked at.


class ReservationReporter:
    def __init__(self, calls: SlowCalls, journal: Journal) -> None:
        self._calls = calls
        self._journal = journal
        self._changed: set[str] = set()
        self._sweep_at = 0.0

    def notice(self, units: Iterable[str]) -> None:
        self._changed.update(key for key in units if key.startswith(PREFIX))

    async def run(self, binds_queued: Callable[[], bool]) -> None:
        await write_in_rounds(_ROUND_SECONDS, self._due, self._write, binds_queued)

    def _due(self) -> list[str]:
        if time.monotonic() >= self._sweep_at:
            self._sweep_at = time.monotonic() + 60
            self.notice(self._journal.cluster.reservations)
        due, self._changed = list(self._changed), set()
        return due

    async def _write(self, key: str) -> bool:
        """Return whether anything was sent."""
        cluster, now, (_, namespace, name) = self._journal.cluster, time.time(), key.split("/")
        fact, booking = cluster.reservations.get(key), cluster.bookings.get(key)
        if fact and booking and booking.uid == fact.uid and (state := state_of(cluster, key)) != fact.shown:
            is_done = await send(self._calls, "reservation", key, [status_patch(key, fact, state, now)])
        elif booking and not (fact or booking.uid) and booking.phase == "Reserved":
            body = successor_reservation(name, booking, booking.until - int(now), labels={KEEP_ROOM: "true"})
            is_done = await self._send(key, "POST", reservations_path(namespace), body)
        elif fact and fact.is_kept and fact.shown.phase in FINAL and now > fact.shown.until + _KEPT_SECONDS:
            is_done = await self._send(
                key, "DELETE", reservations_path(namespace, name), {"preconditions": {"uid": fact.uid}}
            )
        else:
            return False
        if not is_done:
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self.notice, [key])
        return True

    async def _send(self, key: str, method: str, path: str, body: object) -> bool:
        request = partial(self._calls.client.call, method, path, body)
        return await attempt(self._calls, "reservation", key, [request])
