"""The Queue CRD on a real API server, and what its objects show."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

from bayplan.kube.client import ApiError
from bayplan.kube.queues.crd import queue_crd
from bayplan.sandbox.programs import find_program
from tests.live.drift import drift
from tests.support.api import path_of
from tests.support.gangs import GPU
from tests.support.manifests import node, pod, pods
from tests.support.queues import QUEUES, in_queue, install_queue_crd, queue
from tests.support.waiting import consistently, eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "queues.yaml"
REFUSED = [
    {"weight": 0},
    {"weight": 1_000_001},
    {"parent": "Not A Name"},
    {"limit": {"cpu": -1}},
    {"limit": {"cpu": -0.5}},
    {"guaranteed": {"cpu": "-1"}},
    {"limit": {"cpu": "lots"}},
    {"limit": {f"a/r{index}": 1 for index in range(65)}},
    {"namespaces": ["n"] * 1001},
    {"maxHeadStart": "1d"},
]


def test_the_server_checks_queues_and_shows_their_status(api, plane, bayplan, scratch):
    def columns():
        """kubectl prints the Table that the server makes."""
        options = [f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={scratch}/kubectl"]
        text = subprocess.check_output([find_program("kubectl"), *options, "get", "bpq"], text=True)
        return [line.split()[:-1] for line in text.splitlines()]

    def shows(*rows):
        assert columns()[1:] == [row.split() for row in rows]
        return True

    def versions():
        return [each["metadata"]["resourceVersion"] for each in api.get(QUEUES)["items"]]

    install_queue_crd(api)
    for spec in REFUSED:
        with pytest.raises(ApiError, match="422"):
            api.create(queue("bad", **spec))
    fine = queue("fine", limit={"cpu": 0.5, GPU: 0}, namespaces=[], maxHeadStart="1h0.5s")
    assert api.call("POST", f"{QUEUES}?dryRun=All", fine)["spec"] == fine["spec"]

    *queues, job = yaml.safe_load_all(EXAMPLE.read_text())
    for each in queues:
        api.call("POST", f"{QUEUES}?fieldValidation=Strict", each)
    api.call("POST", "/apis/batch/v1/namespaces/default/jobs?dryRun=All&fieldValidation=Strict", job)
    template = job["spec"]["template"]
    workers = [
        each | {"spec": template["spec"]} for each in pods("w", 5, labels=template["metadata"]["labels"])
    ]
    api.create(node("n", cpu=20), *workers)
    bayplan.start_each(workers=1)
    eventually(
        lambda: shows(
            "research 1 cpu=12,memory=48Gi cpu=6,memory=12Gi 2.7% 2 True",
            "speech research 1 cpu=4,memory=16Gi cpu=6,memory=12Gi cpu=2 10.0% 2 True",
            "vision research 3 cpu=8,memory=32Gi 0.0% 0 True",
        ),
        interval=0.5,
    )
    assert " ".join(columns()[0]) == "NAME PARENT WEIGHT GUARANTEED USED BORROWED SHARE WAITING READY"
    listed = {
        each["name"]: each for each in json.loads(bayplan.command("queues", "-o", "json").stdout)["queues"]
    }
    assert listed["speech"]["waiting"] == {"cpu": 4000, "memory": 2**33, "pods": 2}
    assert "\n  speech " in bayplan.command("queues").stdout

    for each in workers:
        api.delete(each)
    eventually(
        lambda: not any({"used", "waiting"} & each["status"].keys() for each in api.get(QUEUES)["items"])
    )
    settled = versions()
    consistently(lambda: versions() == settled, seconds=2.5)


def test_the_crd_comes_late_and_goes(api, bayplan):
    api.create(node("n"), *in_queue("team", [pod("before")]))
    ingester = bayplan.start_each(workers=1)["ingester"]
    api.node_of("before")  # Without the CRD its label means nothing.

    install_queue_crd(api)
    eventually(lambda: bayplan.table("served") == {"queues": {}})
    api.create(*in_queue("team", [pod("after")]))
    assert api.wait_of("after")[0] == "WaitingForQueue"
    api.create(queue("team", limit={"cpu": 1}))
    eventually(lambda: "it uses 1 of its limit 1" in api.wait_of("after")[1])
    assert drift(api, bayplan) == []

    assert ingester.stop() == 0
    api.delete(queue_crd())
    eventually(lambda: api.run(api.client.send("GET", path_of(queue_crd()))).status == 404)
    bayplan.start("ingester")
    api.node_of("after")
    eventually(lambda: not (bayplan.table("served") or bayplan.table("queue_specs")))


def test_a_running_ingester_sees_the_crd_go(api, bayplan):
    install_queue_crd(api)
    bayplan.start("ingester").until_logged("synced")
    assert bayplan.table("served") == {"queues": {}}
    api.delete(queue_crd())
    eventually(lambda: not bayplan.table("served"))
