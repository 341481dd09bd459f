"""The ingester: list and watch the API server, and write what changed to the log."""

import asyncio
import logging
import time
from contextlib import aclosing, suppress
from functools import partial

from redis.asyncio import Redis

from bayplan.ingester.ledger import FACT_TABLES, Ledger
from bayplan.kube.client import ApiError, KubeClient
from bayplan.kube.kinds import KINDS, Kind
from bayplan.kube.objects import ClusterPosition
from bayplan.kube.watch import EXPIRED, cluster_position, list_reduced, watch_events
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Sync
from bayplan.runtime import metrics
from bayplan.runtime.service import Service, on_the_way_out, race, run_until_signalled
from bayplan.store.connection import connect
from bayplan.store.epochs import Position, StartOverError, current_position, request_relist
from bayplan.store.reader import LogReader
from bayplan.store.writer import LogWriter

log = logging.getLogger(__name__)

MAX_BATCH = 1000
_TICK_SECONDS = 0.25
_ABSENT_KIND_SECONDS = 5.0
_RESTORE_SECONDS = 5.0
# Every entry wakes every process. After a busy batch, pause so that the next is larger. The pause blocks
# on purpose: a process that is wholly asleep is not woken for each event, which halves its CPU time.
_LINGER_PER_RECORD = 0.002
_MAX_LINGER = 0.05


def run(service: Service) -> None:
    run_until_signalled(_serve(service))


async def _serve(service: Service) -> None:
    options = service.options
    async with connect(options.redis_url) as redis, KubeClient(options.kubeconfig, options.context) as client:
        while True:
            await service.persist(partial(_serve_term, service, redis, client))
            log.info("listing again, as requested")


async def _serve_term(service: Service, redis: Redis, client: KubeClient) -> None:
    writer = LogWriter(redis, "ingester", service.identity)
    while (leader := await writer.campaign()) != service.identity:
        service.health.beat(ready=True)
        log.info("standing by", extra={"leader": leader})
        await asyncio.sleep(_TICK_SECONDS)
    try:
        await writer.begin_epoch()
        if not (start := await current_position(redis)).epoch:
            raise StartOverError("the epoch ended as it began")
        term = _Term(service, redis, client, writer, start)
        await race(term.ingest(), term.hold_office())
    except asyncio.CancelledError:
        await on_the_way_out(writer.resign())
        raise
    finally:
        _show_office(is_leader=False, unwatched=0)


def _show_office(*, is_leader: bool, unwatched: int) -> None:
    metrics.LEADER.labels("ingester").set(is_leader)
    metrics.UNWATCHED.set(unwatched)


