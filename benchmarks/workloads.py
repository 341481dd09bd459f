"""The clusters to schedule. Each workload is a generator of objects and the checks its result must pass."""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bayplan.sandbox.nodes import node_manifest, sample_node
from benchmarks.verification import (
    ZONE,
    Check,
    Manifest,
    all_bound,
    even_over_zones,
    gangs_whole,
    none_overcommitted,
    one_per_node,
)

NAMESPACE = "default"
GROUP_SIZE = 100
_SIZES = (("100m", "128Mi"), ("250m", "512Mi"), ("500m", "1Gi"), ("1", "2Gi"), ("2", "4Gi"))


class Cluster(NamedTuple):
    """What exists before the scheduler starts. The runner fills in each pod's `schedulerName`."""

    nodes: list[Manifest]
    pods: list[Manifest]
    running: Sequence[Manifest] = ()  # Bound already. Those that are evicted are removed at once.
    priority_classes: Sequence[Manifest] = ()


class Workload(NamedTuple):
    generate: Callable[[int, int, random.Random], Cluster]  # From the numbers of nodes and of pods.
    checks: Sequence[Check]
    pods: int = 15_000


def replica(app: str, index: int, cpu: str, memory: str, **spec: Any) -> Manifest:
    """A pod as a Deployment would make it, but with no owner."""
    container = {
        "name": "app",
        "image": f"example/{app}:1.0",
        "ports": [{"name": "http", "containerPort": 8080}],
        "env": [{"name": "LOG_LEVEL", "value": "info"}],
        "resources": {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": f"{app}-{index:03d}", "namespace": NAMESPACE, "labels": {"app": app}},
        "spec": {"containers": [container], **spec},
    }


def _groups(constrain: Callable[[Manifest], Manifest]) -> Callable[[int, int, random.Random], Cluster]:
    """Groups of replicas in several sizes. `constrain` turns a group's selector into fields of its spec."""

    def generate(nodes: int, pods: int, rng: random.Random) -> Cluster:
        replicas: list[Manifest] = []
        for group, first in enumerate(range(0, pods, GROUP_SIZE)):
            app, (cpu, memory) = f"app-{group:04d}", rng.choice(_SIZES)
            spec = constrain({"matchLabels": {"app": app}})
            replicas += (replica(app, i, cpu, memory, **spec) for i in range(min(GROUP_SIZE, pods - first)))
        return Cluster([sample_node(index) for index in range(nodes)], replicas)

    return generate


def _gangs(size: int) -> Callable[[int, int, random.Random], Cluster]:
    """The plain workload, cut into gangs. kube-scheduler ignores that, and binds the pods one by one."""

    def generate(nodes: int, pods: int, rng: random.Random) -> Cluster:
        cluster = _groups(lambda _: {})(nodes, pods, rng)
        for index, pod in enumerate(cluster.pods):
            members = min(size, pods - index // size * size)
            pod["metadata"]["annotations"] = {
                "bayplan.dev/gang-name": f"gang-{index // size}",
                "bayplan.dev/gang-size": str(members),
            }
        return cluster

    return generate


def _spread(selector: Manifest) -> Manifest:
    even = {
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector,
    }
    return {"topologySpreadConstraints": [even]}


def _apart(selector: Manifest) -> Manifest:
    terms = [{"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}]
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}


def _preemption(nodes: int, pods: int, _: random.Random) -> Cluster:
    """Every node is full with four pods of low priority, and each waiting pod needs the room of one."""
    machines = [node_manifest(f"node-{index:04d}", cpu=4) for index in range(nodes)]
    running = [
        replica(f"low-{i // GROUP_SIZE:04d}", i % GROUP_SIZE, "1", "1Gi", nodeName=f"node-{i % nodes:04d}")
        for i in range(4 * nodes)
    ]
    waiting = [
        replica(f"app-{i // GROUP_SIZE:04d}", i % GROUP_SIZE, "1", "1Gi", priorityClassName="high")
        for i in range(pods)
    ]
    return Cluster(machines, waiting, running, [{"metadata": {"name": "high"}, "value": 1000}])


_ALWAYS = (all_bound, none_overcommitted)
WORKLOADS = {
    "plain": Workload(_groups(lambda _: {}), _ALWAYS),
    "spread": Workload(_groups(_spread), (*_ALWAYS, even_over_zones)),
    "anti-affinity": Workload(_groups(_apart), (*_ALWAYS, one_per_node)),
    "preemption": Workload(_preemption, _ALWAYS, pods=1000),
    **{
        f"gangs-{size}": Workload(_gangs(size), (*_ALWAYS, gangs_whole), pods=10_000)
        for size in (20, 500, 10_000)
    },
}
