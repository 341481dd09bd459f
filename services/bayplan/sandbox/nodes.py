"""Nodes are plain objects here: nothing runs behind them."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from bayplan.kube.client import KubeClient
from bayplan.model.groups import NODE_CLASS

ZONES = ("zone-a", "zone-b", "zone-c")
GPU = "nvidia.com/gpu"
_GPU_NODE_EVERY = 4
_CONCURRENT_REQUESTS = 16


def node_manifest(
    name: str,
    *,
    cpu: str | int = "8",
    memory: str | int = "32Gi",
    pods: int = 110,
    labels: Mapping[str, str] | None = None,
    extended: Mapping[str, str | int] | None = None,
    taints: Sequence[Mapping[str, str]] = (),
    unschedulable: bool = False,
) -> dict[str, Any]:
    """A Ready node. The API server keeps a node's status on creation, so one POST is enough."""
    amounts = {"cpu": cpu, "memory": memory, "ephemeral-storage": "100Gi", "pods": pods, **(extended or {})}
    resources = {resource: str(amount) for resource, amount in amounts.items()}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {
                "kubernetes.io/hostname": name,
                "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64",
                **(labels or {}),
            },
        },
        "spec": {"taints": [dict(taint) for taint in taints], "unschedulable": unschedulable},
        "status": {
            "capacity": resources,
            "allocatable": dict(resources),
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
        },
    }


def sample_node(index: int) -> dict[str, Any]:
    """Nodes take the zones in turn. Every fourth is larger, has GPUs and is of a class of its own."""
    name = f"node-{index:04d}"
    labels = {"topology.kubernetes.io/zone": ZONES[index % len(ZONES)]}
    if index % _GPU_NODE_EVERY == _GPU_NODE_EVERY - 1:
        return node_manifest(
            name, cpu=32, memory="128Gi", labels=labels | {NODE_CLASS: "gpu"}, extended={GPU: 4}
        )
    return node_manifest(name, labels=labels | {NODE_CLASS: "general"})


async def create_nodes(client: KubeClient, count: int) -> None:
    await create_all(client, "/api/v1/nodes", [sample_node(index) for index in range(count)])


async def create_all(client: KubeClient, path: str, manifests: Sequence[Mapping[str, Any]]) -> None:
    """POST every manifest to `path`, a few at a time and roughly in order."""
    remaining = iter(manifests)

    async def create_some() -> None:
        for manifest in remaining:
            await client.call("POST", path, manifest)

    await asyncio.gather(*(create_some() for _ in range(_CONCURRENT_REQUESTS)))
