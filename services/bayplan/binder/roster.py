"""The roster: the workers whose heartbeats keep changing."""

import time

from redis.asyncio import Redis

from bayplan.store.workers import read_heartbeats, remove_heartbeat

SILENCE_SECONDS = 3.0


class Roster:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._heard: dict[str, tuple[int, float]] = {}  # In the order of joining, so the lead rarely changes.

    async def live_workers(self) -> tuple[str, ...]:
        asked_at = time.monotonic()
        heartbeats = await read_heartbeats(self._redis)
        self._heard = {worker: heard for worker, heard in self._heard.items() if worker in heartbeats}
        for worker, heartbeat in sorted(heartbeats.items()):
            if worker not in self._heard or self._heard[worker][0] != heartbeat.beat:
                self._heard[worker] = (heartbeat.beat, time.monotonic())
            elif asked_at - self._heard[worker][1] > SILENCE_SECONDS:
                del self._heard[worker]
                await remove_heartbeat(self._redis, worker)
        return tuple(self._heard)
