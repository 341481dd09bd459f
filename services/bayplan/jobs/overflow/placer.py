"""One cluster's answers to the waiting Jobs, oldest first."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import suppress

from bayplan.cluster.state import Cluster
from bayplan.insight.simulation import OutOfTimeError
from bayplan.jobs.overflow.follower import Follower, UnusableError
from bayplan.jobs.overflow.lookups import Findings, Lookups
from bayplan.jobs.overflow.room import pods_to_come, room_on
from bayplan.model.errors import BayplanError
from bayplan.overflow.job import Fields, Job, Site
from bayplan.overflow.verdicts import bar
from bayplan.runtime.patience import patience

log = logging.getLogger(__name__)

_ROUND_SECONDS = 3  # For lookups, and as much for planning. The other Jobs follow in the next round.
_REST_FACTOR = 4  # Going over refused Jobs again takes at most a fifth of the time.

type Verdict = tuple[Job, str]  # Why it is refused, or "" if it fits.
type _Try = tuple[str, int, int]


class Placer:
    """It goes over the Jobs in passes, so that freed room goes to the oldest. A new Job needs no new pass."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._judged: set[_Try] = set()  # In this pass.
        self._effort, self._next_pass_at = 0.0, math.inf
        self._gaps: dict[_Try, tuple[int, float]] = {}  # The fewest pods that a Job lacked, and since when.

    async def judge(
        self, offered: Sequence[Job], placed: Sequence[Job], site: Site, lookups: Lookups
    ) -> list[Verdict]:
        if (began := time.monotonic()) > self._next_pass_at:
            self._judged, self._effort, self._next_pass_at = set(), 0.0, math.inf
        due = [job for job in offered if _try_of(job) not in self._judged]
        due.sort(key=lambda job: (job.metadata["creationTimestamp"], job.key))
        bars = [(job, bar(job, site, int(time.time()))) for job in due]
        verdicts = [(job, why) for job, why in bars if why]
        if free := [job for job, why in bars if not why]:
            cluster = await self._follower.catch_up()
            coming = [
                (job, count, await lookups.claim_templates(job))
                for job, count in self._without_stalled(pods_to_come(cluster, placed), site, began)
            ]
            verdicts += await self._plan(cluster, coming, await _check(free, cluster, lookups))
        self._judged.update(_try_of(job) for job, _ in verdicts)
        self._effort += time.monotonic() - began
        if len(verdicts) == len(due):
            self._next_pass_at = min(self._next_pass_at, time.monotonic() + self._effort * _REST_FACTOR)
        return verdicts

    def judge_again(self, job: Job) -> None:
        self._judged.discard(_try_of(job))

    def _without_stalled(
        self, lacking: list[tuple[Job, int]], site: Site, now: float
    ) -> list[tuple[Job, int]]:
        """A started Job is never withdrawn, so pods that a ResourceQuota refuses would hold room for good."""
        self._gaps = {
            _try_of(job): min((count, now), self._gaps.get(_try_of(job), (count, now)))
            for job, count in lacking
        }
        return [
            (job, count)
            for job, count in lacking
            if job.ticket.phase != "started" or now < self._gaps[_try_of(job)][1] + site.start_seconds
        ]

    async def _plan(
        self,
        cluster: Cluster,
        coming: list[tuple[Job, int, list[Fields]]],
        checked: list[tuple[Job, Findings]],
    ) -> list[Verdict]:
        verdicts = [(job, findings.refusal) for job, findings in checked if findings.refusal]
        if len(verdicts) == len(checked):
            return verdicts
        with room_on(cluster, time.time()) as room:
            for job, count, templates in coming:
                with suppress(BayplanError):  # The API server cannot make these pods either.
                    room.expect(job, count, templates)
            try:
                room.settle()
            except OutOfTimeError:
                raise UnusableError("It has more waiting pods than can be planned in time.") from None
            is_late = patience(_ROUND_SECONDS)
            for job, findings in checked:
                try:
                    verdicts += [] if findings.refusal else [(job, room.take(job, findings.claim_templates))]
                except Exception:
                    log.exception("cannot plan a Job", extra={"job": job.key})
                    self._follower.forget()  # The state may be half undone.
                    return [*verdicts, (job, "It cannot be planned; the log of the jobs service says why.")]
                if is_late():
                    break
                await asyncio.sleep(0)
        return verdicts


async def _check(jobs: list[Job], cluster: Cluster, lookups: Lookups) -> list[tuple[Job, Findings]]:
    checked, deadline = [], time.monotonic() + _ROUND_SECONDS
    for job in jobs:
        missing = Findings(f"Namespace {job.namespace} is missing.", [])
        checked.append((job, await lookups.check(job) if job.namespace in cluster.namespaces else missing))
        if time.monotonic() > deadline:
            break
    return checked


def _try_of(job: Job) -> _Try:
    return job.uid, job.generation, job.ticket.attempt
