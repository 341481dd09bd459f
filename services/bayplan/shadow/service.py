"""The shadow: takes the place of the workers and the binder, and reads only Redis."""

import logging
import time
from functools import partial

from msgspec.structs import asdict, replace
from redis.asyncio import Redis

from bayplan.cluster.state import Cluster
from bayplan.insight.comparison import Comparison
from bayplan.model.changes import CURRENT
from bayplan.model.decisions import Control, Policy
from bayplan.model.reports import ShadowReport
from bayplan.runtime import metrics
from bayplan.runtime.service import Service, race, run_until_signalled
from bayplan.store import keys
from bayplan.store.connection import connect
from bayplan.store.loading import load, wait_for_epoch
from bayplan.store.reports import publish

log = logging.getLogger(__name__)

_REVIEW_SECONDS = 0.5
_KEPT = 100


def run(service: Service) -> None:
    run_until_signalled(_serve(service))


async def _serve(service: Service) -> None:
    report = ShadowReport(int(time.time()), _policy(service))
    metrics.LEADER.labels("shadow").set(1)  # It tells the alerts that no binder is expected.
    async with connect(service.options.redis_url) as redis:
        try:
            await race(service.persist(partial(_follow, service, redis, report)))
        finally:
            log.info("in all", extra={"compared": report.compared, "disagreements": report.disagreements})


def _policy(service: Service) -> Policy:
    policy = service.config.current().policy()
    return replace(policy, scheduler_names=policy.scheduler_names | {"default-scheduler"})


async def _follow(service: Service, redis: Redis, report: ShadowReport) -> None:
    reader = await wait_for_epoch(redis, lambda: service.health.beat(ready=False))
    cluster, review_at = Cluster(), 0.0
    comparison = Comparison(cluster)
    async with reader.rebuilding_if_broken():
        await load(reader, cluster.apply)
        log.info("comparing", extra={"schedulers": sorted(report.policy.scheduler_names)})
        while True:
            report.policy = _policy(service)
            cluster.put("control", CURRENT, Control(policy=report.policy))
            for changes in await reader.read(_REVIEW_SECONDS):
                comparison.apply(changes, time.time())
            if reader.caught_up and (began := time.monotonic()) >= review_at:
                _review(comparison, report)
                review_at = began + max(_REVIEW_SECONDS, 4 * (time.monotonic() - began))
            service.health.beat(ready=cluster.sync is not None)
            await publish(redis, keys.SHADOW, report)


def _review(comparison: Comparison, report: ShadowReport) -> None:
    found = comparison.review(time.time())
    for each in found:
        log.warning("disagreement", extra={k: v for k, v in asdict(each).items() if k != "time"})
        metrics.DISAGREEMENTS.labels(each.kind).inc()
    report.compared, comparison.compared = report.compared + comparison.compared, 0
    report.disagreements += len(found)
    report.latest = [*report.latest, *found][-_KEPT:]
