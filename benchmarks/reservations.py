"""What live reservations cost plain pods, and how long `defrag` plans, with no API server or Redis."""

import argparse
import gc
import random
import statistics
import time

from bayplan.cli.defrag import SECONDS
from bayplan.insight.defrag import empty_nodes, unblock
from bayplan.model.changes import Changes
from bayplan.model.queues import Served
from bayplan.planning.recheck import recheck
from bayplan.planning.upkeep import keep_up
from bayplan.runtime.patience import patience
from bayplan.sandbox.nodes import sample_node
from tests.support.gangs import GPU, gang, gpus
from tests.support.manifests import node, pod
from tests.support.reservations import replica, reservation
from tests.support.world import World

_SIZES = (("100m", "128Mi"), ("250m", "512Mi"), ("500m", "1Gi"), ("1", "2Gi"))
_PODS_PER_UPKEEP = 600  # At 1,000 pods a second, as often as the binder does it.


def planning_rate(nodes: int, pods: int, reservations: int, seed: int) -> float:
    """Return pods per CPU second of one worker and the binder. All share one namespace, the worst case."""
    rng, world = random.Random(seed), World(*map(sample_node, range(nodes)), max_slots=10**5)
    sizes = [rng.choice(_SIZES) for _ in range(pods // 100)]
    world.decide("served", "reservations", Served())
    world.arrive(*(reservation(f"r{index}", rng.randint(1, 4)) for index in range(reservations)))
    while sum(each.phase == "Reserved" for each in world.cluster.bookings.values()) < reservations:
        world.advance(1)
    world.put(
        *(pod(f"p{index}", *sizes[index // 100], labels={"app": f"a{index // 100}"}) for index in range(pods))
    )
    world.forget_log()
    began, since_upkeep = time.process_time(), 0
    while (cycle := world.plan(0)).placements:
        entry = Changes()

        def decide(table: str, key: str, record: object, entry: Changes = entry) -> None:
            world.cluster.put(table, key, record)
            entry.table(table)[key] = record

        since_upkeep += len(recheck(world.fits, cycle.placements, world.now, decide).accepted)
        if since_upkeep >= _PODS_PER_UPKEEP:
            since_upkeep -= _PODS_PER_UPKEEP
            keep_up(world.cluster, world.now, decide)
            world.bookkeeper.keep_up(world.now, decide)
        world.log.append(entry)
    assert len(world.placed) == pods
    return pods / (time.process_time() - began)


def time_defrag(nodes: int, seed: int) -> None:
    """Every node runs a few small GPU pods and some others, so none is whole."""
    rng, objects = random.Random(seed), []
    for row in range(nodes):
        objects.append(
            node(f"g{row}", cpu=64, memory="512Gi", extended={GPU: 8}, labels={"rack": f"r{row // 40}"})
        )
        for index, size in enumerate([rng.choice([1, 1, 2]) for _ in range(rng.randint(2, 3))] + [0] * 12):
            requests = {GPU: size} if size else {}
            app = f"a{rng.randrange(2000)}"
            objects.append(
                replica(
                    f"p{row}-{index}", *rng.choice(_SIZES), app=app, requests=requests, nodeName=f"g{row}"
                )
            )
    in_one_rack = {"topology_required": "rack"}
    cases = {"one pod": [pod("w", **gpus(8))], "a gang of 64": gang("w", 64, **gpus(8))}
    cases["a gang of 16 in one rack"] = gang("w", 16, **gpus(8), wishes=in_one_rack)
    world = World(*objects, workers=0)
    for name, waiting in (*cases.items(), ("emptying 50 nodes", [])):
        world.put(*waiting)
        began = time.process_time()
        is_late = patience(SECONDS)
        answer = (
            unblock(world.cluster, None, world.now, is_late)
            if waiting
            else empty_nodes(world.cluster, 50, is_late)
        )
        print(f"{name}: {len(answer.moves)} moves in {time.process_time() - began:.2f} s. {answer.goal[:50]}")
        world.delete("Pod", *(each["metadata"]["name"] for each in waiting))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reservations", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=20_000)
    parser.add_argument("--reservations", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5, help="each has its own seed; the median is shown")
    options = parser.parse_args()
    gc.disable()
    time_defrag(options.nodes, 0)
    rates = []
    for seed in range(options.rounds):
        gc.collect()
        rates.append(
            [planning_rate(options.nodes, options.pods, each, seed) for each in (0, options.reservations)]
        )
    plain, booked = (statistics.median(column) for column in zip(*rates, strict=True))
    costs = sorted(1 - pair[1] / pair[0] for pair in rates)
    print(
        f"{plain:,.0f} pods/s without reservations, {booked:,.0f} with; cost by round:",
        *(f"{c:.0%}" for c in costs),
    )


if __name__ == "__main__":
    main()
