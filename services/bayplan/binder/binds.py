"""Binds: assumed pods on their way to the API server.

Once a binding may have reached the server it is resent to the same node until the pod shows bound or gone.
Its room is released only if every attempt was definitely refused, and never by a timer.
"""

import asyncio
import itertools
import logging
import time
from collections import deque
from dataclasses import dataclass, field

from bayplan.binder.backoff import Backoffs, backoff_seconds
from bayplan.binder.journal import Journal
from bayplan.binder.preparation import Preparation
from bayplan.binder.reporter import Reporter
from bayplan.kube import writes
from bayplan.kube.client import KubeClient, NotSentError
from bayplan.kube.lease import Lease
from bayplan.model.decisions import Assumption
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Pod, Wait
from bayplan.planning.holds import without
from bayplan.planning.progress import is_whole, pool_of
from bayplan.runtime import metrics
from bayplan.runtime.background import Background
from bayplan.runtime.service import race

log = logging.getLogger(__name__)

SENDERS = 128  # The API server and etcd spend less per binding when many arrive together.
MIN_WINDOW = 256
_FEW = 8  # With no more binds than this under way, the API server has time for reports.
_MAX_PAUSE = 0.02
_MAX_REFUSED_GANGS = 4096


@dataclass(slots=True)
class _Bind:
    uid: str
    pod: Pod
    assumption: Assumption
    may_have_landed: bool
    gang: str = ""
    pool: str = ""
    failures: int = 0
    succeeded: bool = False
    error: str = ""  # Why its preparation failed.


@dataclass(slots=True)
class _Gate:
    """The members of a gang wait here until all of them are prepared."""

    binds: list[_Bind] = field(default_factory=list)
    preparing: set[str] = field(default_factory=set)


