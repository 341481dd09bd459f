"""Overflow, as `bayplan status` and `bayplan explain` show it."""

import asyncio
import time

from msgspec.structs import replace

from bayplan.cli.output import Table, format_age, print_json, print_text
from bayplan.model.reports import OverflowCluster, OverflowJob

_SILENT_SECONDS = 30
_UNKNOWN = "No peer that has answered is this cluster. Its Jobs stay assigned to it."


def print_clusters(clusters: list[OverflowCluster], now: float) -> None:
    table = Table("OVERFLOW", "JOBS", "STATE")
    assigned = {key: count for each in clusters for key, count in each.assigned.items()}
    for cluster in clusters:
        table.add_row(
            cluster.name, f"{assigned.pop(cluster.id, 0):,}", _problem(cluster, now) or "takes Jobs"
        )
    if assigned:
        table.add_row("(other)", f"{sum(assigned.values()):,}", _UNKNOWN)
    table.add_row("(waiting)", f"{sum(each.waiting for each in clusters):,}")
    print_text("", table)


def show_job(redis_url: str, key: str, as_json: bool) -> bool:
    """Return False if overflow has no such Job."""
    if not (job := asyncio.run(_read_job(redis_url, key))):
        return False
    if as_json:
        print_json(job)
    else:
        table = Table("CLUSTER", "WHY NOT" if job.state == "waiting" else "STATE")
        for name, why in job.problems.items():
            table.add_row(name, why)
        print_text(f"{job.subject}: {job.state}", job.summary, *(("", table) if job.problems else ()))
    return True


async def _read_job(redis_url: str, key: str) -> OverflowJob | None:
    from bayplan.store.connection import connect_or_explain
    from bayplan.store.overflow import read_clusters, read_job

    async with connect_or_explain(redis_url) as redis:
        job, clusters = await read_job(redis, key), await read_clusters(redis)
    if job and job.cluster and job.state not in ("complete", "failed"):
        problems = (_problem(each, time.time()) for each in clusters if each.id == job.cluster_id)
        if problem := next(problems, _UNKNOWN):
            return replace(job, problems={job.cluster: problem})
    return job


def _problem(cluster: OverflowCluster, now: float) -> str:
    age = now - cluster.time
    return f"Its lane has been silent for {format_age(age)}." if age > _SILENT_SECONDS else cluster.problem
