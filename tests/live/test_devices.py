"""Dynamic resource allocation, with the real claim controller."""

import pytest

from tests.support.api import path_of
from tests.support.manifests import node, nodes, pod, pods, resource
from tests.support.waiting import eventually

pytestmark = pytest.mark.controllers

VERSION, DRIVER = "resource.k8s.io/v1", "gpu.example.com"
OPAQUE = {"opaque": {"driver": DRIVER, "parameters": {"key": "hunter2"}}}
GPUS = resource(
    VERSION,
    "DeviceClass",
    "gpu",
    spec={"selectors": [{"cel": {"expression": f'device.driver == "{DRIVER}"'}}], "config": [OPAQUE]},
)
LARGE = f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0'
ONE_LARGE = {
    "requests": [
        {"name": "gpu", "exactly": {"deviceClassName": "gpu", "selectors": [{"cel": {"expression": LARGE}}]}}
    ],
    "config": [OPAQUE],
}
CLAIM = resource(VERSION, "ResourceClaim", "shared", "default", spec={"devices": ONE_LARGE})
USES_CLAIM = [{"name": "gpu", "resourceClaimName": "shared"}]


def gpus_on(host):
    devices = [
        {"name": name, "capacity": {"memory": {"value": size}}}
        for name, size in [("s", "16Gi"), ("l", "80Gi")]
    ]
    pool = {"name": host, "generation": 1, "resourceSliceCount": 1}
    return resource(
        VERSION,
        "ResourceSlice",
        host,
        spec={"driver": DRIVER, "nodeName": host, "pool": pool, "devices": devices},
    )


def test_racing_workers_give_each_templated_claim_a_device_of_its_own(api, bayplan):
    hosts = [f"n{index:04d}" for index in range(130)]
    template = resource(
        VERSION, "ResourceClaimTemplate", "one", "default", spec={"spec": {"devices": ONE_LARGE}}
    )
    api.create(GPUS, template, *nodes(140), *map(gpus_on, hosts))
    bayplan.run(workers=4)
    api.create(
        *pods("p", len(hosts) + 2, resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one"}])
    )

    placed = api.until_bound(len(hosts))
    assert sorted(placed.values()) == hosts
    claims = [each for each in api.get(f"/apis/{VERSION}/resourceclaims")["items"] if each["status"]]
    assert len(claims) == len(hosts)
    for claim in claims:
        (consumer,), devices = claim["status"]["reservedFor"], claim["status"]["allocation"]["devices"]
        assert devices["results"] == [
            {"request": "gpu", "driver": DRIVER, "pool": placed[consumer["name"]], "device": "l"}
        ]
        assert [each["source"] for each in devices["config"]] == ["FromClass", "FromClaim"]
        assert claim["metadata"]["finalizers"] == ["resource.kubernetes.io/delete-protection"]
    eventually(
        lambda: ["140 cannot allocate all claims" in text for _, text in api.waits().values()] == [True, True]
    )
    assert "hunter2" not in str(bayplan.redis.xrange("bayplan:log"))

    leaver, host = next(iter(placed.items()))
    api.delete(pod(leaver))
    eventually(lambda: [on for name, on in api.placements().items() if name not in placed] == [host])


def test_pods_that_share_a_claim_follow_it(api, bayplan):
    api.create(
        GPUS, CLAIM, *nodes(3), gpus_on("n0000"), gpus_on("n0001"), *pods("p", 5, resourceClaims=USES_CLAIM)
    )
    bayplan.run()
    assert len(set(api.until_bound(5).values())) == 1
    assert len(api.get(path_of(CLAIM))["status"]["reservedFor"]) == 5


def test_a_refused_binding_gives_its_device_back(api, bayplan, refuse):
    refused = pod("refused", resourceClaims=USES_CLAIM)
    other = resource(VERSION, "ResourceClaim", "other", "default", spec={"devices": ONE_LARGE})
    api.create(GPUS, CLAIM, other, node("only"), gpus_on("only"), refused)
    refuse("pods/binding", refused, {"target": {"name": "only"}})
    bayplan.run()
    eventually(lambda: "not this one" in api.wait_of("refused")[1])
    api.create(pod("second", resourceClaims=[{"name": "gpu", "resourceClaimName": "other"}]))
    assert api.node_of("second") == "only"
    assert api.get(path_of(CLAIM))["status"] == {}


def test_an_unused_allocation_where_the_pod_cannot_run_is_given_up(api, bayplan):
    api.create(GPUS, CLAIM, node("full", cpu=0), node("free"), gpus_on("full"), gpus_on("free"))
    allocation = {
        "devices": {"results": [{"request": "gpu", "driver": DRIVER, "pool": "full", "device": "l"}]},
        "nodeSelector": {
            "nodeSelectorTerms": [
                {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["full"]}]}
            ]
        },
    }
    api.patch(f"{path_of(CLAIM)}/status", {"status": {"allocation": allocation}})
    api.create(pod("p", resourceClaims=USES_CLAIM))
    bayplan.run()
    assert api.node_of("p") == "free"
