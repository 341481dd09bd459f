"""Queue order, at any number of workers and however their plans interleave."""

import random

import pytest

from bayplan.model.changes import CURRENT
from bayplan.model.decisions import Control
from bayplan.planning import headcount
from bayplan.planning.partitions import SLOTS, deal_slots
from tests.support.manifests import ZONE, node, nodes, pinned_to, pod, pods
from tests.support.world import World


def run_in_random_order(world, rng):
    """Each worker has one plan outstanding at most, and some are much slower than others."""
    workers = range(len(world.planners))
    speeds, outstanding = [rng.choice([1, 1, 10]) for _ in workers], {}
    for _ in range(60 * len(workers)):
        (worker,) = rng.choices(workers, speeds)
        if worker in outstanding:
            world.judge(outstanding.pop(worker))
        else:
            outstanding[worker] = world.plan(worker)
    for cycle in outstanding.values():
        world.judge(cycle)
    world.settle()


@pytest.mark.parametrize("seed", range(8))
def test_scarce_room_goes_in_queue_order(seed):
    rng = random.Random(seed)
    count, per_node = rng.choice([5, 130, 320]), rng.randint(1, 3)
    backlog = [
        pod(f"p{i:04d}", priority=rng.choice([0, 0, 5]), preemptionPolicy="Never")
        for i in range(2 * count * per_node)
    ]
    world = World(*nodes(count, cpu=f"{per_node}.5"), *backlog, workers=rng.choice([2, 3, 8]))
    run_in_random_order(world, rng)
    in_order = sorted(backlog, key=lambda each: -each["spec"]["priority"])
    assert world.placed.keys() == {each["metadata"]["name"] for each in in_order[: count * per_node]}


@pytest.mark.parametrize("seed", range(4))
def test_younger_small_pods_do_not_crowd_out_older_large_ones(seed):
    world = World(*nodes(300, cpu=4), *pods("large", 150, 4), *pods("small", 700), workers=4)
    run_in_random_order(world, random.Random(seed))
    assert sorted(world.placed) == [f"large-{i:04d}" for i in range(150)] + [
        f"small-{i:04d}" for i in range(600)
    ]


def test_with_room_to_spare_workers_plan_at_once_on_their_own_nodes():
    world = World(*nodes(900), *pods("p", 600), workers=3)
    cycles = [world.plan(worker) for worker in range(3)]
    assert sum(len(cycle.placements) for cycle in cycles) == 600
    used = [{placement.node for placement in cycle.placements} for cycle in cycles]
    assert all(used)
    assert sum(map(len, used)) == len(set.union(*used))


def test_a_worker_waits_for_another_workers_higher_priority():
    world = World(*nodes(400), *pods("low", 40), pod("high", priority=1), workers=4)
    cycles = [cycle for worker in range(4) if (cycle := world.plan(worker)).placements]
    assert [cycle.placements[0].uid for cycle in cycles] == ["high"]


def test_a_pod_that_fits_nowhere_holds_nobody_up():
    world = World(
        *nodes(400), pod("huge", 99, priority=9, preemptionPolicy="Never"), *pods("p", 40), workers=4
    )
    assert sum(len(world.plan(worker).placements) for worker in range(4)) == 40


def test_a_plan_is_accepted_only_up_to_its_first_refusal():
    world = World(node("a", cpu=1), node("b", cpu=1), pod("older", affinity=pinned_to("a")), pod("younger"))
    cycle = world.plan(0)
    world.put(pod("foreign", nodeName="a"))
    assert world.judge(cycle) == ([], "default/older on a: Insufficient cpu")
    assert world.settle().placed == {"younger": "b"}


def test_a_repeated_plan_takes_no_more_room():
    world = World(node("a", cpu=2), pod("p"))
    cycle = world.plan(0)
    assert [len(world.judge(cycle).accepted) for _ in range(2)] == [1, 0]


def test_a_busy_binder_gets_only_more_urgent_pods():
    world = World(node("a"), pod("plain"), pod("urgent", priority=1))
    world.decide("control", CURRENT, Control("binder", workers=("w0",), busy_at=0))
    assert world.settle().placed == {"urgent": "a"}


def test_a_joining_worker_takes_only_its_share_of_the_slots():
    before, after = deal_slots(("a", "b", "c")), deal_slots(("a", "b", "c", "d"))
    moved = [new for old, new in zip(before, after, strict=True) if old != new]
    assert set(moved) == {"d"}
    assert 0.2 < len(moved) / SLOTS < 0.3


def test_the_parts_of_a_cycle_add_up_to_the_plans_of_several_cycles():
    world, stepwise = (World(*nodes(200), *pods("p", 600)) for _ in range(2))
    world.catch_up(0)
    parts = list(world.planners[0].cycle_in_parts(world.now, lambda: True))
    assert [len(part.placements) for part in parts] == [256, 256, 88]
    assert not world.planners[0].cluster.assumed
    for part in parts:
        world.judge(part)
    assert world.placed == stepwise.settle().placed


def test_a_cycle_that_is_abandoned_after_a_part_is_undone(monkeypatch):
    monkeypatch.setattr("bayplan.planning.planner.MAX_PLACEMENTS", 2)
    world = World(*nodes(5, cpu=1), *pods("p", 5))
    world.catch_up(0)
    parts = world.planners[0].cycle_in_parts(world.now, lambda: True)
    first = next(parts)
    assert len(world.planners[0].cluster.assumed) == 2
    parts.close()
    assert not world.planners[0].cluster.assumed
    assert world.plan(0).placements == first.placements


@pytest.mark.parametrize("seed", range(3))
def test_a_headcount_is_exact_unless_there_are_plenty(seed, monkeypatch):
    monkeypatch.setattr(headcount, "PLENTY", 8)
    monkeypatch.setattr(headcount, "_FIRST_ROWS", slice(12))
    monkeypatch.setattr(headcount, "_LATER_ROWS", slice(12, None))
    rng = random.Random(seed)
    machines = [node(f"n{i}", rng.choice("ab"), cpu=rng.randint(1, 9)) for i in range(30)]
    choices = ({}, {}, {"nodeSelector": {ZONE: "a"}})
    backlog = [pod(f"p{i}", rng.randint(1, 10), **rng.choice(choices)) for i in range(60)]
    world = World(*machines, *backlog)
    counts = headcount.Headcounts(world.fits)
    for each in backlog:
        counted = counts.of(world.cluster.pods[each["metadata"]["name"]], 0, has_hold=False)
        assert min(counted, 8) == min(len(world.feasible(each)), 8)
