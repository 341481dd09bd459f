"""A large cluster in use, as generated objects: Deployments, StatefulSets and Jobs of many sizes."""

import random
import uuid
from collections import Counter
from collections.abc import Iterator

from bayplan.ingester.ledger import Ledger
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.facts import Sync
from bayplan.model.quantity import parse_milli
from bayplan.sandbox.nodes import sample_node
from bayplan.store.writer import encode
from benchmarks.verification import Manifest
from benchmarks.workloads import replica
from tests.support.world import kind_of, timestamp

_SIZES = (("50m", "128Mi"), ("100m", "256Mi"), ("250m", "512Mi"), ("500m", "1Gi"), ("1", "2Gi"))
_KINDS = ("ReplicaSet",) * 6 + ("StatefulSet", "Job")
_BEGAN = 1_700_000_000


def objects(nodes: int, pods: int, waiting: int, seed: int) -> Iterator[Manifest]:
    """The waiting pods are `default/stuck-*`, each app of them larger than any node's free room."""
    rng, free = random.Random(seed), Counter[str]()
    for index in range(nodes):
        yield (machine := sample_node(index))
        free[machine["metadata"]["name"]] = parse_milli(machine["status"]["allocatable"]["cpu"])
    names, made = list(free), 0
    while made < pods:
        app, kind, (cpu, memory) = f"app{made}", rng.choice(_KINDS), rng.choice(_SIZES)
        namespace, priority = (
            rng.choice(["default", *(f"team{rng.randrange(200)}",) * 3]),
            rng.choice((0, 0, 0, 100, 1000)),
        )
        for index in range(min(int(rng.paretovariate(1.1) * 5), 2000, pods - made)):
            while free[name := rng.choice(names)] < parse_milli(cpu):
                pass
            free[name] -= parse_milli(cpu)
            pod = _pod(rng, app, index, cpu, memory, nodeName=name, priority=priority)
            pod["metadata"]["namespace"] = namespace
            pod["metadata"]["ownerReferences"] = [{"kind": kind, "name": app, "controller": True}]
            if kind != "ReplicaSet":
                pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"] = str(index)
            since = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(_BEGAN + made)}
            yield pod | {"status": {"phase": "Running", "conditions": [since]}}
            made += 1
    for index in range(waiting):
        yield _pod(rng, f"stuck-{index // 50}", index % 50, f"{31_000 + index // 50}m", "1Gi")


def _pod(rng: random.Random, app: str, index: int, cpu: str, memory: str, **spec: object) -> Manifest:
    pod = replica(app, index, cpu, memory, schedulerName="bayplan", **spec)
    pod["metadata"] |= {
        "uid": str(uuid.UUID(int=rng.getrandbits(128))),
        "creationTimestamp": timestamp(_BEGAN),
    }
    return pod


def batches(manifests: Iterator[Manifest]) -> Iterator[Changes]:
    """Reduce objects as the ingester does."""
    ledger = Ledger(Changes())
    for count, manifest in enumerate(manifests, 1):
        ledger.put(kind_of(manifest), *kind_of(manifest).reduce(encode(manifest)))
        if not count % 1000:
            yield ledger.take_batch()
    ledger.batch.sync[CURRENT] = Sync(0)
    yield ledger.take_batch()
