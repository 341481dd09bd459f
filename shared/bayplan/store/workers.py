"""What workers send to the binder: plans and heartbeats."""

import logging
from contextlib import suppress
from typing import Any

import msgspec
from redis.asyncio import Redis

from bayplan.model.base import Record
from bayplan.model.decisions import Plan
from bayplan.store import keys
from bayplan.store.reader import StreamEntries

log = logging.getLogger(__name__)

_PLANS_KEPT = 256

_decode_plan = msgspec.json.Decoder(Plan).decode


class Heartbeat(Record, frozen=True):
    beat: int  # The binder watches it change, so no clocks are compared.
    position: int
    waiting: int


async def submit_plan(redis: Redis, plan: Plan) -> None:
    await redis.xadd(keys.PLANS, {"plan": msgspec.json.encode(plan)}, maxlen=_PLANS_KEPT, approximate=False)


async def discard_plans(redis: Redis) -> None:
    await redis.xtrim(keys.PLANS, maxlen=0, approximate=False)


def decode_plans(entries: StreamEntries) -> list[Plan]:
    plans = []
    for entry_id, fields in entries:
        try:
            plans.append(_decode_plan(fields.get(b"plan", b"")))
        except msgspec.DecodeError as error:
            log.warning("ignoring a plan", extra={"entry": entry_id.decode(), "error": str(error)})
    return plans


async def send_heartbeat(redis: Redis, worker: str, heartbeat: Heartbeat) -> None:
    await redis.hset(keys.HEARTBEATS, worker, msgspec.json.encode(heartbeat))


async def remove_heartbeat(redis: Redis, worker: str) -> None:
    await redis.hdel(keys.HEARTBEATS, worker)


async def read_heartbeats(redis: Redis) -> dict[str, Heartbeat]:
    stored: Any = await redis.hgetall(keys.HEARTBEATS)
    heartbeats = {}
    for worker, value in stored.items():
        with suppress(ValueError):
            heartbeats[worker.decode()] = msgspec.json.decode(value, type=Heartbeat)
    return heartbeats
