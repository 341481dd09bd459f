"""History: the latest bindings and evictions, by pod name. It is kept in two halves, to stay bounded."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from redis.asyncio import Redis

from bayplan.model.reports import Outcome
from bayplan.store import keys, scripts

KEPT = 50_000  # At least this many, and at most twice as many.


async def add_history(redis: Redis, outcomes: Mapping[str, Outcome]) -> None:
    encoded: Any = {key: msgspec.json.encode(outcome) for key, outcome in outcomes.items()}
    await redis.hset(keys.HISTORY, mapping=encoded)
    await redis.register_script(scripts.ROTATE)([keys.HISTORY, keys.OLDER_HISTORY], [KEPT])


async def read_history(redis: Redis, wanted: Iterable[str] | None = None) -> dict[str, Outcome]:
    """Return the outcomes under these keys, or all."""
    history, names = {}, None if wanted is None else list(wanted)
    for half in (keys.OLDER_HISTORY, keys.HISTORY):
        stored: Any
        if names is None:
            stored = [(key.decode(), value) async for key, value in redis.hscan_iter(half, count=2000)]
        else:
            stored = zip(names, await redis.hmget(half, names) if names else (), strict=True)
        for key, value in stored:
            with suppress(ValueError):
                history[key] = msgspec.json.decode(value or b"", type=Outcome)
    return history
