"""Reservations, kept room and Movements, with real Deployments on one cluster."""

import time
from collections import Counter

import psutil
import pytest

from bayplan.kube.our_crds import our_crds
from tests.insight.test_what_if import deployment
from tests.live.stage import Stage, members, play
from tests.live.test_inspecting import ask
from tests.support.api import collection_of, path_of
from tests.support.gangs import GPU, annotated, gpus
from tests.support.manifests import budget, pod, pods
from tests.support.reservations import movement, reservation
from tests.support.waiting import consistently, eventually

SLOW = {"metadata": {"annotations": {"sandbox.bayplan.dev/stop-seconds": "2"}}}


def status_of(stage, manifest):
    return stage.get(manifest).get("status", {})


def finished(stage, name):
    def ended():
        status = stage.api.get(path_of(movement(name))).get("status", {})
        assert status.get("phase") in ("Succeeded", "Failed"), status
        return status

    return stage.until(ended)


def a_replacement_gets_its_room_back(stage):
    (only,) = stage.add_nodes(1, cpu=2)
    stage.create(deployment("web", 1, annotated(pod("", 2, **SLOW), keep_room="1m")))
    (old,) = stage.until_bound(1)
    other = Stage(stage.api, stage.bayplan, "impostors")
    backlog = [stage.own(each) for each in pods("backlog", 3, labels={"app": "web"})]
    stage.api.create(*(each | {"metadata": each["metadata"] | {"namespace": other.name}} for each in backlog))
    other.until_waiting(3, "Insufficient cpu")
    stage.until(lambda: old in stage.in_phase("Running"))
    stage.api.call("DELETE", path_of(stage.own(pod(old))))
    stage.until(lambda: stage.bound().keys() - {old})
    assert (list(stage.bound().values()), other.bound()) == ([only], {})
    kept = collection_of(stage.own(reservation("")))
    stage.until(
        lambda: [each.get("status", {}).get("phase") for each in stage.api.get(kept)["items"]] == ["Used"]
    )


def moves_that_cannot_work_are_refused(stage):
    full, home = (stage.add_nodes(1, name, cpu=cpu)[0] for name, cpu in (("full", 1), ("home", 4)))
    stage.create(pod("filler", nodeName=full), pod("bare", nodeName=home), deployment("web", 1, pod("")))
    (web,), before = stage.until_bound(1, "web"), stage.staying()
    stage.api.create(movement("refused", *((stage.name, name, full) for name in ("bare", "absent", web))))

    def messages():
        return [
            each.get("message", "")
            for each in stage.api.get(path_of(movement("refused"))).get("status", {}).get("moves", ())
        ]

    stage.until(lambda: "Insufficient cpu" in str(messages()))
    assert messages()[:2] == ["no controller would recreate the pod", "there is no such running pod"]
    assert stage.staying() == before
    stage.api.delete(movement("refused"))


def reservations_outlast_redis_and_the_binder(stage, processes):
    stage.add_nodes(3, cpu=2)
    booked = reservation("r", 3, 2, nodeSelector={"stage": stage.name})
    stage.create(booked)
    stage.until(lambda: status_of(stage, booked).get("held") == 3)
    stage.create(*pods("other", 2), pod("first", 2, labels={"app": "r"}))
    stage.until(lambda: status_of(stage, booked)["used"] == 1)
    nodes = status_of(stage, booked)["nodes"]
    for is_binder_lost in (False, True):
        if is_binder_lost:
            assert processes["binder"].stop() == 0
        stage.bayplan.redis.flushall()
        if is_binder_lost:
            stage.bayplan.start("binder")
        stage.bayplan.until_roster(2)
        assert (
            Counter(
                hold["node"] for hold in stage.bayplan.table("holds").values() if stage.name in hold["unit"]
            )
            == nodes
        )
    consistently(lambda: list(stage.bound()) == ["first"], 0.5)
    stage.create(*members("gang", 2, 2, labels={"app": "r"}))
    assert Counter(stage.until_bound(2, "gang").values()) == nodes
    stage.until(lambda: status_of(stage, booked)["phase"] == "Used")


def defrag_frees_a_node_within_a_budget(stage, jobs):
    machines = stage.add_nodes(3, cpu=64, extended={GPU: 8})
    for index, (name, replicas) in enumerate(zip(machines, (2, 3, 3), strict=True)):
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
        liking = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}
        template = pod("", requests={GPU: 1}, affinity={"nodeAffinity": liking}, labels={"tier": "web"})
        stage.create(deployment(f"web{index}", replicas, template))
    stage.until(lambda: len(stage.in_phase("Running")) == 8)
    guard = budget("web", 0, tier="web")
    stage.create({key: value for key, value in guard.items() if key != "status"}, pod("large", **gpus(8)))
    stage.until(lambda: stage.get(guard)["status"]["disruptionsAllowed"] == 1)
    stage.until_waiting(1, f"Insufficient {GPU}")
    before = stage.staying()
    plan = stage.until(
        lambda: (answer := ask(stage.bayplan, "defrag", f"{stage.name}/large")[1])["moves"] and answer
    )
    assert ([move["from_node"] for move in plan["moves"]], plan["movement"]) == ([machines[0]] * 2, None)

    name = ask(stage.bayplan, "defrag", f"{stage.name}/large", "--apply")[1]["movement"]
    killed = []

    def has_started():
        running = [p for p in stage.pods("web").values() if p["status"]["phase"] == "Running"]
        if sum("deletionTimestamp" not in each["metadata"] for each in running) < 7:
            raise RuntimeError("the budget was broken")
        if not killed and not before <= stage.staying():
            killed.extend(psutil.Process(jobs.pid).children())
            # An eviction that is cut off midway stays charged to its budget for two minutes.
            for lane in killed:
                lane.suspend()
            time.sleep(1.2)
            for lane in killed:
                lane.kill()
            stage.bayplan.redis.flushall()
        assert "large" in stage.bound(), str(
            [stage.api.get(path_of(movement(name))).get("status"), stage.get(guard)["status"]]
        )
        return True

    eventually(has_started)
    status = finished(stage, name)
    assert (status["moved"], [each["node"] for each in status["moves"]]) == (
        "2/2",
        [m["to_node"] for m in plan["moves"]],
    )
    assert (stage.bound()["large"], len(before - stage.staying()), bool(killed)) == (machines[0], 2, True)

    # The flush may have come after both evictions, so a further move shows that they enter the history.
    moved = next(name for name, node in stage.bound("web").items() if node == machines[2])
    stage.api.create(movement("onward", (stage.name, moved, machines[1])))
    assert finished(stage, "onward")["moved"] == "1/1"
    stage.until(lambda: "Movement onward" in str(stage.bayplan.table("history")))


@pytest.mark.controllers
def test_reservations_and_movements(api, bayplan):
    api.create(*our_crds())
    for kind in (reservation(""), movement("")):
        eventually(lambda kind=kind: api.run(api.client.send("GET", collection_of(kind))).ok)
    jobs, processes = bayplan.start("jobs"), bayplan.start_each()
    play(api, bayplan, a_replacement_gets_its_room_back, moves_that_cannot_work_are_refused)
    defrag_frees_a_node_within_a_budget(Stage(api, bayplan, "defrag"), jobs)
    reservations_outlast_redis_and_the_binder(Stage(api, bayplan, "durable"), processes)
    api.assert_no_overcommit()
