"""One term as the active binder: from winning the Lease to losing or releasing it."""

import asyncio
import itertools
import logging
import time
from functools import partial

from msgspec.structs import replace
from redis.asyncio import Redis

from bayplan.binder.backoff import Backoffs
from bayplan.binder.binds import Binds
from bayplan.binder.bulletin import Bulletin
from bayplan.binder.evictor import Evictor
from bayplan.binder.group_reporter import GroupReporter
from bayplan.binder.journal import Journal
from bayplan.binder.judge import Judge
from bayplan.binder.preparation import Preparation
from bayplan.binder.queue_reporter import QueueReporter
from bayplan.binder.reporter import Reporter
from bayplan.binder.reservation_reporter import ReservationReporter
from bayplan.binder.rollback import Rollback
from bayplan.binder.roster import Roster
from bayplan.binder.slow_calls import SlowCalls
from bayplan.binder.standby import Standby
from bayplan.cluster.state import Cluster
from bayplan.kube.client import KubeClient
from bayplan.kube.lease import Lease, Term
from bayplan.kube.writes import WRITE_TIMEOUT
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.decisions import Control, Plan
from bayplan.runtime.service import Service, on_the_way_out, race
from bayplan.store import keys
from bayplan.store.epochs import request_relist
from bayplan.store.loading import load, wait_for_epoch
from bayplan.store.reader import LogReader
from bayplan.store.workers import decode_plans, discard_plans
from bayplan.store.writer import LogWriter

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.2
_TICKS_PER_UPKEEP = 3
_QUICK_TICKS = 50
_DRAIN_SECONDS = 3.0


