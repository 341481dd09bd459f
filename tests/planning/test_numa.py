import random
from collections import Counter, defaultdict

import pytest

from bayplan.cluster.columns import ALL
from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.planning.fit import Fits
from bayplan.planning.machine_views import machine_view
from bayplan.planning.upkeep import nominated_numa
from tests.cluster.test_fold import answers, final_records
from tests.rules.table import terminating
from tests.support.gangs import annotated, gang
from tests.support.machines import SMALL, cnr, contested, machine, nm_node, numa_bound, part, whole
from tests.support.manifests import pod
from tests.support.world import NOW, World, through_json


def numa_of(decisions):
    return {uid: each.numa for uid, each in decisions.items()}


def test_replicas_of_one_cycle_see_each_other():
    world = World(*machine("a", 1, 3), whole("p"), part("q", 3), part("r", 2), part("s", 1), whole("t"))
    world.judge(world.plan(0))
    assert numa_of(world.cluster.assumed) == {"p": (0,), "q": (1,), "r": (2,), "s": (1,)}
    assert not world.refusals


def test_of_two_workers_racing_for_one_free_numa_node_exactly_one_wins():
    machines, racers = contested()
    world = World(*machines, *racers, workers=2)
    cycles = [world.plan(0), world.plan(1)]
    assert [cycle.placements[0].node for cycle in cycles] == ["prize", "prize"]
    assert [bool(world.judge(cycle).accepted) for cycle in cycles] == [True, False]
    assert "enough free NUMA nodes" in world.refusals[0]
    assert list(Counter(world.settle().placed.values()).values()) == [1] * len(racers)


@pytest.mark.parametrize("reported", [None, {"low": {1: SMALL}, "high": {0: SMALL}}])
def test_eviction_frees_a_numa_node_which_is_then_held(reported):
    residents = [whole("high", on="0:cpu=4", priority=9), whole("low", on="1:cpu=4")]
    world = World(*machine("a", 1, 2, reported=reported), *residents, whole("p", priority=5)).settle()
    assert numa_of(world.cluster.holds) == {"p": (1,)}
    assert world.finish_evictions() == ["low"]
    assert machine_view(world.cluster, "a").numa_nodes[1].pods == ["default/p (held)"]
    assert not world.feasible(part("late"))
    assert numa_of(world.settle().cluster.assumed) == {"p": (1,)}


def test_shared_core_and_bound_pods_evict_each_other():
    residents = [pod("large", 4, nodeName="a"), pod("small", 1, nodeName="a", priority=1)]
    assert World(*machine("a", 1, 2), *residents, whole("p", priority=5)).settle().finish_evictions() == [
        "large"
    ]
    assert World(
        *machine("a", 1, 1), part("o", on="0:cpu=1"), pod("p", priority=5)
    ).settle().finish_evictions() == ["o"]


def test_a_nomination_gets_its_numa_nodes_back():
    world = World(
        *machine("a", 1, 2), whole("stays", on="0:cpu=4"), whole("p") | {"status": {"nominatedNodeName": "a"}}
    )
    assert nominated_numa(world.fits, world.cluster.pods["p"], NOW) == (1,)
    world.put(terminating(whole("goes", on="1:cpu=4")))
    assert nominated_numa(world.fits, world.cluster.pods["p"], world.cluster.pods["goes"].deleted) == (1,)


def test_a_gang_gets_all_its_numa_nodes_or_none():
    world = World(*machine("a", 1, 2), *map(numa_bound, gang("g", 3))).settle()
    assert not world.placed
    world.put(*machine("b", 1, 1))
    seats = {(each.node, each.numa) for each in world.settle().cluster.assumed.values()}
    assert seats == {("a", (0,)), ("a", (1,)), ("b", (0,))}


def test_a_gang_evicts_one_pod_for_each_numa_node():
    residents = [
        annotated(whole(f"o{i}", on=f"{i}:cpu=4", priority=i), workload_type="batch") for i in range(4)
    ]
    world = World(*machine("a"), *residents, *map(numa_bound, gang("g", 2, priority=9))).settle()
    assert sorted(numa_of(world.cluster.holds).values()) == [(0,), (1,)]
    assert world.finish_evictions() == ["o0", "o1"]
    assert sorted(numa_of(world.settle().cluster.assumed).values()) == [(0,), (1,)]


