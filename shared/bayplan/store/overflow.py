"""The reports of overflow: a field for each cluster, and one for each Job. They lapse with their writers."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from redis.asyncio import Redis

from bayplan.model.reports import HOME, OverflowCluster, OverflowJob
from bayplan.store import keys

_LAPSE_SECONDS = 120


async def publish_cluster(redis: Redis, report: OverflowCluster, configured: Collection[str]) -> None:
    async with redis.pipeline() as writes:
        for name in await redis.hkeys(keys.OVERFLOW):
            if name not in [each.encode() for each in configured]:
                writes.hdel(keys.OVERFLOW, name)
        writes.hset(keys.OVERFLOW, report.name, msgspec.json.encode(report))
        writes.expire(keys.OVERFLOW, _LAPSE_SECONDS)
        await writes.execute()


async def publish_jobs(
    redis: Redis, jobs: Mapping[str, OverflowJob], before: Mapping[str, OverflowJob]
) -> None:
    """Write what differs from `before`, unless Redis no longer holds that."""
    async with redis.pipeline() as writes:
        if await redis.hlen(keys.OVERFLOW_JOBS) != len(before):
            before = {}
            writes.unlink(keys.OVERFLOW_JOBS)
        for key in before.keys() - jobs.keys():
            writes.hdel(keys.OVERFLOW_JOBS, key)
        for key, job in jobs.items():
            if job != before.get(key):
                writes.hset(keys.OVERFLOW_JOBS, key, msgspec.json.encode(job))
        writes.expire(keys.OVERFLOW_JOBS, _LAPSE_SECONDS)
        await writes.execute()


async def read_clusters(redis: Redis) -> list[OverflowCluster]:
    stored: Any = await redis.hvals(keys.OVERFLOW)
    with suppress(ValueError):  # Those of another release count as absent.
        reports = [msgspec.json.decode(each, type=OverflowCluster) for each in stored]
        return sorted(reports, key=lambda report: (report.name != HOME, report.name))
    return []


async def read_job(redis: Redis, key: str) -> OverflowJob | None:
    stored: Any = await redis.hget(keys.OVERFLOW_JOBS, key)
    with suppress(ValueError):
        return msgspec.json.decode(stored or b"", type=OverflowJob)
    return None