class BinderTerm:
    def __init__(
        self, service: Service, redis: Redis, client: KubeClient, lease: Lease, term: Term, standby: Standby
    ) -> None:
        self._standby = standby
        self._service = service
        self._redis = redis
        self._lease = lease
        self._term = term
        self._began = time.monotonic()
        self._has_ruled = False  # From then on, this process knows every decision that matters.
        self._stopping = False
        self._writer: LogWriter | None = None
        self._roster = Roster(redis)
        self._journal = journal = Journal()
        self._backoffs = backoffs = Backoffs(journal)
        self._reporter = reporter = Reporter(client, lease, journal, service.identity)
        self._slow_calls = slow_calls = SlowCalls(client, lease)
        self._binds = Binds(client, lease, journal, reporter, backoffs, Preparation(slow_calls, journal))
        self._bulletin = bulletin = Bulletin(journal)
        self._evictor = Evictor(slow_calls, journal, reporter, backoffs, bulletin)
        self._rollback = Rollback(slow_calls, journal, self._evictor)
        self._groups = GroupReporter(slow_calls, journal, reporter)
        self._reservations = ReservationReporter(slow_calls, journal)
        self._queues = QueueReporter(slow_calls, journal)
        self._judge = Judge(journal, self._binds, self._evictor, reporter, backoffs, self._rollback, bulletin)

    async def serve(self) -> None:
        """Return when the Lease is lost. When cancelled, finish what is in flight and hand over."""
        binds, reporter = self._binds, self._reporter
        work = asyncio.create_task(
            race(
                self._lease.keep(),
                binds.run(),
                self._evictor.tasks.run(),
                self._rollback.tasks.run(),
                reporter.run(lambda: binds.window.busy or self._slow_calls.busy),
                self._groups.run(lambda: binds.window.busy),
                self._reservations.run(lambda: binds.window.busy),
                self._queues.run(lambda: binds.window.busy),
                self._service.persist(self._attach),
            )
        )
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError:
            self._stopping = True
            await on_the_way_out(binds.window.drain(), _DRAIN_SECONDS)
            await on_the_way_out(reporter.drain(), _DRAIN_SECONDS)
            is_settled = not binds.in_doubt and not self._evictor.tasks
            work.cancel()
            await asyncio.wait([work])
            if not work.cancelled() and (error := work.exception()):
                log.warning("the term failed while stopping", extra={"cause": str(error)})
            await self._hand_over(is_settled)
            raise
        work.result()

    async def _hand_over(self, is_settled: bool) -> None:
        if self._writer:
            await on_the_way_out(self._writer.resign())
        # A released Lease tells the successor that no write is in doubt, our predecessor's included.
        if is_settled and (self._has_ruled or not self._seconds_in_doubt()):
            await on_the_way_out(self._lease.release(), _DRAIN_SECONDS)

    def _seconds_in_doubt(self) -> float:
        """How much longer a write of the last binder could land."""
        return 0 if self._term.after_release else max(0, self._began + WRITE_TIMEOUT - time.monotonic())

    async def _attach(self) -> None:
        """Rule through Redis until it fails or its epoch ends."""
        warm = self._standby.take()
        reader = (
            warm.reader
            if warm
            else await wait_for_epoch(self._redis, partial(self._service.health.beat, ready=False))
        )
        await self._lease.until_trusted()
        # Fence off the last binder first, so that the snapshot holds everything it ever logged.
        writer = self._writer = LogWriter(self._redis, "binder", self._service.identity)
        await writer.campaign(force=True)
        async with reader.rebuilding_if_broken():
            await self._take_over(reader, writer, warm and warm.cluster)
            log.info("binding", extra={"epoch": reader.epoch, "term": self._term.number})
            await race(
                self._judge_plans(reader, writer),
                self._journal.write(writer, reader.epoch),
                self._tick(writer),
                self._bulletin.run(self._redis, self._binds.ingest_lag),
            )

    async def _take_over(self, reader: LogReader, writer: LogWriter, cluster: Cluster | None) -> None:
        if cluster:
            await reader.catch_up(latest := Changes())
            await reader.check_epoch()
            cluster.apply(latest)
            self._groups.notice(cluster.gangs)
            self._reservations.notice(cluster.bookings)
        else:
            await load(reader, (cluster := Cluster()).apply)
        await self._until_synced(reader, cluster, relist=0)
        last_term = cluster.control.term if cluster.control.binder else None
        inherit = not self._has_ruled and last_term == self._term.number - 1
        is_first_ever = self._term.number == 0 and last_term is None
        if not (self._has_ruled or inherit or is_first_ever):
            # The last binder's decisions are not here. Only a list made after its last write can tell.
            log.info("no records of the last binder; waiting for a fresh list")
            await asyncio.sleep(self._seconds_in_doubt())
            await self._until_synced(reader, cluster, await request_relist(self._redis))
        await discard_plans(self._redis)
        control = await self._with_settings(Control(self._service.identity, self._term.number, writer.token))
        self._judge.move_to(cluster, inherit=inherit)
        self._journal.decide("control", CURRENT, control)
        self._queues.notice()
        if not (self._has_ruled or inherit):
            self._judge.rebuild_holds()
        self._judge.resume_reservations()
        if not self._has_ruled:
            self._rollback.take_over()
        self._has_ruled = True

    async def _until_synced(self, reader: LogReader, cluster: Cluster, relist: int) -> None:
        while cluster.sync is None or cluster.sync.relist < relist:
            self._service.health.beat(ready=False)
            for changes in await reader.read(_TICK_SECONDS):
                cluster.apply(changes)

    async def _judge_plans(self, reader: LogReader, writer: LogWriter) -> None:
        cluster = self._journal.cluster
        plans: list[Plan] = []
        last_plan = b"0-0"
        while True:
            wait = _TICK_SECONDS if reader.caught_up else 0
            entries, others = await reader.read_with({keys.PLANS: last_plan}, wait, skip_writer=writer.token)
            for changes in entries:
                self._judge.apply(changes)
                self._queues.notice()
            if submitted := others.get(keys.PLANS.encode()):
                last_plan = submitted[-1][0]
                plans += [plan for plan in decode_plans(submitted) if plan.epoch == reader.epoch]
            # Both streams were read at one instant, so being caught up means being past each plan's position.
            if reader.caught_up:
                if self._lease.trusted and not self._stopping:
                    for plan in plans:
                        self._judge.judge(plan)
                    plans.clear()
                del plans[:-256]
            self._publish(
                replace(cluster.control, busy_at=self._binds.window.busy_at(cluster.control.busy_at))
            )

    async def _tick(self, writer: LogWriter) -> None:
        for tick in itertools.count():
            self._service.health.beat(ready=self._lease.trusted)
            cluster = self._journal.cluster
            is_starting = tick < _QUICK_TICKS and not cluster.control.workers  # They are loading too.
            await asyncio.sleep(_TICK_SECONDS / 10 if is_starting else _TICK_SECONDS)
            await writer.renew()
            settings = await self._with_settings(cluster.control)
            if settings.policy.scheduler_names != cluster.control.policy.scheduler_names:
                self._groups.notice(cluster.gangs)
            self._publish(replace(settings, busy_at=cluster.control.busy_at))
            for worker in cluster.verdicts.keys() - set(cluster.control.workers):
                self._journal.decide_lazily("verdicts", worker, None)
            self._backoffs.end_those_due()
            self._evictor.retire_settled()
            self._rollback.check()
            if tick % _TICKS_PER_UPKEEP == 0:
                self._judge.keep_up()
            self._groups.notice(units := cluster.take_news().gangs)
            self._reservations.notice(units)
            self._journal.flush()

    async def _with_settings(self, control: Control) -> Control:
        workers = await self._roster.live_workers()
        if workers != control.workers:
            log.info("new roster", extra={"workers": workers})
        return replace(control, workers=workers, policy=self._service.config.current().policy())

    def _publish(self, control: Control) -> None:
        if control != self._journal.cluster.control:
            self._journal.decide("control", CURRENT, control)
