import itertools
import random

import pytest

from bayplan.model.decisions import Backoff, Hold
from bayplan.planning import preemption
from bayplan.planning.planner import Cycle
from tests.support.manifests import (
    HOST,
    ZONE,
    attract,
    budget,
    node,
    nodes,
    pod,
    pods,
    repel,
    resource,
    spread,
)
from tests.support.world import NOW, World, timestamp

BATCH = {"annotations": {"bayplan.dev/workload-type": "batch"}}


def running(name, on="a", cpu=1, priority=0, **options):
    return pod(name, cpu, nodeName=on, priority=priority, **options)


def urgent(name="urgent", cpu=1, priority=100, **options):
    return pod(name, cpu, priority=priority, **options)


def leaving(seconds):
    return {"deletionTimestamp": timestamp(NOW + seconds)}


A2, B2 = node("a", cpu=2, zone="z1"), node("b", cpu=2, zone="z2")
CASES = {
    "the lowest priority goes": ([A2, running("x", priority=5), running("y", priority=1), urgent()], ["y"]),
    "the younger of equals goes": ([A2, running("old"), running("young"), urgent()], ["young"]),
    "one large pod rather than two small": (
        [node("a", cpu=4), running("large", cpu=2), running("s1"), running("s2"), urgent(cpu=2)],
        ["large"],
    ),
    "the node with the fewest victims": (
        [A2, B2, running("s1"), running("s2"), running("large", "b", cpu=2), urgent(cpu=2)],
        ["large"],
    ),
    "two unimportant pods rather than one that matters more": (
        [A2, B2, running("s1"), running("s2"), running("large", "b", 2, priority=1), urgent(cpu=2)],
        ["s1", "s2"],
    ),
    "nobody of equal priority": ([A2, running("x", cpu=2, priority=100), urgent()], []),
    "nobody of another scheduler": ([A2, running("x", cpu=2, schedulerName="other"), urgent()], []),
    "nobody for a pod that never preempts": ([A2, running("x", cpu=2), urgent(preemptionPolicy="Never")], []),
    "nobody if it would not be enough": ([A2, running("x"), running("y", priority=200), urgent(cpu=2)], []),
    "nobody on a node that it may not use": ([A2, running("x", cpu=2), urgent(nodeSelector={"k": "v"})], []),
    "no service for batch work": ([A2, running("x", cpu=2), urgent(metadata=BATCH)], []),
    "a placeholder for batch work": ([A2, running("x", cpu=2, priority=-1), urgent(metadata=BATCH)], ["x"]),
    "batch work for batch work": ([A2, running("x", cpu=2, metadata=BATCH), urgent(metadata=BATCH)], ["x"]),
    "nobody while a pod is leaving anyway": (
        [A2, B2, running("x", cpu=2), running("y", "b", 2, priority=500, metadata=leaving(20)), urgent()],
        [],
    ),
    "somebody if the leaving pod is stuck": (
        [A2, running("x"), running("stuck", metadata=leaving(-600)), urgent()],
        ["x"],
    ),
    "somebody if a pod has been leaving for over an hour": (
        [
            A2,
            running("x"),
            running("slow", metadata=leaving(9000) | {"deletionGracePeriodSeconds": 13_000}),
            urgent(),
        ],
        ["x"],
    ),
    "not past a budget": (
        [A2, running("x", labels={"app": "x"}), running("y", priority=9), budget("b", 0, app="x"), urgent()],
        ["y"],
    ),
    "not two under a budget of one": (
        [A2, *pods("x", 2, nodeName="a", labels={"app": "x"}), budget("b", 1, app="x"), urgent(cpu=2)],
        [],
    ),
    "the one of a budget that is enough": (
        [
            node("a", cpu=4),
            running("small", labels={"app": "x"}),
            running("large", cpu=3, priority=1, labels={"app": "x"}),
            budget("b", 1, app="x"),
            urgent(cpu=3),
        ],
        ["large"],
    ),
    "a more important pod where a budget covers only one": (
        [
            node("a", cpu=4),
            *pods("x", 2, nodeName="a", labels={"app": "x"}),
            running("y", cpu=2, priority=5),
            budget("b", 1, app="x"),
            urgent(cpu=2),
        ],
        ["y"],
    ),
    "not under an empty selector's budget": ([A2, running("x", cpu=2), budget("b", 0), urgent()], []),
    "not under two budgets": ([A2, running("x", cpu=2), budget("b", 5), budget("c", 5), urgent()], []),
    "the pod that it repels": (
        [node("a"), running("x", labels={"app": "x"}), running("y"), urgent(affinity=repel(HOST, app="x"))],
        ["x"],
    ),
    "the pod that repels it": (
        [node("a"), running("x", affinity=repel(HOST, app="u")), running("y"), urgent(labels={"app": "u"})],
        ["x"],
    ),
    "not the pod that it must be near": (
        [A2, running("x", cpu=2, labels={"app": "x"}), urgent(affinity=attract(HOST, app="x"))],
        [],
    ),
    "enough to restore the spread": (
        [
            node("a", zone="z1"),
            B2,
            *pods("x", 2, nodeName="a", labels={"app": "x"}),
            running("big", "b", 2, priority=200),
            urgent(labels={"app": "x"}, topologySpreadConstraints=spread(ZONE, app="x")),
        ],
        ["x-0000", "x-0001"],
    ),
}


