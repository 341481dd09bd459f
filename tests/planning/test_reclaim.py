"""Guarantees are lent while idle and reclaimed when needed. Priority works within them."""

import pytest

from tests.planning.test_gang_preemption import BATCH, evicted_for, full
from tests.planning.test_queues import backlog
from tests.support.gangs import GPU, gang, gpu_nodes, gpus, names
from tests.support.manifests import node, nodes, pinned_to, pod
from tests.support.queues import in_queue, queue
from tests.support.world import timestamp


@pytest.fixture(params=[1, 4])
def workers(request):
    return request.param


def cpus(name, guaranteed, **spec):
    return queue(name, guaranteed={"cpu": guaranteed}, **spec)


@pytest.mark.parametrize("job", [lambda name, size: [pod(name, size)], gang], ids=["pod", "gang"])
def test_q2_each_borrower_goes_once_and_only_for_a_job_that_fits(workers, job):
    world = full([node("n", cpu=3)], cpus("a", 3), queue("b"), *backlog("b", 2, **BATCH), workers=workers)
    assert evicted_for(world, *in_queue("a", job("never", 4))) == []
    assert evicted_for(world, *in_queue("a", fitting := job("fits", 3))) == ["b-0000", "b-0001"]
    assert evicted_for(world.bind_assumed(), *backlog("b", 2, priority=9, **BATCH)) == []
    assert sorted(world.on_nodes()) == names(fitting)


def test_a_reclaim_takes_the_least_and_heeds_no_priority():
    world = full(nodes(2, cpu=4), cpus("a", 4), queue("b"), *backlog("b", 8, priority=9))
    assert len(evicted_for(world, *backlog("a", 1))) == 1


def test_a_reclaim_stops_at_either_guarantee():
    world = full([node("n", cpu=8)], cpus("a", 3), cpus("b", 2), cpus("c", 4), *backlog("b", 8))
    assert len(evicted_for(world, *backlog("a", 8))) == 3
    assert len(evicted_for(world.bind_assumed(), *backlog("c", 8))) == 3


def test_a_pod_that_straddles_its_guarantee_can_be_reclaimed():
    world = full([node("n", cpu=4)], cpus("a", 2), cpus("b", 2), *backlog("b", 1, 4))
    assert evicted_for(world, *backlog("a", 1, 2)) == ["b-0000"]


def test_priority_does_not_take_from_a_guarantee():
    world = full([node("n", cpu=4)], queue("a"), cpus("b", 3), *backlog("b", 4))
    assert len(evicted_for(world, *backlog("a", 4, priority=9))) == 1


def test_priority_works_inside_a_guarantee():
    world = full([node("n", cpu=1)], cpus("a", 1), *backlog("a", 1))
    assert evicted_for(world, *in_queue("a", [pod("high", priority=9)])) == ["a-0000"]


def test_batch_work_reclaims_nothing_from_a_service():
    world = full([node("n", cpu=2)], cpus("a", 2), queue("b"), *backlog("b", 2))
    assert evicted_for(world, *in_queue("a", gang("g", 2))) == []


def test_a_team_reclaims_from_its_sibling_before_its_department_is_short():
    tree = [cpus("dept", 2), cpus("a", 1, parent="dept"), queue("b", parent="dept"), queue("other")]
    world = full([node("n", cpu=3)], *tree, *backlog("b", 2, priority=5), *backlog("other", 1))
    assert evicted_for(world, *backlog("a", 1))[0].startswith("b")


@pytest.mark.parametrize(("guaranteed", "evictions"), [({"cpu": 9}, 0), ({GPU: 1}, 1)])
def test_gpus_are_reclaimed_only_with_a_guarantee_of_gpus(guaranteed, evictions):
    world = full(gpu_nodes(1), queue("a", guaranteed=guaranteed), queue("b"), *backlog("b", 8, **gpus(1)))
    assert len(evicted_for(world, *backlog("a", 1, **gpus(1)))) == evictions


@pytest.mark.parametrize("claimant", [[pod("claimant", 2)], gang("claimant", 2)], ids=["pod", "gang"])
def test_quota_that_a_sibling_borrowed_is_reclaimed_wherever_it_runs(workers, claimant):
    tree = [queue("top", limit={"cpu": 4}), cpus("a", 2, parent="top"), queue("b", parent="top")]
    world = full(nodes(6), *tree, *backlog("b", 4, **BATCH), workers=workers)
    world.put(*in_queue("a", claimant))
    first, _ = sorted(world.settle().cluster.evictions)
    world.delete("Pod", first)
    assert not world.settle().placed
    assert len(world.finish_evictions()) == 2
    assert sorted(world.settle().placed) == names(claimant)


