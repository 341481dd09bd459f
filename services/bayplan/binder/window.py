"""The window: bindings that are ready, sent by priority, many at a time.

Once a binding may have reached the server it is resent to the same node until the pod shows bound or gone.
"""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import Callable

from bayplan.binder.backoff import backoff_seconds
from bayplan.binder.bind import Bind
from bayplan.kube import writes
from bayplan.kube.client import KubeClient, NotSentError
from bayplan.kube.lease import Lease
from bayplan.model.errors import BayplanError
from bayplan.runtime import metrics
from bayplan.runtime.service import race

log = logging.getLogger(__name__)

SENDERS = 128  # The API server and etcd spend less per binding when many arrive together.
MIN_WINDOW = 256
_FEW = 8  # With no more binds than this under way, the API server has time for reports.
_MAX_PAUSE = 0.02


class Window:
    def __init__(self, client: KubeClient, lease: Lease, on_refusal: Callable[[Bind, str], None]) -> None:
        self._client = client
        self._lease = lease
        self._on_refusal = on_refusal
        self._queue: asyncio.PriorityQueue[tuple[int, int, Bind]] = asyncio.PriorityQueue()
        self._queued_at: dict[int, int] = {}  # How many binds of each priority are queued.
        self._unfinished = 0
        self._order = itertools.count()
        self._recent: deque[float] = deque()

    @property
    def busy(self) -> bool:
        return self._unfinished > _FEW

    def enqueue(self, bind: Bind) -> None:
        priority = bind.pod.priority
        self._queued_at[priority] = self._queued_at.get(priority, 0) + 1
        self._unfinished += 1
        self._queue.put_nowait((-priority, next(self._order), bind))

    def busy_at(self, was_busy_at: int | None) -> int | None:
        """Return the highest priority that has about a second of binds queued at or above it."""
        a_second_ago = time.monotonic() - 1
        while self._recent and self._recent[0] < a_second_ago:
            self._recent.popleft()
        window = max(len(self._recent), MIN_WINDOW)
        limit, ahead = window if was_busy_at is None else window // 2, 0
        for priority in sorted(self._queued_at, reverse=True):
            ahead += self._queued_at[priority]
            if ahead > limit:
                return priority
        return None

    async def run(self) -> None:
        await race(self._pace(), *(self._send_forever() for _ in range(SENDERS)))

    async def drain(self) -> None:
        await self._queue.join()

    async def _pace(self) -> None:
        """While every sender waits for a reply, take replies in batches.

        The pause blocks on purpose. A process that is woken for each reply, and a server that gets requests
        one by one, spend about a tenth more. It is a small part of a round trip, less the time just worked.
        """
        while True:
            began = time.monotonic()
            await asyncio.sleep(0.002 if self._unfinished > SENDERS else 0.1)
            if self._unfinished > SENDERS:
                round_trip = SENDERS / max(len(self._recent), 1)
                time.sleep(max(min(round_trip / 8, _MAX_PAUSE) - (time.monotonic() - began), 0))

    async def _send_forever(self) -> None:
        while True:
            *_, bind = await self._queue.get()
            self._queued_at[bind.pod.priority] -= 1
            if not self._queued_at[bind.pod.priority]:
                del self._queued_at[bind.pod.priority]
            # While the server as a whole is in trouble the sender stays with this bind. The queue then
            # fills up, and workers stop planning.
            while not bind.is_over and (pause := await self._send(bind)):
                await asyncio.sleep(pause)
            self._unfinished -= 1
            self._queue.task_done()

    async def _send(self, bind: Bind) -> float:
        """Make one attempt. Return the seconds after which to repeat it, or 0 to move on."""
        await self._lease.until_trusted()
        earlier_doubt, bind.may_have_landed = bind.may_have_landed, True
        try:
            reply = await writes.bind(
                self._client, bind.uid, bind.pod, bind.assumption.node, bind.annotations
            )
        except BayplanError as error:
            bind.may_have_landed = earlier_doubt or not isinstance(error, NotSentError)
            return self._failed(bind, str(error))
        if reply.ok:
            bind.succeeded_at = time.monotonic()
            self._recent.append(bind.succeeded_at)
            return 0
        bind.may_have_landed = earlier_doubt or not writes.leaves_pod_unbound(reply)
        pause = self._failed(bind, reply.message)
        if reply.turned_away:
            return max(pause, reply.retry_after)
        if not bind.is_over:
            self._on_refusal(bind, reply.message)
            if bind.may_have_landed:
                asyncio.get_running_loop().call_later(pause, self.enqueue, bind)
        return 0

    def _failed(self, bind: Bind, cause: str) -> float:
        bind.failures += 1
        metrics.FAILED_WRITES.labels("binding").inc()
        log.warning("a binding failed", extra={"pod": bind.pod.full_name, "cause": cause})
        return backoff_seconds(bind.failures)
