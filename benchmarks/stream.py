"""Create pods one at a time, and time each from just before its request to the event that shows it bound."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing

import msgspec

from bayplan.kube.objects import Object
from bayplan.kube.watch import watch_events
from bayplan.model.errors import BayplanError
from benchmarks.stage import PODS, Stage
from benchmarks.verification import GANG_NAME, Manifest, by_name

_PATIENCE_SECONDS = 90
_WATCH_START_SECONDS = 0.2


async def time_stream(stage: Stage, pods: Sequence[Manifest], rate: float) -> list[tuple[float, float]]:
    """Return when each pod was created and bound. A gang counts once, by its last creation and binding."""
    created, bound = dict[str, float](), dict[str, float]()
    selected = PODS._replace(
        field_selector="spec.nodeName!=", label_selector=f"role={pods[0]['metadata']['labels']['role']}"
    )

    async def watch(version: str) -> None:
        while True:
            async with aclosing(watch_events(stage.client, selected, version)) as batches:
                async for events, reached in batches:
                    now, version = time.monotonic(), reached
                    for event in events:
                        bound.setdefault(msgspec.json.decode(event.object, type=Object).metadata.name, now)
                    if len(bound) == len(pods):
                        return

    async def create(pod: Manifest, delay: float) -> None:
        await asyncio.sleep(delay)
        created[_unit(pod)] = time.monotonic()
        await stage.client.call("POST", PODS.path, pod)

    try:
        async with asyncio.timeout(len(pods) / rate + _PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
            tasks.create_task(watch(str(await stage.etcd.revision())))
            for index, pod in enumerate(pods):
                tasks.create_task(create(pod, _WATCH_START_SECONDS + index / rate))
    except TimeoutError:
        raise BayplanError(f"only {len(bound)} of a stream of {len(pods)} pods were bound") from None
    named = by_name(pods)
    finished = {_unit(named[name]): moment for name, moment in bound.items()}
    return [(moment, finished[unit]) for unit, moment in created.items()]


def _unit(pod: Manifest) -> str:
    return pod["metadata"].get("annotations", {}).get(GANG_NAME, pod["metadata"]["name"])
