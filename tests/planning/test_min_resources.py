"""A group's `minResources` are held for the pods that it has yet to create."""

from collections import Counter

import pytest

from bayplan.planning.upkeep import rebuild_growth
from tests.support.gangs import GPU, gpu_nodes, gpus, grouped
from tests.support.groups import member
from tests.support.manifests import node, nodes, pod, pods
from tests.support.world import World


def application(name, resources, **driver):
    return grouped(name, 1, [pod(f"{name}-driver", **driver)], minResources=resources)


def executors(name, count, *args, **options):
    return [member("x-k8s", name, each) for each in pods(f"{name}-executor", count, *args, **options)]


def held(world):
    total = Counter()
    for hold in world.cluster.holds.values():
        total.update(hold.stand_in.shape.requests if hold.stand_in else {})
    return total


@pytest.mark.parametrize("workers", [1, 3])
def test_g9_groups_that_grow_run_one_at_a_time(workers):
    both = [*application("a", {"cpu": "2"}), *application("b", {"cpu": "2"})]
    world = World(node("n", cpu=2), *both, workers=workers).settle()
    for name in "ab":
        assert list(world.placed) == [f"{name}-driver"]
        assert list(world.bind_assumed().arrive(*executors(name, 1)).placed) == [f"{name}-executor-0000"]
        assert not held(world)
        world.bind_assumed().finish(f"{name}-driver", f"{name}-executor-0000").advance(1)


def test_a_group_does_not_start_without_room_for_the_rest():
    world = World(*nodes(2, cpu=2), *application("a", {"cpu": "5"})).settle()
    assert not world.placed
    assert "For the rest of its minResources: 0/2 nodes" in world.waits["a-driver"].message


def test_the_hold_shrinks_by_what_members_take_wherever_they_go():
    world = World(*nodes(4, cpu=4), *application("a", {"cpu": "9", "memory": "8Gi"})).settle()
    assert held(world) == {"cpu": 8000, "memory": 8 * 2**30}
    world.bind_assumed().arrive(*executors("a", 2, "1500m", "1Gi"))
    assert held(world) == {"cpu": 5000, "memory": 6 * 2**30}
    assert len(world.arrive(*pods("other", 16, "1")).on_nodes("other")) <= 7


def test_larger_members_find_the_held_room_in_one_piece():
    world = World(*nodes(3, cpu=4), *application("a", {"cpu": "9"})).settle().bind_assumed()
    world.arrive(*pods("other", 12)).bind_assumed()
    assert len(world.arrive(*executors("a", 4, 2)).on_nodes("a-executor")) >= 3


@pytest.mark.parametrize("end", ["work", "group", "deadline"])
def test_the_hold_is_released(end):
    world = World(node("n", cpu=3), *application("a", {"cpu": "3"}), pod("other"), max_hold=100)
    assert list(world.settle().advance(99).placed) == ["a-driver"]
    world.bind_assumed()
    if end == "work":
        world.finish("a-driver")
    elif end == "group":
        world.delete("PodGroup", "a")
    assert list(world.advance(end == "deadline").placed) == ["other"]


def test_room_is_held_on_other_nodes_than_the_drivers_where_it_must_be():
    taint = [{"key": "gpu", "effect": "NoSchedule"}]
    driver = application("a", {"cpu": "3", GPU: "16"}, nodeSelector={"kind": "cpu"})
    world = World(node("cpu", labels={"kind": "cpu"}), *gpu_nodes(2, taints=taint), *driver).settle()
    assert held(world)[GPU] == 16
    tolerant = {"tolerations": [{"operator": "Exists"}], **gpus(8)}
    world.bind_assumed().arrive(pod("other", **tolerant)).arrive(*executors("a", 2, **tolerant))
    assert sorted(world.placed) == ["a-executor-0000", "a-executor-0001"]


def test_eviction_makes_room_for_all_of_it_or_does_not_begin():
    low = pods("low", 3, nodeName="n", priority=-1)
    world = World(node("n", cpu=3), *low, *application("big", {"cpu": "4"}, priority=5)).settle()
    assert not world.cluster.evictions
    world.put(*application("a", {"cpu": "2"}, priority=5))
    assert len(world.settle().finish_evictions()) == 2
    assert list(world.settle().placed) == ["a-driver"]
    assert held(world) == {"cpu": 1000}


def test_the_hold_is_rebuilt_from_the_pods():
    world = World(*nodes(2, cpu=2), *application("a", {"cpu": "4"})).settle().bind_assumed()
    world.arrive(*executors("a", 1)).bind_assumed()
    for uid in list(world.cluster.holds):
        world.decide("holds", uid, None)
    rebuild_growth(world.fits, world.now, world.decide)
    assert held(world) == {"cpu": 2000}


def test_room_is_held_in_pieces_that_the_waiting_members_can_use():
    world = World(*nodes(9, cpu=1), *application("a", {"cpu": "9"}), *executors("a", 2, 4)).settle()
    assert not world.placed


def test_pieces_that_a_later_member_cannot_use_are_released():
    world = World(*nodes(9, cpu=1), *application("a", {"cpu": "9"}), pod("other")).settle().bind_assumed()
    assert list(world.arrive(*executors("a", 2, 4)).placed) == ["other"]
