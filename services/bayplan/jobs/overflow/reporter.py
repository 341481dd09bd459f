"""What `bayplan status` and `bayplan explain` show of overflow."""

import time
from collections import Counter
from collections.abc import Sequence

from bayplan.model.reports import HOME, OverflowCluster, OverflowJob
from bayplan.overflow.job import Job
from bayplan.overflow.status import PLACED
from bayplan.runtime import metrics
from bayplan.store.connection import connect
from bayplan.store.overflow import publish_cluster, publish_jobs


class Reporter:
    def __init__(self, redis_url: str, name: str) -> None:
        self._url, self._name = redis_url, name
        self._published: dict[str, OverflowJob] = {}

    async def publish(self, jobs: Sequence[Job], cluster_id: str, problem: str, clusters: list[str]) -> None:
        """Each lane reports its cluster. Home's sees every ticket, and reports the Jobs too."""
        report = OverflowCluster(self._name, int(time.time()), cluster_id, problem)
        async with connect(self._url) as redis:
            if self._name == HOME:
                report.waiting = sum(job.ticket.phase == "waiting" and not job.is_suspended for job in jobs)
                placed = (job for job in jobs if job.ticket.cluster_id and not job.is_finished)
                report.assigned = dict(Counter(job.ticket.cluster_id for job in placed))
                metrics.OVERFLOW_WAITING.set(report.waiting)
                views = {job.key: _view(job) for job in jobs}
                await publish_jobs(redis, views, self._published)
                self._published = views
            await publish_cluster(redis, report, clusters)


def _view(job: Job) -> OverflowJob:
    latest, ticket = job.conditions.get("Failed") or job.conditions.get(PLACED, {}), job.ticket
    states = {"deleting": job.is_deleted, "complete": job.shows("Complete"), "failed": job.shows("Failed")}
    states["suspended"] = job.is_suspended
    state = next((name for name, holds in states.items() if holds), ticket.phase)
    refusals = ticket.refusals if state == "waiting" else {}
    summary = "No cluster has taken it yet." if state == "waiting" else latest.get("message", "")
    return OverflowJob(f"job {job.key}", state, summary, ticket.cluster, ticket.cluster_id, refusals)