def test_at_its_limit_a_queue_preempts_its_own_and_nobody_else():
    world = full(nodes(2, cpu=2), queue("a", limit={"cpu": 2}), *backlog("a", 2, priority=1), pod("other"))
    assert evicted_for(world, *in_queue("a", [pod("high", priority=9)])) == ["a-0001"]
    assert list(world.placed) == ["high"]


def test_lowering_a_limit_or_deleting_a_queue_evicts_nothing():
    world = full([node("n")], queue("a", limit={"cpu": 4}), *backlog("a", 4))
    assert evicted_for(world, queue("a", limit={"cpu": 1}), *in_queue("a", [pod("high", priority=9)])) == []
    world.delete("Queue", "a")
    assert evicted_for(world) == []


@pytest.mark.parametrize(
    "claimant", [[pod("high", 4, priority=9)], gang("high", 1, 4, priority=9)], ids=["pod", "gang"]
)
def test_quota_takes_no_more_victims_than_it_needs(claimant):
    running = in_queue("a", [pod("big", 4, **BATCH), pod("small", 1, **BATCH)])
    world = full([node("n", cpu=64)], queue("a", limit={"cpu": 5}), *running)
    assert evicted_for(world, *in_queue("a", claimant)) == ["big"]


@pytest.mark.parametrize(
    "claimant", [[pod("high", 2, priority=9)], gang("high", 2, priority=9)], ids=["pod", "gang"]
)
def test_a_spare_member_chosen_for_quota_does_not_outlive_its_gang(claimant):
    low = in_queue("a", gang("low", 4, size=3))
    world = full([node("n", cpu=4)], queue("a", limit={"cpu": 5}), *low)
    assert evicted_for(world, *in_queue("a", claimant)) == names(low)


@pytest.mark.parametrize(
    "claimant", [[pod("high", 3, priority=9)], gang("high", 1, 3, priority=9)], ids=["pod", "gang"]
)
def test_spare_members_chosen_for_quota_stay_if_they_make_a_whole_gang(claimant):
    low = in_queue("a", gang("low", 4, size=2))
    for each, host in zip(low, "aabb", strict=True):
        each["spec"] = each["spec"] | {"nodeName": host, "schedulerName": "bayplan"}
    world = full([node("a", cpu=3), node("b", cpu=2)], queue("a", limit={"cpu": 5}), *low)
    assert evicted_for(world, *in_queue("a", claimant)) == names(low[:2])


@pytest.mark.parametrize("policy", ["PreemptLowerPriority", "Never"])
def test_a_turn_gives_up_its_quota_to_higher_priority(policy):
    machines = [node(name, cpu=4, labels={"name": name}) for name in "xy"]
    starving = in_queue("a", [pod("starving", 4, nodeSelector={"name": "x"})])
    world = full(
        machines, queue("a", limit={"cpu": 4}), pod("job", nodeName="x", restartPolicy="Never"), *starving
    )
    assert list(world.cluster.holds) == ["starving"]
    high = pod("high", nodeSelector={"name": "y"}, priority=9, preemptionPolicy=policy)
    assert evicted_for(world, *in_queue("a", [high])) == []
    assert world.placed == {"high": "y"}


def test_a_guarantee_of_cpu_does_not_shield_gpus():
    world = full(gpu_nodes(1), queue("a", guaranteed={GPU: 8}), cpus("b", 8), *backlog("b", 8, **gpus(1)))
    assert len(evicted_for(world, *backlog("a", 1, **gpus(1)))) == 1


def test_borrowed_cpu_does_not_expose_guaranteed_gpus():
    tree = [queue("a", guaranteed={GPU: 4}), queue("b", guaranteed={GPU: 4, "cpu": 4}), queue("c")]
    world = full(gpu_nodes(1), *tree, *backlog("c", 4, priority=1, **gpus(1)), *backlog("b", 4, 2, **gpus(1)))
    assert evicted_for(world, *backlog("a", 1, **gpus(1)))[0].startswith("c")


def test_what_a_queue_can_spare_is_spent_on_the_victim_that_helps():
    running = [*in_queue("b", [pod("fat", 1, "7Gi", priority=1)]), *backlog("b", 4, 1, "1Mi")]
    world = full([node("n", memory="8Gi")], cpus("a", 1), cpus("b", 4), *running)
    assert evicted_for(world, *backlog("a", 1, 1, "3Gi")) == ["fat"]