class _Term:
    """Runs until the epoch ends, another ingester takes over, or someone asks for a fresh list."""

    def __init__(
        self, service: Service, redis: Redis, client: KubeClient, writer: LogWriter, start: Position
    ) -> None:
        self._service = service
        self._redis = redis
        self._client = client
        self._writer = writer
        self._start = start
        self._unlisted = set(KINDS)
        self._failing: set[Kind] = set()
        self._changed = asyncio.Event()
        self._taken = asyncio.Event()

    async def hold_office(self) -> None:
        while True:
            self._service.health.beat(ready=not self._unlisted and not self._failing)
            _show_office(is_leader=True, unwatched=len(self._unlisted | self._failing))
            await asyncio.sleep(_TICK_SECONDS)
            await self._writer.renew()
            now = await current_position(self._redis)
            if now.epoch != self._start.epoch:
                raise StartOverError("the epoch ended")
            if now.relists != self._start.relists:
                return

    async def ingest(self) -> None:
        reader = LogReader(self._redis, self._start.epoch, self._start.sequence)
        ledger, sync = Ledger(Changes()), None
        async with reader.rebuilding_if_broken():
            async for page in reader.pages([*FACT_TABLES, "versions", "sync"]):
                ledger.recall(page)
                sync = page.sync.get(CURRENT, sync)
        position = await cluster_position(self._client)
        if sync == Sync(self._start.relists) and ledger.can_resume(position):
            # Only a list tells how old the stored loads are.
            ledger.versions |= {kind.collection.path: "" for kind in KINDS if "loads" in kind.tables}
            self._unlisted = {kind for kind in KINDS if not ledger.versions.get(kind.collection.path)}
            log.info("resuming the watches", extra={"epoch": self._start.epoch})
        else:
            ledger.forget_versions(position.identity)
        await race(
            self._write(ledger),
            self._expire_loads(ledger),
            self._notice_restores(position),
            *(self._follow(kind, ledger) for kind in KINDS),
        )

    async def _notice_restores(self, position: ClusterPosition) -> None:
        """A watch from a version that the server has not reached shows no error. It only stays silent."""
        while True:
            await asyncio.sleep(_RESTORE_SECONDS)
            with suppress(BayplanError):  # The watches report it.
                found = await cluster_position(self._client)
                if found.is_past(position) is False:
                    log.warning("the cluster is another one, or has gone back in time")
                    await request_relist(self._redis)
                position = found

    async def _write(self, ledger: Ledger) -> None:
        while True:
            await self._changed.wait()
            self._changed.clear()
            batch = ledger.take_batch()
            self._taken.set()
            if size := len(batch):
                await self._writer.append(self._start.epoch, batch)
                metrics.RECORDS.inc(size)
                if batch.sync:
                    log.info("synced", extra={"epoch": self._start.epoch})
                if 1 < size < MAX_BATCH:
                    time.sleep(min(size * _LINGER_PER_RECORD, _MAX_LINGER))

    async def _expire_loads(self, ledger: Ledger) -> None:
        while True:
            ledger.expire_loads(time.time(), are_wanted=self._service.config.current().load_aware)
            await self._offer(ledger)
            await asyncio.sleep(1)

    async def _offer(self, ledger: Ledger) -> None:
        """Hand the batch to the writer, and stop reading while it is full."""
        self._changed.set()
        while len(ledger.batch) >= MAX_BATCH:
            self._taken.clear()
            await self._taken.wait()

    async def _follow(self, kind: Kind, ledger: Ledger) -> None:
        version = ledger.versions.get(path := kind.collection.path, "")
        while True:
            try:
                version = version or await self._list(kind, ledger)
                self._failing.discard(kind)
                if not version:
                    await asyncio.sleep(_ABSENT_KIND_SECONDS)
                    continue
                async with aclosing(watch_events(self._client, kind.collection, version)) as batches:
                    async for events, reached in batches:
                        for event in events:
                            if event.type == "DELETED":
                                ledger.put(kind, kind.key(event.object), kind.nothing)
                            else:
                                ledger.put(kind, *kind.reduce(event.object))
                        version = ledger.versions[path] = reached
                        await self._offer(ledger)
                await asyncio.sleep(0.1)  # A server that is shutting down ends each watch at once.
            except BayplanError as error:
                # 504: the server may say so when it has not reached our version.
                if isinstance(error, ApiError) and error.status in (EXPIRED, 404, 504):
                    version = ""
                    if kind.optional and error.status == 404:
                        continue  # Its CRD was removed. The next list finds nothing, and drops its records.
                self._failing.add(kind)
                log.warning("cannot follow the API server", extra={"cause": str(error)})
                await asyncio.sleep(max(error.retry_after if isinstance(error, ApiError) else 0, 1))

    async def _list(self, kind: Kind, ledger: Ledger) -> str:
        absent, version = ledger.keys(kind), ""
        ledger.versions[kind.collection.path] = ""  # Half a list is of no one version.
        async for page, reached in list_reduced(self._client, kind):
            for key, records in page:
                absent.discard(key)
                ledger.put(kind, key, records)
            version = reached
            await self._offer(ledger)
        for key in absent:  # Only now is it certain that they are gone.
            ledger.put(kind, key, kind.nothing)
            await self._offer(ledger)
        ledger.put_served(kind, bool(version))
        ledger.versions[kind.collection.path] = version
        if self._unlisted == {kind}:
            ledger.batch.sync[CURRENT] = Sync(self._start.relists)
        self._unlisted.discard(kind)  # Before any wait, or two kinds could each leave `sync` to the other.
        await self._offer(ledger)
        return version
