"""Time and memory of each real process at a very large size, and at a tenth of it.

The ingester lists generated objects. A real API server holds only the binder's Lease.
"""

import argparse
import re
import tempfile
import time
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path

import psutil

from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.redis_server import RedisServer
from benchmarks.feed import feeding
from benchmarks.large_cluster import objects
from tests.support.installation import Installation, Process
from tests.support.waiting import eventually


def peak_mib(pid: int) -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def measure(nodes: int, pods: int, seed: int) -> list[tuple[str, float, float, int]]:
    """Return the seconds, CPU seconds and peak MiB with which each process gets ready. They go one by one."""
    rows = []
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-bench-")))
        stack.enter_context(feeding(objects(nodes, pods, 0, seed), feed := scratch / "feed"))
        plane, redis = (
            stack.enter_context(ControlPlane(scratch / "plane")),
            stack.enter_context(RedisServer(scratch)),
        )
        stack.enter_context(redirect_stdout(None))
        bayplan = stack.enter_context(closing(Installation(scratch / "bayplan", plane.kubeconfig, redis.url)))
        bayplan.configure(leaseSeconds=8)

        def start(name: str, command: str, ready: str, **environment: str) -> Process:
            began, process = time.monotonic(), bayplan.start(command, **environment)
            eventually(lambda: ready in process.log, 900)
            used = sum(psutil.Process(process.pid).cpu_times()[:2])
            rows.append((name, time.monotonic() - began, used, peak_mib(process.pid)))
            return process

        first = start("ingester, first list", "ingester", '"synced"', BAYPLAN_KUBECONFIG=str(feed))
        start("binder", "binder", '"binding"')
        start("worker", "scheduler", "following the log")
        bayplan.until_roster(1)
        first.stop()
        start("ingester, taking over", "ingester", "resuming", BAYPLAN_KUBECONFIG=str(feed))
        assert bayplan.redis.hlen("bayplan:pods") == pods
        assert "starting over" not in "".join(each.log for each in bayplan.processes)
        rows.append(("Redis", 0, 0, bayplan.redis.info("memory")["used_memory_rss"] // 2**20))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--nodes", type=int, default=30_000)
    parser.add_argument("--pods", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    for part in (10, 1):
        print(f"{options.nodes // part:,} nodes, {options.pods // part:,} pods")
        for name, seconds, cpu, mib in measure(options.nodes // part, options.pods // part, options.seed):
            print(f"  {name:24}{seconds:6.1f} s{cpu:6.1f} s of CPU{mib:6,} MiB", flush=True)


if __name__ == "__main__":
    main()
