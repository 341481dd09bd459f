"""A scheduler worker: catch up with the log, plan a cycle, submit the plan, and wait for its verdict."""

import asyncio
import logging
import time
from dataclasses import dataclass

from redis.asyncio import Redis

from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Control, Plan
from bayplan.planning.planner import Planner
from bayplan.runtime import metrics
from bayplan.runtime.service import Service, on_the_way_out, race, run_until_signalled
from bayplan.store.connection import connect
from bayplan.store.loading import load, wait_for_epoch
from bayplan.store.reader import LogReader
from bayplan.store.workers import Heartbeat, remove_heartbeat, send_heartbeat, submit_plan

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5
_CYCLE_SECONDS = 0.1  # After this a cycle begins no further part.
_PLAN_LOST_SECONDS = 5.0


def run(service: Service) -> None:
    run_until_signalled(_serve(service))


async def _serve(service: Service) -> None:
    async with connect(service.options.redis_url) as redis:
        try:
            await race(service.persist(_Worker(service, redis).work))
        except asyncio.CancelledError:
            await on_the_way_out(remove_heartbeat(redis, service.identity))
            raise


@dataclass(frozen=True)
class _Submitted:
    number: int
    attachment: str
    lost_at: float


class _Worker:
    def __init__(self, service: Service, redis: Redis) -> None:
        self._service = service
        self._redis = redis
        self._plans = self._beats = 0

    async def work(self) -> None:
        metrics.PLANNABLE.set(0)  # No number of workers helps in an outage.
        reader = await wait_for_epoch(self._redis, lambda: self._service.health.beat(ready=False))
        planner = Planner(Cluster(), self._service.identity)
        async with reader.rebuilding_if_broken():
            await load(reader, planner.apply)
            log.info("following the log", extra={"epoch": reader.epoch, "worker": self._service.identity})
            await self._run_cycles(reader, planner)

    async def _run_cycles(self, reader: LogReader, planner: Planner) -> None:
        submitted: _Submitted | None = None
        beat_at, wait = 0.0, 0.0
        while True:
            for changes in await reader.read(wait):
                planner.apply(changes)
            now, wait = time.monotonic(), HEARTBEAT_SECONDS
            if now >= beat_at:
                beat_at = now + HEARTBEAT_SECONDS * 0.9
                await self._beat(reader, planner)
            if not reader.caught_up or (submitted and not self._is_settled(submitted, planner.cluster, now)):
                continue
            with metrics.CYCLE_SECONDS.time():
                submitted, is_unfinished = await self._run_cycle(reader, planner, now)
            if is_unfinished and not submitted:
                wait = 0.0

    async def _run_cycle(
        self, reader: LogReader, planner: Planner, now: float
    ) -> tuple[_Submitted | None, bool]:
        """Return the last plan that was submitted, and whether there is more to do."""
        submitted = None
        for part in planner.cycle_in_parts(time.time(), lambda: time.monotonic() < now + _CYCLE_SECONDS):
            if part.placements or part.reports:
                self._plans += 1
                origin = (self._service.identity, self._plans, reader.epoch, reader.position)
                await submit_plan(
                    self._redis, Plan(*origin, part.placements, part.reports, submitted is not None)
                )
                submitted = _Submitted(
                    self._plans, planner.cluster.control.attachment, now + _PLAN_LOST_SECONDS
                )
        return submitted, part.unfinished

    def _is_settled(self, plan: _Submitted, cluster: Cluster, now: float) -> bool:
        """One cycle at a time keeps the worker's state a pure fold. Replanning a lost one is harmless."""
        verdict = cluster.verdicts.get(self._service.identity)
        answered = verdict is not None and verdict.number == plan.number
        return answered or cluster.control.attachment != plan.attachment or now >= plan.lost_at

    async def _beat(self, reader: LogReader, planner: Planner) -> None:
        self._beats += 1
        heartbeat = Heartbeat(self._beats, reader.position, planner.waiting)
        await send_heartbeat(self._redis, self._service.identity, heartbeat)
        metrics.PLANNABLE.set(planner.plannable)
        self._service.health.beat(ready=planner.cluster.sync is not None)
        self._compare_policy(planner.cluster.control)

    def _compare_policy(self, control: Control) -> None:
        config = self._service.config
        if config.path and control.binder and config.current().policy() != control.policy:
            log.info("the binder's config differs from this worker's file; following the binder's")
