"""A cluster's state, followed from its own Redis. Nothing here writes to it, or names it in an error."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import RedisError

from bayplan.cluster.state import Cluster
from bayplan.model.errors import BayplanError
from bayplan.model.reports import Overview, problems_of
from bayplan.store import keys
from bayplan.store.connection import connect
from bayplan.store.epochs import StartOverError, is_of_another_release
from bayplan.store.loading import load
from bayplan.store.reader import BROKEN_RECORDS, LogReader
from bayplan.store.reports import read_installation, read_report


class UnusableError(BayplanError):
    """Why a cluster takes no Job now, in words that anyone who can read a Job may see."""


class Follower:
    def __init__(self, url: str, password_file: str | None) -> None:
        self._url, self._password_file = url, password_file
        self._known: tuple[Cluster, str, int] | None = None

    async def check(self) -> None:
        """Raise unless its Bayplan is scheduling."""
        async with self._connected() as redis:
            origin: Any = await redis.hget(keys.META, "origin")
            if is_of_another_release(origin):
                raise UnusableError("Its Bayplan is of a release with other Redis keys.")
            installation = await read_installation(redis)
            overview = await read_report(redis, keys.OVERVIEW, Overview)
        has_binder = installation.epoch and installation.binder
        problems = problems_of(installation, overview) if overview and has_binder else ["no binder is active"]
        if problems:
            raise UnusableError(f"Its Bayplan is not scheduling: {'; '.join(problems)}.")

    async def catch_up(self) -> Cluster:
        """It is loaded once. After that a round costs what changed."""
        known, self._known = self._known, None  # Until it is whole again.
        async with self._connected() as redis:
            if not (reader := await LogReader.open(redis)):
                raise StartOverError
            if known and known[1] == reader.epoch and await _replay(reader, known[2], known[0]):
                cluster = known[0]
            else:
                known, cluster = None, Cluster()
                await load(reader, cluster.apply)
        cluster.take_news()
        self._known = (cluster, reader.epoch, reader.position)
        if not cluster.sync:
            raise UnusableError("Its Bayplan is not scheduling: the first list is not complete.")
        return cluster

    def forget(self) -> None:
        self._known = None

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Redis]:
        try:
            password = Path(self._password_file).read_text().strip() if self._password_file else None
        except OSError, ValueError:
            raise UnusableError("Its redisPasswordFile cannot be read.") from None
        try:
            async with connect(self._url, password) as redis:
                yield redis
        except UnusableError:
            raise
        except (StartOverError, *BROKEN_RECORDS):
            raise UnusableError("Its Redis is being rebuilt, or holds records that cannot be read.") from None
        except (RedisError, BayplanError) as error:
            fault = error if isinstance(error, BayplanError) else type(error).__name__
            raise UnusableError(f"Its Redis cannot be used: {fault}.") from None


async def _replay(reader: LogReader, position: int, cluster: Cluster) -> bool:
    """Return False if the log no longer reaches back that far."""
    end, reader.position = reader.position, position
    try:
        while reader.position < end:
            if not (entries := await reader.read()):
                return False
            for changes in entries:
                cluster.apply(changes)
    except StartOverError:
        return False
    return True
