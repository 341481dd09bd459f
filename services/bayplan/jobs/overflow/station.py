"""A lane's work for its cluster, in rounds: move its Jobs on, sweep, answer the waiting Jobs, and report."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress

from bayplan.jobs.overflow.courier import Courier, promptly
from bayplan.jobs.overflow.follower import Follower, UnusableError
from bayplan.jobs.overflow.lookups import Lookups
from bayplan.jobs.overflow.mirror import Mirror
from bayplan.jobs.overflow.placer import Placer, Verdict
from bayplan.jobs.overflow.reporter import Reporter
from bayplan.kube.client import ApiError, KubeClient, UnreachableError
from bayplan.model.config import Peer
from bayplan.model.errors import BayplanError
from bayplan.model.reports import HOME
from bayplan.overflow.copies import copy_name, is_copy_of, original_name
from bayplan.overflow.errands import Errand, is_charge_of, sweep, tend, write
from bayplan.overflow.job import Job, Site
from bayplan.overflow.steps import next_step
from bayplan.overflow.verdicts import choose, is_offered, refuse
from bayplan.runtime.background import Background
from bayplan.runtime.service import Service

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1  # Between rounds, while no Job changes.
_RETRY_SECONDS = 1
_HOME_GRACE_SECONDS = 60  # A restart at home must not send every new Job away.
_MAX_ROUND_GAP = 5  # In a longer one the lane itself was out, and the rest of Bayplan needs time after it.


class Station:
    """Without `peer`, it is that of home."""

    def __init__(self, service: Service, peer: Peer | None) -> None:
        self.peer = peer
        self._service, self._name = service, peer.name if peer else HOME
        self._follower = (
            Follower(peer.redis_url.get_secret_value(), peer.redis_password_file)
            if peer
            else Follower(service.options.redis_url, None)
        )
        self._placer, self._reporter = Placer(self._follower), Reporter(service.options.redis_url, self._name)
        self._errands, self._cleanup, self._news = Background(), AsyncExitStack(), asyncio.Event()
        self._there: KubeClient | None = None
        self._id, self._round_at, self._unusable_for = "", time.monotonic(), 0.0

    async def __aenter__(self) -> Station:
        async with AsyncExitStack() as cleanup:
            options = self._service.options
            self._home = await cleanup.enter_async_context(KubeClient(options.kubeconfig, options.context))
            self._home_id = await _cluster_id(self._home)
            self._originals = Mirror.of_originals(self._home, self._news)
            cleanup.callback(self._originals.close)
            # Of its own, so that a slow peer cannot use up the slots for telling the Jobs so.
            self._scribe = Courier(self._home, self._home, self._originals, self._service.identity)
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._errands.cancel_all()  # They would go on under the old config.
        await self._cleanup.aclose()

    async def run_round(self) -> None:
        await self._originals.keep_up()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._news.wait(), _QUIET_SECONDS)
        self._news.clear()
        before, self._round_at = self._round_at, time.monotonic()
        jobs = list(self._readable())
        offered, problem = [job for job in jobs if is_offered(job, self._name)], ""
        try:
            site = await self._reach()
            self._start_errands(jobs, site)
            await self._follower.check()
            placed = [job for job in jobs if job.ticket.cluster_id == site.id]
            verdicts = await self._placer.judge(offered, placed, site, self._lookups)
            self._unusable_for = 0
        except BayplanError as error:
            log.warning("a cluster takes no Jobs", extra={"cluster": self._name, "cause": str(error)})
            problem = _in_public_words(error)
            if not isinstance(error, UnreachableError):  # No Bayplan can come back before its API server.
                self._unusable_for += min(self._round_at - before, _MAX_ROUND_GAP)
            is_excused = not self.peer and self._unusable_for < _HOME_GRACE_SECONDS
            verdicts = [] if is_excused else [(job, problem) for job in offered]
        await asyncio.gather(*map(self._record, verdicts))
        await self._reporter.publish(list(self._readable()), self._id, problem, self._clusters())

    def _readable(self) -> Iterator[Job]:
        for job in self._originals.jobs.values():
            try:
                if job.ticket:
                    yield job
            except BayplanError as error:
                log.warning("ignoring a Job", extra={"cause": str(error)})

    async def _reach(self) -> Site:
        """Asked each round, since a cluster is chosen only while it answers."""
        if not (there := self._there):
            there = self._home
            if self.peer:
                client = KubeClient(self.peer.kubeconfig, self.peer.context)
                there = await self._cleanup.enter_async_context(client)
            self._there, self._copies = there, Mirror.of_copies(there, self._home_id, self._news)
            self._cleanup.callback(lambda: self._copies.close())
            self._courier = Courier(self._home, there, self._originals, self._service.identity)
            self._lookups = Lookups(there, is_home=not self.peer)
        found = await _cluster_id(there)
        if self.peer and found == self._home_id:
            raise UnusableError("Its kubeconfig leads to this cluster.")
        if found != self._id:
            self._errands.cancel_all()  # They would take their copies for lost.
            self._copies.close()
            self._id, self._copies = found, Mirror.of_copies(there, self._home_id, self._news)
        await self._copies.keep_up()
        return self._site()

    def _site(self) -> Site:
        namespaces = frozenset(self.peer.namespaces if self.peer else "*")
        return Site(
            self._name,
            self._id,
            self._home_id,
            namespaces,
            self._service.config.current().overflow_start_seconds,
        )

    def _clusters(self) -> list[str]:
        return [HOME, *(peer.name for peer in self._service.config.current().peers)]

    def _start_errands(self, jobs: list[Job], site: Site) -> None:
        """They may outlast the round, so that a request that hangs holds up one Job only."""
        originals, copies = {job.key: job for job in jobs}, self._copies.jobs
        for job in jobs:
            copy = copies.get(f"{job.namespace}/{copy_name(job, job.ticket.attempt)}")
            if is_charge_of(job, site) and next_step(job, copy, "unknown", site, _now()):
                self._start(job.key, tend(job.namespace, job.name, site, _now))
        for copy in copies.values():
            original = originals.get(f"{copy.namespace}/{original_name(copy)}")
            if not (original and is_copy_of(copy, original, site.home_id)):
                self._start(copy.key, sweep(copy, site))

    def _start(self, key: str, errand: Errand) -> None:
        async def run() -> None:
            if not await self._courier.run(key, errand):
                await asyncio.sleep(_RETRY_SECONDS)

        if key not in self._errands:
            self._errands.start(key, run())

    async def _record(self, verdict: Verdict) -> None:
        job, why = verdict
        step = (
            refuse(job, self._name, why, self._clusters(), _now())
            if why
            else choose(job, self._site(), _now())
        )
        if step and not await self._scribe.run(job.key, write(job, step)):
            self._placer.judge_again(job)
        elif not why:
            self._start(job.key, tend(job.namespace, job.name, self._site(), _now))


async def _cluster_id(client: KubeClient) -> str:
    reply = await promptly(client.call("GET", "/api/v1/namespaces/kube-system"))
    return str(reply.json()["metadata"]["uid"])


def _in_public_words(error: BayplanError) -> str:
    """Addresses and paths are for the log."""
    if isinstance(error, UnusableError):
        return str(error)
    if isinstance(error, ApiError):
        return f"Its API server answers {error.status}."
    return (
        "Its API server cannot be reached."
        if isinstance(error, UnreachableError)
        else "Its kubeconfig cannot be used."
    )


def _now() -> int:
    return int(time.time())
