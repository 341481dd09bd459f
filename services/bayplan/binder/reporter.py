"""Conditions and events. They wait in bounded buffers and yield to bindings, but for a small share."""

import asyncio
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable

from bayplan.binder.journal import Journal
from bayplan.kube import writes
from bayplan.kube.client import KubeClient, Reply
from bayplan.kube.lease import Lease
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Pod, Wait
from bayplan.planning.holds import nomination
from bayplan.runtime import metrics
from bayplan.runtime.service import race

log = logging.getLogger(__name__)

WRITERS = 16
MAX_EVENTS = 50_000
_SHARE_PER_SECOND = 20  # Writes while binds are queued, and rewrites of a message at any time.


class Reporter:
    def __init__(self, client: KubeClient, lease: Lease, journal: Journal, instance: str) -> None:
        self._client = client
        self._lease = lease
        self._journal = journal
        self._instance = instance
        # One entry per waiting pod at most. A new reason matters more than new counts in its message.
        self._new_reasons: OrderedDict[str, Wait] = OrderedDict()
        self._new_messages: OrderedDict[str, Wait] = OrderedDict()
        self._writing: dict[str, Wait] = {}
        self._outdated: dict[str, Wait] = {}  # Refused, until the log brings the pod's new version.
        self._events: deque[writes.Event] = deque(maxlen=MAX_EVENTS)
        self._rewrites = float(_SHARE_PER_SECOND)
        self._rewrites_at = 0.0
        self._turn = 0
        self._in_flight = 0
        self._work = asyncio.Event()

    def show(self, uid: str, wait: Wait) -> None:
        """Make this the pod's condition and clear its nomination, unless it is placed first."""
        if (pod := self._journal.cluster.pods.get(uid)) is None or pod.node:
            return
        self._outdated.pop(uid, None)
        is_rewrite = pod.shown is not None and pod.shown.reason == wait.reason and not pod.nominated
        (self._new_reasons if is_rewrite else self._new_messages).pop(uid, None)
        if is_rewrite and pod.shown == wait and uid not in self._writing:
            self._new_messages.pop(uid, None)
        else:
            (self._new_messages if is_rewrite else self._new_reasons)[uid] = wait
            self._work.set()

    def pod_changed(self, uid: str) -> None:
        if wait := self._outdated.get(uid):
            self.show(uid, wait)

    def forget(self, uid: str) -> None:
        self._outdated.pop(uid, None)
        self._new_reasons.pop(uid, None)
        self._new_messages.pop(uid, None)
        self._writing.pop(uid, None)

    def event(self, uid: str, pod: Pod, type: str, reason: str, action: str, note: str) -> None:
        self._add(
            writes.Event(
                writes.pod_reference(uid, pod), pod.scheduler, type, reason, action, note, time.time()
            )
        )

    def group_event(self, group: dict[str, str], note: str) -> None:
        self._add(
            writes.Event(group, "bayplan", "Warning", "FailedScheduling", "Scheduling", note, time.time())
        )

    def _add(self, event: writes.Event) -> None:
        if len(self._events) == MAX_EVENTS:
            metrics.DROPPED_EVENTS.inc()
        self._events.append(event)
        self._work.set()

    async def run(self, binds_queued: Callable[[], bool]) -> None:
        await race(*(self._write_forever(binds_queued) for _ in range(WRITERS)))

    async def drain(self) -> None:
        while self._new_reasons or self._events or self._in_flight:
            await asyncio.sleep(0.02)

    async def _write_forever(self, binds_queued: Callable[[], bool]) -> None:
        while True:
            await self._work.wait()
            if binds_queued():
                await asyncio.sleep(WRITERS / _SHARE_PER_SECOND)
            await self._lease.until_trusted()
            self._in_flight += 1
            pause = await self._write_next()
            self._in_flight -= 1
            if pause:
                await asyncio.sleep(pause)

    async def _write_next(self) -> float:
        """Write one thing, and return how long to pause."""
        self._turn += 1
        if self._new_reasons and (self._turn % 4 or not self._events):
            return await self._write_condition(*self._new_reasons.popitem(last=False))
        if self._new_messages and self._may_rewrite():
            return await self._write_condition(*self._new_messages.popitem(last=False))
        if self._events:
            return await self._write_event(self._events.popleft())
        if self._new_messages:
            return 0.25
        self._work.clear()
        return 0

    def _may_rewrite(self) -> bool:
        now = time.monotonic()
        self._rewrites = min(
            self._rewrites + (now - self._rewrites_at) * _SHARE_PER_SECOND, 10 * _SHARE_PER_SECOND
        )
        self._rewrites_at = now
        if self._rewrites < 1:
            return False
        self._rewrites -= 1
        return True

    async def _write_condition(self, uid: str, wait: Wait) -> float:
        cluster = self._journal.cluster
        if (pod := cluster.pods.get(uid)) is None or pod.node or nomination(cluster, uid):
            return 0
        self._writing[uid] = wait
        reply = await self._attempt("condition", writes.show_wait(self._client, uid, pod, wait))
        if self._writing.get(uid) is wait:
            del self._writing[uid]
            if uid in self._new_reasons or uid in self._new_messages:
                pass  # There is something newer to say.
            elif reply.status == 409 and self._journal.cluster.pods.get(uid) == pod:
                self._outdated[uid] = wait
            elif reply.status == 409 or reply.transient:
                self.show(uid, wait)
        if reply.ok and pod.shown != wait:
            self.event(uid, pod, "Warning", "FailedScheduling", "Scheduling", wait.message)
        return _pause(reply)

    async def _write_event(self, event: writes.Event) -> float:
        reply = await self._attempt("event", writes.post_event(self._client, event, self._instance))
        if reply.transient and len(self._events) < MAX_EVENTS:
            self._events.append(event)
            self._work.set()
        return _pause(reply)

    async def _attempt(self, kind: str, request: Awaitable[Reply]) -> Reply:
        try:
            reply = await request
        except BayplanError as error:
            reply = Reply(503, str(error).encode())
        if not reply.ok and reply.status not in (404, 409):
            metrics.FAILED_WRITES.labels(kind).inc()
            log.warning("a report failed", extra={"kind": kind, "cause": reply.message})
        return reply


def _pause(reply: Reply) -> float:
    return max(reply.retry_after, 1.0) if reply.transient else 0