def test_a_starving_pod_is_held_a_numa_node_that_others_would_keep_in_use():
    jobs = [part(name, on="0:cpu=1", restartPolicy="Never") for name in ("o", "q")]
    world = World(*machine("a", 1, 1), *jobs, whole("p")).settle()
    assert not world.finish("o").arrive(part("late")).placed
    assert numa_of(world.finish("q").settle().cluster.assumed) == {"p": (0,)}


LAYOUTS = {"a": [[4, 4], [4, 4]], "b": [[2, 6]], "c": [[3], [4], [5]]}


def seated(world):
    """Each placed pod's node, NUMA nodes, cores and exclusivity, read from the manifests."""
    for uid, name in world.on_nodes().items():
        manifest, cluster = world.objects["Pod", uid], world.cluster
        marks = str(manifest["metadata"].get("annotations"))
        ids = cluster.assumed[uid].numa if uid in cluster.assumed else cluster.pods[uid].numa
        cores = int(manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"])
        assert bool(ids) == ("numa_binding" in marks)
        yield uid, name, ids, cores, '"numa_exclusive": "true"' in marks


def assert_sound(world):
    users, shared = defaultdict(list), Counter()
    cores_of = {name: [cores for socket in layout for cores in socket] for name, layout in LAYOUTS.items()}
    for _, name, ids, cores, exclusive in seated(world):
        shared[name] += 0 if ids else cores
        assert not ids or sum(cores_of[name][i] for i in ids) >= cores
        for numa_id in ids:
            users[name, numa_id].append(None if exclusive else cores)
    for (name, numa_id), each in users.items():
        assert each == [None] or (None not in each and sum(each) <= cores_of[name][numa_id])
        assert shared[name] <= sum(cores for i, cores in enumerate(cores_of[name]) if (name, i) not in users)


def report(world, name, rng):
    bound = world.cluster.pods
    reported = {
        uid: {numa_id: {"cpu": cores} for numa_id in ids}
        for uid, on, ids, cores, _ in seated(world)
        if on == name and bound[uid].node
    }
    sockets = ([{"cpu": cores} for cores in socket] for socket in LAYOUTS[name])
    return cnr(name, *sockets, reported=reported, reclaimed=rng.randrange(3))


def step(world, rng, name):
    match rng.randrange(10):
        case 0 | 1 | 2:
            world.put(
                rng.choice([whole, part, part, pod])(name, rng.randint(1, 6), priority=rng.randrange(3))
            )
        case 3:
            members = gang(name, 2, rng.randint(1, 4), priority=rng.randrange(3))
            world.put(*(numa_bound(each, exclusive=rng.random() < 0.5) for each in members))
        case 4 if placed := sorted(world.on_nodes()):
            world.delete("Pod", rng.choice(placed))
        case 5:
            world.bind_assumed().finish_evictions()
        case 6:
            world.put(
                report(world, rng.choice(list(LAYOUTS)), rng), nm_node(rng.choice("ad"), rng.randint(1, 9))
            )
        case _:
            for cycle in [world.plan(worker) for worker in rng.sample(range(3), 2)]:
                world.judge(cycle)


def shuffled_rebuild(world, rng):
    records, cluster = through_json(final_records(world.log)), Cluster()
    cluster.apply(Changes(shapes=records.shapes))
    puts = [(name, *each) for name, table in records.tables() for each in table.items()]
    for name, key, record in rng.sample(puts, len(puts)):
        cluster.apply(Changes(**{name: {key: record}}))
    return cluster


@pytest.mark.parametrize("seed", range(15))
def test_no_numa_node_is_overcommitted_whatever_the_order(seed):
    rng, world = random.Random(seed), World(*(machine(name)[0] for name in LAYOUTS), workers=3)
    world.put(*(report(world, name, rng) for name in LAYOUTS))
    for index in range(80):
        step(world, rng, f"p{index}")
        assert_sound(world)
    cluster, rebuilt = world.settle().cluster, shuffled_rebuild(world, rng)
    assert_sound(world)
    waiting = [uid for uid in cluster.pods if cluster.plannable(uid) and not cluster.pods[uid].gang]
    assert not [
        u for u in waiting if u not in cluster.holds and world.fits.of(cluster.pods[u]).allows(ALL).any()
    ]
    assert rebuilt.nodes.records == cluster.nodes.records
    assert [machine_view(rebuilt, name) for name in LAYOUTS] == [
        machine_view(cluster, name) for name in LAYOUTS
    ]
    assert answers(Fits(rebuilt)) == answers(world.fits)
