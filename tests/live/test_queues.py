"""Queues on the real stack. They are cluster-wide, so each scenario has names of its own."""

from collections import Counter

import pytest

from tests.live.stage import BATCH, members, play
from tests.support.api import path_of
from tests.support.manifests import pod, pods, resource
from tests.support.queues import QUEUES, in_queue, install_queue_crd, queue
from tests.support.waiting import consistently


def add_queues(stage, *manifests):
    """Pods are watched apart from queues, and could otherwise be seen first."""
    stage.api.create(*manifests)
    names = {each["metadata"]["name"] for each in manifests}
    stage.until(lambda: names <= stage.bayplan.table("queue_specs").keys())


def until_ready(stage, name, status, cause=""):
    """Return the condition, once it is about the current spec. Its cause can depend on later queues."""

    def current():
        found = stage.api.get(f"{QUEUES}/{name}")
        (ready,) = found.get("status", {}).get("conditions", [{}])
        assert (ready.get("status"), ready.get("observedGeneration")) == (
            status,
            found["metadata"]["generation"],
        )
        assert cause in ready["message"]
        return ready

    return stage.until(current)


def q1_a_gang_above_its_limit_binds_nothing(stage):
    stage.add_nodes(2)
    add_queues(stage, small := queue("q1", limit={"cpu": 4}))
    stage.create(*in_queue("q1", members("g", 6)))
    stage.until_waiting(6, "OverQuota: ")
    assert all("queue q1" in wait and "limit 4" in wait for wait in stage.waits().values())
    assert not stage.bound()
    stage.api.patch(path_of(small), {"spec": {"limit": {"cpu": 6}}})
    stage.until_bound(6)


def q2_each_borrower_is_evicted_once(stage):
    stage.add_nodes(1, cpu=3)
    add_queues(stage, queue("q2-a", guaranteed={"cpu": 3}), queue("q2-b"))
    for name in ("borrower-x", "borrower-y"):  # ReplicaSets, whose pods come back at once.
        (template,) = in_queue("q2-b", [pod(name, labels={"app": name}, **BATCH)])
        spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
        stage.create(resource("apps/v1", "ReplicaSet", name, spec=spec))
    borrowers = stage.until_bound(2)
    stage.create(*in_queue("q2-a", members("never", 4)))
    stage.until_waiting(4, "Unschedulable", "never")
    assert len(stage.staying("borrower")) == 2
    stage.create(*in_queue("q2-a", members("fits", 3)))
    stage.until_bound(3, "fits")
    stage.until_waiting(2, "Unschedulable", "borrower")
    stage.until(lambda: len(stage.events("Preempted")) >= 2)
    consistently(lambda: len(stage.staying("fits")) == 3)
    assert sorted(each["regarding"]["name"] for each in stage.events("Preempted")) == sorted(borrowers)


def q3_only_what_quota_admits_asks_for_nodes(stage):
    stage.add_nodes(1, cpu=1)
    add_queues(stage, queue("q3", limit={"cpu": 2}))
    stage.create(*in_queue("q3", [pod("running")]))
    stage.until_bound(1)
    stage.create(*in_queue("q3", pods("waiting", 5)))

    def reasons():
        assert Counter(wait.partition(":")[0] for wait in stage.waits().values()) == {
            "Unschedulable": 1,
            "OverQuota": 4,
        }
        return True

    stage.until(reasons)
    consistently(reasons)


def a_pod_waits_for_its_queue_and_for_admission(stage):
    stage.add_nodes(1)
    stage.create(*in_queue("later", [pod("p")]))
    stage.until_waiting(1, "WaitingForQueue: queue later does not exist")
    add_queues(stage, later := queue("later", namespaces=["another"]))
    stage.until_waiting(1, "NotAllowedInQueue: queue later")
    stage.api.patch(path_of(later), {"spec": {"namespaces": [stage.name]}})
    stage.until_bound(1)


