"""Which of the feasible nodes wins."""

from collections import Counter

import pytest

from bayplan.model.decisions import Assumption
from bayplan.model.selectors import equal_to
from bayplan.planning.partitions import Partition, slot_of
from bayplan.planning.placement import Placer
from tests.support.manifests import (
    HOST,
    PREFERRED,
    ZONE,
    expression,
    node,
    nodes,
    pod,
    pods,
    resource,
    spread,
    term,
)
from tests.support.world import World

X = {"app": "x"}
SOFT_TAINT = [{"key": "k", "effect": "PreferNoSchedule"}]
LIKES_SSD = {
    "nodeAffinity": {
        PREFERRED: [{"weight": 1, "preference": {"matchExpressions": [expression("ssd", "Exists")]}}]
    }
}
BUSY_B = [node("a"), node("b"), pod("load", 4, "16Gi", nodeName="b", labels=X)]
BUSY_A_TWIN_ON_B = [
    node("a", "z1"),
    node("b", "z2"),
    pod("load", 2, "8Gi", nodeName="a"),
    pod("twin", 0, nodeName="b", labels=X),
]


def prefers(kind, **labels):
    return {kind: {PREFERRED: [{"weight": 1, "podAffinityTerm": term(HOST, **labels)}]}}


def with_image(manifest, size):
    manifest["status"]["images"] = [{"names": ["app:1"], "sizeBytes": size}]
    return manifest


CASES = {
    "the emptier node": ([*BUSY_B, pod("p")], "a"),
    "pods without requests count as small ones": (
        [
            node("a", cpu=1),
            node("b", cpu=1),
            *pods("x", 3, None, nodeName="a"),
            pod("y", "10m", nodeName="b"),
            pod("p", None),
        ],
        "b",
    ),
    "the better balanced node": (
        [
            node("a"),
            node("b"),
            pod("x", 4, "0", nodeName="a"),
            pod("y", 0, "16Gi", nodeName="b"),
            pod("p", 2, "0"),
        ],
        "b",
    ),
    "a preferred node": (
        [node("a"), node("b", labels={"ssd": "1"}), BUSY_B[2], pod("p", affinity=LIKES_SSD)],
        "b",
    ),
    "away from a soft taint": ([node("a", taints=SOFT_TAINT), *BUSY_B[1:], pod("p")], "b"),
    "a tolerated soft taint is no matter": (
        [node("a", taints=SOFT_TAINT), *BUSY_B[1:], pod("p", tolerations=[{"operator": "Exists"}])],
        "a",
    ),
    "near a preferred pod": ([*BUSY_B, pod("p", affinity=prefers("podAffinity", **X))], "b"),
    "away from a disliked pod": (
        [*BUSY_A_TWIN_ON_B, pod("p", affinity=prefers("podAntiAffinity", **X))],
        "a",
    ),
    "near a pod that prefers it": (
        [
            *BUSY_B,
            pod("fan", nodeName="b", affinity=prefers("podAffinity", app="p")),
            pod("p", labels={"app": "p"}),
        ],
        "b",
    ),
    "soft spread": (
        [
            *BUSY_A_TWIN_ON_B,
            pod("p", topologySpreadConstraints=spread(ZONE, {"whenUnsatisfiable": "ScheduleAnyway"}, **X)),
        ],
        "a",
    ),
    "a Service's pods spread by default": (
        [
            *BUSY_A_TWIN_ON_B,
            resource("v1", "Service", "s", "default", spec={"selector": X}),
            pod("p", labels=X),
        ],
        "a",
    ),
    "other pods do not": ([*BUSY_A_TWIN_ON_B, pod("p", labels=X)], "b"),
    "the node that has the image": ([node("a"), with_image(node("b"), 2**31), BUSY_B[2], pod("p")], "b"),
}


@pytest.mark.parametrize(("objects", "winner"), CASES.values(), ids=list(CASES))
def test_the_winner(objects, winner):
    assert World(*objects).settle().placed == {"p": winner}


def test_most_allocated_packs_even_pods_too_small_to_move_the_score():
    world = World(*nodes(5, cpu=1000, memory="4Ti"), *pods("p", 150, "10m", "1Mi"), pack=True).settle()
    assert sorted(Counter(world.placed.values()).values()) == [40, 110]


@pytest.mark.parametrize("workers", [1, 3])
def test_ties_go_to_each_zone_in_turn(workers):
    lopsided = [node(f"n{i:03d}", zone="big" if i < 700 else f"small{i % 2}", cpu=1000) for i in range(900)]
    world = World(*lopsided, *pods("p", 90, "1m"), workers=workers).settle()
    zones = Counter(world.cluster.nodes.records[name].labels[ZONE] for name in set(world.placed.values()))
    assert zones.total() == 90
    assert max(zones.values()) - min(zones.values()) <= workers


def test_a_preferred_node_in_another_partition_is_found():
    world = World(
        *nodes(600), node("fast", labels={"ssd": "1"}), *pods("p", 8, affinity=LIKES_SSD), workers=4
    )
    assert set(world.settle().placed.values()) == {"fast"}


def test_a_few_preferred_nodes_of_its_own_are_no_fair_sample():
    fast = [node(f"fast-{index}", labels={"ssd": "1"}) for index in range(12)]
    large = node("large", cpu=64, memory="256Gi", labels={"ssd": "1"})
    world = World(*nodes(600), *fast, large, *pods("p", 8, affinity=LIKES_SSD), workers=4)
    assert set(world.settle().placed.values()) == {"large"}


def test_the_node_selector_of_the_config_confines_bayplan():
    objects = [node("theirs"), node("ours", cpu=1, labels={"pool": "ours"}), *pods("p", 2)]
    world = World(*objects, node_selector=equal_to({"pool": "ours"})).settle()
    assert world.placed == {"p-0000": "ours"}
    assert (
        "1 Insufficient cpu, 1 node(s) didn't match Bayplan's nodeSelector." in world.waits["p-0001"].message
    )


def test_a_worker_keeps_to_its_own_nodes_only_while_they_are_a_fair_sample(monkeypatch):
    monkeypatch.setattr("bayplan.planning.placement.FAIR_SAMPLE", 5)
    partition, machines = Partition("w0", ("w0", "w1")), [f"n{index}" for index in range(30)]
    own = {name for name in machines if partition.owns[slot_of(name)]}
    world = World(*(node(name, cpu=1 if name in own else 8) for name in machines), *pods("p", len(own)))
    cluster, placer = world.cluster, Placer(world.fits, partition)
    for uid, pending in list(cluster.pods.items()):
        world.decide("assumed", uid, Assumption(cluster.nodes.names[placer.choose(pending)]))
    assert [name in own for name in world.placed.values()] == [True] * (len(own) - 4) + [False] * 4
