"""Volumes, with the real volume and ephemeral volume controllers."""

import pytest

from tests.live.storage import CLAIM_SPEC, SELECTED_NODE, local_volume, storage_class
from tests.support.api import path_of
from tests.support.manifests import nodes, pod, resource
from tests.support.waiting import consistently, eventually

pytestmark = pytest.mark.controllers


def test_a_stateful_set_gets_one_local_volume_per_pod(api, bayplan):
    hosts = [f"n{index:04d}" for index in range(110)]  # Enough for workers to plan in parallel at first.
    api.create(
        storage_class("kubernetes.io/no-provisioner"), *nodes(120), *(local_volume(h, h) for h in hosts)
    )
    eventually(
        lambda: all(
            v["status"]["phase"] == "Available" for v in api.get("/api/v1/persistentvolumes")["items"]
        )
    )
    bayplan.run(workers=4)
    for name in ("db", "log", "mq", "kv"):
        spec = {
            "replicas": 28,
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": {"app": name}},
            "template": pod(name, labels={"app": name}),
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": CLAIM_SPEC}],
        }
        api.create(resource("apps/v1", "StatefulSet", name, "default", spec=spec))

    placed = api.until_bound(len(hosts))
    claims = api.get("/api/v1/persistentvolumeclaims")["items"]
    assert {
        c["metadata"]["name"].removeprefix("data-"): v for c in claims if (v := c["spec"].get("volumeName"))
    } == placed
    assert sorted(placed.values()) == hosts
    eventually(
        lambda: (
            [text.count("didn't find available persistent volumes") for _, text in api.waits().values()]
            == [1, 1]
        )
    )
    assert not [process for process in bayplan.processes if "no longer there" in process.log]


def test_an_ephemeral_volume_is_provisioned_after_the_provisioner_first_gives_up(api, bayplan):
    api.create(storage_class("example.com/disks"), *nodes(3))
    bayplan.run()
    api.create(
        pod("p", volumes=[{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM_SPEC}}}])
    )
    path = path_of(resource("v1", "PersistentVolumeClaim", "p-tmp", "default"))

    def selected_node():
        claims = api.get("/api/v1/persistentvolumeclaims")["items"]
        return claims and claims[0]["metadata"].get("annotations", {}).get(SELECTED_NODE)

    eventually(selected_node)
    api.patch(path, {"metadata": {"annotations": {SELECTED_NODE: None}}})
    eventually(lambda: "provisioning failed" in api.wait_of("p")[1])
    host = eventually(selected_node)
    consistently(lambda: not api.placements(), 0.5)

    reference = {"namespace": "default", "name": "p-tmp", "uid": api.get(path)["metadata"]["uid"]}
    api.create(local_volume("made", host, claimRef=reference))
    assert api.node_of("p") == host
