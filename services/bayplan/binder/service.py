"""The binder: stand by until the Lease is free, then serve a term."""

import asyncio
import logging
from contextlib import suppress
from functools import partial
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import RedisError

from bayplan.binder.standby import Standby
from bayplan.binder.term import BinderTerm
from bayplan.kube.client import KubeClient
from bayplan.kube.lease import Lease
from bayplan.runtime.service import Service, race, run_until_signalled
from bayplan.store import keys
from bayplan.store.connection import connect
from bayplan.store.epochs import is_of_another_release

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


def run(service: Service) -> None:
    run_until_signalled(_serve(service))


async def _serve(service: Service) -> None:
    """In an upgrade the ingester decides the release. A binder of the other one leaves the Lease alone."""
    options = service.options
    async with connect(options.redis_url) as redis, KubeClient(options.kubeconfig, options.context) as client:
        while True:
            while await _is_superseded(redis):
                service.health.beat(ready=True)  # Or the rollout would wait for it.
                log.info("standing by while the ingester is of another release")
                await asyncio.sleep(_POLL_SECONDS)
            terms = asyncio.create_task(_serve_terms(service, redis, client))
            try:
                await race(asyncio.wait([terms]), _until_superseded(redis))
            finally:
                terms.cancel()  # Only once, unlike `race`, so that it can hand over.
                await asyncio.wait([terms])
            if not terms.cancelled():
                terms.result()


async def _serve_terms(service: Service, redis: Redis, client: KubeClient) -> None:
    def standing_by(holder: str) -> None:
        service.health.beat(ready=True)
        service.config.current()  # Reports a bad edit now rather than at the takeover.
        log.info("standing by", extra={"holder": holder})

    config = service.config.current()
    while True:
        lease = Lease(
            client, config.lease_namespace, config.lease_name, config.lease_seconds, service.identity
        )
        standby = Standby(redis)
        term = await standby.until(service.persist(partial(lease.acquire, standing_by)))
        await BinderTerm(service, redis, client, lease, term, standby).serve()
        log.warning("lost the Lease")


async def _is_superseded(redis: Redis) -> bool:
    with suppress(RedisError):  # A term outlasts an outage, and reports it.
        origin: Any = await redis.hget(keys.META, "origin")
        return is_of_another_release(origin)
    return False


async def _until_superseded(redis: Redis) -> None:
    while not await _is_superseded(redis):
        await asyncio.sleep(_POLL_SECONDS)
