"""The binder: stand by until the Lease is free, then serve a term."""

import logging
from functools import partial

from bayplan.binder.standby import Standby
from bayplan.binder.term import BinderTerm
from bayplan.kube.client import KubeClient
from bayplan.kube.lease import Lease
from bayplan.runtime.service import Service, run_until_signalled
from bayplan.store.connection import connect

log = logging.getLogger(__name__)


def run(service: Service) -> None:
    run_until_signalled(_serve(service))


async def _serve(service: Service) -> None:
    def standing_by(holder: str) -> None:
        service.health.beat(ready=True)
        service.config.current()  # Reports a bad edit now rather than at the takeover.
        log.info("standing by", extra={"holder": holder})

    options, config = service.options, service.config.current()
    async with connect(options.redis_url) as redis, KubeClient(options.kubeconfig, options.context) as client:
        while True:
            lease = Lease(
                client, config.lease_namespace, config.lease_name, config.lease_seconds, service.identity
            )
            standby = Standby(redis)
            term = await standby.until(service.persist(partial(lease.acquire, standing_by)))
            await BinderTerm(service, redis, client, lease, term, standby).serve()
            log.warning("lost the Lease")
