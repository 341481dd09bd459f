"""One contender on one fresh cluster: set up, time, verify."""

import asyncio
import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from bayplan.kube.client import KubeClient
from bayplan.kube.objects import Collection
from bayplan.kube.watch import list_pages
from bayplan.model.errors import BayplanError
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.nodes import create_all
from benchmarks.contenders import CONTENDERS, Setting
from benchmarks.observer import Observer, Usage, connect_to_etcd
from benchmarks.reaper import remove_terminating
from benchmarks.verification import Manifest
from benchmarks.workloads import NAMESPACE, Cluster, Workload

_NODES = Collection("/api/v1/nodes")
_PODS = Collection(f"/api/v1/namespaces/{NAMESPACE}/pods")
_WAITING_PODS = Collection(_PODS.path, "spec.nodeName=")
_SCHEDULED_EVENTS = Collection(f"/api/v1/namespaces/{NAMESPACE}/events", "reason=Scheduled")

_SETTLE_SECONDS = 2.0
_QUIET_SECONDS = 3.0
_STALL_SECONDS = 60.0
_IDLE_WRITES_PER_SECOND = 3  # Leases are renewed even when nothing happens.


class Result(NamedTuple):
    contender: str
    pods: int
    evicted: int
    seconds: float
    processes: list[tuple[str, Usage]]  # Up to the last binding.
    unrelated_cpu_seconds: float
    events: int
    last_event_seconds: float | None

    @property
    def rate(self) -> float:
        return self.pods / self.seconds


def race(contender: str, workload: Workload, cluster: Cluster, workers: int, directory: Path) -> Result:
    with ControlPlane(directory) as plane:
        setting = Setting(directory, plane.kubeconfig, cluster, workers)
        return asyncio.run(_race(contender, workload, setting, plane))


async def _race(contender: str, workload: Workload, setting: Setting, plane: ControlPlane) -> Result:
    scheduler_name, prepare = CONTENDERS[contender]
    command = prepare(setting)
    async with KubeClient(str(plane.kubeconfig), None) as client, connect_to_etcd(plane.etcd_socket) as etcd:
        await _populate(client, setting.cluster, scheduler_name)
        observer = Observer(etcd, {**plane.pids, "observer": os.getpid()})
        reaper = asyncio.create_task(remove_terminating(client, _PODS, await _version(client)))
        if not setting.cluster.running:
            reaper.cancel()  # Its watch would cost the API server time on every binding.
        await observer.start()
        daemon = Daemon(command, setting.directory / f"{contender}.log")
        try:
            await _observe_until_done(client, observer, daemon)
            pods, events = await _list(client, _PODS), await _list(client, _SCHEDULED_EVENTS)
            await observer.sample(daemon.pid)  # Now no listed object is newer than the last sample.
        finally:
            daemon.stop()
            reaper.cancel()
        nodes = await _list(client, _NODES)

    if faults := [fault for check in workload.checks for fault in check(nodes, pods)]:
        raise BayplanError(f"{contender} failed verification {len(faults)} times; first, {faults[0]}")
    waited = {pod["metadata"]["name"] for pod in setting.cluster.pods}
    placed = [pod for pod in pods if pod["metadata"]["name"] in waited]
    if len(placed) < len(waited):
        raise BayplanError(f"{contender} removed {len(waited) - len(placed)} of the waiting pods")
    # With no kubelet and no controllers, its binding is the last write to a pod.
    finish = observer.sample_at(_last_write(placed))
    return Result(
        contender,
        len(placed),
        len(setting.cluster.running) + len(placed) - len(pods),
        finish.seconds,
        [(observer.names[pid], usage) for pid, usage in finish.usage.items()],
        finish.unrelated_cpu_seconds,
        len(events),
        observer.sample_at(_last_write(events)).seconds if events else None,
    )


async def _populate(client: KubeClient, cluster: Cluster, scheduler_name: str) -> None:
    await create_all(client, "/apis/scheduling.k8s.io/v1/priorityclasses", cluster.priority_classes)
    await create_all(client, _NODES.path, cluster.nodes)
    for pods in (cluster.running, cluster.pods):
        await create_all(
            client, _PODS.path, [{**p, "spec": {**p["spec"], "schedulerName": scheduler_name}} for p in pods]
        )
    await asyncio.sleep(_SETTLE_SECONDS)


async def _version(client: KubeClient) -> str:
    return (await client.call("GET", _PODS.url(limit=1))).json()["metadata"]["resourceVersion"]


async def _observe_until_done(client: KubeClient, observer: Observer, daemon: Daemon) -> None:
    """Return when no pod waits and events have stopped too, or when the contender has stalled."""
    next_check = _QUIET_SECONDS

    def idle_for(seconds: float) -> bool:
        return now >= seconds and observer.writes_in_last(seconds) < _IDLE_WRITES_PER_SECOND * seconds

    while True:
        now = (await observer.sample(daemon.pid)).seconds
        daemon.check()
        if idle_for(_STALL_SECONDS):
            return
        if now >= next_check and idle_for(_QUIET_SECONDS):
            next_check = now + _QUIET_SECONDS
            if not (await client.call("GET", _WAITING_PODS.url(limit=1))).json()["items"]:
                return


async def _list(client: KubeClient, collection: Collection) -> list[Manifest]:
    return [msgspec.json.decode(item) async for items, _ in list_pages(client, collection) for item in items]


def _last_write(objects: list[Manifest]) -> int:
    return max(int(each["metadata"]["resourceVersion"]) for each in objects)
