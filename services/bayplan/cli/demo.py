"""`bayplan demo`: a sample workload on a throwaway cluster, and where it went."""

import asyncio
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rich.console import Console
from rich.table import Table

from bayplan.cli.sandbox import Sandbox, SandboxOptions, with_sandbox
from bayplan.cli.status import print_status, read_status
from bayplan.model.errors import BayplanError
from bayplan.rules.spread import HOSTNAME, ZONE
from bayplan.sandbox.nodes import GPU

_PATIENCE_SECONDS = 90


class _Workload(NamedTuple):
    name: str
    replicas: int
    asks: str
    requests: dict[str, str]
    spec: dict[str, Any]

    def deployment(self) -> dict[str, Any]:
        container = {"name": "main", "image": "busybox:1.37", "resources": {"limits": self.requests}}
        template = {
            "metadata": {"labels": {"app": self.name}},
            "spec": {"schedulerName": "bayplan", "containers": [container], **self.spec},
        }
        return {
            "metadata": {"name": self.name},
            "spec": {"replicas": self.replicas, "selector": _own(self.name), "template": template},
        }


def _own(name: str) -> dict[str, Any]:
    return {"matchLabels": {"app": name}}


_SPREAD = {
    "maxSkew": 1,
    "topologyKey": ZONE,
    "whenUnsatisfiable": "DoNotSchedule",
    "labelSelector": _own("web"),
}
_APART = {
    "requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": HOSTNAME, "labelSelector": _own("db")}]
}
_WORKLOADS = (
    _Workload("web", 30, "even over zones", {"cpu": "500m"}, {"topologySpreadConstraints": [_SPREAD]}),
    _Workload(
        "db", 5, "one per node", {"cpu": "2", "memory": "8Gi"}, {"affinity": {"podAntiAffinity": _APART}}
    ),
    _Workload("train", 4, "4 GPUs each", {"cpu": "4", GPU: "4"}, {}),
)


def run_demo() -> None:
    print("Starting etcd, kube-apiserver, kube-controller-manager, Redis and Bayplan...", flush=True)
    with TemporaryDirectory(prefix="bayplan-demo-") as directory:
        with_sandbox(Path(directory), SandboxOptions(), _demonstrate)


async def _demonstrate(sandbox: Sandbox) -> None:
    for workload in _WORKLOADS:
        await sandbox.client.call(
            "POST", "/apis/apps/v1/namespaces/default/deployments", workload.deployment()
        )
    pods = await _settled_pods(sandbox)
    nodes = (await sandbox.client.call("GET", "/api/v1/nodes")).json()["items"]
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}

    console = Console(markup=False, highlight=False)
    table = Table("DEPLOYMENT", "ASKS FOR", "RUNNING", "NODES", "ZONES", box=None, pad_edge=False)
    for workload in _WORKLOADS:
        own = [pod for pod in pods if pod["metadata"]["labels"]["app"] == workload.name]
        used = [pod["spec"]["nodeName"] for pod in own if _is_running(pod)]
        zones = ", ".join(
            f"{zone}: {count}" for zone, count in sorted(Counter(map(zone_of.get, used)).items())
        )
        table.add_row(workload.name, workload.asks, f"{len(used)}/{len(own)}", str(len(set(used))), zones)
    console.print("", table, "")
    for pod in pods:
        if not _is_running(pod):
            console.print(f"{pod['metadata']['name']} waits: {_wait_message(pod)}\n")
    console.print("$ bayplan status")
    print_status(await read_status(sandbox.redis_url))
    console.print("\nTo keep such a cluster running and use kubectl on it: bayplan sandbox")


async def _settled_pods(sandbox: Sandbox) -> list[Any]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        await asyncio.sleep(0.25)
        pods: list[Any] = (await sandbox.client.call("GET", "/api/v1/namespaces/default/pods")).json()[
            "items"
        ]
        if sum(_is_running(pod) or bool(_wait_message(pod)) for pod in pods) == sum(
            w.replicas for w in _WORKLOADS
        ):
            return pods
    raise BayplanError(f"the demo's pods did not settle within {_PATIENCE_SECONDS} s")


def _is_running(pod: Any) -> bool:
    return bool(pod["status"]["phase"] == "Running")


def _wait_message(pod: Any) -> str:
    return "".join(
        c.get("message", "") for c in pod["status"].get("conditions", ()) if c["type"] == "PodScheduled"
    )
