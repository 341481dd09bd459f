"""Epochs: one unbroken history of the log. Nothing read or planned in one counts in the next."""

from typing import NamedTuple

from redis.asyncio import Redis
from redis.exceptions import ConnectionError, ResponseError

from bayplan.store import keys, scripts


class StartOverError(Exception):
    """What this process knows of Redis no longer holds. It must load the state again."""


class Position(NamedTuple):
    epoch: str  # Empty until an ingester begins one.
    sequence: int
    relists: int


async def current_position(redis: Redis) -> Position:
    """Raise if this server cannot be relied on. It is no script, so that readers need not be allowed any."""
    async with redis.pipeline() as reads:
        reads.info("replication", "stats", "memory")
        reads.hmget(keys.META, "epoch", "origin", "sequence", "relist")
        info, (epoch, origin, sequence, relists) = await reads.execute()
    if info["role"] != "master":
        await redis.connection_pool.disconnect(inuse_connections=False)  # New ones may find the master.
        raise ConnectionError("it is a replica, and Bayplan needs the master")
    if info.get("maxmemory") and (policy := info["maxmemory_policy"]) != "noeviction":
        raise ResponseError(
            f"it could drop Bayplan's keys; set its maxmemory-policy, now {policy}, to noeviction"
        )
    is_live = epoch and origin == f"{keys.VERSION}/{info['master_replid']}/{info['evicted_keys']}".encode()
    return Position(epoch.decode() if is_live else "", int(sequence or 0), int(relists or 0))


def is_of_another_release(origin: bytes | None) -> bool:
    """Whether the ingester that began the last epoch writes another version of the keys."""
    return origin is not None and not origin.startswith(f"{keys.VERSION}/".encode())


async def end_epoch(redis: Redis, epoch: str) -> None:
    """Have the ingester rebuild Redis from the API server."""
    await redis.register_script(scripts.END_EPOCH)([keys.META], [epoch])


async def request_relist(redis: Redis) -> int:
    """Have the ingester list everything again. It has once `Sync.relist` reaches the returned number."""
    return int(await redis.hincrby(keys.META, "relist"))
