"""Pools, topology domains and the packing of GPUs."""

from collections import Counter

import pytest

from bayplan.model.decisions import Eviction
from bayplan.planning.progress import pool_of
from tests.support.gangs import annotated, gang, gpu_nodes, gpus, grouped, names
from tests.support.groups import controlled_by
from tests.support.manifests import node, pod, pods
from tests.support.world import World, timestamp


def pool(name, slots, node_class="train"):
    labels = {"bayplan.dev/node-class": node_class, "bayplan.dev/pool": name}
    return [node(f"{node_class}-{name}.{index}", cpu=1, labels=labels) for index in range(slots)]


def racks(**slots):
    """A rack's first letter names its block."""
    return [
        node(f"{rack}.{index}", cpu=1, labels={"rack": rack, "block": rack[0]})
        for rack, count in slots.items()
        for index in range(count)
    ]


def domains(world, prefix=""):
    return Counter(name.partition(".")[0] for name in world.on_nodes(prefix).values())


TRAIN = {"node_class": "train"}


@pytest.mark.parametrize(("size", "chosen"), [(2, "a"), (3, "b"), (5, "c")])
def test_a_gang_gets_the_tightest_pool_of_its_class(size, chosen):
    machines = [*pool("c", 8), *pool("a", 2), *pool("b", 4), *pool("b", size, "other")]
    world = World(*machines, *gang("g", size, wishes=TRAIN), workers=3).settle()
    assert domains(world) == {f"train-{chosen}": size}
    assert pool_of(world.cluster, world.cluster.gangs["owner/default/Job/g"]) == chosen


def test_a_gang_never_spans_pools_and_takes_whichever_frees_first():
    busy = [pod(f"on-{name}", nodeName=f"train-{name}.0") for name in "ab"]
    world = World(*pool("a", 3), *pool("b", 3), node("plain"), *busy, *gang("g", 3, wishes=TRAIN)).settle()
    assert "3 pods in one pool of class train" in world.waits["g-0000"].message
    assert "2 node(s) were outside the gang's pool" in world.waits["g-0000"].message
    world.delete("Pod", "on-b")
    assert domains(world.settle(), "g") == {"train-b": 3}


@pytest.mark.parametrize("workers", [1, 3])
def test_g8_a_full_pool_does_not_keep_jobs_from_an_idle_one(workers):
    busy = gang("busy", 2, wishes=TRAIN)
    world = World(*pool("a", 2), *pool("b", 4, "infer"), *busy, workers=workers).settle().bind_assumed()
    later = [each for name in "xy" for each in gang(name, 2, wishes={"node_class": "infer"})]
    world.put(*gang("oldest", 2, wishes=TRAIN), *later)
    assert sorted(world.settle().placed) == names(later)
    assert "owner/default/Job/oldest" in world.cluster.turns


def test_a_job_that_is_no_gang_gets_a_pool_for_all_its_pods_and_stays_there():
    members = [annotated(each, **TRAIN) for each in pods("m", 6, metadata=controlled_by("job"))]
    world = World(*pool("a", 1), *pool("b", 4), *pool("c", 9), *members[:4], workers=3).settle()
    world.put(*members[4:])
    assert domains(world.settle()) == {"train-b": 4}
    assert "outside the gang's pool" in world.waits["m-0005"].message


def test_nodes_that_name_no_pool_form_one():
    machines = [node(name, cpu=1, labels={"bayplan.dev/node-class": "train"}) for name in "ab"]
    assert len(World(*machines, *gang("g", 2, wishes=TRAIN)).settle().placed) == 2


def test_a_required_domain_is_the_tightest_that_fits():
    machines = [*racks(a1=2, a2=6, b1=4), node("bare", cpu=3)]
    world = World(*machines, *gang("g", 3, wishes={"topology_required": "rack"})).settle()
    assert domains(world) == {"b1": 3}
    world.put(*gang("h", 7, wishes={"topology_required": "rack"}))
    assert not world.settle().on_nodes("h")
    assert "in one rack" in world.waits["h-0000"].message


def test_a_replacement_returns_to_its_domain():
    *first, replacement = gang("g", 3, size=2, wishes={"topology_required": "rack"})
    world = World(*racks(a1=2, b1=5), *first).settle().bind_assumed()
    world.put(pod("thief", nodeName=world.on_nodes()["g-0000"]), replacement)
    world.delete("Pod", "g-0000")
    assert not world.settle().placed
    world.delete("Pod", "thief")
    assert domains(world.settle()) == {"a1": 2}


@pytest.mark.parametrize(
    ("size", "expected"),
    [(2, {"a1": 2}), (4, {"b1": 4}), (5, {"a1": 2, "a2": 3}), (8, {"b1": 4, "b2": 4})],
)
def test_preferred_domains_widen_only_as_far_as_needed(size, expected):
    wishes = {"topology_preferred": "rack, block"}
    world = World(*racks(a1=2, a2=3, b1=4), *gang("g", size, wishes=wishes))
    world.put(*racks(b2=4 if size > 4 else 0))
    assert domains(world.settle()) == expected


def test_a_preference_is_no_requirement():
    world = World(
        *racks(a1=2, b1=1), node("bare", cpu=1), *gang("g", 4, wishes={"topology_preferred": "rack"})
    )
    assert len(world.settle().placed) == 4


def test_a_group_object_can_ask_for_all_of_it():
    machines = [*racks(a1=3, a2=2), *pool("p", 2)]
    for each in machines[:3]:
        each["metadata"]["labels"] |= {"bayplan.dev/node-class": "train"}
    asks = {"bayplan.dev/node-class": "train", "bayplan.dev/topology-required": "rack"}
    world = World(*machines, *grouped("g", 2, pods("m", 2), annotations=asks)).settle()
    assert domains(world) == {"a1": 2}


def test_a_scheduling_spec_selects_nodes():
    world = World(*racks(a1=3, b1=3), *grouped("g", 2, pods("m", 2), "mcad", nodeSelector={"rack": "b1"}))
    assert domains(world.settle()) == {"b1": 2}


@pytest.mark.parametrize(("policy", "nodes_used"), [({}, 2), ({"pack_gpus": False}, 6)])
def test_gpu_pods_are_packed_so_that_whole_nodes_stay_free(policy, nodes_used):
    world = World(*gpu_nodes(6), *pods("a", 4, **gpus(1)), *pods("b", 5, **gpus(2)), **policy).settle()
    assert len(world.placed) == 9
    assert len(set(world.placed.values())) == nodes_used


def test_a_member_ties_its_gang_to_the_domain_until_its_eviction_has_happened():
    members = gang("g", 4, size=2, wishes={"topology_required": "rack"})
    world = World(*racks(a=2), *members[:2]).settle().bind_assumed()
    for name in names(members[:2]):
        world.decide("evictions", name, Eviction("another", name))
    world.put(*racks(b=2), *members[2:])
    assert not world.settle().placed  # The evictions may yet be refused.
    for name in names(members[:2]):
        victim = world.objects["Pod", name]
        world.put(victim | {"metadata": victim["metadata"] | {"deletionTimestamp": timestamp(world.now)}})
    assert sorted(world.settle().placed.values()) == ["b.0", "b.1"]