class Binds:
    def __init__(
        self,
        client: KubeClient,
        lease: Lease,
        journal: Journal,
        reporter: Reporter,
        backoffs: Backoffs,
        preparation: Preparation,
    ) -> None:
        self._client = client
        self._lease = lease
        self._journal = journal
        self._reporter = reporter
        self._backoffs = backoffs
        self._preparation = preparation
        self._slow_work = Background()
        self._live: dict[str, _Bind] = {}
        self._gates: dict[str, _Gate] = {}
        # Their bindings are rehearsed from now on, so that a rollback does not begin the same trouble again.
        self._refused_gangs: deque[str] = deque(maxlen=_MAX_REFUSED_GANGS)
        self._queue: asyncio.PriorityQueue[tuple[int, int, _Bind]] = asyncio.PriorityQueue()
        self._queued_at: dict[int, int] = {}  # How many binds of each priority are queued.
        self._unfinished = 0
        self._order = itertools.count()
        self._recent: deque[float] = deque()

    @property
    def busy(self) -> bool:
        return self._unfinished > _FEW

    @property
    def in_doubt(self) -> bool:
        return bool(self._slow_work) or any(
            b.may_have_landed and not b.succeeded for b in self._live.values()
        )

    def start(self, uids: list[str], *, inherited: bool = False) -> None:
        cluster, binds = self._journal.cluster, []
        for uid in uids:
            if (
                (assumption := cluster.assumed.get(uid))
                and (pod := cluster.pods.get(uid))
                and uid not in self._live
            ):
                bind = self._live[uid] = _Bind(uid, pod, assumption, may_have_landed=inherited)
                if gang := cluster.gangs.of(pod):
                    bind.gang, bind.pool = "" if is_whole(gang) else gang.key, pool_of(cluster, gang)
                binds.append(bind)
        refused = {bind.gang for bind in binds}.intersection(self._refused_gangs) if not inherited else set()
        slow = {b.uid for b in binds if b.assumption.volumes or b.assumption.devices or b.gang in refused}
        for bind in binds:
            if bind.gang and bind.uid in slow:
                self._gates.setdefault(bind.gang, _Gate()).preparing.add(bind.uid)
        for bind in binds:
            if gate := self._gates.get(bind.gang):
                gate.binds.append(bind)
            if bind.uid in slow:
                self._slow_work.start(bind.uid, self._prepare(bind, rehearse=bind.gang in refused))
            elif not gate:
                self._enqueue(bind)

    def release_devices(self, uid: str, claims: list[str]) -> None:
        """Free the claims of a waiting pod that are allocated where it cannot run."""
        if uid not in self._slow_work:
            self._slow_work.start(uid, self._preparation.release_devices(uid, claims))

    def finish(self, uid: str, assumption: Assumption) -> None:
        """Retire the assumption of a pod that is bound or gone."""
        if bind := self._live.pop(uid, None):
            self._pass_gate(bind)
        if assumption.devices and uid not in self._journal.cluster.pods:
            self._slow_work.start(uid, self._abandon(uid, assumption, was_writing=uid in self._slow_work))
        else:
            self._slow_work.cancel(uid)
            self._journal.decide_lazily("assumed", uid, None)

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
        await race(self._pace(), self._slow_work.run(), *(self._send_forever() for _ in range(SENDERS)))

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

    async def _prepare(self, bind: _Bind, *, rehearse: bool) -> None:
        try:
            if rehearse:
                await self._preparation.rehearse(bind.uid, bind.pod, bind.assumption.node)
            if bind.assumption.volumes or bind.assumption.devices:
                await self._preparation.prepare(bind.uid, bind.pod, bind.assumption, bind.may_have_landed)
        except BayplanError as error:
            # No binder can have sent a binding: the claims were never all ready, or are of no use here.
            bind.error = str(error)
            self._reporter.show(bind.uid, Wait("SchedulerError", bind.error))
        if bind.gang:
            self._pass_gate(bind)
        elif bind.error:
            await self._release([bind])
        else:
            self._enqueue(bind)

    def _pass_gate(self, bind: _Bind) -> None:
        """Once the last is through, all bind. If too few are left for that, all give up their nodes."""
        if not (gate := self._gates.get(bind.gang)):
            return
        gate.preparing.discard(bind.uid)
        if gate.preparing:
            return
        cluster = self._journal.cluster
        binds = [each for each in self._gates.pop(bind.gang).binds if self._live.get(each.uid) is each]
        with without(cluster, "assumed", (each.uid for each in binds if each.error)):
            is_short = bind.gang in cluster.gangs and cluster.gangs[bind.gang].is_short
        giving_up = []
        for each in binds:
            if each.error or (is_short and not each.may_have_landed):
                giving_up.append(each)
            else:
                self._enqueue(each)
        if giving_up:
            self._slow_work.start(f"{bind.gang}#{next(self._order)}", self._release(giving_up))

    async def _abandon(self, uid: str, assumption: Assumption, was_writing: bool) -> None:
        """Its claims may be allocated before the log shows it, so keep the devices until that is undone."""
        if was_writing:
            await asyncio.sleep(writes.WRITE_TIMEOUT)
        await self._preparation.release_devices(uid, [claim for claim, _ in assumption.devices])
        self._journal.decide("assumed", uid, None)

    async def _release(self, binds: list[_Bind]) -> None:
        for bind in binds:
            await self._preparation.release_devices(bind.uid, [claim for claim, _ in bind.assumption.devices])
        for bind in binds:
            if self._live.get(bind.uid) is bind:
                del self._live[bind.uid]
                self._journal.decide("assumed", bind.uid, None)
                if bind.error:
                    self._backoffs.start(bind.uid, bind.error)

    def _enqueue(self, bind: _Bind) -> None:
        priority = bind.pod.priority
        self._queued_at[priority] = self._queued_at.get(priority, 0) + 1
        self._unfinished += 1
        self._queue.put_nowait((-priority, next(self._order), bind))

    async def _send_forever(self) -> None:
        while True:
            *_, bind = await self._queue.get()
            self._queued_at[bind.pod.priority] -= 1
            if not self._queued_at[bind.pod.priority]:
                del self._queued_at[bind.pod.priority]
            # While the server as a whole is in trouble the sender stays with this bind. The queue then
            # fills up, and workers stop planning.
            while self._live.get(bind.uid) is bind and (pause := await self._send(bind)):
                await asyncio.sleep(pause)
            self._unfinished -= 1
            self._queue.task_done()

    async def _send(self, bind: _Bind) -> float:
        """Make one attempt. Return the seconds after which to repeat it, or 0 to move on."""
        await self._lease.until_trusted()
        earlier_doubt, bind.may_have_landed = bind.may_have_landed, True
        try:
            reply = await writes.bind(self._client, bind.uid, bind.pod, bind.assumption.node, bind.pool)
        except BayplanError as error:
            bind.may_have_landed = earlier_doubt or not isinstance(error, NotSentError)
            return self._failed(bind, str(error))
        if reply.ok:
            bind.succeeded = True
            self._recent.append(time.monotonic())
            return 0
        bind.may_have_landed = earlier_doubt or not writes.leaves_pod_unbound(reply)
        pause = self._failed(bind, reply.message)
        if reply.turned_away:
            return max(pause, reply.retry_after)
        if self._live.get(bind.uid) is bind:
            self._reporter.show(bind.uid, Wait("SchedulerError", f"binding rejected: {reply.message}"))
            if bind.gang and bind.gang not in self._refused_gangs:
                self._refused_gangs.append(bind.gang)
            if bind.may_have_landed:
                asyncio.get_running_loop().call_later(pause, self._enqueue, bind)
            else:
                bind.error = reply.message
                self._slow_work.start(bind.uid, self._release([bind]))
        return 0

    def _failed(self, bind: _Bind, cause: str) -> float:
        bind.failures += 1
        metrics.FAILED_WRITES.labels("binding").inc()
        log.warning("a binding failed", extra={"pod": bind.pod.full_name, "cause": cause})
        return backoff_seconds(bind.failures)
