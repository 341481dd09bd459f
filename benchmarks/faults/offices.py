"""Who leads and who is on the roster, and every change of that which no fault explains."""

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import msgspec
from redis.asyncio import Redis
from redis.exceptions import RedisError

from bayplan.kube.client import KubeClient
from bayplan.model.errors import BayplanError

_LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/bayplan-binder"
_KEYS = {"ingester": "bayplan:leader:ingester", "jobs": "bayplan:lane:movements"}
_POLL_SECONDS = 0.2  # A dropped worker is away until its next heartbeat, or longer.


class Offices:
    def __init__(self, client: KubeClient, redis: Callable[[], Redis]) -> None:
        self.excused: Collection[str] = ()  # The services that the present fault may unseat.
        self.false_failovers = Counter[str]()
        self._client, self._redis = client, redis
        self._known: dict[str, list[str]] = {}
        self._loads: list[float] = []

    async def holders(self, service: str) -> list[str]:
        """The leader, or the workers with the lead first."""
        if service == "binder":
            lease = (await self._client.send("GET", _LEASE)).json()
            return list(filter(None, [lease.get("spec", {}).get("holderIdentity")]))
        stored: Any
        if service == "scheduler":
            stored = await self._redis().hget("bayplan:control", "current")
            return list(msgspec.json.decode(stored or b"{}").get("workers", ()))
        stored = await self._redis().get(_KEYS[service])
        return [stored.decode()] if stored else []

    async def watch(self) -> None:
        while True:
            await self.look()
            self._loads.append(os.getloadavg()[0])
            await asyncio.sleep(_POLL_SECONDS)

    async def look(self) -> None:
        for service in ("ingester", "binder", "scheduler", "jobs"):
            with suppress(BayplanError, RedisError):
                if holders := await self.holders(service):
                    before, self._known[service] = self._known.get(service, ()), holders
                    if service not in self.excused:
                        self.false_failovers[service] += len({*before} - {*holders})

    def summary(self) -> str:
        counts, loads = ", ".join(f"{s} {n}" for s, n in self.false_failovers.items()), self._loads
        return (
            f"Failovers that no fault explains: {counts}. Load average: mean {sum(loads) / len(loads):.1f}, "
            f"highest {max(loads):.1f}, on {len(os.sched_getaffinity(0))} cores"
        )
