"""What group objects and their pods show. BAYPLAN_TEST_CRDS names a directory with the real CRDs."""

import json
from pathlib import Path

import pytest
import yaml

from tests.live.stage import play
from tests.support.gangs import grouped, names
from tests.support.groups import group, install_crds
from tests.support.manifests import pod, pods, resource
from tests.support.waiting import consistently

pytestmark = pytest.mark.controllers

EXAMPLES = Path(__file__).parents[2] / "examples"
NODE_CLASS, POOL = "bayplan.dev/node-class", "bayplan.dev/pool"
# While it waits for room, runs and has succeeded: the phase, and the reason of the condition.
SHOWN = {
    "x-k8s": [("Scheduling", None), ("Running", None), ("Finished", None)],
    "volcano": [("Inqueue", "NotEnoughResources"), ("Running", "Scheduled"), ("Completed", "Scheduled")],
    "godel": [("PreScheduling", "Unschedulable"), ("Scheduled", "Scheduled"), ("Scheduled", "Scheduled")],
    "tencent": [("PreScheduling", None), ("Running", None), ("Finished", None)],
    "framework": [None] * 3,
    "mcad": [None] * 3,
}


def until_shown(stage, its_group, phase, reason=None, **counts):
    """Return the condition's message."""

    def is_shown():
        status = stage.get(its_group).get("status", {})
        (condition,) = status.get("conditions") or [{}]
        assert (status.get("phase"), condition.get("reason")) == (phase, reason)
        assert {name: status.get(name, 0) for name in counts} == counts
        return [condition.get("message")]

    return stage.until(is_shown)[0]


def binds_whole_and_shows_it(dialect):
    def scenario(stage):
        its_group, *members = grouped("g", 3, pods("m", 3, restartPolicy="Never"), dialect)
        if dialect == "mcad":  # Their controller must exist, or they are collected as garbage.
            stage.create(owner := resource("v1", "ConfigMap", "g"))
            real = {"apiVersion": "v1", "kind": "ConfigMap", "uid": stage.get(owner)["metadata"]["uid"]}
            for each in (its_group, *members):
                each["metadata"]["ownerReferences"][0] |= real
        waiting, running, over = SHOWN[dialect]
        stage.create(its_group)
        stage.until(lambda: f"{dialect}/{stage.name}/g" in stage.bayplan.table("groups"))
        stage.add_nodes(2, cpu=1)
        stage.create(*members)
        stage.until_waiting(3, "needs room for 3 pods")
        if waiting:
            message = until_shown(stage, its_group, *waiting, running=0)
            assert not waiting[1] or "needs room for 3 pods" in message
        assert not stage.bound()
        stage.add_nodes(1, "added", cpu=1)
        stage.until_bound(3)
        if running:
            until_shown(stage, its_group, *running, running=3, succeeded=0)
            stage.finish(*names(members))
            until_shown(stage, its_group, *over, running=0, succeeded=3)
        else:
            assert "status" not in stage.get(its_group)

    scenario.__name__ = dialect
    return scenario


def the_chosen_pool_is_shown(stage):
    for pool, count in (("small", 1), ("fitting", 2), ("large", 4)):
        stage.add_nodes(count, pool, {NODE_CLASS: "fast", POOL: pool}, cpu=1)
    its_group, *members = grouped("g", 2, pods("m", 3), annotations={NODE_CLASS: "fast"})
    stage.create(its_group, *members[:2])
    assert all("fitting" in node for node in stage.until_bound(2).values())
    assert {each["metadata"]["annotations"][POOL] for each in stage.pods().values()} == {"fitting"}
    stage.until(lambda: stage.get(its_group)["metadata"]["annotations"].get(POOL) == "fitting")

    stage.create(members[2])
    stage.until_waiting(1, "outside the gang's pool")
    pools = json.loads(stage.bayplan.command("pools", "-o", "json").stdout)["pools"]
    cpu = {pool["name"]: pool["resources"]["cpu"] for pool in pools}
    assert cpu["fitting"] == {"capacity": 2000, "allocated": 2000, "held": 0, "free": 0, "waiting": 1000}