def broken_queues_say_why_and_others_carry_on(stage):
    stage.add_nodes(1)
    causes = {
        "orphan": "has the parent absent, which does not exist",
        "hen": "is its own ancestor: hen > egg > hen",
        "greedy": "is guaranteed 1 of cpu, and its children 2",
        "misread": "limit has 'limits.cpu'",
    }
    add_queues(
        stage,
        queue("orphan", parent="absent"),
        queue("hen", parent="egg"),
        queue("egg", parent="hen"),
        queue("modest", guaranteed={"cpu": 1}),
        queue("greedy", parent="modest", guaranteed={"cpu": 2}),
        queue("misread", limit={"limits.cpu": 1}),
        queue("sound"),
    )
    stage.create(*(each for name in (*causes, "sound") for each in in_queue(name, [pod(name)])))
    for name, cause in causes.items():
        assert stage.until_waiting(1, cause, name)[name].startswith("InvalidQueue: ")
        assert until_ready(stage, name, "False", cause)["reason"] == "InvalidQueue"
    assert stage.until_bound(1).keys() == {"sound"}
    stage.api.create(queue("absent"))
    assert stage.until_bound(2).keys() == {"sound", "orphan"}
    until_ready(stage, "orphan", "True")


def lowering_a_limit_and_deleting_a_queue_evict_nothing(stage):
    stage.add_nodes(1)
    add_queues(stage, manifest := queue("shrinking", limit={"cpu": 3}))
    stage.create(*in_queue("shrinking", pods("old", 3)))
    stage.until_bound(3)
    before, since = stage.staying(), until_ready(stage, "shrinking", "True")["lastTransitionTime"]
    stage.api.patch(path_of(manifest), {"spec": {"limit": {"cpu": 1}}})
    assert until_ready(stage, "shrinking", "True")["lastTransitionTime"] == since
    stage.create(*in_queue("shrinking", [pod("new")]))
    stage.until_waiting(1, "it uses 3 of its limit 1")
    stage.api.delete(manifest)
    stage.until_waiting(1, "WaitingForQueue")
    consistently(lambda: stage.staying() == before)


@pytest.mark.controllers
def test_quota_and_its_reasons(api, bayplan):
    install_queue_crd(api)
    bayplan.run(workers=4)
    play(
        api,
        bayplan,
        q1_a_gang_above_its_limit_binds_nothing,
        q2_each_borrower_is_evicted_once,
        q3_only_what_quota_admits_asks_for_nodes,
        a_pod_waits_for_its_queue_and_for_admission,
        broken_queues_say_why_and_others_carry_on,
        lowering_a_limit_and_deleting_a_queue_evict_nothing,
    )


def racing_workers_never_exceed_a_limit(stage):
    stage.add_nodes(120)  # Enough that no worker leaves these pods to the lead.
    children = [queue(f"racer-{index}", parent="race", limit={"cpu": 20}) for index in range(3)]
    add_queues(stage, closed := queue("race", limit={"cpu": 0}), *children)
    stage.create(*(each for i in range(3) for each in in_queue(f"racer-{i}", pods(f"p{i}", 30))))
    stage.until_waiting(90, "OverQuota")
    stage.api.patch(path_of(closed), {"spec": {"limit": {"cpu": 50}}})
    stage.until_bound(50)
    # None of them ever leaves, so an excess at any moment would still show.
    consistently(lambda: len(stage.bound()) == 50)
    assert max(Counter(name[:2] for name in stage.bound()).values()) <= 20


def weights_divide_scarce_room(stage):
    add_queues(stage, queue("light"), queue("heavy", weight=3))
    stage.create(*in_queue("light", pods("light", 100)), *in_queue("heavy", pods("heavy", 120)))
    stage.until_waiting(220, "Unschedulable")
    stage.add_nodes(25, cpu=4)
    stage.until_bound(100)
    assert abs(len(stage.bound("heavy")) - 75) <= 2
    stage.delete(*list(stage.bound("heavy"))[:30])  # The other queue's pods are older.
    stage.until_bound(100)
    assert abs(len(stage.bound("heavy")) - 75) <= 2


@pytest.mark.controllers
def test_limits_and_shares_under_load(api, bayplan):
    install_queue_crd(api)
    bayplan.run(workers=4)
    play(api, bayplan, racing_workers_never_exceed_a_limit, weights_divide_scarce_room)
