"""One simulated kubelet for every node: it starts, finishes and removes pods, and runs nothing."""

import asyncio
import logging
import time
from contextlib import aclosing

import msgspec
from tenacity import retry, retry_if_exception, wait_exponential

from bayplan.kube.client import STRATEGIC_PATCH, ApiError, KubeClient, UnreachableError
from bayplan.kube.objects import Collection
from bayplan.kube.watch import list_pages, watch_events
from bayplan.model.errors import BayplanError
from bayplan.sandbox.pod_lifecycle import Action, Pod, Step, next_step, seconds_until, status_after

_BOUND_PODS = Collection("/api/v1/pods", "spec.nodeName!=")
_CONCURRENT_REQUESTS = 8
_RELIST_DELAY = 0.5
_GONE_OR_REPLACED = (404, 409)

_log = logging.getLogger(__name__)
_read_pod = msgspec.json.Decoder(Pod).decode


async def run_kubelet(client: KubeClient) -> None:
    """Run until cancelled, through API server outages."""
    async with asyncio.TaskGroup() as tasks:
        kubelet = _Kubelet(client, tasks)
        while True:
            try:
                await kubelet.follow_pods()
            except BayplanError as error:
                _log.debug("the simulated kubelet will list pods again: %s", error)
                await asyncio.sleep(_RELIST_DELAY)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.status == 429 or error.status >= 500
    return isinstance(error, UnreachableError)


class _Kubelet:
    def __init__(self, client: KubeClient, tasks: asyncio.TaskGroup) -> None:
        self._client = client
        self._tasks = tasks
        self._requests = asyncio.Semaphore(_CONCURRENT_REQUESTS)
        self._steps: dict[str, tuple[Step, asyncio.Task[None]]] = {}

    async def follow_pods(self) -> None:
        version = await self._list_pods()
        while True:
            async with aclosing(watch_events(self._client, _BOUND_PODS, version)) as batches:
                async for events, version in batches:  # noqa: B007 (the next watch resumes from it)
                    for event in events:
                        pod = _read_pod(event.object)
                        if event.type == "DELETED":
                            self._forget(pod.metadata.uid)
                        else:
                            self._plan(pod)

    async def _list_pods(self) -> str:
        vanished = set(self._steps)
        async for items, version in list_pages(self._client, _BOUND_PODS):  # noqa: B007 (returned below)
            for pod in map(_read_pod, items):
                vanished.discard(pod.metadata.uid)
                self._plan(pod)
        for uid in vanished:
            self._forget(uid)
        return version

    def _plan(self, pod: Pod) -> None:
        uid, step = pod.metadata.uid, next_step(pod)
        if uid in self._steps and self._steps[uid][0] == step:
            return  # Its timer keeps running through unrelated updates and new lists.
        self._forget(uid)
        if step:
            self._steps[uid] = step, self._tasks.create_task(self._take(step, pod))

    def _forget(self, uid: str) -> None:
        if uid in self._steps:
            self._steps.pop(uid)[1].cancel()

    async def _take(self, step: Step, pod: Pod) -> None:
        await asyncio.sleep(seconds_until(step, pod, time.time()))
        try:
            async with self._requests:
                await self._send(step.action, pod)
        except BayplanError as error:
            if not (isinstance(error, ApiError) and error.status in _GONE_OR_REPLACED):
                _log.warning("the simulated kubelet cannot update a pod: %s", error)

    @retry(retry=retry_if_exception(_is_transient), wait=wait_exponential(multiplier=0.1, max=1))
    async def _send(self, action: Action, pod: Pod) -> None:
        path = f"/api/v1/namespaces/{pod.metadata.namespace}/pods/{pod.metadata.name}"
        same_pod = {"uid": pod.metadata.uid}  # A new pod may have taken the name.
        if action is Action.REMOVE:
            await self._client.call("DELETE", path, {"gracePeriodSeconds": 0, "preconditions": same_pod})
        else:
            patch = {"metadata": same_pod, "status": status_after(action, pod)}
            await self._client.call("PATCH", f"{path}/status", patch, STRATEGIC_PATCH)
