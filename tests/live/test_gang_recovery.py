"""Gangs through the death of the binder, with and without its records."""

import time

import pytest

from bayplan.sandbox.pod_lifecycle import STOP_SECONDS
from tests.live.stage import BATCH, Stage, members, refuse_binding, stateful_gang
from tests.support.api import path_of
from tests.support.gangs import grouped, names
from tests.support.groups import install_crds, member
from tests.support.manifests import nodes, pod, pods, priority_class
from tests.support.waiting import consistently, eventually

# Each of these sets its scene, yields for the crash, and then checks what follows.


def preemption_goes_on(stage):
    slow = {"terminationGracePeriodSeconds": 600, "metadata": {"annotations": {STOP_SECONDS: "600"}}}
    stage.add_nodes(5, cpu=1)
    victims = members("victim", 3, **slow)
    stage.create(*victims, *pods("bystander", 2, priorityClassName="middle", **BATCH))
    stage.until(lambda: len(stage.in_phase("Running")) == 5)
    bystanders = stage.staying("bystander")
    stage.create(*members("high", 2, priorityClassName="high"))
    stage.until(lambda: sorted(e["regarding"]["name"] for e in stage.events("Preempted")) == names(victims))
    nominated = stage.nominations()
    assert (sorted(nominated), stage.staying()) == (["high-0", "high-1"], bystanders)
    yield
    assert sorted(hold["node"] for hold in holds(stage)) == sorted(nominated.values())
    assert stage.nominations() == nominated
    stage.delete(*names(victims))
    assert set(stage.until_bound(2, "high").values()).isdisjoint(stage.bound("bystander").values())
    assert stage.staying("bystander") == bystanders


def min_resources_stay_held(stage):
    stage.add_nodes(1, cpu=3)
    stage.create(*grouped("g", 1, [pod("driver")], minResources={"cpu": "3"}))
    stage.until(lambda: stage.in_phase("Running"))
    stage.create(pod("other"))
    stage.until_waiting(1, "Unschedulable")
    yield
    assert [hold["purpose"] for hold in holds(stage)] == ["growth"] * 2
    stage.create(*(member("x-k8s", "g", each) for each in pods("executor", 2)))
    stage.until_bound(2, "executor")
    assert not stage.bound("other")


def a_cut_off_gang_is_rolled_back(stage, refuse):
    refuse_binding(refuse, "cut-2")
    stage.add_nodes(1, cpu=3)
    stage.create(stateful_gang("cut", 3))
    stage.until_bound(2)
    yield
    stage.until(lambda: len(stage.events("RolledBack")) == 2)


def a_gang_that_was_whole_stays(stage):
    (node,) = stage.add_nodes(1, cpu=3)
    stage.create(stateful_gang("whole", 3))
    stage.until(lambda: len(stage.in_phase("Running")) == 3)
    stage.api.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    time.sleep(1)  # A replacement is known by being younger, in whole seconds.
    stage.delete("whole-2")
    stage.until_waiting(1, "needs room for 1 more pod")
    yield
    consistently(lambda: len(stage.staying()) == 2, 1)


def a_half_evicted_gang_is_rolled_back(stage, refuse):
    (node,) = stage.add_nodes(1, cpu=3)
    stage.create(stateful_gang("half", 3))
    stage.until(lambda: len(stage.in_phase("Running")) == 3)
    # Once they are rehearsed and marked, every eviction fails. One member then goes as if it had not.
    policy = refuse(
        "pods/eviction", pod("half"), {}, allow="request.dryRun || !request.name.startsWith('half-')"
    )
    stage.create(pod("urgent", priorityClassName="high"))
    stage.until_waiting(1, "preemption failed")
    stage.api.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    stage.delete("urgent")
    time.sleep(1)
    stage.delete("half-0")
    stage.api.delete(policy)
    yield
    stage.until(lambda: len(stage.events("RolledBack")) == 2)


def holds(stage):
    return [hold for hold in stage.bayplan.table("holds").values() if f"/{stage.name}/" in hold["unit"]]


@pytest.mark.controllers
def test_gangs_outlast_the_loss_of_redis_and_the_binder(api, bayplan, refuse):
    install_crds(api, "x-k8s")
    api.create(priority_class("high", 1000), priority_class("middle", 500))
    binder = bayplan.start_each(workers=3)["binder"]
    scenes = [
        preemption_goes_on(Stage(api, bayplan, "preemption")),
        min_resources_stay_held(Stage(api, bayplan, "growth")),
        a_cut_off_gang_is_rolled_back(Stage(api, bayplan, "cut"), refuse),
        a_gang_that_was_whole_stays(Stage(api, bayplan, "whole")),
        a_half_evicted_gang_is_rolled_back(Stage(api, bayplan, "half"), refuse),
    ]
    for scene in scenes:
        next(scene)
    binder.kill()
    bayplan.redis.flushall()
    bayplan.configure(rollbackSeconds=1)
    bayplan.start("binder")
    bayplan.until_roster(3)
    for scene in scenes:
        next(scene, None)


@pytest.mark.parametrize("lose_redis", [False, True])
def test_a_large_gang_ends_whole_though_the_binder_dies_halfway(api, bayplan, refuse, lose_redis):
    gang = members("g", 200)
    policy = refuse_binding(refuse, "g-199")  # However fast the binder is, it cannot finish.
    api.create(*nodes(20, cpu=10))
    binder = bayplan.start_each(workers=3)["binder"]
    api.create(*gang)
    eventually(lambda: "nodeName" in api.get(path_of(gang[0]))["spec"], interval=0.005)
    binder.kill()
    if lose_redis:
        bayplan.redis.flushall()
    api.delete(policy)
    bayplan.start("binder")
    api.until_bound(200)
    api.assert_no_overcommit()
    eventually(lambda: not bayplan.table("assumed"))
