import re

import pytest

from bayplan.cli.queues import print_queues
from bayplan.model.queues import Served
from bayplan.planning.queue_views import view_queues
from tests.support.gangs import GPU, grouped
from tests.support.manifests import node, pod, pods, resource
from tests.support.queues import in_queue, queue
from tests.support.world import World


def cpu_of(world):
    """For each queue: guaranteed, used, borrowed and waiting."""
    return {
        view.name: tuple(
            each.get("cpu", 0) // 1000 for each in (view.guaranteed, view.used, view.borrowed, view.waiting)
        )
        for view in view_queues(world.cluster)
    }


def printed(capsys, world):
    print_queues(view_queues(world.cluster))
    return capsys.readouterr().out.splitlines()


@pytest.fixture
def teams():
    return World(
        node("n", cpu=10),
        queue("org", limit={"cpu": 8, GPU: 0}),
        queue("b", parent="org", guaranteed={"cpu": 3}),
        queue("a", parent="org", guaranteed={"cpu": 1}, weight=3),
        *in_queue("a", [*pods("a", 3, nodeName="n"), *pods("wait", 2, 2)]),
        *in_queue("org", [pod("own", 2, nodeName="n"), pod("own-wait")]),
    )


def test_use_and_backlog_add_up_the_tree(teams):
    assert list(cpu_of(teams).items()) == [
        ("default", (0, 0, 0, 0)),
        ("org", (4, 5, 1, 5)),
        ("a", (1, 3, 2, 4)),
        ("b", (3, 0, 0, 0)),
    ]
    assert [(each.share, each.waiting_pods) for each in view_queues(teams.cluster)[1:3]] == [
        (0.1, 3),
        (0.2, 2),
    ]


def test_the_tree_is_printed(teams, capsys):
    lines = printed(capsys, teams)
    assert [re.split(r" {2,}", line.strip()) for line in lines[2:6]] == [
        ["org", "1", "Ready", "10.0%", "cpu", "4.0", "8.0", "5.0", "1.0", "5.0"],
        [GPU, "-", "0", "-", "-", "-"],
        ["pods", "-", "-", "4", "4", "3"],
        ["a", "3", "Ready", "20.0%", "cpu", "1.0", "-", "3.0", "2.0", "4.0"],
    ]
    assert lines[5].startswith("  a ")


@pytest.mark.parametrize("objects", [[], [queue("default")]], ids=["uncharged", "charged"])
def test_use_is_the_same_with_and_without_a_queue_object(objects):
    world = World(node("n", cpu=16), *objects, pod("bound", nodeName="n"), pod("assumed"))
    world.decide("served", "queues", Served())
    world.put(*grouped("g", 1, [pod("driver")], minResources={"cpu": "3"}))
    world.settle().put(
        pod("waits", 2),
        pod("gated", schedulingGates=[{"name": "g"}]),
        pod("foreign", schedulerName="other"),
        pod("foreign-bound", schedulerName="other", nodeName="n"),
        *in_queue("gone", [pod("left", 4, nodeName="n")]),
        *in_queue("typo", [resource("v1", "Namespace", "ml")]),
        *in_queue("hidden", [pod("lost", 3, namespace="ml")]),
    )
    assert cpu_of(world) == {"default": (0, 5, 5, 2), "gone": (0, 4, 4, 0), "typo": (0, 0, 0, 3)}
    problems = [each.problem and each.problem.reason for each in view_queues(world.cluster)]
    assert problems == [None, "WaitingForQueue", "WaitingForQueue"]


def test_without_the_crd_every_pod_is_in_default():
    world = World(node("n"), *in_queue("a", [pod("bound", nodeName="n"), pod("waits", 2)]))
    assert cpu_of(world) == {"default": (0, 1, 1, 2)}


def test_broken_queues_are_listed_and_each_problem_is_told_once(capsys):
    parents = {"orphan": "absent", "child": "orphan", "x": "y", "y": "x"}
    lines = printed(capsys, World(*(queue(name, parent=parent) for name, parent in parents.items())))
    assert [line.split()[:3:2] for line in lines[2:6]] == [[name, "InvalidQueue"] for name in parents]
    assert lines[7:] == [
        "queue orphan has the parent absent, which does not exist.",
        "queue x is its own ancestor: x > y > x.",
        "queue y is its own ancestor: y > x > y.",
    ]
