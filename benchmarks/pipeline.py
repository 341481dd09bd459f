"""Pods through the real ingester, Redis, workers and binder, with bindings counted instead of sent.

Generated pods arrive on a watch. A real API server holds only the binder's Lease.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from queue import SimpleQueue

import msgspec
import psutil

from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.redis_server import RedisServer
from benchmarks.feed import feeding
from benchmarks.objects import Cluster
from benchmarks.verification import Manifest, violations
from benchmarks.workloads import WORKLOADS
from tests.support.installation import Installation
from tests.support.waiting import eventually

_LINES_PER_WRITE = 1000
_POLL_SECONDS = 0.02
_STALL_SECONDS = 30
_NODE = b"(node)"


@dataclass
class Tally:
    nodes: dict[str, str] = field(default_factory=dict)  # By pod.
    planned: int = 0
    accepted: int = 0

    def read(self, lines: list[str]) -> Iterator[tuple[str, str]]:
        for words in map(str.split, lines):
            if words[0] == "#":
                self.planned += int(words[1])
                self.accepted += int(words[2])
            else:
                self.nodes[words[0]] = words[1]
                yield words[0], words[1]


def _event(kind: str, pod: Manifest, **spec: str) -> bytes:
    return msgspec.json.encode({"type": kind, "object": pod | {"spec": pod["spec"] | spec}}) + b"\n"


def _follow(tally: Tally, path: Path, pods: int, echoes: dict[str, bytes], watch: SimpleQueue[bytes]) -> None:
    heard, rest = time.monotonic(), ""
    with path.open() as file:
        while len(tally.nodes) < pods:
            time.sleep(_POLL_SECONDS)
            *lines, rest = (rest + file.read()).split("\n")
            if bound := list(tally.read(lines)):
                heard = time.monotonic()
                if echoes:
                    watch.put(b"".join(echoes[pod].replace(_NODE, node.encode()) for pod, node in bound))
            elif time.monotonic() > heard + _STALL_SECONDS:
                sys.exit(f"error: stalled after {len(tally.nodes):,} of {pods:,} pods")


def measure(cluster: Cluster, workers: int, *, echo: bool) -> tuple[Tally, float, list[tuple[str, float]]]:
    """Return the outcome, the seconds from first pod to last binding, and each process's CPU seconds."""
    served = list(cluster.as_served())
    there, pods = served[: -len(cluster.pods)], served[-len(cluster.pods) :]
    added = [_event("ADDED", pod) for pod in pods]
    bound = {"nodeName": _NODE.decode()}
    echoes = {pod["metadata"]["name"]: _event("MODIFIED", pod, **bound) for pod in pods if echo}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-bench-")))
        watch = stack.enter_context(feeding(there, feed := scratch / "feed"))
        plane = stack.enter_context(ControlPlane(scratch / "plane"))
        redis = stack.enter_context(RedisServer(scratch))
        stack.enter_context(redirect_stdout(None))
        bayplan = stack.enter_context(closing(Installation(scratch / "bayplan", plane.kubeconfig, redis.url)))
        bayplan.configure(leaseSeconds=8)
        (counted := scratch / "counted").touch()
        settings = (
            f"{key}={value}" for key, value in bayplan.environment.items() if key.startswith("BAYPLAN_")
        )
        command = ["env", *settings, sys.executable, "-m", "benchmarks.counting_binder", counted]
        stack.callback((binder := Daemon(command, scratch / "binder.log")).stop)
        pids = [
            ("ingester", bayplan.start("ingester", BAYPLAN_KUBECONFIG=str(feed)).pid),
            ("binder", binder.pid),
        ]
        pids += [("worker", bayplan.start("scheduler").pid) for _ in range(workers)]
        pids += [("Redis", bayplan.redis.info("server")["process_id"])]
        eventually(lambda: len(bayplan.control.get("workers", ())) == workers, 120)
        time.sleep(2)  # Until they have all folded the nodes.

        def used() -> list[float]:
            return [sum(psutil.Process(pid).cpu_times()[:2]) for _, pid in pids]

        tally, before, began = Tally(), used(), time.monotonic()
        for lines in batched(added, _LINES_PER_WRITE, strict=False):
            watch.put(b"".join(lines))
        _follow(tally, counted, len(added), echoes, watch)
        seconds = time.monotonic() - began
        return tally, seconds, [(name, b - a) for (name, _), a, b in zip(pids, before, used(), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pipeline", description=__doc__)
    names = ("plain", "different", "spread", "affinity", "anti-affinity", "preferred", "gangs")
    parser.add_argument("--workload", choices=names, default="plain")
    parser.add_argument("--nodes", type=int, default=20_000)
    parser.add_argument("--pods", type=int, default=100_000)
    parser.add_argument("--workers", type=int, action="append", help="may be repeated; default: 1")
    parser.add_argument("--echo", action="store_true", help="send each pod through again once it is bound")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    cluster = WORKLOADS[options.workload].generate(options.nodes, options.pods, options.seed)
    print(f"{options.workload}: {options.nodes:,} nodes, {options.pods:,} pods, seed {options.seed}")
    for workers in options.workers or [1]:
        tally, seconds, processes = measure(cluster, workers, echo=options.echo)
        placed = [
            pod | {"spec": pod["spec"] | {"nodeName": tally.nodes[pod["metadata"]["name"]]}}
            for pod in cluster.pods
        ]
        if faults := violations({"nodes": cluster.nodes, "pods": [*cluster.running, *placed]}):
            sys.exit(f"error: {faults[0]}")
        costs = ", ".join(f"{name} {cpu * 1e6 / options.pods:.0f}" for name, cpu in processes)
        refused = 1 - tally.accepted / tally.planned
        rate = options.pods / seconds
        print(
            f"{workers} workers: {rate:,.0f} pods/s, {refused:.2%} refused; CPU us per pod: {costs}",
            flush=True,
        )


if __name__ == "__main__":
    main()