@pytest.mark.parametrize(("objects", "victims"), CASES.values(), ids=list(CASES))
def test_who_is_evicted(objects, victims):
    world = World(*objects, workers=3).settle()
    assert not world.placed
    assert world.finish_evictions() == victims
    assert ("urgent" in world.settle().placed) == bool(victims)
    assert not world.cluster.evictions


def test_freed_room_is_held_until_the_last_victim_has_gone():
    world = World(A2, running("quick"), running("slow"), urgent(cpu=2), workers=3).settle()
    world.delete("Pod", "quick")
    world.put(pod("quick-again"), urgent("rival", priority=100))
    assert not world.settle().placed
    assert sorted(world.cluster.evictions) == ["quick", "slow"]
    world.delete("Pod", "slow")
    assert world.settle().placed == {"urgent": "a"}
    assert not world.cluster.holds


def test_a_hold_yields_only_to_a_pod_that_could_evict_its_claimant():
    world = World(A2, running("x", cpu=2), urgent("first", cpu=2)).settle()
    world.put(urgent("polite", cpu=2, priority=900, preemptionPolicy="Never"))
    assert world.settle().cluster.holds == {"first": Hold("a")}
    world.put(urgent("greater", cpu=2, priority=500))
    assert world.settle().cluster.holds == {"greater": Hold("a")}
    assert world.finish_evictions() == ["x"]
    assert world.settle().placed == {"greater": "a"}


def test_preemptors_that_share_a_node_evict_one_pod_each():
    world = World(node("a", cpu=4), *pods("low", 4, nodeName="a"), urgent("u1"), urgent("u2", priority=50))
    assert len(world.settle().cluster.evictions) == 2
    world.delete("Pod", min(world.cluster.evictions))
    assert len(world.settle().cluster.evictions) == 2
    world.finish_evictions()
    assert world.settle().placed == {"u1": "a", "u2": "a"}


def test_a_claimant_does_not_wait_for_the_victim_of_a_lesser_hold():
    world = World(A2, running("x"), running("y"), urgent()).settle()
    (own,) = world.cluster.evictions
    world.put(urgent("lesser", priority=10))
    world.settle().delete("Pod", own)
    assert world.settle().placed == {"urgent": "a"}
    assert world.cluster.holds == {"lesser": Hold("a")}


def victims_by_claimant(world):
    return {eviction.claimant: uid for uid, eviction in world.cluster.evictions.items()}


@pytest.mark.parametrize("whose", ["first", "second"])
def test_equal_claimants_of_a_node_take_freed_room_in_order(whose):
    world = World(A2, running("x"), running("y"), urgent("first"), urgent("second"), workers=3).settle()
    victims = victims_by_claimant(world)
    if whose == "second":
        world.put(running(victims["first"], metadata=leaving(30)))
    world.delete("Pod", victims[whose])
    assert world.settle().placed == {"first": "a"}
    assert world.cluster.holds == {"second": Hold("a")}
    assert world.finish_evictions() == ["x", "y"]
    assert world.settle().placed == {"first": "a", "second": "a"}


