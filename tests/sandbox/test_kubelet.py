"""The simulated kubelet against real controllers. The tests bind pods themselves."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import pytest
import yaml

from bayplan.kube.client import KubeClient
from bayplan.sandbox.control_plane import DEFAULT_CONTROLLERS, ControlPlane
from bayplan.sandbox.kubelet import run_kubelet
from bayplan.sandbox.nodes import create_nodes
from bayplan.sandbox.pod_lifecycle import STOP_SECONDS

EXAMPLES = Path(__file__).parents[2] / "examples"
PODS = "/api/v1/namespaces/default/pods"
NODE = "node-0000"


@pytest.fixture(scope="module")
def plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ControlPlane]:
    async def add_nodes() -> None:
        async with KubeClient(str(plane.kubeconfig), None) as client:
            await create_nodes(client, 4)

    with ControlPlane(tmp_path_factory.mktemp("kubelet"), DEFAULT_CONTROLLERS) as plane:
        asyncio.run(add_nodes())
        yield plane


@asynccontextmanager
async def client_with_kubelet(plane: ControlPlane) -> AsyncIterator[KubeClient]:
    async with KubeClient(str(plane.kubeconfig), None) as client, asyncio.TaskGroup() as tasks:
        kubelet = tasks.create_task(run_kubelet(client))
        yield client
        kubelet.cancel()


async def bind_until(client: KubeClient, path: str, done: Callable[[dict[str, Any]], object]) -> Any:
    """Bind every waiting pod until the object at `path` satisfies `done`, and return the object."""
    async with asyncio.timeout(60):
        while not done(current := (await client.send("GET", path)).json()):
            for pod in (await client.call("GET", f"{PODS}?fieldSelector=spec.nodeName%3D")).json()["items"]:
                name = pod["metadata"]["name"]
                binding = {"metadata": {"name": name}, "target": {"name": NODE}}
                await client.call("POST", f"{PODS}/{name}/binding", binding)
            await asyncio.sleep(0.05)
    return current


async def run_pod(client: KubeClient, name: str, annotations: dict[str, str]) -> Any:
    spec = {"containers": [{"name": "main", "image": "pause"}]}
    await client.call("POST", PODS, {"metadata": {"name": name, "annotations": annotations}, "spec": spec})
    return await bind_until(client, f"{PODS}/{name}", lambda pod: pod["status"]["phase"] == "Running")


def example(name: str) -> Any:
    return yaml.safe_load((EXAMPLES / name).read_text())


def test_the_example_deployment_becomes_available_and_its_pods_go_with_it(plane: ControlPlane) -> None:
    async def scenario() -> None:
        deployments = "/apis/apps/v1/namespaces/default/deployments"
        its_pods = f"{PODS}?labelSelector=app%3Dweb"
        async with client_with_kubelet(plane) as client:
            await client.call("POST", deployments, example("deployment.yaml"))
            await bind_until(
                client, f"{deployments}/web", lambda web: web["status"].get("availableReplicas") == 6
            )
            pods = (await client.call("GET", its_pods)).json()["items"]
            assert [pod["status"]["phase"] for pod in pods] == ["Running"] * 6

            await client.call("DELETE", f"{deployments}/web")
            await bind_until(client, its_pods, lambda pods: not pods["items"])

    asyncio.run(scenario())


def test_the_example_job_completes(plane: ControlPlane) -> None:
    async def scenario() -> Any:
        jobs = "/apis/batch/v1/namespaces/default/jobs"
        async with client_with_kubelet(plane) as client:
            await client.call("POST", jobs, example("job.yaml"))
            return await bind_until(client, f"{jobs}/crunch", lambda job: "completionTime" in job["status"])

    assert asyncio.run(scenario())["status"]["succeeded"] == 8


def test_a_slow_pod_lingers_until_its_grace_period_ends(plane: ControlPlane) -> None:
    async def scenario() -> float:
        clock = asyncio.get_running_loop().time
        async with client_with_kubelet(plane) as client:
            await run_pod(client, "slow", {STOP_SECONDS: "3600"})
            deleted_at = clock()
            await client.call("DELETE", f"{PODS}/slow", {"gracePeriodSeconds": 1})
            await bind_until(client, f"{PODS}/slow", lambda reply: reply.get("code") == 404)
            return clock() - deleted_at

    assert asyncio.run(scenario()) > 0.9


def test_pods_start_after_an_api_server_outage(tmp_path: Path) -> None:
    async def scenario(plane: ControlPlane) -> Any:
        async with client_with_kubelet(plane) as client:
            await run_pod(client, "before", {})
            plane.stop_api_server()
            await asyncio.sleep(1)
            plane.start_api_server()
            return await run_pod(client, "after", {})

    with ControlPlane(tmp_path) as plane:
        conditions = asyncio.run(scenario(plane))["status"]["conditions"]
    assert {each["type"] for each in conditions if each["status"] == "True"} >= {"PodScheduled", "Ready"}
