import msgspec
import pytest

from bayplan.kube.pods import reduce_pod
from tests.support.manifests import container, pod

MIB = 2**20


def sidecar(name="side", **requests):
    return container(name, **requests) | {"restartPolicy": "Always"}


def shape_of(manifest):
    _, (_, shape, _) = reduce_pod(msgspec.json.encode(manifest))
    return shape


def resizing(cpu, applied, allocated, pending=None, key="containerStatuses", **spec):
    status = {
        "name": "main",
        "resources": applied and {"requests": {"cpu": applied}},
        "allocatedResources": {"cpu": allocated},
    }
    conditions = [{"type": "PodResizePending", "status": "True", "reason": pending}] if pending else []
    return pod("p", cpu, **({"nodeName": "a"} | spec)) | {"status": {key: [status], "conditions": conditions}}


def resizing_init(init):
    others = [container("app")]
    return resizing(None, "2", "2", key="initContainerStatuses", initContainers=[init], containers=others)


REQUESTS = {
    "nothing": (pod("p", None), {}),
    "containers add up": (pod("p", containers=[container(cpu=1), container("b", cpu="500m")]), {"cpu": 1500}),
    "init containers take turns": (
        pod("p", initContainers=[container("a", cpu=2), container("b", cpu=3)]),
        {"cpu": 3000},
    ),
    "each resource has its own peak": (
        pod("p", 2, 1, initContainers=[container("a", cpu=1, memory=5)]),
        {"cpu": 2000, "memory": 5},
    ),
    "sidecars keep running": (pod("p", initContainers=[sidecar(cpu=2)]), {"cpu": 3000}),
    "a later sidecar does not burden an init container": (
        pod("p", initContainers=[container("a", cpu=3), sidecar(cpu=1)]),
        {"cpu": 3000},
    ),
    "an earlier one does, and overhead comes last": (
        pod(
            "p",
            initContainers=[container("a", cpu=2), sidecar(cpu=1), container("b", cpu=3)],
            overhead={"cpu": "250m"},
        ),
        {"cpu": 4250},
    ),
    "pod-level requests replace only what they name": (
        pod("p", 1, 7, resources={"requests": {"cpu": "3", "hugepages-2Mi": "2Mi"}}),
        {"cpu": 3000, "memory": 7, "hugepages-2Mi": 2 * MIB},
    ),
    "and no other kind of resource": (pod("p", None, resources={"requests": {"ephemeral-storage": "1"}}), {}),
    "overhead tops them": (
        pod("p", resources={"requests": {"cpu": "3"}}, overhead={"cpu": "1"}),
        {"cpu": 4000},
    ),
    "limits play no part": (pod("p", containers=[{"resources": {"limits": {"cpu": "1"}}}]), {}),
    "ephemeral containers add nothing": (pod("p", ephemeralContainers=[container(cpu=5)]), {"cpu": 1000}),
    "the sum is rounded once": (
        pod("p", containers=[container(memory="400m"), container("b", memory="400m")]),
        {"memory": 1},
    ),
    "a growing pod counts its spec": (resizing(3, "1", "2"), {"cpu": 3000}),
    "a shrinking pod counts what is applied": (resizing(1, "3", "2"), {"cpu": 3000}),
    "or what is allocated": (resizing(1, "2", "3"), {"cpu": 3000}),
    "a deferred resize counts": (resizing(3, "1", "1", "Deferred"), {"cpu": 3000}),
    "an infeasible one does not": (resizing(3, "1", "1", "Infeasible"), {"cpu": 1000}),
    "a status without resources is ignored": (resizing(1, None, "3"), {"cpu": 1000}),
    "so is that of an unbound pod": (resizing(1, "3", "3", nodeName=""), {"cpu": 1000}),
    "a sidecar can be resized": (resizing_init(sidecar("main", cpu=1)), {"cpu": 2000}),
    "a plain init container cannot": (resizing_init(container(cpu=1)), {"cpu": 1000}),
}
POD_CPU = {"requests": {"cpu": "2"}}
SCORED = {
    "each missing request has a default": (
        pod("p", containers=[container(), container("b")]),
        (200, 400 * MIB),
    ),
    "an explicit zero stays zero": (pod("p", 0, 0), (0, 0)),
    "a name missing at both levels has a default": (pod("p", resources=POD_CPU), (2000, 200 * MIB)),
    "beside pod-level requests one mention ends it": (
        pod("p", resources=POD_CPU, containers=[container(memory="1Mi"), container("b")]),
        (2000, MIB),
    ),
}


@pytest.mark.parametrize(("manifest", "requests"), REQUESTS.values(), ids=list(REQUESTS))
def test_requests(manifest, requests):
    assert shape_of(manifest).requests == {**requests, "pods": 1}


@pytest.mark.parametrize(("manifest", "scored"), SCORED.values(), ids=list(SCORED))
def test_cpu_and_memory_as_scoring_counts_them(manifest, scored):
    assert shape_of(manifest).scored == scored
