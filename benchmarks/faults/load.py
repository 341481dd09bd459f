"""A small cluster that is kept full, and a seeded stream of every kind of work."""

import asyncio
import itertools
import random
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bayplan.kube.client import MERGE_PATCH, KubeClient
from bayplan.model.errors import BayplanError
from bayplan.sandbox.nodes import ZONES, create_all, node_manifest
from bayplan.sandbox.pod_lifecycle import RUN_SECONDS, STOP_SECONDS
from benchmarks.faults.checker import GANG_SIZE, QUEUE, Pod
from benchmarks.verification import ZONE, Manifest

_OURS = "scheduling.bayplan.dev/v1alpha1"
PODS = "/api/v1/namespaces/default/pods"
RESERVATIONS = f"/apis/{_OURS}/namespaces/default/reservations"
_DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
_JOBS = "/apis/batch/v1/namespaces/default/jobs"
_BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
_PRIORITIES = {"filler": -10, "normal": 0, "high": 100, "urgent": 1000}
_STEP_SECONDS = 2.0

NODES = [
    *(node_manifest(f"node-{i}", cpu=4, labels={ZONE: ZONES[i % 3]}) for i in range(24)),
    node_manifest("probes", labels={"probes": "only"}, taints=[{"key": "probes", "effect": "NoSchedule"}]),
]
QUEUES = [
    {"apiVersion": _OURS, "kind": "Queue", "metadata": {"name": name}, "spec": spec}
    for name, spec in {
        "batch": {"limit": {"cpu": "24"}},
        "team-a": {"parent": "batch", "guaranteed": {"cpu": "8"}, "limit": {"cpu": "14"}},
        "team-b": {"parent": "batch", "guaranteed": {"cpu": "8"}, "limit": {"cpu": "20"}},
    }.items()
]


def template(
    app: str, cpu: int | str, labels: Manifest | None = None, marks: Manifest | None = None, **spec: Any
) -> Manifest:
    container = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": str(cpu)}}}
    return {
        "metadata": {"labels": {"app": app, **(labels or {})}, "annotations": marks or {}},
        "spec": {"schedulerName": "bayplan", "containers": [container], **spec},
    }


def named(name: str, pod: Manifest) -> Manifest:
    return pod | {"metadata": pod["metadata"] | {"name": name}}


def spread_over_zones(app: str) -> Manifest:
    rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": {"matchLabels": {"app": app}}}]}


def one_per_node(app: str) -> Manifest:
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def probe_pod(name: str) -> Manifest:
    """It has a node of its own, and the priority of ordinary work."""
    tolerations = [{"key": "probes", "operator": "Exists"}]
    return named(name, template("probe", "10m", nodeSelector={"probes": "only"}, tolerations=tolerations))


async def create_cluster(client: KubeClient) -> None:
    classes = [{"metadata": {"name": name}, "value": value} for name, value in _PRIORITIES.items()]
    await create_all(client, "/apis/scheduling.k8s.io/v1/priorityclasses", classes)
    await create_all(client, "/api/v1/nodes", NODES)
    await create_all(client, f"/apis/{_OURS}/queues", QUEUES)


