"""Ten nodes and a huge backlog that does not fit: does a pod that fits bind, and what does the rest cost?"""

import argparse
import asyncio
import os
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from prometheus_client.parser import text_string_to_metric_families
from redis.asyncio import Redis

from bayplan.kube.client import KubeClient
from bayplan.sandbox.control_plane import ControlPlane
from bayplan.sandbox.nodes import create_all, node_manifest
from bayplan.sandbox.redis_server import RedisServer
from benchmarks.fleet import Fleet, until
from benchmarks.side_by_side import positive
from benchmarks.verification import Manifest

PODS = "/api/v1/namespaces/default/pods"
_SAMPLE_SECONDS = 30
_QUIET_SAMPLES = 5  # Long enough for two of the retries that every parked pod gets each minute.


def _pod(name: str, cpu: str) -> Manifest:
    container = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}
    return {"metadata": {"name": name}, "spec": {"schedulerName": "bayplan", "containers": [container]}}


async def _writes(client: KubeClient) -> Counter[str]:
    """As the API server counts them, refused ones included."""
    lines = (await client.call("GET", "/metrics")).body.decode().splitlines()
    counts = Counter[str]()
    for family in text_string_to_metric_families(
        "\n".join(line for line in lines if line.startswith("apiserver_request_total{"))
    ):
        for _, labels, value, *_ in family.samples:
            counts[f"{labels['verb']} {labels['resource']}/{labels['subresource']}"] += int(value)
    return counts


async def _seconds_to_bind(client: KubeClient, name: str) -> float:
    async def is_bound() -> bool:
        return "nodeName" in (await client.call("GET", f"{PODS}/{name}")).json()["spec"]

    began = time.monotonic()
    await client.call("POST", PODS, _pod(name, "10m"))
    await until(f"{name} to be bound", is_bound)
    return time.monotonic() - began


async def _run(plane: ControlPlane, fleet: Fleet, redis_url: str, count: int) -> None:
    async with KubeClient(str(plane.kubeconfig), None) as client, Redis.from_url(redis_url) as redis:
        await create_all(client, "/api/v1/nodes", [node_manifest(f"node-{i}") for i in range(10)])
        await create_all(client, PODS, [_pod(f"large-{i}", str(9 + i % 20)) for i in range(count)])
        began = time.monotonic()
        await fleet.fill(ingester=1, binder=1, scheduler=2)
        print(f"{count:,} pods that fit nowhere; ready {time.monotonic() - began:.0f} s after the start")
        print(
            "seconds", "to bind", "statuses", "events", *(m.service for m in fleet.members), sep="\t", end=""
        )
        print("\tRedis\tload (memory in MiB)")
        history: list[int] = []
        while len(history) <= _QUIET_SAMPLES or history[-1] != history[-1 - _QUIET_SAMPLES]:
            seconds = await _seconds_to_bind(client, f"small-{len(history)}")
            writes = await _writes(client)
            history.append(writes["PATCH pods/status"])
            sizes = [*(m.resident_bytes() for m in fleet.members), (await redis.info())["used_memory"]]
            row = (f"{time.monotonic() - began:.0f}", f"{seconds:.2f}", history[-1], writes["POST events/"])
            print(*row, *(size >> 20 for size in sizes), f"{os.getloadavg()[0]:.1f}", sep="\t", flush=True)
            await asyncio.sleep(_SAMPLE_SECONDS)
        print(f"{history[-1] / count:.3f} status writes per waiting pod")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hopeless_backlog", description=__doc__)
    parser.add_argument("--pods", type=positive, default=100_000, help="default: %(default)s")
    options = parser.parse_args()
    with (
        TemporaryDirectory(prefix="bayplan-benchmark-") as scratch,
        ControlPlane(Path(scratch, "plane")) as plane,
        RedisServer(Path(scratch, "redis")) as redis,
        Fleet(Path(scratch, "bayplan"), plane.kubeconfig, redis.url) as fleet,
    ):
        asyncio.run(_run(plane, fleet, redis.url, options.pods))


if __name__ == "__main__":
    main()
