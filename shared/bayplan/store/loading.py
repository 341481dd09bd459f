"""Loading the cluster state from Redis."""

import asyncio
import gc
from collections.abc import Callable
from itertools import islice

from redis.asyncio import Redis

from bayplan.model.changes import Changes
from bayplan.store.reader import LogReader

_RECORDS_PER_STEP = 5000


async def wait_for_epoch(redis: Redis, waiting: Callable[[], None]) -> LogReader:
    while not (reader := await LogReader.open(redis)):
        waiting()
        await asyncio.sleep(0.05)
    return reader


async def load(reader: LogReader, apply: Callable[[Changes], None]) -> None:
    """Feed a snapshot to `apply` in steps, between which leases get renewed."""
    gc.unfreeze()  # Whatever an earlier load left is garbage now.
    for name, table in (await reader.snapshot()).tables():
        records = iter(table.items())
        while step := dict(islice(records, _RECORDS_PER_STEP)):
            apply(Changes(**{name: step}))
            await asyncio.sleep(0)
    gc.collect()
    gc.freeze()  # The state lives long, and collections should not walk it.
