"""The objects of a generated cluster."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from typing import Any
from uuid import UUID

from benchmarks.verification import Manifest

NAMESPACE = "default"
SCHEDULER = "bayplan"  # Every contender answers to it, so that all get the very same objects.
GROUP_SIZE = 100


@dataclass
class Cluster:
    nodes: list[Manifest]
    demand: int  # The pods of the backlog and the stream.
    rng: random.Random
    objects: list[Manifest] = field(default_factory=list)  # Classes, volumes, claims, queues and so on.
    running: list[Manifest] = field(default_factory=list)
    pods: list[Manifest] = field(default_factory=list)  # The backlog.
    stream: list[Manifest] = field(default_factory=list)
    leaving: list[Manifest] = field(default_factory=list)  # Running pods to delete during the backlog.
    evictable: list[Manifest] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=count)

    def as_served(self) -> Iterator[Manifest]:
        """All but the stream, with the metadata that an API server would add."""
        rng = random.Random(0)
        for each in chain(self.nodes, self.objects, self.running, self.pods):
            added = {"uid": str(UUID(int=rng.getrandbits(128))), "creationTimestamp": "2025-01-01T00:00:00Z"}
            yield each | {"metadata": each["metadata"] | added | {"resourceVersion": "1"}}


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


def member(role: str, group: int, index: int, millicores: int, mib: int, **spec: Any) -> Manifest:
    """A replica with a label that tells the backlog, the stream and the running pods apart."""
    pod = replica(f"{role}-{group:04d}", index, f"{millicores}m", f"{mib}Mi", schedulerName=SCHEDULER, **spec)
    pod["metadata"]["labels"]["role"] = role
    return pod


def residents(role: str, nodes: Iterable[Manifest], millicores: int, **spec: Any) -> list[Manifest]:
    """One bound pod for each mention of a node."""
    return [
        member(role, *divmod(index, GROUP_SIZE), millicores, 128, nodeName=node["metadata"]["name"], **spec)
        for index, node in enumerate(nodes)
    ]


def enlarge(pod: Manifest) -> None:
    """Add what a pod in production carries: a sidecar, probes, mounts and settings, about 5 KB in all."""
    metadata, spec = pod["metadata"], pod["spec"]
    app, (main, *_) = metadata["labels"]["app"], spec["containers"]
    metadata["labels"] |= {f"app.kubernetes.io/{key}": app for key in ("name", "instance", "part-of")}
    notes = {f"example.com/checksum-{index}": f"{index:064x}" for index in range(6)}
    metadata["annotations"] = metadata.get("annotations", {}) | notes
    mounts = ("config", "certificates", "templates")
    spec["volumes"] = [*spec.get("volumes", ()), *({"name": m, "configMap": {"name": m}} for m in mounts)]
    probe = {"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10}
    common = {
        "env": [{"name": f"SETTING_{i}", "value": f"https://service-{i}.example/{app}"} for i in range(20)],
        "volumeMounts": [{"name": mount, "mountPath": f"/etc/{mount}", "readOnly": True} for mount in mounts],
        "securityContext": {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
        "livenessProbe": probe,
        "readinessProbe": probe,
    }
    small = {"requests": {"cpu": "10m", "memory": "32Mi"}}
    spec["containers"] = [main | common, {"name": "proxy", "image": "proxy:1.0", "resources": small} | common]
