"""Reports: one JSON value each, which lapses unless its writer lives on."""

from contextlib import suppress
from typing import Any

import msgspec
from redis.asyncio import Redis

from bayplan.model.reports import AuditReport, Installation, ShadowReport
from bayplan.store import keys
from bayplan.store.epochs import current_position
from bayplan.store.overflow import read_clusters
from bayplan.store.workers import read_heartbeats

_LAPSE_SECONDS = 4


async def publish(redis: Redis, key: str, report: object) -> None:
    await redis.set(key, msgspec.json.encode(report), ex=_LAPSE_SECONDS)


async def read_report[T](redis: Redis, key: str, kind: type[T]) -> T | None:
    """One of another release counts as absent."""
    stored: Any = await redis.get(key)
    with suppress(ValueError):
        return msgspec.json.decode(stored or b"", type=kind)
    return None


async def read_installation(redis: Redis) -> Installation:
    heartbeats, (epoch, position, _) = await read_heartbeats(redis), await current_position(redis)
    leaders: Any = await redis.mget(keys.leader("ingester"), keys.leader("binder"))
    ingester, binder = (each.decode() if each else None for each in leaders)
    return Installation(
        epoch,
        position,
        ingester,
        binder,
        {worker: max(position - beat.position, 0) for worker, beat in heartbeats.items()},
        await read_report(redis, keys.AUDIT, AuditReport),
        await read_report(redis, keys.SHADOW, ShadowReport),
        await read_clusters(redis),
    )