def test_a_claimant_takes_no_room_for_which_its_victim_may_yet_be_spared():
    world = World(A2, running("x"), running("y"), urgent("first"), urgent("second")).settle()
    world.delete("Pod", victims_by_claimant(world)["second"])
    assert not world.settle().placed


def test_a_small_claimant_does_not_take_the_room_of_an_older_large_one():
    world = World(node("a", cpu=3), *pods("x", 3, nodeName="a"), urgent("large", cpu=2), urgent("small"))
    world.settle().put(*pods("x", 3, nodeName="a", metadata=leaving(30)))
    world.delete("Pod", "x-0000")
    assert not world.settle().placed
    world.delete("Pod", "x-0001")
    assert world.settle().placed == {"large": "a"}


def test_passing_a_younger_claimant_leaves_a_lesser_hold_alone():
    claimants = urgent("first"), urgent("second"), urgent("lesser", priority=50)
    world = World(node("a", cpu=3), *pods("x", 3, nodeName="a"), *claimants).settle()
    world.delete("Pod", victims_by_claimant(world)["first"])
    since = len(world.log)
    assert world.settle().placed == {"first": "a"}
    assert [uid for entry in world.log[since:] for uid in entry.holds] == ["first"]


def test_small_preemptors_leave_a_whole_node_for_a_large_one():
    small = urgent("s1"), urgent("s2")
    world = World(A2, B2, *pods("x", 2, nodeName="a"), *pods("y", 2, nodeName="b"), *small, urgent(cpu=2))
    world.settle().finish_evictions()
    assert world.settle().placed == {"s1": "a", "s2": "a", "urgent": "b"}


