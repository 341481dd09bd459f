"""Random trees and job streams: limits hold, use equals a recount, and evictions come to an end."""

import itertools
import random
from collections import Counter

import pytest

from tests.planning.test_gang_preemption import BATCH
from tests.support.gangs import gang
from tests.support.manifests import node, pod
from tests.support.queues import in_queue, queue
from tests.support.world import World

RESOURCES = {"cpu": 1000, "memory": 2**30}


def amounts(rng, least, most):
    chosen = [name for name in RESOURCES if rng.random() < 0.5]
    return {name: f"{rng.randint(least, most)}{'Gi' * (name == 'memory')}" for name in chosen}


def random_queue(rng, index):
    parent = rng.choice(["", *(f"q{above}" for above in range(index))])
    guaranteed = amounts(rng, 1, 3 if parent else 10)
    spec = {"weight": rng.randint(1, 3), "guaranteed": guaranteed, "limit": amounts(rng, 3, 16)}
    return queue(f"q{index}", **spec, **({"parent": parent} if parent else {}))


def random_job(rng, name, queues):
    size = {
        "cpu": rng.randint(1, 3),
        "memory": f"{rng.randint(1, 3)}Gi",
        "priority": rng.choice([0, 0, 1, 2]),
    }
    members = rng.choice(
        [gang(name, rng.randint(1, 4), **size), [pod(name, **size, **BATCH)], [pod(name, **size)]]
    )
    return in_queue(f"q{rng.randrange(queues)}", members)


def recount(world, uids):
    """What these pods add up to in each queue and those above it, from the manifests alone."""
    used = Counter()
    for manifest in (world.objects.get(("Pod", uid)) for uid in uids):
        name = manifest and manifest["metadata"]["labels"]["bayplan.dev/queue"]
        while name:
            for resource, text in manifest["spec"]["containers"][0]["resources"]["requests"].items():
                used[name, resource] += int(text.removesuffix("Gi"))
            name = world.objects["Queue", name]["spec"].get("parent")
    return used


def check(world, queues):
    live, charged = (
        recount(world, world.on_nodes()),
        recount(world, {*world.on_nodes(), *world.cluster.holds}),
    )
    for name, (resource, unit) in itertools.product((f"q{i}" for i in range(queues)), RESOURCES.items()):
        if limit := world.objects["Queue", name]["spec"]["limit"].get(resource):
            assert live[name, resource] <= int(limit.removesuffix("Gi"))
        assert world.cluster.queues.accounts[name].used.get(resource, 0) == charged[name, resource] * unit


def recreate_victims(world, numbers):
    manifests = [world.objects.get(("Pod", uid)) for uid in world.cluster.evictions]
    world.finish_evictions()
    for manifest in filter(None, manifests):
        metadata = {
            key: value
            for key, value in manifest["metadata"].items()
            if key not in ("uid", "creationTimestamp")
        }
        spec = {key: value for key, value in manifest["spec"].items() if key != "nodeName"}
        world.put(
            manifest | {"metadata": metadata | {"name": f"again{next(numbers)}"}, "spec": spec, "status": {}}
        )
    return len(manifests)


@pytest.mark.parametrize("seed", [*range(30), 339])
def test_limits_hold_use_adds_up_and_the_system_comes_to_rest(seed):
    rng, numbers = random.Random(seed), itertools.count()
    queues = rng.randint(2, 6)
    machines = [
        node(f"n{i}", cpu=rng.randint(3, 8), memory=f"{rng.randint(3, 8)}Gi")
        for i in range(rng.randint(1, 5))
    ]
    world = World(
        *machines, *(random_queue(rng, index) for index in range(queues)), workers=rng.randint(1, 4)
    )
    for _ in range(80):
        match rng.randrange(8):
            case 0 | 1 | 2:
                world.put(*random_job(rng, f"j{next(numbers)}", queues))
            case 3 if running := sorted(world.bind_assumed().on_nodes()):
                world.finish(rng.choice(running))
            case 4:
                recreate_victims(world, numbers)
            case _:
                for cycle in [world.plan(worker) for worker in range(len(world.planners))]:
                    world.judge(cycle)
        check(world, queues)
    quiet_rounds = 0
    for _ in range(40):  # Each round outlasts the retry of every parked pod.
        check(world.advance(61).bind_assumed(), queues)
        quiet_rounds = 0 if recreate_victims(world, numbers) else quiet_rounds + 1
        if quiet_rounds == 3:
            break
    assert quiet_rounds == 3
    world.delete("Pod", *(uid for kind, uid in world.objects if kind == "Pod"))
    assert not world.advance(0).cluster.queues.residents
    assert not any(
        amount for account in world.cluster.queues.accounts.values() for amount in account.used.values()
    )


def elastic_gang(rng, name, queues, priority):
    count = rng.randint(1, 5)
    members = gang(name, count, rng.randint(1, 2), size=rng.randint(1, count), priority=priority)
    return in_queue(f"q{rng.randrange(queues)}", members)


@pytest.mark.parametrize("seed", range(5))
def test_eviction_leaves_a_gang_its_minimum_or_nothing(seed):
    rng, evicted = random.Random(seed), 0
    for _ in range(25):
        machines = [node(f"n{i}", cpu=rng.randint(3, 6)) for i in range(rng.randint(1, 3))]
        world = World(*machines)
        for name in ("q0", "q1"):
            world.put(queue(name, limit={"cpu": rng.randint(4, 9)}, guaranteed={"cpu": rng.randint(0, 4)}))
        for step in range(6):
            lone = in_queue("q0", [pod(f"j{step}", rng.randint(1, 4), priority=step)])
            world.put(*rng.choice([lone, elastic_gang(rng, f"j{step}", 2, step)]))
            world.settle().bind_assumed()
            assert not [key for key, each in world.cluster.gangs.items() if each.placed and each.missing > 0]
            evicted += len(world.finish_evictions())
            world.settle().bind_assumed()
    assert evicted
