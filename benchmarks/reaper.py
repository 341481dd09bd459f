"""Pods that go during a race: victims, which a kubelet would remove, and churn."""

import asyncio
from collections.abc import Iterable

import msgspec

from bayplan.kube.client import KubeClient
from bayplan.kube.objects import Collection, Object
from bayplan.kube.watch import watch_events

_CHURN_PER_SECOND = 20
_AT_ONCE = {"gracePeriodSeconds": 0}


async def churn(client: KubeClient, pods: Collection, names: Iterable[str]) -> None:
    for name in names:
        deletion = client.call("DELETE", f"{pods.path}/{name}", _AT_ONCE)
        await asyncio.gather(deletion, asyncio.sleep(1 / _CHURN_PER_SECOND))


async def remove_terminating(client: KubeClient, pods: Collection, version: str) -> None:
    removed: set[str] = set()
    slots = asyncio.Semaphore(32)

    async def remove(name: str) -> None:
        async with slots:
            await client.send("DELETE", f"{pods.path}/{name}", _AT_ONCE)

    async with asyncio.TaskGroup() as tasks:
        while True:
            async for events, reached in watch_events(client, pods, version):
                version = reached
                for event in events:
                    metadata = msgspec.json.decode(event.object, type=Object).metadata
                    if metadata.deletion_timestamp and metadata.name not in removed:
                        removed.add(metadata.name)
                        tasks.create_task(remove(metadata.name))
