"""Gangs on the real stack with three workers."""

import itertools
from collections import Counter

import pytest

from tests.live.stage import BATCH, job, lasting, members, play
from tests.support.gangs import GPU, gpus, grouped, names
from tests.support.groups import install_crds, member
from tests.support.manifests import pod, pods, priority_class
from tests.support.waiting import consistently

pytestmark = pytest.mark.controllers

GPU_NODE = {"cpu": 64, "extended": {GPU: 8}}


def g1_of_two_interleaved_gangs_one_gets_everything(stage):
    stage.add_nodes(100, cpu=1)
    stage.create(*itertools.chain(*zip(members("a", 100), members("b", 100), strict=True)))
    stage.until_waiting(100, "Unschedulable: gang")
    assert Counter(name[0] for name in stage.until_bound(100)) in ({"a": 100}, {"b": 100})


def g2_a_gang_waits_for_its_second_slot(stage):
    nodes = stage.add_nodes(2, cpu=1)
    for round in range(6):
        stage.create(pod("occupant", nodeName=nodes[round % 2]), *(gang := members(f"g{round}", 2)))
        stage.until_waiting(2, "Unschedulable")
        assert list(stage.bound()) == ["occupant"]
        stage.delete("occupant")
        stage.until_bound(2, "g")
        stage.delete(*names(gang))


def g4_a_gang_that_can_never_fit_blocks_nobody(stage):
    stage.add_nodes(9, cpu=1)
    stage.create(*members("big", 10))
    stage.until_waiting(10, "needs room for 10 pods")
    stage.create(pod("lone"))
    assert list(stage.until_bound(1)) == ["lone"]


def g5_all_are_unschedulable_until_a_node_is_added(stage):
    stage.add_nodes(1, cpu=1)
    stage.create(*members("g", 2))
    stage.until_waiting(2, "Unschedulable: gang")
    assert not stage.nominations()
    assert not stage.bound()
    stage.add_nodes(1, "added", cpu=1)
    stage.until_bound(2)


def g8_a_full_pool_does_not_block_an_idle_one(stage):
    (full,) = stage.add_nodes(1, "a", {"bayplan.dev/node-class": "a"}, cpu=2)
    stage.add_nodes(1, "b", {"bayplan.dev/node-class": "b"}, cpu=4)
    stage.create(pod("occupant", 2, nodeName=full, restartPolicy="Never"))
    stage.create(*members("oldest", 2, wishes={"node_class": "a"}))
    stage.until_waiting(2, "Room is being held for it")
    stage.create(*(each for name in ("b1", "b2") for each in members(name, 2, wishes={"node_class": "b"})))
    stage.until_bound(4, "b")
    assert not stage.bound("oldest")


def g9_groups_that_grow_run_one_at_a_time(stage):
    stage.add_nodes(1, cpu=2)
    for name in "ab":
        stage.create(*grouped(name, 1, [pod(f"{name}-driver")], minResources={"cpu": "2"}))
    for name in "ab":
        stage.until(lambda name=name: stage.in_phase("Running") == {f"{name}-driver"})
        if name == "a":
            stage.until_waiting(1, "Unschedulable", "b-driver")
        stage.create(member("x-k8s", name, pod(f"{name}-executor")))
        stage.until(lambda name=name: stage.in_phase("Running") == {f"{name}-driver", f"{name}-executor"})
        stage.finish(f"{name}-driver", f"{name}-executor")


def p4_nobody_is_evicted_for_a_gang_too_large(stage):
    stage.add_nodes(2, cpu=1)
    stage.create(*pods("low", 2, **BATCH))
    stage.until_bound(2)
    stage.create(*members("high", 3, priorityClassName="high"))
    stage.until_waiting(3, "Unschedulable")
    consistently(lambda: len(stage.staying("low")) == 2 and not stage.nominations())
    # With one more node the same gang does evict, so nothing but its size held it back.
    stage.add_nodes(1, "added", cpu=1)
    stage.until_bound(3, "high")


