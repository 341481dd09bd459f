"""One control plane for many races. Objects are created once, and its etcd is rewound between contenders.

Putting an old value back is ten times as fast as creating the object, and gives all the same input.
"""

import asyncio
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import batched
from pathlib import Path

import aiohttp
import msgspec
import psutil

from bayplan.kube.client import KubeClient
from bayplan.kube.objects import Collection
from bayplan.kube.watch import list_pages
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.crds import install_crds
from bayplan.sandbox.nodes import create_all, create_nodes
from benchmarks.objects import NAMESPACE
from benchmarks.observer import connect_to_etcd, current_revision
from benchmarks.verification import Manifest
from tests.support.api import collection_of

PODS = Collection(f"/api/v1/namespaces/{NAMESPACE}/pods")
EVENTS = f"/api/v1/namespaces/{NAMESPACE}/events"
_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_MOST_OPERATIONS = 64  # A transaction of full-size pods must stay under etcd's 1.5 MiB.
_KEYS_PER_PAGE = 10_000
_SETTLE_STEP_SECONDS, _SETTLE_STEPS, _IDLE_CORES = 0.3, 50, 0.2


class Stage:
    nodes: Sequence[Manifest]
    _bare: int  # The revision at which there are only nodes,
    _set: int  # and the one at which a race can start.

    def __init__(self, plane: ControlPlane, client: KubeClient, etcd: aiohttp.ClientSession) -> None:
        self.plane, self.client, self.etcd = plane, client, etcd
        self._paths = [PODS.path]

    async def build(self, nodes: int) -> None:
        await install_crds(self.plane.kubeconfig)
        await create_nodes(self.client, nodes)
        self.nodes = await self.read(Collection("/api/v1/nodes"))
        self._bare = await current_revision(self.etcd)

    async def put_up(self, manifests: Iterable[Manifest]) -> None:
        """Replace everything but the nodes. Kinds are created in the order of their first objects."""
        await self._rewind(self._bare)
        if (now := await current_revision(self.etcd)) > self._bare:
            await self._ask("compaction", revision=now, physical=True)
        by_path = defaultdict[str, list[Manifest]](list)
        for manifest in manifests:
            by_path[collection_of(manifest)].append(manifest)
        self._bare, self._paths = now, list({*by_path, PODS.path})
        for path, alike in by_path.items():
            await create_all(self.client, path, alike)
        self._set = await current_revision(self.etcd)

    async def reset(self) -> None:
        """Undo all that happened since `put_up`."""
        await self._rewind(self._set)

    async def withdraw(self, pods: Iterable[str]) -> None:
        await self._write(PODS.path, _deletions(_prefix(PODS.path) + name for name in pods))

    async def bring_back(self, pods: Iterable[str]) -> None:
        keys = [_prefix(PODS.path) + name for name in pods]
        await self._write(PODS.path, await self._restorations(keys, self._set))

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

    async def last_writes(self, path: str, start: str = "", revision: int = 0) -> dict[str, int]:
        """The revision of each key in a collection whose name has that start, now or at `revision`."""
        first = _prefix(path) + start
        end = first[:-1] + chr(ord(first[-1]) + 1)
        found: dict[str, int] = {}
        while True:  # etcd refuses to give 150,000 keys in one reply.
            page = {"key": _wire(first), "range_end": _wire(end), "limit": _KEYS_PER_PAGE}
            reply = await self._ask("range", **page, revision=revision, keys_only=True)
            found |= {b64decode(kv["key"]).decode(): int(kv["mod_revision"]) for kv in reply.get("kvs", ())}
            if not reply.get("more"):
                return found
            first, revision = max(found) + "\0", revision or int(reply["header"]["revision"])

    async def _rewind(self, revision: int) -> None:
        for path in (*self._paths, EVENTS, _LEASES):
            then, now = await self.last_writes(path, revision=revision), await self.last_writes(path)
            # The API server keeps its own Lease.
            changed = [
                key for key in then | now if then.get(key) != now.get(key) and "/apiserver-" not in key
            ]
            restorations = await self._restorations([key for key in changed if key in then], revision)
            await self._write(path, [*_deletions(key for key in changed if key not in then), *restorations])

    async def _restorations(self, keys: Sequence[str], revision: int) -> Sequence[Manifest]:
        replies = await self._transact(
            [{"request_range": {"key": _wire(k), "revision": revision}} for k in keys]
        )
        found = (each["response_range"]["kvs"][0] for reply in replies for each in reply["responses"])
        return [{"request_put": {"key": each["key"], "value": each["value"]}} for each in found]

    async def _write(self, path: str, operations: Sequence[Manifest]) -> None:
        """Return once the API server's cache has reached the last transaction."""
        if replies := await self._transact(operations):
            url = _cached(Collection(path), int(replies[-1]["header"]["revision"]))
            async with asyncio.timeout(120):
                while not (await self.client.send("GET", url)).ok:
                    await asyncio.sleep(0.1)

    async def _transact(self, operations: Sequence[Manifest]) -> Sequence[Manifest]:
        batches = batched(operations, _MOST_OPERATIONS, strict=False)
        return [await self._ask("txn", success=batch) for batch in batches]

    async def _ask(self, verb: str, **request: object) -> Manifest:
        async with self.etcd.post(f"/v3/kv/{verb}", data=msgspec.json.encode(request)) as reply:
            return msgspec.json.decode(await reply.read())


@asynccontextmanager
async def open_stage(directory: Path, nodes: int) -> AsyncIterator[Stage]:
    # The API server's own compaction would discard the revisions to go back to.
    with ControlPlane(directory, api_server_flags=["--etcd-compaction-interval=0"]) as plane:
        async with (
            KubeClient(str(plane.kubeconfig), None) as client,
            connect_to_etcd(plane.etcd_socket) as etcd,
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


def _deletions(keys: Iterable[str]) -> Sequence[Manifest]:
    return [{"request_delete_range": {"key": _wire(key)}} for key in keys]


def _wire(key: str) -> str:
    return b64encode(key.encode()).decode()
