"""One lane's process: an RQ worker that enqueues the lane's jobs as they fall due.

Of all replicas, only the one that holds the lane's key works. It enqueues only while it is idle and the
queue is empty, so jobs never pile up, and no mark of a running job is left for a crash to strand.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from redis import Redis
from redis.exceptions import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DeserializationError, InvalidJobOperation, NoSuchJobError
from rq.job import Job
from rq.serializers import JSONSerializer

from bayplan.jobs.table import Chore, Lane, lanes
from bayplan.model.errors import BayplanError
from bayplan.runtime.service import OUTAGES, Service
from bayplan.store import keys
from bayplan.store.connection import REPLY_SECONDS, connect_blocking
from bayplan.store.epochs import is_of_another_release

log = logging.getLogger(__name__)

_TURN_SECONDS = 5
_KEEP_FAILURE_SECONDS = 600
_FORGOTTEN = (InvalidJobOperation, NoSuchJobError)  # Redis was emptied while the job ran.


def run_lane(service: Service, name: str, started: float) -> None:
    logging.getLogger("rq.worker").addFilter(_is_news)
    threading.Thread(target=_keep_turn, args=(service, name), daemon=True).start()
    while True:
        with connect_blocking(service.options.redis_url) as redis:
            try:
                _Worker(service, name, started, redis).work(logging_level="WARNING")
            except RedisError as error:
                log.warning("starting over", extra={"cause": f"Redis: {error}"})
        time.sleep(1)


def _is_news(record: logging.LogRecord) -> bool:
    """Between two jobs, RQ takes an outage for a fault and logs a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], RedisError))


def _take_turn(redis: Redis, name: str, identity: str) -> bool:
    """The identity is the replica's, so a restarted lane carries on at once."""
    origin: Any = redis.hget(keys.META, "origin")
    if is_of_another_release(origin):
        return False  # Its jobs could not read the state, so leave the lane to a replica that can.
    holder = redis.set(keys.lane(name), identity, nx=True, get=True, ex=_TURN_SECONDS)
    return holder is None or (
        holder == identity.encode() and bool(redis.expire(keys.lane(name), _TURN_SECONDS))
    )


def _keep_turn(service: Service, name: str) -> None:
    """A long job must not lose the lane."""
    redis = connect_blocking(service.options.redis_url)
    while True:
        with suppress(RedisError):  # The worker reports it.
            _take_turn(redis, name, service.identity)
        time.sleep(1)


def _chores(service: Service, name: str) -> Lane:
    return lanes(service.config.current()).get(name, {})


def _job_class(service: Service, name: str) -> type[Job]:
    """RQ would import and call any name that it finds in Redis. Here only the lane's jobs exist."""

    class KnownJob(Job):
        @property
        def func(self) -> Callable[..., None]:
            if self.instance is not None or not (chore := _chores(service, name).get(self.func_name or "")):
                raise BayplanError(f"{self.func_name!r} is not one of Bayplan's jobs")
            return partial(chore.run, service)

        @property
        def success_callback(self) -> None:
            return None

        failure_callback = stopped_callback = success_callback

        def send_webhooks(self, *_: Any, **__: Any) -> None:
            """Addresses stored in a job are never called."""

    return KnownJob


class _Worker(SimpleWorker):
    max_connection_wait_time = 1.0
    connection_timeout = REPLY_SECONDS  # RQ's own would wait seven minutes for a master that has gone silent.

    def __init__(self, service: Service, name: str, started: float, redis: Redis) -> None:
        job_class = _job_class(service, name)
        super().__init__(
            [f"bayplan-{name}"], connection=redis, serializer=JSONSerializer, job_class=job_class
        )
        self._service, self._lane, self._started = service, name, started

    def dequeue_job_and_maintain_ttl(self, *_: Any, **__: Any) -> tuple[Job, Queue] | None:
        while True:
            try:
                if not _take_turn(self.connection, self._lane, self._service.identity):
                    self.heartbeat()
                    time.sleep(1)
                    continue
                self._enqueue_due(self.queues[0])
                if found := super().dequeue_job_and_maintain_ttl(timeout=1, max_idle_time=1):
                    return found
            except RedisError as error:
                log.warning("starting over", extra={"cause": f"Redis: {error}"})
                return None

    def _enqueue_due(self, queue: Queue) -> None:
        if queue.count:
            return
        chores = _chores(self._service, self._lane)
        rests = {job: self._rest_left(job, chore) for job, chore in chores.items()}
        if (soonest := min(rests.values(), default=1)) >= 1:
            return
        time.sleep(soonest)  # RQ waits for a job in whole seconds only.
        for job in (job for job, rest in rests.items() if rest == soonest):
            timeout = chores[job].timeout_seconds
            queue.enqueue(job, job_timeout=timeout, result_ttl=0, failure_ttl=_KEEP_FAILURE_SECONDS)

    def _rest_left(self, job: str, chore: Chore) -> float:
        if chore.needs and not self.connection.exists(chore.needs):
            return math.inf
        first = self._started + chore.rest_seconds - time.monotonic() if chore.rests_first else 0
        return max(first, self.connection.pttl(keys.recent_job(self._lane, job)) / 1000, 0)

    def execute_job(self, job: Job, queue: Queue) -> None:
        """The rest begins afterwards, so a job whose worker was killed is due again at once."""
        with suppress(RedisError, DeserializationError, *_FORGOTTEN):  # They are reported elsewhere.
            super().execute_job(job, queue)
            if chore := _chores(self._service, self._lane).get(name := job.func_name or ""):
                rest = max(int(chore.rest_seconds * 1000), 1)
                self.connection.set(keys.recent_job(self._lane, name), self._service.identity, px=rest)

    def handle_exception(self, job: Job, *exc_info: Any) -> None:
        """An outage needs one line, not RQ's traceback."""
        trace = None if isinstance(exc_info[1], OUTAGES + _FORGOTTEN) else exc_info[1]
        log.error("a job failed", extra={"cause": str(exc_info[1])}, exc_info=trace)

    def subscribe(self) -> None:
        """Nobody sends a lane commands, and each outage would leave RQ's listening thread behind."""

    def _install_signal_handlers(self) -> None:
        """RQ's would finish a long job first, and need Redis in order to stop."""

    def procline(self, message: str) -> None:
        """Keep the process's title."""
