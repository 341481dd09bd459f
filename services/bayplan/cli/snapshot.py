"""The cluster state of this moment, for the commands that inspect it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from redis.asyncio import Redis

from bayplan.cluster.state import Cluster
from bayplan.model.errors import BayplanError
from bayplan.store.connection import address, connect_or_explain
from bayplan.store.epochs import StartOverError
from bayplan.store.reader import LogReader


class Snapshot(NamedTuple):
    redis: Redis
    reader: LogReader
    cluster: Cluster


@asynccontextmanager
async def open_snapshot(redis_url: str) -> AsyncIterator[Snapshot]:
    async with connect_or_explain(redis_url) as redis:
        if not (reader := await LogReader.open(redis)):
            raise BayplanError(
                f"Redis at {address(redis_url)} holds no cluster state; is an ingester running?"
            )
        cluster = Cluster()
        try:
            cluster.apply(await reader.snapshot())
        except (StartOverError, ValueError) as error:
            raise BayplanError(f"Redis is being rebuilt ({error}); try again") from error
        yield Snapshot(redis, reader, cluster)


def listed_cluster(redis_url: str) -> Cluster:
    """Refuse a state that is still being listed, in which nodes and queues would look idle."""

    async def read() -> Cluster:
        async with open_snapshot(redis_url) as snapshot:
            return snapshot.cluster

    if not (cluster := asyncio.run(read())).sync:
        raise BayplanError("the first list of the cluster is not complete; try again")
    return cluster
