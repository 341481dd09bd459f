import pytest

from bayplan.jobs.overflow.room import pods_to_come, room_on
from bayplan.overflow.copies import copy_name
from tests.support.gangs import annotated
from tests.support.manifests import node, pod, priority_class, resource
from tests.support.overflow import original
from tests.support.world import World

NAMESPACE = resource("v1", "Namespace", "default")


def gang_job(name, size, phase=None, **spec):
    template = annotated(pod(name, restartPolicy="Never", **spec), gang_size=size)
    return original(phase, name=name, template=template, parallelism=size)


def answers(world, waiting, placed=()):
    before = dict(world.cluster.pods)
    coming = pods_to_come(world.cluster, placed)
    with room_on(world.cluster, world.now) as room:
        for job, count in coming:
            room.expect(job, count, [])
        room.settle()
        found = [room.take(job, []) for job in waiting]
    assert world.cluster.pods == before
    return found


def test_each_job_is_planned_whole_on_top_of_those_before_it():
    jobs = [gang_job("a", 5), gang_job("b", 5), original(name="c", parallelism=4), gang_job("d", 3)]
    first, second, third, fourth = answers(World(NAMESPACE, node("only")), jobs)
    assert (first, fourth) == ("", "")
    assert "cpu" in second
    assert third.startswith("Only 3 of 4 pods fit. 0/1 nodes")


@pytest.mark.parametrize("shown", range(6))
def test_a_job_that_was_handed_over_counts_once_whatever_the_log_shows(shown):
    sent = gang_job("sent", 5, "sent")
    owner = {"ownerReferences": [{"kind": "Job", "name": copy_name(sent, 1), "controller": True}]}
    members = (annotated(pod(f"p{index}", metadata=owner), gang_size=5) for index in range(shown))
    too_large, fitting = answers(
        World(NAMESPACE, node("only"), *members), [gang_job("a", 4), gang_job("b", 3)], [sent]
    )
    assert (bool(too_large), fitting) == (True, "")


def test_room_that_needs_evictions_does_not_count():
    world = World(NAMESPACE, node("only"), priority_class("high", 9), pod("low", 8, nodeName="only"))
    urgent = original(template=pod("p", restartPolicy="Never", priorityClassName="high"))
    assert "Insufficient cpu" in answers(world, [urgent])[0]


def test_quota_counts():
    queue = resource("scheduling.bayplan.dev/v1alpha1", "Queue", "default", spec={"limit": {"cpu": "3"}})
    first, second = answers(World(NAMESPACE, node("only"), queue), [gang_job("a", 2), gang_job("b", 2)])
    assert not first
    assert "limit" in second


def test_a_group_must_exist_on_that_cluster():
    template = pod("p", restartPolicy="Never", labels={"scheduling.x-k8s.io/pod-group": "team"})
    group = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "team", "default", spec={"minMember": 2})
    job = original(template=template, parallelism=2)
    assert "team" in answers(World(NAMESPACE, node("only")), [job])[0]
    assert answers(World(NAMESPACE, node("only"), group), [job]) == [""]
