"""A seeded stream of jobs on 64 8-GPU nodes, on a simulated clock, through the real planner and recheck.

Strict order submits a job only once all before it have started. Greedy skipping has holds switched off.
"""

import argparse
import heapq
import math
import random
import statistics
from collections import deque
from typing import NamedTuple

from bayplan.model.decisions import Policy
from tests.support.gangs import gang, gpu_nodes, gpus, names
from tests.support.world import World

NODES = 64
LARGE_GPUS = 64
_TICK_SECONDS = 60
# Pods, GPUs for each, and how often. Most jobs are small and most GPU time goes to large ones.
_SIZES = (
    (1, 1, 45),
    (1, 2, 15),
    (1, 4, 12),
    (1, 8, 12),
    (2, 8, 7),
    (4, 8, 4),
    (8, 8, 3),
    (16, 8, 1.5),
    (32, 8, 0.5),
)


class Job(NamedTuple):
    name: str
    arrives: int
    pods: int
    gpus: int
    runs: int
    deadline: int | None


class Figures(NamedTuple):
    utilisation: float  # While jobs arrive.
    large_mean: float
    large_worst: float
    small_mean: float


def generate(rng: random.Random, hours: float, load: float, with_deadlines: float) -> list[Job]:
    """Run times are log-uniform from 5 minutes to 2 hours, and a deadline is up to twice its job's."""
    jobs, work = [], 0
    while work < load * NODES * 8 * hours * 3600:
        pods, each, _ = rng.choices(_SIZES, [size[2] for size in _SIZES])[0]
        runs = int(math.exp(rng.uniform(math.log(300), math.log(7200))))
        deadline = int(runs * rng.uniform(1.05, 2))
        jobs.append(
            Job(
                f"j{len(jobs)}",
                rng.randrange(int(hours * 3600)),
                pods,
                each,
                runs,
                deadline if rng.random() < with_deadlines else None,
            )
        )
        work += pods * each * runs
    return sorted(jobs, key=lambda job: job.arrives)


def simulate(jobs: list[Job], hours: float, *, is_strict: bool = False, **policy: int) -> Figures:
    world = World(*gpu_nodes(NODES), **policy)
    origin, coming = world.now, deque(jobs)
    waiting: dict[str, tuple[Job, list[str]]] = {}  # By the name of its first pod.
    running: list[tuple[int, list[str]]] = []
    starts: dict[Job, int] = {}
    while coming or waiting:
        now = world.now - origin
        while running and running[0][0] <= now:
            world.delete("Pod", *heapq.heappop(running)[1])
        world.advance(0)
        while True:
            for first in waiting.keys() & world.placed.keys():
                job, pods = waiting.pop(first)
                starts[job] = now
                heapq.heappush(running, (now + job.runs, pods))
            if not coming or coming[0].arrives > now or (is_strict and waiting):
                break
            job = coming.popleft()
            members = gang(job.name, job.pods, **gpus(job.gpus, job.deadline))
            waiting[names(members)[0]] = (job, names(members))
            world.arrive(*members)
        world.bind_assumed().forget_log()
        arrival = coming[0].arrives if coming and coming[0].arrives > now else math.inf
        world.now = origin + min(now + _TICK_SECONDS, arrival, running[0][0] if running else math.inf)
    end = hours * 3600
    busy = sum(
        job.pods * job.gpus * max(min(start + job.runs, end) - start, 0) for job, start in starts.items()
    )
    large = [start - job.arrives for job, start in starts.items() if job.pods * job.gpus >= LARGE_GPUS]
    small = [start - job.arrives for job, start in starts.items() if job.pods * job.gpus < LARGE_GPUS]
    return Figures(busy / (NODES * 8 * end), statistics.mean(large), max(large), statistics.mean(small))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.job_stream", description=__doc__)
    parser.add_argument("--hours", type=float, default=48)
    parser.add_argument("--load", type=float, default=0.9, help="offered GPU time, as a share of capacity")
    parser.add_argument("--deadlines", type=float, default=1, help="the share of jobs that state one")
    parser.add_argument("--hold-after", type=int, default=Policy().hold_after, help="seconds")
    parser.add_argument("--seed", type=int, action="append", help="may be repeated; default: 0")
    options = parser.parse_args()
    print("seed  policy   GPU use  large: mean wait  worst wait  others: mean wait (minutes)")
    for seed in options.seed or [0]:
        jobs = generate(random.Random(seed), options.hours, options.load, options.deadlines)
        policies = {
            "strict": {"is_strict": True, "max_hold": 0},
            "greedy": {"max_hold": 0},
            "holds": {"hold_after": options.hold_after},
        }
        for name, policy in policies.items():
            use, *waits = simulate(jobs, options.hours, **policy)
            mean, worst, small = (wait / 60 for wait in waits)
            print(f"{seed:4}  {name:7} {use:8.1%} {mean:17.0f} {worst:11.0f} {small:18.0f}", flush=True)


if __name__ == "__main__":
    main()
