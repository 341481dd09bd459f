"""Everything that a fault can strike, started and wired together."""

import base64
import itertools
import random
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from redis.asyncio import Redis

from bayplan.kube.client import KubeClient
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.crds import install_crds
from bayplan.sandbox.files import write_private
from benchmarks.faults.checker import Checker
from benchmarks.faults.load import NODES, PODS, QUEUES, Load, create_cluster
from benchmarks.faults.offices import Offices
from benchmarks.faults.proxy import Proxy, serve_proxy
from benchmarks.faults.redis_pair import RedisPair
from benchmarks.faults.witness import Witness
from benchmarks.fleet import SERVICES, Fleet, Member, until

_CONTROLLERS = [
    f"{n}-controller" for n in ("deployment", "replicaset", "job", "disruption", "garbage-collector")
]
# The cache forgets its history at a restart. Watching etcd itself, the checker misses nothing then.
_UNCACHED_PODS = "--watch-cache-sizes=pods#0"
_NAMESPACE = "/api/v1/namespaces/default"


class Account:
    """Bayplan's service account. Each token is bound to a Secret, and deleting that revokes it."""

    def __init__(self, client: KubeClient, kubeconfig: Path, server: str) -> None:
        self.kubeconfig = kubeconfig
        self._client, self._server = client, server
        self._numbers = itertools.count()

    async def create(self) -> None:
        await self._client.call("POST", f"{_NAMESPACE}/serviceaccounts", {"metadata": {"name": "bayplan"}})
        binding = {
            "metadata": {"name": "bayplan"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "bayplan", "namespace": "default"}],
        }
        await self._client.call("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
        await self.rotate()

    async def rotate(self) -> None:
        number = next(self._numbers)
        await self._client.call("POST", f"{_NAMESPACE}/secrets", {"metadata": {"name": f"token-{number}"}})
        bound = {"apiVersion": "v1", "kind": "Secret", "name": f"token-{number}"}
        request = {"spec": {"boundObjectRef": bound, "expirationSeconds": 86_400}}
        reply = await self._client.call("POST", f"{_NAMESPACE}/serviceaccounts/bayplan/token", request)
        config = {
            "clusters": [{"name": "proxy", "cluster": {"server": self._server}}],
            "users": [{"name": "bayplan", "user": {"token": reply.json()["status"]["token"]}}],
            "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "bayplan"}}],
            "current-context": "proxy",
        }
        write_private(self.kubeconfig, msgspec.json.encode(config))
        if number:
            await self._client.call("DELETE", f"{_NAMESPACE}/secrets/token-{number - 1}")


@dataclass
class Stack:
    directory: Path
    dice: random.Random
    plane: ControlPlane
    client: KubeClient
    proxy: Proxy
    account: Account
    servers: RedisPair
    fleet: Fleet
    offices: Offices
    witness: Witness
    load: Load

    @property
    def redis(self) -> Redis:
        return self.servers.primary.client

    async def meta(self, field: str) -> bytes | None:
        return await self.redis.hget("bayplan:meta", field)

    async def active(self, service: str) -> Member:
        """The leader, or the lead worker, which places every pod of so small a cluster."""

        async def find() -> Member | None:
            return self.fleet.named(next(iter(await self.offices.holders(service)), ""))

        return await until(f"an active {service}", find)

    async def restore(self) -> None:
        """Return once there are two of each service, and every office is held by a live one."""

        async def is_staffed() -> bool:
            seats = [holder for service in SERVICES for holder in await self.offices.holders(service)]
            return len(seats) == len(SERVICES) + 1 and all(map(self.fleet.named, seats))

        await self.fleet.fill(**dict.fromkeys(SERVICES, 2))
        await until("all offices to be held", is_staffed)
        await self.offices.look()


def _trusting(kubeconfig: Path) -> ssl.SSLContext:
    cluster = msgspec.json.decode(kubeconfig.read_bytes())["clusters"][0]["cluster"]
    return ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())


@asynccontextmanager
async def start_stack(directory: Path, seed: int) -> AsyncIterator[Stack]:
    async with AsyncExitStack() as cleanup:
        enter = cleanup.enter_async_context
        plane = ControlPlane(directory / "plane", _CONTROLLERS, api_server_flags=[_UNCACHED_PODS])
        cleanup.enter_context(plane)
        await install_crds(plane.kubeconfig)
        client = await enter(KubeClient(str(plane.kubeconfig), None))
        await create_cluster(client)
        proxy = await enter(
            serve_proxy(plane.url, _trusting(plane.kubeconfig), random.Random(f"proxy {seed}"))
        )
        account = Account(client, directory / "proxy.kubeconfig", proxy.url)
        await account.create()
        servers = await enter(RedisPair(directory / "redis"))
        fleet = cleanup.enter_context(Fleet(directory / "bayplan", account.kubeconfig, servers.url))
        checker = Checker(NODES, QUEUES)
        version = (await client.call("GET", PODS)).json()["metadata"]["resourceVersion"]
        yield Stack(
            *(directory, random.Random(seed), plane, client, proxy, account, servers, fleet),
            Offices(client, lambda: servers.primary.client),
            Witness(client, checker, version),
            Load(client, checker.pods, random.Random(f"load {seed}")),
        )