def test_a_pod_is_never_charged_to_a_queue_that_would_not_admit_it():
    intruder = in_queue("vip", [pod("intruder", nodeName="n")])
    world = full([node("n")], queue("vip", namespaces=["other"]), *intruder)
    assert not world.cluster.queues.accounts["vip"].used.get("cpu")
    world.put(queue("vip"))
    assert world.cluster.queues.accounts["vip"].used["cpu"] == 1000


@pytest.mark.parametrize("deleted", ["b", "dept"])
def test_nothing_is_reclaimed_from_a_queue_that_is_gone_or_has_lost_its_parent(deleted):
    world = full(
        [node("n", cpu=2)], cpus("a", 2), cpus("dept", 2), queue("b", parent="dept"), *backlog("b", 2)
    )
    assert evicted_for(world, *backlog("a", 1)) == []
    world.delete("Queue", deleted)
    assert evicted_for(world) == []


def test_nobody_counts_on_a_victim_that_it_would_spare_by_taking_the_hold():
    tree = queue("org"), cpus("red", 3, parent="org"), cpus("blue", 3, parent="org")
    world = full([node("n", cpu=6)], *tree, pod("large", 3, priority=20), *backlog("blue", 3, priority=10))
    world.arrive(*in_queue("blue", [pod("first", priority=10)]))
    assert (list(world.cluster.holds), list(world.cluster.evictions)) == (["first"], ["large"])
    world.arrive(*in_queue("red", [pod("second", 3, priority=-1)]))
    assert "first" in world.cluster.holds


def test_a_hold_is_taken_over_with_its_victim_by_a_pod_that_may_evict_that():
    world = full(nodes(2, cpu=1), cpus("a", 2), *backlog("a", 2))
    (node_held,) = (
        hold.node for hold in world.arrive(*in_queue("a", [pod("p", priority=1)])).cluster.holds.values()
    )
    world.arrive(*in_queue("a", [pod("q", priority=2, affinity=pinned_to(node_held))]))
    assert world.cluster.holds["q"].node == node_held


def test_nor_does_it_count_on_such_a_victim_by_taking_the_holds_quota():
    red = cpus("red", 2, limit={"cpu": 3})
    world = full([node("n", cpu=3)], red, pod("large", 3, priority=20))
    world.arrive(*in_queue("red", [pod("small"), pod("beyond", 3, priority=10)]))
    assert (list(world.cluster.holds), list(world.cluster.evictions)) == (["small"], ["large"])


def terminate(world, victim):
    world.put(victim | {"metadata": victim["metadata"] | {"deletionTimestamp": timestamp(world.now)}})
    return world.settle()


@pytest.mark.parametrize("fate", ["terminating", "gone", "spared"])
def test_a_hold_is_taken_over_as_soon_as_its_victim_on_another_node_is_no_longer_due(fate):
    small = pod("small", priority=5, nodeName="near")
    borrower = pod("borrower", priority=20, nodeName="far", **BATCH)
    world = full([node("near", cpu=2), node("far", cpu=1)], cpus("a", 3), *in_queue("a", [small]), borrower)
    world.arrive(*in_queue("a", gang("g", 2)))
    world.arrive(*in_queue("a", [pod("urgent", 2, priority=10)]))
    assert (sorted(world.cluster.holds), list(world.cluster.evictions)) == (names(gang("g", 2)), ["borrower"])
    if fate == "gone":
        world.delete("Pod", "borrower")
    elif fate == "spared":
        world.decide("evictions", "borrower", None)
    else:
        terminate(world, borrower)
    assert "urgent" in world.settle().cluster.holds
    assert not world.placed  # Or the gang would start, only to be evicted.


def test_so_is_the_hold_of_a_lone_pod_that_evicts_a_whole_gang():
    near, far = gang("borrower", 2, priority=20)
    near["spec"]["nodeName"], far["spec"]["nodeName"] = "near", "far"
    world = full([node("near", cpu=1), node("far", cpu=1)], cpus("a", 1), near, far)
    world.arrive(*in_queue("a", [pod("first", affinity=pinned_to("near"))]))
    world.arrive(*in_queue("a", [pod("urgent", priority=10, affinity=pinned_to("near"))]))
    assert list(terminate(world, near).cluster.holds) == ["first"]
    assert "urgent" in terminate(world, far).cluster.holds