DEVICES = "resource.k8s.io/v1"
ONE_OF = {
    "volume": (
        [
            resource("storage.k8s.io/v1", "StorageClass", "c", volumeBindingMode="WaitForFirstConsumer"),
            resource(
                "v1", "PersistentVolume", "v", spec={"storageClassName": "c"}, status={"phase": "Available"}
            ),
        ],
        lambda name: resource("v1", "PersistentVolumeClaim", name, "default", spec={"storageClassName": "c"}),
        lambda name: {"volumes": [{"persistentVolumeClaim": {"claimName": name}}]},
    ),
    "device": (
        [
            resource(DEVICES, "DeviceClass", "c", spec={}),
            resource(
                DEVICES,
                "ResourceSlice",
                "s",
                spec={"driver": "d", "pool": {"name": "p"}, "allNodes": True, "devices": [{"name": "g"}]},
            ),
        ],
        lambda name: resource(
            DEVICES,
            "ResourceClaim",
            name,
            "default",
            spec={"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "c"}}]}},
        ),
        lambda name: {"resourceClaims": [{"name": "r", "resourceClaimName": name}]},
    ),
}


@pytest.mark.parametrize(("supply", "claim", "using"), ONE_OF.values(), ids=list(ONE_OF))
def test_a_hold_keeps_what_the_pod_claims(supply, claim, using):
    full = [A2, B2, running("x", cpu=2), running("y", "b", 2)]
    world = World(*full, *supply[:1], *map(claim, ("u1", "u2", "thief")), urgent("u1", **using("u1")))
    assert not world.settle().cluster.evictions
    world.put(*supply[1:])  # Every node is full, but this is what it was waiting for.
    assert len(world.settle().cluster.evictions) == 1
    world.put(urgent("u2", **using("u2")), pod("thief", None, **using("thief")))
    assert len(world.settle().finish_evictions()) == 1
    assert world.settle().placed.keys() == {"u1"}


def test_devices_stay_taken_after_their_pod_is_gone_until_the_assumption_is_retired():
    supply, claim, using = ONE_OF["device"]
    world = World(
        A2, *supply, claim("p"), claim("q"), pod("p", **using("p")), pod("q", **using("q"))
    ).settle()
    world.delete("Pod", "p")
    assert "q" not in world.settle().placed
    world.decide("assumed", "p", None)
    assert "q" in world.settle().placed


def test_a_long_search_is_spread_over_cycles_and_repeated_only_for_its_own_budgets(monkeypatch):
    monkeypatch.setattr(preemption, "MAX_WEIGHED", 5)
    protected = [running(f"x{i}", f"n{i:04d}", labels={"app": "x"}) for i in range(20)]
    world = World(*nodes(20, cpu=1), *protected, budget("b", 0, app="x"), urgent(), pod("lesser", None))
    assert [world.plan(0) for _ in range(3)] == [Cycle(unfinished=True)] * 3
    assert "20 node(s) had victims that may not be disrupted" in world.settle().waits["urgent"].message
    world.put(budget("unrelated", 3, app="y"))
    assert world.plan(0) == Cycle()
    world.put(budget("b", 1, app="x"))
    assert len(world.settle().cluster.evictions) == 1


def test_our_own_evictions_count_against_a_budget_until_its_status_shows_them():
    protected = pods("safe", 3, nodeName="a", labels={"app": "x"})
    world = World(
        node("a", cpu=3), *protected, budget("b", 1, app="x"), urgent("u1"), urgent("u2"), workers=2
    )
    (first,) = world.settle().cluster.evictions
    assert "1 node(s) had victims that may not be disrupted now" in world.waits["u2"].message
    world.put(budget("b", 0, [first], app="x"))
    assert len(world.settle().cluster.evictions) == 1
    world.put(budget("b", 1, [first], app="x"))
    assert len(world.settle().cluster.evictions) == 2


def test_a_victim_that_was_just_refused_is_spared_for_now():
    world = World(A2, running("x", cpu=2), urgent())
    world.decide("backoffs", "x", Backoff("no"))
    assert not world.settle().cluster.evictions
    world.decide("backoffs", "x", None)
    assert list(world.settle().cluster.evictions) == ["x"]


def test_a_claimant_takes_room_that_appears_elsewhere():
    world = World(A2, running("x", cpu=2), urgent()).settle()
    world.put(B2)
    assert world.settle().placed == {"urgent": "b"}
    assert not world.cluster.holds


def test_a_hold_that_can_no_longer_work_is_released():
    world = World(A2, running("x", cpu=2), urgent()).settle()
    world.put(node("a", cpu=2, unschedulable=True))
    assert not world.settle().cluster.holds
    assert "1 node(s) were unschedulable" in world.waits["urgent"].message


def test_room_that_appears_before_the_commit_prevents_the_eviction():
    world = World(A2, running("x", cpu=2), urgent())
    cycle = world.plan(0)
    world.put(B2)
    assert "fits without eviction" in world.judge(cycle).refusal
    assert not world.cluster.evictions


def test_a_more_important_pod_leaving_makes_preemption_possible():
    world = World(A2, running("x"), running("y", priority=200), urgent(cpu=2)).settle()
    assert world.waits["urgent"].message == (
        "0/1 nodes are available: 1 Insufficient cpu. "
        "preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod."
    )
    world.delete("Pod", "y")
    assert list(world.settle().cluster.evictions) == ["x"]


def test_switching_preemption_off_and_on():
    world = World(A2, running("x", cpu=2), urgent(), preemption=False).settle()
    assert world.waits["urgent"].message.endswith("preemption: switched off.")
    assert not world.cluster.evictions
    world.configure(preemption=True)
    assert list(world.settle().cluster.evictions) == ["x"]


@pytest.mark.parametrize("seed", range(150))
def test_victims_are_needed_and_no_way_has_a_less_important_top_victim(seed):
    rng = random.Random(seed)
    residents = {
        f"n{n}": [
            (f"p{n}{i}", rng.randint(1, 3), rng.choice([0, 1, 2, 200])) for i in range(rng.randint(1, 5))
        ]
        for n in range(4)
    }
    wanted = rng.randint(1, 6)
    world = World(urgent(cpu=wanted))
    for name, own in residents.items():
        world.put(
            node(name, cpu=sum(cpu for _, cpu, _ in own)), *(running(p, name, *rest) for p, *rest in own)
        )
    ways = [
        way
        for own in residents.values()
        for size in range(1, len(own) + 1)
        for way in itertools.combinations(own, size)
        if sum(cpu for _, cpu, _ in way) >= wanted and max(priority for *_, priority in way) < 100
    ]
    victims = world.settle().finish_evictions()
    assert bool(victims) == bool(ways)
    if ways:
        (way,) = [way for way in ways if sorted(name for name, *_ in way) == victims]
        assert max(priority for *_, priority in way) == min(max(p for *_, p in each) for each in ways)
        assert sum(cpu for _, cpu, _ in way) - min(cpu for _, cpu, _ in way) < wanted
