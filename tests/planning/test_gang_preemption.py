"""Gangs as beneficiaries and as victims."""

import pytest

from tests.support.gangs import annotated, gang, grouped, names
from tests.support.groups import group, member
from tests.support.manifests import HOST, attract, budget, node, nodes, pod, pods
from tests.support.world import World

BATCH = {"metadata": {"annotations": {"bayplan.dev/workload-type": "batch"}}}


@pytest.fixture(params=[1, 3])
def workers(request):
    return request.param


def full(machines, *residents, **options):
    return World(*machines, *residents, **options).settle().bind_assumed()


def evicted_for(world, *claimants):
    world.put(*claimants)
    victims = world.settle().finish_evictions()
    assert not world.settle().cluster.evictions
    return victims


def test_p4_nobody_is_evicted_for_a_gang_that_would_not_fit(workers):
    world = full(nodes(2, cpu=1), *pods("low", 2, **BATCH), workers=workers)
    assert evicted_for(world, *gang("high", 3, priority=9)) == []
    assert not world.cluster.holds


def test_a_gang_evicts_only_what_its_minimum_lacks_and_starts_when_all_have_gone(workers):
    world = full(nodes(4, cpu=1), *pods("low", 3, **BATCH), workers=workers)
    world.put(*gang("high", 3, priority=9), pod("other"))
    first, second = sorted(world.settle().cluster.evictions)
    assert sorted(world.cluster.holds) == names(gang("high", 3))
    world.delete("Pod", first)
    assert not world.settle().placed
    assert sorted(world.cluster.evictions) == [first, second]
    world.finish_evictions()
    assert sorted(world.settle().placed) == names(gang("high", 3))


@pytest.mark.parametrize(
    ("victim", "claimant", "evictions"),
    [({}, {}, 0), ({"priority": -1}, {}, 1), (BATCH, {}, 1), ({}, {"workload_type": "service"}, 1)],
)
def test_a_gang_is_batch_work_and_does_not_evict_a_service(victim, claimant, evictions):
    world = full(nodes(2, cpu=1), pod("low", **victim))
    assert len(evicted_for(world, *gang("high", 2, priority=9, wishes=claimant))) == evictions


def test_a_group_can_declare_itself_a_service():
    service = grouped("s", 1, [pod("s")], annotations={"bayplan.dev/workload-type": "service"})
    assert evicted_for(full(nodes(1, cpu=1), *service), *gang("high", 1, priority=9)) == []


def test_a_budget_that_covers_too_few_stops_all_evictions():
    world = full(nodes(2, cpu=1), *pods("low", 2, labels={"app": "a"}, **BATCH), budget("b", 1, app="a"))
    assert evicted_for(world, *gang("high", 2, priority=9)) == []
    assert len(evicted_for(world, budget("b", 2, app="a"))) == 2


def test_a_gang_preempts_within_its_required_domain():
    machines = [node(f"{rack}{i}", cpu=1, labels={"rack": rack}) for rack in "ab" for i in range(2)]
    priorities = {"a0": 1, "a1": 5, "b0": 2, "b1": 2}
    world = full(machines, *(pod(f"on-{n}", nodeName=n, priority=p, **BATCH) for n, p in priorities.items()))
    high = gang("high", 2, priority=9, wishes={"topology_required": "rack"})
    assert evicted_for(world, *high) == ["on-b0", "on-b1"]
    assert len(world.placed) == 2


def test_members_that_want_each_other_can_preempt():
    world = full([node("a", cpu=2)], *pods("low", 2, **BATCH))
    head = pod("head", priority=9, labels={"role": "head"})
    claimant = grouped("g", 2, [pod("worker", priority=9, affinity=attract(HOST, role="head")), head])
    assert len(evicted_for(world, *claimant)) == 2
    assert len(world.placed) == 2


def test_only_members_above_the_minimum_go_singly(workers):
    world = full(nodes(4, cpu=1), *gang("low", 4, size=3), workers=workers)
    assert len(evicted_for(world, pod("first", priority=9))) == 1
    assert len(evicted_for(world.bind_assumed(), pod("second", priority=9))) == 3


def test_a_role_at_its_minimum_is_not_a_spare():
    members = [member("volcano", "g", pod(name), name[:-1]) for name in ("worker0", "worker1", "ps0")]
    world = full([node("a", cpu=3)], group("volcano", "g", 2, minTaskMember={"ps": 1, "worker": 1}), *members)
    assert evicted_for(world, pod("high", priority=9)) == ["worker1"]


@pytest.mark.parametrize("machines", [nodes(3, cpu=1), [node("a", cpu=3)]])
def test_a_lone_victim_is_cheaper_than_a_gang(machines):
    world = full(machines, pod("lone"), *gang("low", 2))
    assert evicted_for(world, pod("high", priority=9)) == ["lone"]


@pytest.mark.parametrize("machines", [nodes(4, cpu=1), [node("a", cpu=4)], nodes(2, cpu=2)])
def test_a_gang_that_must_go_spares_the_others(machines):
    world = full(machines, pod("lone", **BATCH), *gang("low", 3))
    assert evicted_for(world, *gang("high", 2, priority=9)) == names(gang("low", 3))
    assert len(world.placed) == 2


@pytest.mark.parametrize("shield", [{"priority": 20}, {"labels": {"app": "a"}}])
def test_a_gang_is_not_broken_unless_all_of_it_may_go(shield):
    members = [annotated(each, gang_name="g", gang_size=2) for each in (pod("weak"), pod("strong", **shield))]
    world = full(nodes(2, cpu=1), *members, budget("b", 0, app="a"))
    assert evicted_for(world, pod("high", priority=9)) == []


def test_a_member_never_evicts_its_own_gang():
    world = full(nodes(2, cpu=1), *grouped("g", 1, pods("m", 2)))
    assert evicted_for(world, member("x-k8s", "g", pod("high", priority=9))) == []


def test_the_holds_go_when_the_gang_loses_a_member():
    world = full(nodes(2, cpu=1), *pods("low", 2, **BATCH))
    world.put(*gang("high", 2, priority=9))
    world.settle().delete("Pod", "high-0000")
    assert not world.advance(0).cluster.holds


def test_a_large_victim_spares_the_small_ones():
    small = [pod(f"small{index}", nodeName=f"n000{index}", **BATCH) for index in range(3)]
    world = full([*nodes(3, cpu=1), node("z", cpu=8)], *small, pod("large", 8, nodeName="z", **BATCH))
    assert evicted_for(world, *gang("high", 4, priority=9)) == ["large"]


def test_pods_that_may_not_be_evicted_are_not_weighed():
    foreign = pod("foreign", nodeName="n0001", schedulerName="other", **BATCH)
    world = full(nodes(2, cpu=1), pod("service", nodeName="n0000"), foreign, *gang("high", 1, priority=9))
    assert not world.planners[0]._fits.surveyed
    world.configure(scheduler_names=frozenset({"bayplan", "other"}))
    assert evicted_for(world) == ["foreign"]