def test_a_gang_is_bound_whole_or_not_at_all(api, bayplan):
    install_crds(api, "x-k8s")
    api.create(priority_class("high", 1000))
    bayplan.configure(holdAfterSeconds=2)
    bayplan.run(workers=3)
    play(
        api,
        bayplan,
        g1_of_two_interleaved_gangs_one_gets_everything,
        g2_a_gang_waits_for_its_second_slot,
        g4_a_gang_that_can_never_fit_blocks_nobody,
        g5_all_are_unschedulable_until_a_node_is_added,
        g8_a_full_pool_does_not_block_an_idle_one,
        g9_groups_that_grow_run_one_at_a_time,
        p4_nobody_is_evicted_for_a_gang_too_large,
    )
    api.assert_no_overcommit()


def g3_a_stream_of_short_gangs_all_finish(stage):
    stage.add_nodes(2, **GPU_NODE)
    shapes = itertools.cycle([(1, 1), (2, 4), (3, 1), (2, 1), (4, 2), (2, 3), (1, 8), (5, 1)])
    gangs = [
        members(f"g{index}", size, **gpus(each), **lasting(0.1))
        for index, (size, each) in zip(range(60), shapes, strict=False)
    ]
    for gang in gangs:
        stage.create(*gang)
    stage.until(lambda: len(stage.in_phase("Succeeded")) == sum(map(len, gangs)))


def g6_small_jobs_cannot_starve_a_gang(stage):
    nodes = stage.add_nodes(4, **GPU_NODE)
    running = [pod(f"first-{index}", nodeName=on, **gpus(1, 600)) for index, on in enumerate(nodes)]
    stage.create(*running, *members("big", 4, **gpus(8)))
    stream = (f"small-{index}" for index in itertools.count())

    def overtaken_no_longer():
        """Each small job would outlast those that the gang waits for, and ends once the next has come."""
        stage.create(pod(name := next(stream), **gpus(1, 900)))
        stage.until(lambda: name in stage.bound() or name in stage.waits())
        stage.finish(*(stage.bound("small").keys() - stage.in_phase("Succeeded") - {name}))
        return name in stage.waits() and name

    late = stage.until(overtaken_no_longer)
    stage.until_waiting(1, "Room is being held for other work", late)
    stage.create(pod("backfill", **gpus(1, 60)))
    stage.finish("backfill", *names(running))
    stage.until_bound(4, "big")
    assert not stage.bound(late)


def g7_the_high_priority_job_follows_the_first(stage):
    stage.add_nodes(4, cpu=1)
    stage.create(*(first := members("j1", 4)))
    stage.until_bound(4)
    stage.create(*members("j2", 4), *members("j3", 1), *members("j4", 4, priorityClassName="patient"))
    stage.until_waiting(9, "Unschedulable")
    stage.until_waiting(4, "Room is being held for it", "j4")
    stage.finish(*names(first))
    stage.until_bound(4, "j4")
    assert {name[:2] for name in stage.bound()} == {"j1", "j4"}
    assert len(stage.staying("j1")) == 4


def a_job_runs_to_completion(stage):
    stage.add_nodes(2, cpu=1)
    stage.create(manifest := job("train", 3, 0.3))
    stage.until_waiting(3, "needs room for 3 pods")
    assert not stage.bound()
    stage.add_nodes(1, "added", cpu=1)
    stage.until(lambda: "completionTime" in stage.get(manifest)["status"])


def a_job_may_have_more_completions(stage):
    stage.add_nodes(3, cpu=1)
    stage.create(manifest := job("train", 3, 0.3, completions=7))  # The last pod has no companions.
    stage.until(lambda: "completionTime" in stage.get(manifest)["status"])
    assert len(stage.in_phase("Succeeded")) == 7


def test_gangs_take_turns_and_finish(api, bayplan):
    api.create(priority_class("patient", 1000, preemptionPolicy="Never"))
    bayplan.configure(holdAfterSeconds=2)
    bayplan.run(workers=3)
    play(
        api,
        bayplan,
        g3_a_stream_of_short_gangs_all_finish,
        g6_small_jobs_cannot_starve_a_gang,
        g7_the_high_priority_job_follows_the_first,
        a_job_runs_to_completion,
        a_job_may_have_more_completions,
    )
