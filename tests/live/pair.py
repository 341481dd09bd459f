"""Two real clusters, each with its Bayplan. The jobs service at home has only the roles in k8s/."""

import asyncio
import json
import secrets
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml
from aiohttp import web

from bayplan.kube.client import KubeClient
from bayplan.kube.objects import Collection
from bayplan.kube.watch import list_pages, watch_events
from bayplan.model.errors import BayplanError
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.redis_server import RedisServer
from tests.support.api import Api
from tests.support.installation import Installation
from tests.support.manifests import resource
from tests.support.proxy import proxy

K8S = Path(__file__).parents[2] / "k8s"
CONTROLLERS = ("job-controller", "garbage-collector-controller", "serviceaccount-controller")
_RBAC = "rbac.authorization.k8s.io"


class Hold:
    """The first request that has all these words is kept back. Once released it lands, whoever is left."""

    def __init__(self, words):
        self.words = words
        self.reached, self.released, self.landed = threading.Event(), threading.Event(), threading.Event()


class Gate:
    """A proxy to the real API server."""

    def __init__(self, client):
        self._client, self._holds = client, []
        self.secret_replies = []

    def hold(self, *words):
        self._holds.append(Hold(words))
        return self._holds[-1]

    async def forward(self, request):
        try:
            if "watch" in request.query:
                return await self._stream(request)
            return await asyncio.shield(self._send(request, await request.text()))
        except BayplanError:
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)

    async def _send(self, request, body):
        text = f"{request.method} {request.path} {body}".replace("\\", "")
        waiting = (each for each in self._holds if not each.reached.is_set())
        if hold := next((each for each in waiting if all(word in text for word in each.words)), None):
            hold.reached.set()
            while not hold.released.is_set():
                await asyncio.sleep(0.05)
        content = (json.loads(body) if body else None, request.content_type, request.headers["Accept"])
        reply = await self._client.send(request.method, request.raw_path, *content)
        if hold:
            hold.landed.set()
        if "/secrets/" in request.path:
            self.secret_replies.append(reply.body.decode())
        return web.Response(status=reply.status, body=reply.body)

    async def _stream(self, request):
        async with self._client.stream(request.raw_path, silence=300) as chunks:
            response = web.StreamResponse()
            await response.prepare(request)
            async for chunk in chunks:
                await response.write(chunk)
        return response


class Side(NamedTuple):
    plane: ControlPlane
    api: Api
    bayplan: Installation
    kubeconfig: Path  # Of the account that overflow uses here.


def start_side(cleanup, directory, account, *role_files):
    plane = cleanup.enter_context(ControlPlane(directory / "plane", CONTROLLERS))
    redis = cleanup.enter_context(RedisServer(directory / "redis"))
    bayplan = cleanup.enter_context(closing(Installation(directory / "bayplan", plane.kubeconfig, redis.url)))
    bayplan.configure(leaseSeconds=60)  # It outlasts a restart of the API server.
    api = cleanup.enter_context(closing(Api(plane.kubeconfig)))
    api.create(resource("v1", "Namespace", "bayplan"))
    for file in role_files:
        api.create(*yaml.safe_load_all((K8S / file).read_text()))
    token = api.call("POST", f"/api/v1/namespaces/bayplan/serviceaccounts/{account}/token", {"spec": {}})
    return Side(plane, api, bayplan, plane.kubeconfig_for(token["status"]["token"], account))


def start_home(cleanup, scratch):
    roles = ("service-accounts.yaml", "roles.yaml", "components/overflow/roles.yaml")
    side = start_side(cleanup, scratch / "home", "jobs", *roles)
    for service in ("ingester", "binder", "scheduler"):
        side.bayplan.start(service)
    return side


def start_peer(cleanup, scratch):
    side = start_side(cleanup, scratch / "peer", "overflow-guest", "components/overflow/peer.yaml")
    side.bayplan.start("run", "--workers=1")
    return side


def invitation(namespace):
    role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "bayplan-overflow-guest"}
    guest = {"kind": "ServiceAccount", "name": "overflow-guest", "namespace": "bayplan"}
    return resource(f"{_RBAC}/v1", "RoleBinding", "guest", namespace, roleRef=role, subjects=[guest])


class Pair:
    def __init__(self, cleanup, home, peer):
        self.home, self.peer, self._bound = home, peer, {}
        self.home_gate, self._home_kubeconfig = _open_gate(cleanup, home)
        self.peer_gate, self._peer_kubeconfig = _open_gate(cleanup, peer)
        self._peer_redis = _read_only_access(peer.bayplan)
        for name, side in (("home", home), ("peer", peer)):
            side.api.start_kubelet()
            side.api.start(self._note_bound_pods(name, side.api.client))

    def start_jobs(self):
        self.jobs = self.home.bayplan.start("jobs", BAYPLAN_KUBECONFIG=str(self._home_kubeconfig))

    def configure(self, name, namespaces, others=(), **settings):
        peer = {"kubeconfig": str(self._peer_kubeconfig), **self._peer_redis}
        self.home.bayplan.configure(
            peers=[{"name": name, "namespaces": namespaces, **peer}, *others], **settings
        )

    def kill_lane(self, name):
        (lane,) = (
            each for each in psutil.Process(self.jobs.pid).children() if name in " ".join(each.cmdline())
        )
        lane.kill()

    def runs(self, namespace, name):
        """How many of a Job's pods ever had a node, by cluster."""
        return dict(Counter(where for where, job in list(self._bound.values()) if job == (namespace, name)))

    async def _note_bound_pods(self, where, client):
        def note(raw):
            names = json.loads(bytes(raw))["metadata"]
            job = (names["namespace"], names.get("labels", {}).get("bayplan.dev/overflow-job"))
            self._bound[names["uid"]] = (where, job)

        bound = Collection("/api/v1/pods", "spec.nodeName!=")
        while True:
            with suppress(BayplanError):
                pages = [page async for page in list_pages(client, bound)]
                for raw in (raw for objects, _ in pages for raw in objects):
                    note(raw)
                async for events, _ in watch_events(client, bound, pages[-1][1]):
                    for event in events:
                        note(event.object)
            await asyncio.sleep(0.1)


def _read_only_access(bayplan):
    """The user that docs/overflow.md recommends."""
    password, file = secrets.token_hex(16), bayplan.directory / "password"
    rules = f"on >{password} %R~bayplan:* +@read +ping +info +multi +exec"
    bayplan.redis.execute_command("ACL", "SETUSER", "guest", *rules.split())
    file.write_text(password)
    return {"redisUrl": f"unix://guest@{bayplan.redis_url.partition('@')[2]}", "redisPasswordFile": str(file)}


def _open_gate(cleanup, side):
    gate = Gate(client := side.api.run(KubeClient(str(side.kubeconfig), None).__aenter__()))
    cleanup.callback(lambda: side.api.run(client.__aexit__()))
    path = side.bayplan.directory / "gate.kubeconfig"
    cleanup.enter_context(proxy(side.api, gate.forward, path))
    return gate, path


@contextmanager
def pair_of_clusters(scratch):
    """The threads that start programs must live on, or their children die with them."""
    with ThreadPoolExecutor(1) as thread, ExitStack() as cleanup:
        starting = thread.submit(start_peer, cleanup.enter_context(ExitStack()), scratch)
        yield Pair(cleanup, start_home(cleanup, scratch), starting.result())
