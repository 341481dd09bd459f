"""The one duty of a kubelet that preemption needs: removing pods that have been told to stop."""

import asyncio

import msgspec

from bayplan.kube.client import KubeClient
from bayplan.kube.objects import Collection, Object
from bayplan.kube.watch import watch_events


async def remove_terminating(client: KubeClient, pods: Collection, version: str) -> None:
    removed: set[str] = set()
    slots = asyncio.Semaphore(32)

    async def remove(name: str) -> None:
        async with slots:
            await client.send("DELETE", f"{pods.path}/{name}", {"gracePeriodSeconds": 0})

    async with asyncio.TaskGroup() as tasks:
        while True:
            async for events, reached in watch_events(client, pods, version):
                version = reached
                for event in events:
                    metadata = msgspec.json.decode(event.object, type=Object).metadata
                    if metadata.deletion_timestamp and metadata.name not in removed:
                        removed.add(metadata.name)
                        tasks.create_task(remove(metadata.name))
