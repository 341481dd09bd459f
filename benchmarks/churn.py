"""Replace short pods continuously, and show whether the memory of any process or of Redis grows."""

import argparse
import asyncio
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from redis.asyncio import Redis

from bayplan.kube.client import KubeClient
from bayplan.model.changes import Changes
from bayplan.model.reports import Outcome
from bayplan.runtime.service import race
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.crds import install_crds
from bayplan.sandbox.kubelet import run_kubelet
from bayplan.sandbox.nodes import create_all
from bayplan.sandbox.pod_lifecycle import RUN_SECONDS
from bayplan.sandbox.redis_server import RedisServer
from bayplan.store import keys
from bayplan.store.epochs import current_position
from bayplan.store.history import KEPT, add_history
from bayplan.store.writer import MAX_LOG_ENTRIES, LogWriter
from benchmarks.faults.checker import GANG_SIZE, QUEUE
from benchmarks.faults.load import PODS, create_cluster, named, one_per_node, spread_over_zones, template
from benchmarks.faults.offices import Offices
from benchmarks.fleet import SERVICES, Fleet
from benchmarks.side_by_side import positive
from benchmarks.verification import Manifest

_APPS = 20
_BATCHES_KEPT = 10
_SAMPLES = 20


def _batch(number: int, size: int) -> list[Manifest]:
    """Pods and gangs have new names. Labels and requests come round again, like those of recurring jobs."""
    name, app = f"batch-{number}", f"app-{number % _APPS}"
    labels, marks, spec = [
        ({}, {}, {}),
        ({}, {}, spread_over_zones(app)),
        ({}, {}, one_per_node(app)),
        ({QUEUE: "team-a"}, {GANG_SIZE: str(size), "bayplan.dev/gang-name": name}, {}),
        ({QUEUE: "team-a"}, {}, {}),  # With the gang it exceeds the limit, so some of these wait.
    ][number % 5]
    pod = template(
        app, f"{10_000 // size}m", labels, marks | {RUN_SECONDS: "2"}, restartPolicy="Never", **spec
    )
    pod["spec"]["containers"][0]["resources"]["requests"]["memory"] = f"{number % _APPS + 1}Mi"
    return [named(f"{name}-{index}", pod) for index in range(size)]


async def _replace_pods(client: KubeClient, rate: int, seconds: int) -> None:
    """On a machine that cannot keep up, the rate drops."""
    began, number = time.monotonic(), 0
    while time.monotonic() < began + seconds:
        old = f"{PODS}?labelSelector=app%3Dapp-{(number - _BATCHES_KEPT) % _APPS}"
        await asyncio.gather(create_all(client, PODS, _batch(number, rate)), client.call("DELETE", old))
        number += 1
        await asyncio.sleep(max(began + number - time.monotonic(), 0))


async def _fill_redis(redis: Redis, room: int) -> None:
    """Begin with the log and the history nearly full, or a slow run would not reach their caps."""
    writer = LogWriter(redis, "ingester", "filler")
    await writer.campaign()
    await writer.begin_epoch()
    epoch = (await current_position(redis)).epoch
    entry = Changes(pods={"0" * 400: None})  # Of the usual size.
    for _ in range((MAX_LOG_ENTRIES - room) // 50):
        await asyncio.gather(*(writer.append(epoch, entry) for _ in range(50)))
    await writer.resign()
    outcome = Outcome("bound", "0" * 36, int(time.time()), "node-0", "worker-00000-0000")
    for half, count in (("older", KEPT), ("newer", max(KEPT - room, 1))):
        await add_history(redis, {f"bound/default/{half}-{index}": outcome for index in range(count)})


async def _show_sizes(fleet: Fleet, redis: Redis, every: float) -> None:
    began, halves = time.monotonic(), (keys.HISTORY, keys.OLDER_HISTORY)
    columns = ("seconds", "bound", *(member.service for member in fleet.members))
    print(*columns, "Redis", "of that history", "log entries", "outcomes", "load (memory in MiB)", sep="\t")
    while True:
        bound = sum([await binder.metric("bayplan_bound_pods_total") for binder in fleet.of("binder")])
        history = sum([await redis.memory_usage(half, samples=0) or 0 for half in halves])
        sizes = (*(m.resident_bytes() for m in fleet.members), (await redis.info())["used_memory"], history)
        counts = (await redis.xlen(keys.LOG), sum([await redis.hlen(half) for half in halves]))
        row = (
            round(time.monotonic() - began),
            int(bound),
            *(f"{size / 2**20:.1f}" for size in sizes),
            *counts,
        )
        print(*row, f"{os.getloadavg()[0]:.1f}", sep="\t", flush=True)
        await asyncio.sleep(every - (time.monotonic() - began) % every)


async def _run(plane: ControlPlane, fleet: Fleet, redis_url: str, rate: int, seconds: int) -> None:
    await install_crds(plane.kubeconfig)
    async with KubeClient(str(plane.kubeconfig), None) as client, Redis.from_url(redis_url) as redis:
        await create_cluster(client)
        await _fill_redis(redis, room=rate * seconds // 6)
        await fleet.fill(**dict.fromkeys(SERVICES, 2))
        offices = Offices(client, lambda: redis)
        await race(
            _replace_pods(client, rate, seconds + _BATCHES_KEPT),
            _show_sizes(fleet, redis, seconds / _SAMPLES),
            offices.watch(),
            run_kubelet(client),
        )
        print(offices.summary())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.churn", description=__doc__)
    parser.add_argument("--minutes", type=positive, default=20, help="default: %(default)s")
    parser.add_argument("--rate", type=positive, default=10, help="pods a second; default: %(default)s")
    options = parser.parse_args()
    with (
        TemporaryDirectory(prefix="bayplan-benchmark-") as scratch,
        ControlPlane(Path(scratch, "plane")) as plane,
        RedisServer(Path(scratch, "redis")) as redis,
        Fleet(Path(scratch, "bayplan"), plane.kubeconfig, redis.url) as fleet,
    ):
        asyncio.run(_run(plane, fleet, redis.url, options.rate, options.minutes * 60))


if __name__ == "__main__":
    main()
