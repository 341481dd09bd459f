import itertools
import random
from collections import Counter

import pytest

from bayplan.insight.defrag import empty_nodes, unblock
from tests.cluster.test_fold import ledgers
from tests.insight.test_explain import explain
from tests.planning.test_reservations import world_of
from tests.support.gangs import GPU, gang, gpu_nodes, gpus
from tests.support.groups import controlled_by
from tests.support.manifests import HOST, ZONE, budget, node, pod, repel
from tests.support.queues import in_queue, queue
from tests.support.reservations import movement, replica, reservation
from tests.support.world import World


def never():
    return False


def scattered(*layout, **options):
    """Each node's GPU pods, by size."""
    return [
        replica(f"r{row}-{index}", requests={GPU: size}, nodeName=f"g{row:03d}", **options)
        for row, sizes in enumerate(layout)
        for index, size in enumerate(sizes)
    ]


def moves_for(world, *wanted):
    before = ledgers(world.cluster)
    answer = unblock(world.cluster, list(wanted), world.now, never)
    assert ledgers(world.cluster) == before
    return {move.pod: move.to_node for move in answer.moves}


def test_the_node_with_the_fewest_pods_to_move_is_cleared():
    world = World(
        *gpu_nodes(3), *scattered([1, 1, 1], [2, 2], [1, 1, 1, 1]), pod("large", **gpus(8))
    ).settle()
    assert moves_for(world) == {"r1-0": "g002", "r1-1": "g002"}


def test_pods_of_a_queue_at_its_limit_can_be_moved():
    running = in_queue("q", scattered([1, 1], [1, 1, 1]))
    world = World(*gpu_nodes(2), queue("q", limit={GPU: 5}), *running, pod("large", **gpus(8))).settle()
    assert moves_for(world) == {"r0-0": "g001", "r0-1": "g001"}


def test_a_pod_with_nowhere_to_go_stays():
    world = World(
        *gpu_nodes(4), *scattered([7], [1, 1, 1], [6], [2, 2, 2, 1]), pod("large", **gpus(8))
    ).settle()
    assert moves_for(world).keys() == {"r1-0", "r1-1", "r1-2"}


STAYING = {
    "a bare pod": [pod("stays", requests={GPU: 1}, nodeName="g000")],
    "a Job's": [pod("stays", nodeName="g000", metadata=controlled_by("j"), **gpus(1))],
    "another scheduler's": scattered([1], schedulerName="other"),
    "a spent budget": [*scattered([1], app="db"), budget("db", 0, app="db")],
    "one that repels the others": scattered([1], app="db", affinity=repel(HOST, app="web")),
}


@pytest.mark.parametrize("objects", STAYING.values(), ids=list(STAYING))
def test_who_is_not_moved(objects):
    world = World(
        *gpu_nodes(2), *objects, *scattered([], [1, 1]), pod("large", **gpus(8), labels={"app": "x"})
    ).settle()
    is_mutual = "affinity" in objects[0]["spec"]
    assert moves_for(world).keys() == (set() if is_mutual else {"r1-0", "r1-1"})


def test_a_gang_is_given_the_domain_that_takes_the_fewest():
    machines = [node(f"g{i:03d}", zone=f"z{i // 2}", cpu=64, extended={GPU: 8}) for i in range(5)]
    waiting = gang("g", 2, **gpus(8), wishes={"topology_required": ZONE})
    world = World(*machines, *scattered([1], [1, 1, 1], [1], [1, 1], [1]), *waiting).settle()
    assert moves_for(world).keys() == {"r2-0", "r3-0", "r3-1"}


def test_moves_that_would_serve_an_older_pod_are_not_planned_for_a_younger():
    world = World(
        *gpu_nodes(2), *scattered([1], [1]), pod("older", **gpus(8)), pod("younger", **gpus(8))
    ).settle()
    assert (len(moves_for(world, "older")), moves_for(world, "younger")) == (1, {})


def fewest_by_brute_force(layout, size, members):
    """Destinations have their room from the start, as a Movement needs."""
    pods, free = (
        [(row, each) for row, sizes in enumerate(layout) for each in sizes],
        [8 - sum(s) for s in layout],
    )
    for number in range(len(pods) + 1):
        for going in itertools.combinations(pods, number):
            for targets in itertools.product(range(len(layout)), repeat=number):
                arriving, leaving = Counter(), Counter()
                for (row, each), target in zip(going, targets, strict=True):
                    arriving[target] += each
                    leaving[row] += each
                after = [free[row] - arriving[row] + leaving[row] for row in range(len(layout))]
                if (
                    all(arriving[row] <= free[row] for row in arriving)
                    and sum(a // size for a in after) >= members
                ):
                    return number
        if number == 4:
            break
    return None


def random_layout(rng, nodes):
    layout = [[rng.choice([1, 1, 2, 3, 4]) for _ in range(rng.randint(1, 3))] for _ in range(nodes)]
    return [sizes if sum(sizes) <= 8 else sizes[:2] for sizes in layout]


@pytest.mark.parametrize("seed", range(40))
def test_a_lone_pod_gets_the_fewest_moves(seed):
    rng = random.Random(seed)
    layout, size = random_layout(rng, 4), rng.choice([6, 7, 8, 8])
    world = World(*gpu_nodes(4), *scattered(*layout), pod("large", **gpus(size)))
    assert len(moves_for(world)) == (fewest_by_brute_force(layout, size, 1) or 0)


def test_emptying_nodes_takes_the_lightest_and_spares_those_that_are_empty():
    daemon = pod("daemon", nodeName="g001", metadata=controlled_by("d", "DaemonSet"))
    world = World(*gpu_nodes(5), *scattered([2, 2, 1], [1], [1, 1], [], [8]), daemon)
    answer = empty_nodes(world.cluster, 3, never)
    assert (answer.emptied, answer.is_met) == (["g001", "g002"], False)
    assert {move.to_node for move in answer.moves} == {"g000"}


def test_explain_knows_reservations_and_movements():
    world = world_of(node("a", cpu=2), replica("old", nodeName="a"), reservation("r"))
    world.arrive(pod("p"), movement("m", ("default", "old", "b")))
    answer = explain(world, "p")
    assert (answer.cause, answer.summary.endswith("Reservations: default/r.")) == ("hold", True)
    assert answer.remedies[0].words == "Delete the reservation default/r."
    assert explain(world, "r").summary == "0 of its 1 slots have been used. It holds 1 on a."
    assert explain(world, "old").summary == "It is bound to node a. Movement m moves it to b."
