"""Preemption through the real Eviction API."""

import pytest

from bayplan.sandbox.pod_lifecycle import STOP_SECONDS
from tests.support.api import path_of
from tests.support.manifests import budget, node, pod, pods, priority_class, resource
from tests.support.waiting import consistently, eventually

HIGH = priority_class("high", 1000)


def urgent(name="urgent", cpu=1):
    return pod(name, cpu, priorityClassName="high")


def terminating(api):
    return {name for name, each in api.pods().items() if "deletionTimestamp" in each["metadata"]}


def deployment(name, replicas, stop_seconds=0):
    template = pod(name, labels={"app": name}, metadata={"annotations": {STOP_SECONDS: str(stop_seconds)}})
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return resource("apps/v1", "Deployment", name, "default", spec=spec)


def until_running(api, count):
    eventually(lambda: sum(each["status"]["phase"] == "Running" for each in api.pods().values()) == count)


@pytest.mark.controllers
def test_one_pod_is_evicted_for_one_slot(api, bayplan):
    api.create(HIGH, node("only", cpu=11), deployment("low", 11))
    bayplan.run(workers=3)
    until_running(api, 11)
    before = api.placements().keys()
    api.create(urgent())
    assert api.node_of("urgent") == "only"
    eventually(lambda: api.waits("low"))
    (victim,) = before - api.placements().keys()
    (event,) = eventually(lambda: api.events("Preempted"))
    assert event["regarding"]["name"] == victim


@pytest.mark.controllers
@pytest.mark.parametrize("lose_redis_and_binder", [False, True])
def test_room_is_held_until_the_slow_victim_has_gone(api, bayplan, lose_redis_and_binder):
    api.create(HIGH, node("only", cpu=2), deployment("quick", 1, 1), deployment("slow", 1, 30))
    binder = bayplan.start_each(workers=3)["binder"]
    until_running(api, 2)
    (quick,), (slow,) = api.pods("quick"), api.pods("slow")
    api.create(urgent(cpu=2))
    eventually(lambda: slow in terminating(api) and quick not in api.pods())
    assert api.pods()["urgent"]["status"]["nominatedNodeName"] == "only"
    if lose_redis_and_binder:
        assert binder.stop() == 0
        bayplan.redis.flushall()
        bayplan.start("binder")
        eventually(lambda: bayplan.table("holds"))

    eventually(lambda: len(api.waits()) == 3)
    consistently(lambda: api.placements() == {slow: "only"})
    api.delete(pod(slow))
    assert api.node_of("urgent") == "only"
    assert api.placements() == {"urgent": "only"}
    eventually(
        lambda: sorted(event["regarding"]["name"] for event in api.events("Preempted")) == [quick, slow]
    )


def test_a_budget_whose_status_lags_loses_only_one_pod(api, bayplan, watch_gate):
    protected, one = pods("protected", 2, nodeName="only", labels={"app": "x"}), budget("lagging", 1, app="x")
    api.create(HIGH, node("only", cpu=4), *protected, *pods("plain", 2, nodeName="only"), one)
    for each in protected:
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        api.patch(f"{path_of(each)}/status", {"status": ready})
    healthy = {"observedGeneration": 1, "currentHealthy": 2, "desiredHealthy": 1, "expectedPods": 2}
    api.patch(f"{path_of(one)}/status", {"status": one["status"] | healthy})
    watch_gate.hide("lagging")
    api.create(*(urgent(f"urgent-{index}") for index in range(4)))
    bayplan.start("ingester", BAYPLAN_KUBECONFIG=str(watch_gate.kubeconfig))
    for _ in range(3):
        bayplan.start("scheduler")
    binder = bayplan.start("binder")

    eventually(lambda: len(terminating(api)) == 3)
    assert "may not be disrupted now" in api.wait_of("urgent-3")[1]
    assert len([name for name in terminating(api) if name.startswith("protected")]) == 1
    assert "cannot be evicted" not in binder.log  # Bayplan's own count held it back, not the server's.
    for name in terminating(api):
        api.delete(pod(name))
    assert len(api.until_bound(3, "urgent")) == 3


def test_no_victim_goes_if_another_that_is_needed_too_cannot(api, bayplan, refuse):
    victims = [pod("easy", nodeName="a"), pod("hard", nodeName="a")]
    api.create(HIGH, node("a", cpu=2), *victims)
    refuse("pods/eviction", victims[1], {"apiVersion": "policy/v1", "kind": "Eviction"})
    bayplan.run()
    api.create(urgent(cpu=2))
    eventually(lambda: "may not be disrupted now" in api.wait_of("urgent")[1])
    assert not terminating(api)
    assert "nominatedNodeName" not in api.pods()["urgent"]["status"]

    api.create(pod("other", 2, nodeName="b"), node("b", cpu=2))
    eventually(lambda: terminating(api) == {"other"})


def test_preemption_is_switched_off_and_on_by_reloading(api, bayplan):
    api.create(HIGH, node("only", cpu=1), pod("low", nodeName="only"))
    bayplan.run()
    bayplan.configure(preemption=False)
    eventually(lambda: bayplan.control.get("policy", {}).get("preemption") is False)
    api.create(urgent())
    assert api.wait_of("urgent")[1].endswith("preemption: switched off.")
    assert not terminating(api)
    bayplan.configure(preemption=True)
    eventually(lambda: terminating(api) == {"low"})


def test_a_new_pod_with_a_victims_name_is_not_evicted(api, bayplan, watch_gate):
    api.create(HIGH, node("a", cpu=1), node("b", cpu=1, unschedulable=True), pod("namesake", nodeName="a"))
    bayplan.start("ingester", BAYPLAN_KUBECONFIG=str(watch_gate.kubeconfig))
    bayplan.start("scheduler")
    binder = bayplan.start("binder")
    bayplan.until_roster(1)
    watch_gate.hide("namesake")
    api.delete(pod("namesake"))
    api.create(pod("namesake", nodeName="b"), urgent())
    eventually(lambda: api.pods()["urgent"]["status"].get("nominatedNodeName"))
    consistently(lambda: not terminating(api) and "namesake" in api.pods())
    assert "giving up" not in binder.log
