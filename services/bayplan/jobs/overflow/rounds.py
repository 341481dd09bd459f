"""The RQ job of an overflow lane. Connections, watches and cluster state last from one run to the next."""

import asyncio
import threading
from contextlib import AsyncExitStack
from functools import cache

from bayplan.jobs.overflow.station import Station
from bayplan.model.config import Peer
from bayplan.runtime.loop_errors import report_loop_error
from bayplan.runtime.service import Service


class _Lane:
    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.loop.set_exception_handler(report_loop_error)
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self._station: Station | None = None
        self._cleanup = AsyncExitStack()

    async def run_round(self, service: Service, peer: Peer | None) -> None:
        if not self._station or self._station.peer != peer:
            self._station = None
            await self._cleanup.aclose()
            self._station = await self._cleanup.enter_async_context(Station(service, peer))
        await self._station.run_round()


_this_lane = cache(_Lane)


def run_round(peer: Peer | None, service: Service) -> None:
    lane = _this_lane()
    running = asyncio.run_coroutine_threadsafe(lane.run_round(service, peer), lane.loop)
    try:
        running.result()
    finally:
        running.cancel()  # RQ's timeout raises in this thread.
