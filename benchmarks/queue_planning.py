"""What queues cost one worker, and how long a reclaim takes. There is no API server and no Redis."""

import argparse
import gc
import random
import statistics
import time
from collections.abc import Callable

from bayplan.model.changes import Changes
from bayplan.planning.recheck import recheck
from bayplan.sandbox.nodes import sample_node
from tests.support.gangs import gang, gpu_nodes, gpus
from tests.support.manifests import pod
from tests.support.queues import in_queue, queue
from tests.support.world import World

_SIZES = (("100m", "128Mi"), ("250m", "512Mi"), ("500m", "1Gi"), ("1", "2Gi"))
_BATCH = {"annotations": {"bayplan.dev/workload-type": "batch"}}


def planning_rate(nodes: int, queues: int, pods: int, seed: int, *, has_queues: bool) -> float:
    """Return pods per second of a worker's cycles and folds. Each team's pods arrive in jobs of ten."""
    rng = random.Random(seed)
    tree = [queue(f"dept{index}", weight=rng.randint(1, 4)) for index in range(queues // 20)]
    teams = [f"team{index}" for index in range(queues - len(tree))]
    for index, team in enumerate(teams):
        limit = {"limit": {"cpu": pods}} if index % 2 else {}
        tree.append(
            queue(
                team,
                parent=f"dept{index % (queues // 20)}",
                weight=rng.randint(1, 4),
                guaranteed={"cpu": 4},
                **limit,
            )
        )
    sizes, waiting = {team: rng.choice(_SIZES) for team in teams}, []
    for job in range(pods // 10):
        team = rng.choice(teams)
        waiting += in_queue(team, [pod(f"j{job}-{index}", *sizes[team]) for index in range(10)])
    world = World(*map(sample_node, range(nodes)), *(tree if has_queues else ()), *waiting)
    return drain_rate(world, len(waiting), time.perf_counter)


def drain_rate(world: World, pods: int, clock: Callable[[], float]) -> float:
    """Place all the waiting pods, and time the worker alone."""
    world.forget_log()
    seconds = 0.0
    while True:
        began = clock()
        cycle = world.plan(0)
        seconds += clock() - began
        if not cycle.placements:
            assert len(world.placed) == pods
            return pods / seconds
        entry = Changes()  # One for the whole plan, as the binder writes it.
        world.forget_log()
        world.judge(cycle)
        for changes in world.log:
            entry.merge(changes)
        world.log = [entry]


def reclaim_seconds(nodes: int, size: int, seed: int) -> tuple[float, float]:
    """Ten queues fill the cluster, two of them above their guarantee. Time the worker and the binder."""
    rng, share = random.Random(seed), nodes * 8 // 10
    tree = [
        queue(f"q{index}", guaranteed={"nvidia.com/gpu": share * 2 if index > 1 else share // 4})
        for index in range(10)
    ]
    machines, running = gpu_nodes(nodes), []
    for machine in machines:
        name = machine["metadata"]["name"]
        for part in range(4):
            running += in_queue(
                f"q{rng.randrange(10)}", [pod(f"{name}-{part}", nodeName=name, metadata=_BATCH, **gpus(2))]
            )
    world = World(*machines, *tree, queue("owed", guaranteed={"nvidia.com/gpu": size * 4}), *running).settle()
    world.put(*in_queue("owed", gang("g", size, **gpus(4))))
    world.catch_up(0)
    began = time.perf_counter()
    cycle = world.plan(0)
    planned = time.perf_counter()
    recheck(world.fits, cycle.placements, world.now, world.cluster.put)
    judged = time.perf_counter()
    assert (len(world.cluster.holds), len(world.cluster.evictions)) == (size, 2 * size)
    return planned - began, judged - planned


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.queue_planning", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--pods", type=int, default=50_000)
    parser.add_argument("--size", type=int, default=250, help="of the gang that reclaims")
    parser.add_argument("--rounds", type=int, default=3, help="each has its own seed; the median is shown")
    options = parser.parse_args()
    gc.disable()  # As good as in the services, which keep the collector off the loaded state.
    rates, reclaims = [], []
    for seed in range(options.rounds):
        rates.append(
            [
                planning_rate(options.nodes, options.queues, options.pods, seed, has_queues=each)
                for each in (False, True)
            ]
        )
        reclaims.append(reclaim_seconds(options.nodes, options.size, seed))
        gc.collect()
    plain, queued = sorted(rates, key=lambda pair: pair[1] / pair[0])[(len(rates) - 1) // 2]
    print(f"{plain:,.0f} pods/s without queues, {queued:,.0f} with: {1 - queued / plain:.0%} less")
    worker, binder = (statistics.median(column) * 1000 for column in zip(*reclaims, strict=True))
    print(f"reclaim: worker {worker:.0f} ms, binder {binder:.0f} ms")


if __name__ == "__main__":
    main()
