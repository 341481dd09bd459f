"""The inspect commands, timed whole, on a large cluster in a real Redis with a real binder.

The objects are generated and logged as the ingester would. The API server only holds the binder's Lease.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.redis_server import RedisServer
from bayplan.store.connection import connect
from bayplan.store.epochs import current_position
from bayplan.store.writer import LogWriter
from benchmarks.large_cluster import batches, objects
from tests.insight.test_what_if import deployment
from tests.support.gangs import annotated, gpus
from tests.support.installation import Installation
from tests.support.manifests import ZONE, pod, spread

_MANIFESTS = {
    "web": deployment("web", 100, pod("", "500m", topologySpreadConstraints=spread(ZONE, app="web"))),
    "gang": deployment("gang", 1000, annotated(pod("", 1, requests=gpus(2)["requests"]), gang_size=1000)),
    "large": deployment("large", 20, pod("", 31)),
}


async def fill(redis_url: str, options: argparse.Namespace) -> None:
    async with connect(redis_url) as redis:
        writer = LogWriter(redis, "ingester", "generator")
        await writer.campaign()
        await writer.begin_epoch()
        epoch = (await current_position(redis)).epoch
        for batch in batches(objects(options.nodes, options.pods, options.waiting, options.seed)):
            await writer.append(epoch, batch)


def time_commands(bayplan: Installation, rounds: int) -> None:
    dump, plans = str(bayplan.directory / "dump.json"), []
    for name, manifest in _MANIFESTS.items():
        (file := bayplan.directory / f"{name}.json").write_text(json.dumps(manifest))
        plans.append(["plan", "-f", str(file)])
    commands = [
        ["--help"],
        ["status"],
        ["explain", "stuck-9-049"],
        *plans,
        ["nodes"],
        ["queues"],
        ["dump", dump],
    ]
    for command in (*commands, ["explain", "stuck-9-049", "--from", dump]):
        seconds = []
        for _ in range(rounds + 1):  # The first compiles the modules.
            began = time.perf_counter()
            result = bayplan.command(*command, PYTHONDONTWRITEBYTECODE="")
            seconds.append(time.perf_counter() - began)
            assert "bayplan:" not in result.stderr.replace("Usage: bayplan", ""), result.stderr
        name, last = " ".join(Path(word).name for word in command), result.stdout.strip().rpartition("\n")[2]
        print(
            f"{name:40} {statistics.median(seconds[1:]):.2f} s, at most {max(seconds[1:]):.2f}   {last[:80]}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.inspect_commands", description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    parser.add_argument("--waiting", type=int, default=500)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bayplan-bench-")))
        plane, redis = (
            stack.enter_context(ControlPlane(scratch / "plane")),
            stack.enter_context(RedisServer(scratch)),
        )
        asyncio.run(fill(redis.url, options))
        bayplan = stack.enter_context(closing(Installation(scratch / "bayplan", plane.kubeconfig, redis.url)))
        bayplan.start("binder").until_logged('"message":"binding"')
        time_commands(bayplan, options.rounds)


if __name__ == "__main__":
    main()
