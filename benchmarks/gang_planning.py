"""Time one worker's cycle, and the binder's recheck, for one gang. There is no API server and no Redis."""

import argparse
import gc
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

from bayplan.planning.recheck import recheck
from tests.support.gangs import gang, gpus
from tests.support.manifests import HOST, node, pod, repel
from tests.support.world import World

type Manifest = dict[str, Any]
_BATCH = {"annotations": {"bayplan.dev/workload-type": "batch"}}


def cluster(nodes: int, rng: random.Random, *, is_full: bool) -> list[Manifest]:
    """8-GPU nodes in racks of 25 and blocks of 250. About a third of the GPUs is taken, or all."""
    manifests = []
    for index in range(nodes):
        name, labels = f"n{index}", {"rack": f"r{index // 25}", "block": f"b{index // 250}"}
        manifests.append(node(name, cpu=64, memory="512Gi", extended={"nvidia.com/gpu": 8}, labels=labels))
        for part, taken in enumerate([4, 4] if is_full else rng.choice([[], [], [2], [4], [8]])):
            manifests.append(
                pod(
                    f"on-{name}-{part}",
                    4,
                    nodeName=name,
                    metadata=_BATCH,
                    **gpus(taken, rng.randint(600, 9000)),
                )
            )
    return manifests


def unlike(size: int) -> list[Manifest]:
    members = [
        gang("g", size, 2, wishes={"topology_required": "block"}, **gpus(count)) for count in (1, 0, 2)
    ]
    return [members[0 if index % 10 > 1 else 1 + index % 2][index] for index in range(size)]


# Whether the cluster is full, and the gang for a size.
CASES: dict[str, tuple[bool, Callable[[int], list[Manifest]]]] = {
    "required domain": (
        False,
        lambda size: gang("g", size, 2, wishes={"topology_required": "block"}, **gpus(1)),
    ),
    "unlike members, required domain": (False, unlike),
    "preferred domains": (
        False,
        lambda size: gang("g", size, 2, wishes={"topology_preferred": "rack,block"}, **gpus(1)),
    ),
    "no domain": (False, lambda size: gang("g", size, 2, **gpus(1))),
    "one per node": (
        False,
        lambda size: gang("g", size, labels={"a": "g"}, affinity=repel(HOST, a="g"), **gpus(1)),
    ),
    "turn on a full cluster": (True, lambda size: gang("g", size, 2, **gpus(8))),
    "preemption on a full cluster": (True, lambda size: gang("g", size, 2, priority=1, **gpus(4))),
}


def time_case(name: str, nodes: int, size: int, seed: int) -> tuple[float, float]:
    """Return the seconds to plan and to recheck. Nothing about the gang is cached beforehand."""
    is_full, make = CASES[name]
    world = World(*cluster(nodes, random.Random(seed), is_full=is_full)).settle()
    world.put(*make(size))
    world.catch_up(0)
    began = time.perf_counter()
    cycle = world.plan(0)
    planned = time.perf_counter()
    with world.cluster.trial():
        outcome = recheck(world.fits, cycle.placements, world.now, world.cluster.put)
        judged = time.perf_counter()
        assert not outcome.refusal, outcome.refusal
        assert len(world.cluster.holds if is_full else world.cluster.assumed) == size
    return planned - began, judged - planned


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gang_planning", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--size", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=5, help="each has its own seed; the median is shown")
    parser.add_argument("--case", choices=CASES, action="append")
    options = parser.parse_args()
    gc.disable()  # As good as in the services, which keep the collector off the loaded state.
    print(f"{'case':32} {'worker ms':>10} {'binder ms':>10}")
    for name in options.case or CASES:
        times = [time_case(name, options.nodes, options.size, seed) for seed in range(options.rounds)]
        worker, binder = (statistics.median(column) * 1000 for column in zip(*times, strict=True))
        print(f"{name:32} {worker:10.0f} {binder:10.0f}")
        gc.collect()


if __name__ == "__main__":
    main()
