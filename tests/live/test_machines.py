import json
import signal
import time
from pathlib import Path

import pytest
import yaml

from bayplan.kube.client import MERGE_PATCH
from tests.live.drift import drift
from tests.live.stage import Stage, play
from tests.support.api import path_of
from tests.support.machines import (
    CNR,
    MICRO_TOPOLOGY,
    RECLAIMED_CPU,
    SMALL,
    cnr,
    contested,
    install_machine_crds,
    machine,
    managed,
    nm_node,
    part,
    reclaiming,
    whole,
)
from tests.support.manifests import node, pod
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def report(api, *manifests):
    """Write the status of each CNR, as the agent would."""

    async def write_all():
        for each in manifests:
            if each["kind"] == CNR[1]:
                await api.client.call("PATCH", f"{path_of(each)}/status", each, content_type=MERGE_PATCH)

    api.run(write_all())


def add(stage, *manifests):
    for each in manifests:
        each["metadata"].setdefault("labels", {})["stage"] = stage.name
    stage.api.create(*manifests)
    report(stage.api, *manifests)


def numa_of(stage, name):
    return stage.get(pod(name))["metadata"]["annotations"][MICRO_TOPOLOGY]


def two_workers_race(stage, binder, racers):
    def first_choices():
        plans = [json.loads(entry["plan"]) for _, entry in stage.bayplan.redis.xrange("bayplan:plans")]
        return {plan["worker"]: plan["placements"][0][1] for plan in plans if plan.get("placements")}

    binder.signal(signal.SIGSTOP)
    stage.create(*racers)
    eventually(lambda: list(first_choices().values()) == ["prize", "prize"])
    binder.signal(signal.SIGCONT)
    assert list(stage.until_bound(len(racers)).values()).count("prize") == 1


def numa_nodes_outlast_redis(stage):
    add(stage, *machine("a", 1, 3))
    stage.create(whole("first", 5))
    stage.until_bound(1)
    assert numa_of(stage, "first") == "0:cpu=4,memory=16Gi;1:cpu=4,memory=16Gi"
    stage.bayplan.redis.flushall()
    stage.create(part("second", 2, "1Gi"))
    stage.until_bound(2)
    assert numa_of(stage, "second") == "2:cpu=2,memory=1Gi"
    uid = stage.get(pod("second"))["metadata"]["uid"]
    report(stage.api, cnr("a", [SMALL] * 3, reported={uid: {2: {"cpu": "2"}}}))
    stage.until(lambda: stage.bayplan.table("numa_reports"))
    stage.create(part("third", 2), whole("waits"))
    stage.until_waiting(1, "enough free NUMA nodes", "waits")
    stage.until_bound(3)
    stage.delete("first")
    stage.until_bound(1, "waits")


def reclaimed_room_and_load_are_followed(stage):
    add(stage, node("r"), cnr("r", reclaimed=1000))
    stage.create(reclaiming("p", 2000))
    stage.until_waiting(1, f"Insufficient {RECLAIMED_CPU}")
    report(stage.api, cnr("r", reclaimed="2k", load=("1", "1Gi", time.time())))
    stage.until_bound(1)
    if "nodeMetricStatus" in stage.api.get(path_of(cnr("r")))["status"]:  # Older schemas drop it.
        stage.until(lambda: stage.bayplan.table("loads"))
        report(stage.api, cnr("r", load=("1", "1Gi", time.time() - 28)))
        stage.until(lambda: not stage.bayplan.table("loads"))


def launchers_keep_to_their_machines(stage):
    add(stage, nm_node("only", 4), node("both", cpu=3), nm_node("both", 3, capacity=4))
    stage.create(pod("plain", 2))
    assert stage.until_bound(1) == {"plain": "both"}
    stage.create(managed(pod("job", 4)), pod("waits"))
    assert stage.until_bound(1, "job") == {"job": "only"}
    stage.until_waiting(1, "node(s) had no kubelet", "waits")


def the_examples_run(stage):
    for name in ("numa.yaml", "node-manager.yaml"):
        manifests = list(yaml.safe_load_all((EXAMPLES / name).read_text()))
        add(stage, *(each for each in manifests if each["kind"] != "Pod"))
        stage.create(*(each for each in manifests if each["kind"] == "Pod"))
    stage.until_bound(4)


@pytest.mark.controllers
def test_numa_nodes_reclaimed_room_and_node_managers(api, bayplan):
    bayplan.configure(leaseSeconds=60, loadAware=True)
    binder = bayplan.start_each(workers=2)["binder"]
    install_machine_crds(api)
    stage, (machines, racers) = Stage(api, bayplan, "race"), contested()
    add(stage, *machines)
    eventually(lambda: len(bayplan.table("topologies")) == len(machines) // 2)
    two_workers_race(stage, binder, racers)
    play(
        api,
        bayplan,
        numa_nodes_outlast_redis,
        reclaimed_room_and_load_are_followed,
        launchers_keep_to_their_machines,
        the_examples_run,
    )
    assert drift(api, bayplan) == []
