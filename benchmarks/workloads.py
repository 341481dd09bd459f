"""The clusters to schedule. Each workload is a generator of objects and the checks its result must pass."""

import random
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bayplan.sandbox.nodes import sample_node
from benchmarks.verification import Check, Manifest, all_bound, none_overcommitted

NAMESPACE = "default"
GROUP_SIZE = 100
_SIZES = (("100m", "128Mi"), ("250m", "512Mi"), ("500m", "1Gi"), ("1", "2Gi"), ("2", "4Gi"))


class Cluster(NamedTuple):
    """What exists before the scheduler starts. The runner fills in each pod's `schedulerName`."""

    nodes: list[Manifest]
    pods: list[Manifest]


class Workload(NamedTuple):
    generate: Callable[[int, int, random.Random], Cluster]  # From the numbers of nodes and of pods.
    checks: Sequence[Check]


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


def _plain(nodes: int, pods: int, rng: random.Random) -> Cluster:
    replicas: list[Manifest] = []
    for group, first in enumerate(range(0, pods, GROUP_SIZE)):
        cpu, memory = rng.choice(_SIZES)
        size = min(GROUP_SIZE, pods - first)
        replicas += (replica(f"app-{group:04d}", index, cpu, memory) for index in range(size))
    return Cluster([sample_node(index) for index in range(nodes)], replicas)


WORKLOADS = {
    "plain": Workload(_plain, (all_bound, none_overcommitted)),
}
