"""A binder that stands by follows the log, so that it has nothing to load when it takes over."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from redis.asyncio import Redis

from bayplan.cluster.state import Cluster
from bayplan.runtime.service import OUTAGES, race
from bayplan.store.loading import load, wait_for_epoch
from bayplan.store.reader import LogReader

_REST_SECONDS = 0.25  # It reads in batches, since it is in no hurry.


class Warm(NamedTuple):
    reader: LogReader
    cluster: Cluster


class Standby:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._warm: Warm | None = None

    async def until[T](self, election: Coroutine[Any, Any, T]) -> T:
        won = asyncio.ensure_future(election)
        try:
            await race(asyncio.wait([won]), self._follow())
            return won.result()
        finally:
            won.cancel()

    def take(self) -> Warm | None:
        warm, self._warm = self._warm, None
        return warm

    async def _follow(self) -> None:
        while True:
            await asyncio.sleep(_REST_SECONDS)
            with suppress(*OUTAGES):  # The active services report them.
                reader, cluster = await wait_for_epoch(self._redis, lambda: None), Cluster()
                async with reader.rebuilding_if_broken():
                    await load(reader, cluster.apply)
                    await self._keep_warm(reader, cluster)

    async def _keep_warm(self, reader: LogReader, cluster: Cluster) -> None:
        """Cancelled at any wait, the cluster is at the reader's position. After a failure it may not be."""
        try:
            while True:
                for changes in await reader.read(_REST_SECONDS):
                    cluster.apply(changes)
                cluster.take_news()
                await asyncio.sleep(_REST_SECONDS if reader.caught_up else 0)
        except asyncio.CancelledError:
            self._warm = Warm(reader, cluster)
            raise
