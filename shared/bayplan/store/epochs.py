"""Epochs: one unbroken history of the log. Nothing read or planned in one counts in the next."""

from typing import NamedTuple

from redis.asyncio import Redis

from bayplan.store import keys, scripts


class StartOverError(Exception):
    """What this process knows of Redis no longer holds. It must load the state again."""


class Position(NamedTuple):
    epoch: str  # Empty until an ingester begins one.
    sequence: int
    relists: int


async def current_position(redis: Redis) -> Position:
    epoch, sequence, relists = await redis.register_script(scripts.POSITION)([keys.META])
    return Position(epoch.decode(), sequence, relists)


async def end_epoch(redis: Redis, epoch: str) -> None:
    """Have the ingester rebuild Redis from the API server."""
    await redis.register_script(scripts.END_EPOCH)([keys.META], [epoch])


async def request_relist(redis: Redis) -> int:
    """Have the ingester list everything again. It has once `Sync.relist` reaches the returned number."""
    return int(await redis.hincrby(keys.META, "relist"))
