"""The checker's eyes: one unbroken watch of all pods. And probes, which show that scheduling works."""

import asyncio
import itertools
import time
from contextlib import aclosing

import msgspec

from bayplan.kube.client import ApiError, KubeClient
from bayplan.kube.objects import Collection
from bayplan.kube.watch import EXPIRED, watch_events
from bayplan.model.errors import BayplanError
from benchmarks.faults.checker import Checker
from benchmarks.faults.load import PODS, RESERVATIONS, probe_pod
from benchmarks.fleet import until

_QUIET_SECONDS = 1.5
_SETTLE_SECONDS = (
    50  # Under the minute after which Bayplan retries every pod, which would hide a lost wake-up.
)


class Witness:
    def __init__(self, client: KubeClient, checker: Checker, version: str) -> None:
        """`version` is from before the first pod."""
        self.checker, self.version = checker, version
        self._client = client
        self._changed_at = 0.0
        self._probes = itertools.count()

    async def watch(self) -> None:
        """It never lists again, so it either sees every version of every pod or fails."""
        while True:
            try:
                async with aclosing(watch_events(self._client, Collection(PODS), self.version)) as batches:
                    async for events, self.version in batches:
                        for event in events:
                            self._changed_at = now = time.monotonic()
                            pod = msgspec.json.decode(event.object)
                            self.checker.observe(pod, now, is_deleted=event.type == "DELETED")
            except BayplanError as error:
                if isinstance(error, ApiError) and error.status == EXPIRED:
                    raise
                await asyncio.sleep(0.1)

    async def send_probe(self) -> str:
        name = f"probe-{next(self._probes)}"
        await self._client.call("POST", PODS, probe_pod(name))
        return name

    async def until_bound(self, probe: str) -> None:
        await until(f"{probe} to be bound", lambda: (pod := self.checker.pods.get(probe)) and pod.node)
        await self._client.call("DELETE", f"{PODS}/{probe}", {"gracePeriodSeconds": 0})

    async def probe(self) -> float:
        """Return how long a new pod took to be bound."""
        began = time.monotonic()
        await self.until_bound(await self.send_probe())
        return time.monotonic() - began

    async def judge_quiet_point(self) -> None:
        """Call with the load paused. Pods that will end must do so first: turns hold room for them unseen."""
        deadline, checker = time.monotonic() + _SETTLE_SECONDS, self.checker
        while True:
            await asyncio.sleep(0.5)
            reservations = (await self._client.call("GET", RESERVATIONS)).json()["items"]
            is_quiet = time.monotonic() > self._changed_at + _QUIET_SECONDS and not any(
                pod.is_leaving or (pod.is_seated and pod.spec["restartPolicy"] != "Always")
                for pod in checker.pods.values()
            )
            faults = list(checker.unfinished_business(reservations)) if is_quiet else ["it never gets quiet"]
            if not faults or time.monotonic() > deadline:
                break
        checker.violations += faults
        checker.seen["quiet points"] += 1
        checker.seen["pods that waited there"] += sum(pod.waits for pod in checker.pods.values())
        checker.seen["gangs that ran there"] += len(
            {pod.owner for pod in checker.pods.values() if pod.gang_size and pod.is_seated}
        )
