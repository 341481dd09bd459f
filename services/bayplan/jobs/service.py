"""The jobs service: an RQ worker, and a clock that enqueues the periodic jobs."""

import logging
import os
import signal
import threading
import time
from typing import Any

from redis import Redis
from redis.exceptions import RedisError
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer

from bayplan.jobs.table import QUEUE, job_class
from bayplan.runtime.service import OUTAGES, Service
from bayplan.store import keys
from bayplan.store.connection import OPTIONS

log = logging.getLogger(__name__)

_JOB_SECONDS = 900


class _Worker(SimpleWorker):
    def _install_signal_handlers(self) -> None:
        """Keep ours. RQ's would finish a long job first, and need Redis in order to stop."""

    def handle_exception(self, job: Job, *exc_info: Any) -> None:
        """An outage needs one line, not RQ's traceback."""
        trace = None if isinstance(exc_info[1], OUTAGES) else exc_info[1]
        log.error("a job failed", extra={"job": job.id, "cause": str(exc_info[1])}, exc_info=trace)

    def procline(self, message: str) -> None:
        """Keep the process's title too."""


def run(service: Service) -> None:
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, _exit)
    threading.Thread(target=_keep_time, args=(service,), daemon=True).start()
    while True:
        # A connection of its own, because RQ lengthens its timeout.
        with Redis.from_url(service.options.redis_url, **OPTIONS) as redis:
            try:
                worker = _Worker(
                    [QUEUE], connection=redis, serializer=JSONSerializer, job_class=job_class(service.options)
                )
                worker.work(logging_level="WARNING")
            except RedisError as error:
                log.warning("starting over", extra={"cause": f"Redis: {error}"})
        time.sleep(1)


def _exit(*_: object) -> None:
    """Any job may be cut short: its intent lives in the API server."""
    log.info("stopped")
    os._exit(0)


def _keep_time(service: Service) -> None:
    redis = Redis.from_url(service.options.redis_url, **OPTIONS)
    queue = Queue(QUEUE, connection=redis, serializer=JSONSerializer)
    started = time.monotonic()
    while True:
        period = service.config.current().audit_seconds
        try:
            redis.ping()
            # The key lets one of several replicas enqueue. The first audit waits, as the list is fresh.
            is_due = time.monotonic() - started >= period and not queue.count
            if is_due and redis.set(keys.AUDIT_DONE, service.identity, nx=True, ex=period):
                queue.enqueue("audit", job_timeout=_JOB_SECONDS, result_ttl=0, failure_ttl=3600)
            service.health.beat(ready=True)
        except RedisError as error:
            service.health.beat(ready=False)
            log.warning("cannot enqueue jobs", extra={"cause": f"Redis: {error}"})
        time.sleep(1)
