"""How soon scheduling resumes after each loss, on a large cluster with default settings and standbys.

Each time runs from the fault until all of a few new pods are bound. They hash to both workers.
"""

import argparse
import itertools
import tempfile
import time
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path

from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.nodes import sample_node
from bayplan.sandbox.redis_server import RedisServer
from benchmarks.workloads import replica
from tests.support.api import Api, path_of
from tests.support.installation import Installation, Process
from tests.support.manifests import pods
from tests.support.waiting import eventually

_SETTLE_SECONDS = 5


def time_faults(api: Api, bayplan: Installation, rounds: int) -> dict[str, list[float]]:
    probes, times = itertools.count(), dict[str, list[float]]()

    def probe() -> float:
        began, made = time.monotonic(), pods(f"probe{next(probes)}", 12, "10m")
        api.create(*made)
        for each in made:
            eventually(lambda each=each: api.get(path_of(each))["spec"].get("nodeName"), 120)
        return time.monotonic() - began

    def active(service: str) -> Process:
        identity = bayplan.redis.get(f"bayplan:leader:{service}") or bayplan.control["workers"][0]
        return next(each for each in bayplan.processes if f"-{each.pid}-" in identity)

    bayplan.config.write_text("")
    for service in ("ingester", "binder", "scheduler") * 2:
        bayplan.start(service)
    bayplan.until_roster(2)
    probe()
    for fault in ("scheduler", "ingester", "binder", "FLUSHALL") * rounds:
        time.sleep(_SETTLE_SECONDS)
        bayplan.redis.flushall() if fault == "FLUSHALL" else active(fault).kill()
        times.setdefault(fault, []).append(probe())
        if fault != "FLUSHALL":
            bayplan.start(fault)
        bayplan.until_roster(2)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recovery", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-bench-")))
        plane, redis = (
            stack.enter_context(ControlPlane(scratch / "plane")),
            stack.enter_context(RedisServer(scratch)),
        )
        api = stack.enter_context(closing(Api(plane.kubeconfig)))
        api.create(*map(sample_node, range(options.nodes)))
        running = (
            replica(
                f"app{index // 100}",
                index % 100,
                "100m",
                "128Mi",
                nodeName=f"node-{index % options.nodes:04d}",
            )
            for index in range(options.pods)
        )
        api.create(*(each | {"spec": each["spec"] | {"schedulerName": "bayplan"}} for each in running))
        stack.enter_context(redirect_stdout(None))
        bayplan = stack.enter_context(closing(Installation(scratch / "bayplan", plane.kubeconfig, redis.url)))
        times = time_faults(api, bayplan, options.rounds)
    for fault, seconds in times.items():
        print(f"{fault:10}", ", ".join(f"{each:.1f} s" for each in seconds))


if __name__ == "__main__":
    main()
