"""Binds: each assumed pod is logged, prepared, let through its gang's gate and sent, or gives up its node.

Its room is released only if no binding can have reached the API server, and never by a timer.
"""

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Iterable
from functools import partial

from bayplan.binder.backoff import Backoffs
from bayplan.binder.bind import Bind
from bayplan.binder.gates import Gates
from bayplan.binder.journal import Journal
from bayplan.binder.preparation import Preparation
from bayplan.binder.reporter import Reporter
from bayplan.binder.window import Window
from bayplan.kube.client import KubeClient
from bayplan.kube.lease import Lease
from bayplan.kube.machines.marks import MICRO_TOPOLOGY, micro_topology
from bayplan.kube.writes import WRITE_TIMEOUT
from bayplan.model.decisions import Assumption
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Wait
from bayplan.model.groups import POOL
from bayplan.planning.machine_views import numa_shares
from bayplan.planning.progress import is_whole, pool_of
from bayplan.runtime.background import Background
from bayplan.runtime.service import race

_MAX_REFUSED_GANGS = 4096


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
        self.window = Window(client, lease, self._refused)
        self._journal = journal
        self._reporter = reporter
        self._backoffs = backoffs
        self._preparation = preparation
        self._slow_work = Background()
        self._live: dict[str, Bind] = {}
        self._gates = Gates()
        # Their bindings are rehearsed from now on, so that a rollback does not begin the same trouble again.
        self._refused_gangs: deque[str] = deque(maxlen=_MAX_REFUSED_GANGS)
        self._releases = itertools.count()

    @property
    def in_doubt(self) -> bool:
        return bool(self._slow_work) or any(
            b.may_have_landed and not b.succeeded_at for b in self._live.values()
        )

    def ingest_lag(self) -> float:
        """Return how long ago the oldest binding was accepted that the log does not show yet."""
        now = time.monotonic()
        return now - min(
            (bind.succeeded_at for bind in self._live.values() if bind.succeeded_at), default=now
        )

    async def run(self) -> None:
        await race(self.window.run(), self._slow_work.run())

    def start(self, uids: Iterable[str], *, inherited: bool = False) -> None:
        """Call it as soon as they are assumed: they count for their gangs, so the gates must know them."""
        cluster, binds = self._journal.cluster, []
        for uid in uids:
            if (
                (assumption := cluster.assumed.get(uid))
                and (pod := cluster.pods.get(uid))
                and uid not in self._live
            ):
                bind = self._live[uid] = Bind(uid, pod, assumption, may_have_landed=inherited)
                if gang := cluster.gangs.of(pod):
                    bind.gang = "" if is_whole(gang) else gang.key
                    if pool := pool_of(cluster, gang):
                        bind.annotations[POOL] = pool
                    self._gates.wait_for(bind)
                if assumption.numa:
                    bind.annotations[MICRO_TOPOLOGY] = micro_topology(numa_shares(cluster, pod, assumption))
                binds.append(bind)
        self._journal.once_logged(partial(self._begin, binds))

    def release_devices(self, uid: str, claims: list[str]) -> None:
        """Free the claims of a waiting pod that are allocated where it cannot run."""
        if uid not in self._slow_work:
            self._slow_work.start(uid, self._preparation.release_devices(uid, claims))

    def finish(self, uid: str, assumption: Assumption) -> None:
        """Retire the assumption of a pod that is bound or gone."""
        if bind := self._live.get(uid):
            self._end(bind)
        if assumption.devices and uid not in self._journal.cluster.pods:
            self._slow_work.start(uid, self._abandon(uid, assumption, was_writing=uid in self._slow_work))
        else:
            self._slow_work.cancel(uid)
            self._journal.decide_lazily("assumed", uid, None)

    def _begin(self, binds: list[Bind]) -> None:
        refused = {bind.gang for bind in binds}.intersection(self._refused_gangs)
        for bind in binds:
            if bind.is_over:
                continue
            rehearse = bind.gang in refused and not bind.may_have_landed
            if rehearse or bind.assumption.volumes or bind.assumption.devices:
                self._slow_work.start(bind.uid, self._prepare(bind, rehearse=rehearse))
            else:
                self._pass_on(bind)

    async def _prepare(self, bind: Bind, *, rehearse: bool) -> None:
        try:
            if rehearse:
                await self._preparation.rehearse(bind)
            if bind.assumption.volumes or bind.assumption.devices:
                await self._preparation.prepare(bind, partial(self._gates.is_called_off, bind.gang))
        except BayplanError as error:
            # No binder can have sent a binding: the claims were never all ready, or are of no use here.
            self._reporter.show(bind.uid, Wait("SchedulerError", str(error)))
            await self._release([bind], str(error))
        else:
            self._pass_on(bind)

    def _pass_on(self, bind: Bind) -> None:
        if bind.gang:
            self._settle(bind)
        else:
            self.window.enqueue(bind)

    def _settle(self, bind: Bind) -> None:
        """Once the last is through, all bind. If too few are left for that, all give up their nodes."""
        ready, giving_up = self._gates.settle(bind), []
        is_short = bool(ready) and self._is_short(bind.gang)
        for each in ready:
            if is_short and not each.may_have_landed:
                self._gates.wait_for(each)  # It counts until it is released, which must not let others in.
                giving_up.append(each)
            else:
                self.window.enqueue(each)
        if giving_up:
            self._slow_work.start(f"{bind.gang}#{next(self._releases)}", self._release(giving_up))

    def _is_short(self, key: str) -> bool:
        gang = self._journal.cluster.gangs.get(key)
        return gang is not None and gang.is_short

    def _refused(self, bind: Bind, cause: str) -> None:
        self._reporter.show(bind.uid, Wait("SchedulerError", f"binding rejected: {cause}"))
        if bind.gang and bind.gang not in self._refused_gangs:
            self._refused_gangs.append(bind.gang)
        if not bind.may_have_landed:
            self._slow_work.start(bind.uid, self._release([bind], cause))

    async def _abandon(self, uid: str, assumption: Assumption, was_writing: bool) -> None:
        """Its claims may be allocated before the log shows it, so keep the devices until that is undone."""
        if was_writing:
            await asyncio.sleep(WRITE_TIMEOUT)
        await self._preparation.release_devices(uid, [claim for claim, _ in assumption.devices])
        self._journal.decide("assumed", uid, None)

    async def _release(self, binds: list[Bind], error: str = "") -> None:
        for bind in binds:
            await self._preparation.release_devices(bind.uid, [claim for claim, _ in bind.assumption.devices])
        for bind in binds:
            if not bind.is_over:
                self._journal.decide("assumed", bind.uid, None)
                if error:
                    self._backoffs.start(bind.uid, error)
                self._end(bind)

    def _end(self, bind: Bind) -> None:
        del self._live[bind.uid]
        bind.is_over = True
        if bind.gang in self._gates:
            if self._is_short(bind.gang):
                self._gates.call_off(bind.gang)
            self._settle(bind)