class Load:
    """Each new workload replaces the oldest of its kind. Fillers take whatever room is left."""

    def __init__(self, client: KubeClient, pods: Mapping[str, Pod], dice: random.Random) -> None:
        self.lock = asyncio.Lock()  # Hold it to pause the load.
        self._client, self._pods, self._dice = client, pods, dice
        self._numbers = itertools.count()
        self._live = defaultdict[str, deque[str]](deque)

    async def begin(self) -> None:
        spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"budget": "shared"}}}
        await self._client.call("POST", _BUDGETS, {"metadata": {"name": "shared"}, "spec": spec})
        await self._deploy("filler", 1, 50, template("filler", 1, priorityClassName="filler"))
        await self._deploy("kept", 1, 4, template("kept", 1, marks={"bayplan.dev/keep-room": "20s"}))
        for step in (self._spread, self._repelling, self._gang_service) * 2:
            await step(f"w{next(self._numbers)}")

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_STEP_SECONDS)
            await self.step()

    async def step(self) -> None:
        weights = {self._gang_job: 4, self._urgent: 3, self._spread: 1, self._repelling: 1}
        weights |= {self._gang_service: 1, self._reserve: 1, self._delete_kept: 1, self._scale_fillers: 1}
        async with self.lock:
            (step,) = self._dice.choices(list(weights), list(weights.values()))
            with suppress(BayplanError):  # The API server may be down, or a pod gone already.
                await step(f"w{next(self._numbers)}")

    async def _spread(self, app: str) -> None:
        pod = template(app, 1, priorityClassName="high", **spread_over_zones(app))
        await self._deploy("spread", 2, self._dice.randint(4, 7), pod)

    async def _repelling(self, app: str) -> None:
        pod = template(app, 2, {"budget": "shared"}, {STOP_SECONDS: "1"}, **one_per_node(app))
        await self._deploy("repelling", 2, self._dice.randint(4, 6), pod)

    async def _gang_service(self, app: str) -> None:
        """It runs on, so that there are gangs at quiet points."""
        size = self._dice.randint(2, 4)
        await self._deploy("gang-service", 2, size, self._member(app, size, "Always"))

    async def _gang_job(self, app: str) -> None:
        size = self._dice.randint(2, 5)
        policy = {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}
        spec = {"parallelism": size, "completions": size, "podFailurePolicy": policy}
        job = {"metadata": {"name": app}, "spec": spec | {"template": self._member(app, size, "Never")}}
        await self._replace_oldest("job", 3, _JOBS, job)

    def _member(self, app: str, size: int, restart: str) -> Manifest:
        dice = self._dice
        return template(
            app,
            dice.randint(1, 2),
            {QUEUE: dice.choice(("team-a", "team-b"))},
            {GANG_SIZE: str(size), RUN_SECONDS: str(dice.randint(2, 5))},
            priorityClassName=dice.choice(("normal", "normal", "high")),
            restartPolicy=restart,
        )

    async def _urgent(self, app: str) -> None:
        cpu, marks = self._dice.randint(2, 4), {RUN_SECONDS: "2"}
        pod = template(app, cpu, marks=marks, priorityClassName="urgent", restartPolicy="Never")
        await self._replace_oldest("urgent", 4, PODS, named(app, pod))

    async def _reserve(self, app: str) -> None:
        """Send a pod for the last reservation, and make the next."""
        if earlier := self._live["reservation"]:
            pod = template(earlier[-1], 1)
            await self._replace_oldest("guest", 2, PODS, named(f"{app}-guest", pod))
        spec = {"count": 2, "requests": {"cpu": "1"}, "podSelector": {"matchLabels": {"app": app}}}
        reservation = {"apiVersion": _OURS, "kind": "Reservation", "metadata": {"name": app}, "spec": spec}
        await self._replace_oldest("reservation", 2, RESERVATIONS, reservation)

    async def _delete_kept(self, _: str) -> None:
        if kept := [
            name for name, pod in self._pods.items() if pod.labels["app"] == "kept" and pod.is_seated
        ]:
            await self._client.call("DELETE", f"{PODS}/{kept[0]}")

    async def _scale_fillers(self, _: str) -> None:
        patch = {"spec": {"replicas": self._dice.randint(44, 52)}}
        await self._client.call("PATCH", f"{_DEPLOYMENTS}/filler", patch, MERGE_PATCH)

    async def _deploy(self, kind: str, at_most: int, replicas: int, pod: Manifest) -> None:
        app = pod["metadata"]["labels"]["app"]
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": pod}
        await self._replace_oldest(kind, at_most, _DEPLOYMENTS, {"metadata": {"name": app}, "spec": spec})

    async def _replace_oldest(self, kind: str, at_most: int, path: str, manifest: Manifest) -> None:
        live = self._live[kind]
        while len(live) >= at_most:
            await self._client.send("DELETE", f"{path}/{live[0]}", {"propagationPolicy": "Background"})
            live.popleft()
        await self._client.call("POST", path, manifest)
        live.append(manifest["metadata"]["name"])
