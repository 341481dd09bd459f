"""What NUMA binding costs one worker, in CPU time. There is no API server and no Redis."""

import argparse
import gc
import random
import statistics
import time

from benchmarks.queue_planning import drain_rate
from tests.support.machines import machine, numa_bound
from tests.support.manifests import pod
from tests.support.world import World

_SIZES = (("2", "4Gi"), ("4", "16Gi"), ("8", "32Gi"), ("20", "64Gi"))
_PLAIN = "plain pods, no CNRs"
_CASES = (_PLAIN, "plain pods", "exclusive pods", "non-exclusive pods")


def planning_rate(case: str, nodes: int, numa_nodes: int, pods: int, seed: int) -> float:
    """Return pods per second of a worker's cycles and folds. Pods arrive in jobs of ten."""
    rng, machines, waiting = random.Random(seed), [], []
    for index in range(nodes):
        # As on real machines, no two report quite the same memory.
        offer = {"cpu": 128 // numa_nodes, "memory": 2**39 // numa_nodes - 4096 * index}
        machines += machine(f"n{index}", 2, numa_nodes // 2, offer)[: 1 if case == _PLAIN else 2]
    for job in range(pods // 10):
        size = rng.choice(_SIZES[:-1] if case == "non-exclusive pods" else _SIZES)
        waiting += [pod(f"j{job}-{index}", *size) for index in range(10)]
    if "exclusive" in case:
        waiting = [numa_bound(each, exclusive=case == "exclusive pods") for each in waiting]
    return drain_rate(World(*machines, *waiting), len(waiting), time.process_time)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.numa_planning", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--numa-nodes", type=int, default=4, choices=(2, 4, 8), help="on two sockets")
    parser.add_argument("--pods", type=int, default=9000)
    parser.add_argument("--rounds", type=int, default=3, help="each has its own seed; the median is shown")
    options = parser.parse_args()
    gc.disable()  # As good as in the services, which keep the collector off the loaded state.
    rates: dict[str, list[float]] = {case: [] for case in _CASES}
    for seed in range(options.rounds):
        for case in _CASES:
            rates[case].append(planning_rate(case, options.nodes, options.numa_nodes, options.pods, seed))
            gc.collect()
    for case in _CASES:
        ratio = statistics.median(
            rate / plain for rate, plain in zip(rates[case], rates[_PLAIN], strict=True)
        )
        print(f"{case}: {statistics.median(rates[case]):,.0f} pods/s, {ratio:.0%}")


if __name__ == "__main__":
    main()
