"""Following the log into the board. It writes nothing, so a broken record is for the services to mend."""

import asyncio
import logging
import time

from redis.asyncio import Redis

from bayplan.cluster.state import Cluster
from bayplan.dashboard.board import Board, Restart
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.decisions import Control
from bayplan.runtime.service import OUTAGES, Service, race
from bayplan.store.epochs import StartOverError
from bayplan.store.loading import load, wait_for_epoch
from bayplan.store.reader import BROKEN_RECORDS, LogReader
from bayplan.store.reports import read_installation

log = logging.getLogger(__name__)

LOADING = "the state is being loaded"
_TICK_SECONDS = 0.5


class Follower:
    def __init__(self, service: Service, redis: Redis, board: Board) -> None:
        self._service = service
        self._redis = redis
        self._board = board

    async def follow(self) -> None:
        """Run until an outage. The board keeps the last state until the next has been loaded."""
        try:
            await self._follow()
        except BROKEN_RECORDS as error:
            raise StartOverError(self._break_off("Redis holds a broken record")) from error
        except OUTAGES as error:
            self._break_off(str(error) if isinstance(error, StartOverError) else "Redis cannot be reached")
            raise

    def _break_off(self, cause: str) -> str:
        self._board.outage, self._board.restart = cause, Restart(time.time(), cause)
        return cause

    async def _follow(self) -> None:
        board, cluster, entries = self._board, Cluster(), asyncio.Queue[list[Changes]]()

        def waiting() -> None:
            board.outage = "Redis holds no cluster state; is an ingester running?"
            self._service.health.beat(ready=False)

        def apply(changes: Changes) -> None:
            cluster.apply(changes)
            board.flow.note(changes, (), time.time())

        reader = await wait_for_epoch(self._redis, waiting)
        board.outage = LOADING
        board.flow.start_over()
        await load(reader, apply)
        board.installation = await read_installation(self._redis)
        self._fold(cluster, [])
        async with board.turn:
            board.cluster, board.outage = cluster, ""
        log.info("following the log", extra={"epoch": reader.epoch})
        await race(self._read(reader, entries), self._fold_in_turn(entries), self._watch_installation())

    async def _read(self, reader: LogReader, entries: asyncio.Queue[list[Changes]]) -> None:
        """Apart from the fold, so that an explanation in progress does not add to the latencies."""
        while True:
            batch = await reader.read(_TICK_SECONDS)
            names = self._board.cluster.control.policy.scheduler_names
            for changes in batch or [Changes()]:
                self._board.flow.note(changes, names, time.time())
            entries.put_nowait(batch)

    async def _fold_in_turn(self, entries: asyncio.Queue[list[Changes]]) -> None:
        while True:
            batch = await entries.get()
            async with self._board.turn:
                while not entries.empty():
                    batch += entries.get_nowait()
                self._fold(self._board.cluster, batch)
                self._service.health.beat(ready=self._board.cluster.sync is not None)

    def _fold(self, cluster: Cluster, batch: list[Changes]) -> None:
        for changes in batch:
            cluster.apply(changes)
        if not cluster.control.binder:  # No binder has published its settings.
            shadow = self._board.installation and self._board.installation.shadow
            policy = shadow.policy if shadow else self._service.config.current().policy()
            cluster.put("control", CURRENT, Control(policy=policy))
        cluster.take_news()

    async def _watch_installation(self) -> None:
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            self._board.installation = await read_installation(self._redis)
