"""Loading the cluster state from Redis."""

import asyncio
import gc
import itertools
from collections.abc import Callable

from redis.asyncio import Redis

from bayplan.model.changes import Changes
from bayplan.store.reader import LogReader

_loads = itertools.count()


async def wait_for_epoch(redis: Redis, waiting: Callable[[], None]) -> LogReader:
    while not (reader := await LogReader.open(redis)):
        waiting()
        await asyncio.sleep(0.05)
    return reader


async def load(reader: LogReader, apply: Callable[[Changes], None]) -> None:
    """Feed the state to `apply` page by page, so that leases get renewed and no second copy is made."""
    if next(_loads):
        gc.unfreeze()
        gc.collect()  # Whatever an earlier load left is garbage now.
    async for page in reader.pages():
        apply(page)
        gc.freeze()  # The state lives long, and collections should not walk it.