def a_group_past_its_timeout_says_so(stage):
    its_group, *members = grouped("g", 2, pods("m", 2), "godel", scheduleTimeoutSeconds=2)
    stage.create(its_group, *members)
    text = "past its schedule timeout of 2 s"
    stage.until_waiting(2, text)
    assert text in until_shown(stage, its_group, "Timeout", "Unschedulable")
    stage.until(
        lambda: any(
            event["regarding"]["kind"] == "PodGroup" and text in event["note"]
            for event in stage.events("FailedScheduling")
        )
    )
    stage.add_nodes(2, cpu=1)
    until_shown(stage, its_group, "Scheduled", "Scheduled", running=2)


def the_examples_run(stage):
    stage.add_nodes(2)
    files = (EXAMPLES / name for name in ("gang-job.yaml", "pod-group.yaml"))
    job, its_group, its_job = (each for file in files for each in yaml.safe_load_all(file.read_text()))
    stage.create(job, its_group, its_job)
    stage.until(lambda: all("completionTime" in stage.get(each)["status"] for each in (job, its_job)))
    until_shown(stage, its_group, "Finished", succeeded=3)


def a_member_past_its_deadline_fails(stage):
    stage.add_nodes(1)
    its_group, late = grouped("g", 1, [pod("late", activeDeadlineSeconds=1)])
    stage.create(its_group, late)
    until_shown(stage, its_group, "Failed", failed=1)
    status = stage.get(late)["status"]
    assert status["reason"] == "DeadlineExceeded"
    assert status["containerStatuses"][0]["state"]["terminated"]["finishedAt"] > status["startTime"]


def only_our_groups_are_written(stage):
    unclaimed = group("volcano", "unclaimed", 2)
    claimed = group("volcano", "claimed", 2, annotations={"bayplan.dev/workload-type": "batch"})
    foreign = {
        dialect: grouped(dialect, 1, [pod(dialect, schedulerName="other")], dialect)
        for dialect in ("volcano", "x-k8s")
    }
    theirs = [its_group for its_group, _ in foreign.values()]
    stage.create(*(its_pod for _, its_pod in foreign.values()))
    stage.until(lambda: sum(p["scheduler"] == "other" for p in stage.bayplan.table("pods").values()) == 2)
    stage.create(*theirs, unclaimed, claimed)

    def are_untouched(*groups):
        return all("bayplan" not in writers(stage.get(each)) for each in groups)

    def writers(manifest):
        entries = manifest["metadata"]["managedFields"]
        return {entry["manager"] for entry in entries if "f:status" in entry["fieldsV1"]}

    assert until_shown(stage, claimed, "Inqueue", "NotEnoughTasks") == "0 of 2 members exist."
    assert not are_untouched(claimed)
    consistently(lambda: are_untouched(unclaimed, *theirs), 1)
    stage.bayplan.configure(schedulerNames=["volcano"])
    until_shown(stage, unclaimed, "Inqueue", "NotEnoughTasks")
    consistently(lambda: are_untouched(*theirs), 1)


def g10_counts_change_and_the_message_does_not(stage):
    stage.add_nodes(1, cpu=7)
    its_group, *members = grouped("g", 1, pods("m", 96, restartPolicy="Never"), "volcano")
    stage.create(its_group, *members)
    until_shown(stage, its_group, "Running", "Scheduled", running=7)
    stage.until_waiting(89, "1 Insufficient cpu")
    before = stage.pods()
    consistently(lambda: stage.pods() == before, 1)
    for done in range(1, 4):
        stage.finish(min(stage.in_phase("Running")))
        until_shown(stage, its_group, "Running", "Scheduled", running=7, succeeded=done)
    waiting = {name: each for name, each in stage.pods().items() if "nodeName" not in each["spec"]}
    assert len(waiting) == 86
    assert waiting == {name: before[name] for name in waiting}


def test_groups_show_their_progress(api, bayplan):
    install_crds(api)
    bayplan.run(workers=3)
    play(
        api,
        bayplan,
        *map(binds_whole_and_shows_it, SHOWN),
        the_chosen_pool_is_shown,
        a_group_past_its_timeout_says_so,
        the_examples_run,
        a_member_past_its_deadline_fails,
        only_our_groups_are_written,
    )
    play(api, bayplan, g10_counts_change_and_the_message_does_not)  # Alone: the message counts all nodes.
