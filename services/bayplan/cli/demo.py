"""`bayplan demo`: a sample workload on a throwaway cluster, and where it went."""

import asyncio
import textwrap
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from bayplan.cli.output import Table, print_text
from bayplan.cli.sandbox import Sandbox, SandboxOptions, with_sandbox
from bayplan.cli.source import Source
from bayplan.cli.status import print_status, read_status
from bayplan.kube.wishes import GANG_SIZE
from bayplan.model.errors import BayplanError
from bayplan.rules.spread import HOSTNAME, ZONE
from bayplan.sandbox.nodes import GPU
from bayplan.sandbox.pod_lifecycle import RUN_SECONDS

_PATIENCE_SECONDS = 90
_DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"


class _Workload(NamedTuple):
    name: str
    replicas: int
    asks: str
    requests: dict[str, str]
    spec: dict[str, Any]

    def template(self) -> dict[str, Any]:
        container = {"name": "main", "image": "busybox:1.37", "resources": {"limits": self.requests}}
        return {
            "metadata": {"labels": {"app": self.name}},
            "spec": {"schedulerName": "bayplan", "containers": [container], **self.spec},
        }

    def deployment(self) -> dict[str, Any]:
        spec = {"replicas": self.replicas, "selector": _own(self.name), "template": self.template()}
        return {"metadata": {"name": self.name}, "spec": spec}

    def gang_job(self) -> dict[str, Any]:
        template = self.template()
        template["metadata"]["annotations"] = {GANG_SIZE: str(self.replicas), RUN_SECONDS: "3600"}
        spec = {"parallelism": self.replicas, "completions": self.replicas, "template": template}
        return {"metadata": {"name": self.name}, "spec": spec}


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
_NOTEBOOK = _Workload("notebook", 1, "1 GPU", {"cpu": "1", GPU: "1"}, {})
_SERVICES = (
    _Workload("web", 30, "even over zones", {"cpu": "500m"}, {"topologySpreadConstraints": [_SPREAD]}),
    _Workload(
        "db", 5, "one per node", {"cpu": "2", "memory": "8Gi"}, {"affinity": {"podAntiAffinity": _APART}}
    ),
    _NOTEBOOK,
)
_GANG = _Workload("train", 3, "4 GPUs each", {"cpu": "4", GPU: "4"}, {"restartPolicy": "Never"})


def run_demo() -> None:
    print("Starting etcd, kube-apiserver, kube-controller-manager, Redis and Bayplan...", flush=True)
    with TemporaryDirectory(prefix="bayplan-demo-") as directory:
        with_sandbox(Path(directory), SandboxOptions(), _demonstrate)


async def _demonstrate(sandbox: Sandbox) -> None:
    await _show_services(sandbox)
    await _show_gang(sandbox)
    print_text("", "$ bayplan status")
    await asyncio.sleep(0.3)  # For the binder's next overview.
    print_status(await asyncio.to_thread(read_status, Source(sandbox.redis_url)))
    print_text("", "To keep such a cluster running and use kubectl on it: bayplan sandbox")


async def _show_services(sandbox: Sandbox) -> None:
    for workload in _SERVICES:
        await sandbox.client.call("POST", _DEPLOYMENTS, workload.deployment())
    nodes = (await sandbox.client.call("GET", "/api/v1/nodes")).json()["items"]
    zone_of = {node["metadata"]["name"]: node["metadata"]["labels"][ZONE] for node in nodes}
    table = Table("DEPLOYMENT", "ASKS FOR", "RUNNING", "NODES", "ZONES")
    for workload in _SERVICES:
        used = [pod["spec"]["nodeName"] for pod in await _once_all(sandbox, workload, _is_running)]
        zones = ", ".join(
            f"{zone}: {count}" for zone, count in sorted(Counter(map(zone_of.get, used)).items())
        )
        running = f"{len(used)}/{workload.replicas}"
        table.add_row(workload.name, workload.asks, running, str(len(set(used))), zones)
    print_text("", table)


async def _show_gang(sandbox: Sandbox) -> None:
    await sandbox.client.call("POST", "/apis/batch/v1/namespaces/default/jobs", _GANG.gang_job())
    pods = await _once_all(sandbox, _GANG, _unschedulable_message)
    print_text(
        "",
        f"Job {_GANG.name} is a gang of {_GANG.replicas} pods, {_GANG.asks}. Two would fit, so none starts:",
        *_placements(pods),
        textwrap.indent(textwrap.fill(_unschedulable_message(pods[0]), 76), "  "),
    )
    await sandbox.client.call("DELETE", f"{_DEPLOYMENTS}/{_NOTEBOOK.name}")
    pods = await _once_all(sandbox, _GANG, _is_running)
    print_text("", f"The {_NOTEBOOK.name} is deleted, and the gang starts whole:", *_placements(pods))


def _placements(pods: list[Any]) -> list[str]:
    return [
        f"  {pod['metadata']['name']}  {pod['status']['phase']}  {pod['spec'].get('nodeName', '')}".rstrip()
        for pod in pods
    ]


async def _once_all(sandbox: Sandbox, workload: _Workload, holds: Callable[[Any], object]) -> list[Any]:
    """Return the workload's pods when this holds for all of them."""
    path = f"/api/v1/namespaces/default/pods?labelSelector=app%3D{workload.name}"
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        pods: list[Any] = (await sandbox.client.call("GET", path)).json()["items"]
        if len(pods) == workload.replicas and all(map(holds, pods)):
            return pods
        await asyncio.sleep(0.1)
    raise BayplanError(f"the demo's {workload.name} pods did not settle within {_PATIENCE_SECONDS} s")


def _is_running(pod: Any) -> bool:
    return bool(pod["status"]["phase"] == "Running")


def _unschedulable_message(pod: Any) -> str:
    conditions = pod["status"].get("conditions", ())
    return "".join(each["message"] for each in conditions if each.get("reason") == "Unschedulable")
