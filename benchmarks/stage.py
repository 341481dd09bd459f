"""One control plane for many races. Objects are created once, and its etcd is rewound between contenders.

That is faster than creating them again, and gives all the same input.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import msgspec
import psutil

from bayplan.kube.client import KubeClient
from bayplan.kube.objects import Collection
from bayplan.kube.watch import list_pages
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.crds import install_crds
from bayplan.sandbox.nodes import create_all, create_nodes
from benchmarks.objects import NAMESPACE
from benchmarks.verification import Manifest
from tests.support.api import collection_of
from tests.support.etcd import Etcd

PODS = Collection(f"/api/v1/namespaces/{NAMESPACE}/pods")
EVENTS = f"/api/v1/namespaces/{NAMESPACE}/events"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_SETTLE_STEP_SECONDS, _SETTLE_STEPS, _IDLE_CORES = 0.3, 50, 0.2


class Stage:
    nodes: Sequence[Manifest]
    _bare: int  # The revision at which there are only nodes,
    _set: int  # and the one at which a race can start.

    def __init__(self, plane: ControlPlane, client: KubeClient, etcd: Etcd) -> None:
        self.plane, self.client, self.etcd = plane, client, etcd
        self._paths = [PODS.path]

    async def build(self, nodes: int) -> None:
        await install_crds(self.plane.kubeconfig)
        await create_nodes(self.client, nodes)
        self.nodes = await self.read(Collection("/api/v1/nodes"))
        self._bare = await self.etcd.revision()

    async def put_up(self, manifests: Iterable[Manifest]) -> None:
        """Replace everything but the nodes. Kinds are created in the order of their first objects."""
        await self._rewind(self._bare)
        if (now := await self.etcd.revision()) > self._bare:
            await self.etcd.compact(now)
        by_path = defaultdict[str, list[Manifest]](list)
        for manifest in manifests:
            by_path[collection_of(manifest)].append(manifest)
        self._bare, self._paths = now, list({*by_path, PODS.path})
        for path, alike in by_path.items():
            await create_all(self.client, path, alike)
        self._set = await self.etcd.revision()

    async def reset(self) -> None:
        """Undo all that happened since `put_up`."""
        await self._rewind(self._set)

    async def withdraw(self, pods: Iterable[str]) -> None:
        keys = [_prefix(PODS.path) + name for name in pods]
        await self._until_cached(PODS.path, await self.etcd.write(delete=keys))

    async def bring_back(self, pods: Iterable[str]) -> None:
        keys = [_prefix(PODS.path) + name for name in pods]
        await self._until_cached(
            PODS.path, await self.etcd.write(restore=keys, as_of=self._set, is_watched=True)
        )

    async def settle(self) -> None:
        """Wait until the control plane has digested what was written."""
        processes = [psutil.Process(pid) for pid in self.plane.pids.values()]
        for _ in range(_SETTLE_STEPS):
            before = sum(sum(each.cpu_times()[:2]) for each in processes)
            await asyncio.sleep(_SETTLE_STEP_SECONDS)
            if (
                sum(sum(each.cpu_times()[:2]) for each in processes) - before
                < _IDLE_CORES * _SETTLE_STEP_SECONDS
            ):
                return

    async def has(self, collection: Collection) -> bool:
        return bool((await self.client.call("GET", _cached(collection, 1))).json()["items"])

    async def read(self, collection: Collection) -> Sequence[Manifest]:
        pages = list_pages(self.client, collection)
        return [msgspec.json.decode(item) async for items, _ in pages for item in items]

    async def objects(self) -> dict[str, Sequence[Manifest]]:
        """The nodes and all kinds that were put up, by resource."""
        listed = {path.rpartition("/")[2]: await self.read(Collection(path)) for path in self._paths}
        return listed | {"nodes": self.nodes}

    async def last_writes(self, path: str, start: str) -> dict[str, int]:
        """The revision of each key in a collection whose name has that start."""
        return await self.etcd.last_writes(_prefix(path) + start)

    async def _rewind(self, revision: int) -> None:
        for path in (*self._paths, EVENTS, _LEASES):
            added, changed = await self.etcd.changes(_prefix(path), revision)
            await self._until_cached(
                path, await self.etcd.write(delete=added, restore=changed, as_of=revision)
            )

    async def _until_cached(self, path: str, revision: int) -> None:
        async with asyncio.timeout(120):
            while revision and not (await self.client.send("GET", _cached(Collection(path), revision))).ok:
                await asyncio.sleep(0.1)


@asynccontextmanager
async def open_stage(directory: Path, nodes: int) -> AsyncIterator[Stage]:
    # The API server's own compaction would discard the revisions to go back to.
    with ControlPlane(directory, api_server_flags=["--etcd-compaction-interval=0"]) as plane:
        async with (
            KubeClient(str(plane.kubeconfig), None) as client,
            aclosing(Etcd(plane.etcd_socket)) as etcd,
        ):
            await (stage := Stage(plane, client, etcd)).build(nodes)
            yield stage


def _cached(collection: Collection, revision: int) -> str:
    return collection.url(limit=1, resourceVersion=revision, resourceVersionMatch="NotOlderThan")


def _prefix(path: str) -> str:
    """Where etcd keeps a collection. Only custom resources have their group in the key."""
    *parts, resource = path.split("/")
    group = f"{parts[2]}/" if parts[2].endswith("bayplan.dev") else ""
    return f"/registry/{group}{resource}/" + (f"{parts[-1]}/" if parts[-2] == "namespaces" else "")
