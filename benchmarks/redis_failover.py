"""How long scheduling pauses when the master of k8s/components/redis-ha is killed or frozen."""

import argparse
import os
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, redirect_stdout
from itertools import count
from pathlib import Path

from bayplan.sandbox.control_plane import ControlPlane
from bayplan.store.connection import connect_blocking
from tests.deploy.machine import Machine
from tests.deploy.replicated import PODS, ReplicatedNamespace
from tests.support.api import Api
from tests.support.manifests import nodes, pod
from tests.support.waiting import eventually

_SETTLE_SECONDS = 20  # Sentinel begins no failover within twice its `failover-timeout` of the last.


def measure(directory: Path, rounds: int) -> Iterator[str]:
    with ExitStack() as cleanup:
        plane = cleanup.enter_context(ControlPlane(directory / "plane", ()))
        api = cleanup.enter_context(closing(Api(plane.kubeconfig)))
        cleanup.enter_context(redirect_stdout(sys.stderr))  # The machine ends by printing every log.
        machine = cleanup.enter_context(closing(Machine(directory)))
        namespace, numbers = ReplicatedNamespace(plane, api, machine, directory), count()

        def start(name: str) -> list[int]:
            containers = namespace.containers(name).items()
            return [
                machine.start(f"{name}-{role}", each.command, each.environment).pid
                for role, each in containers
            ]

        def place_a_pod() -> None:
            api.create(pod(name := f"p{next(numbers):04}"))
            api.node_of(name)

        def is_whole() -> bool:
            replicas = [
                each for name, each in client.info("replication").items() if name in ("slave0", "slave1")
            ]
            return [each["state"] for each in replicas] == ["online"] * 2

        api.create(*nodes(100))
        pids = {name: start(name) for name in (*PODS, "ingester-0", "scheduler-0", "binder-0", "jobs-0")}
        place_a_pod()
        url = namespace.containers("dashboard-0")["main"].environment["BAYPLAN_REDIS_URL"]
        client = cleanup.enter_context(connect_blocking(url))
        for fault in (signal.SIGKILL, signal.SIGSTOP) * rounds:
            eventually(is_whole)
            time.sleep(_SETTLE_SECONDS)
            master = next(name for name in PODS if client.info()["process_id"] in pids[name])
            began = time.monotonic()
            for pid in pids[master]:
                os.kill(pid, fault)
            place_a_pod()
            yield f"{fault.name} of {master}: the next pod was bound after {time.monotonic() - began:.1f} s"
            for role in ("server", "sentinel"):
                machine.kill(f"{master}-{role}")
            pids[master] = start(master)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory(prefix="bayplan-") as scratch:
        print(*measure(Path(scratch), parser.parse_args().rounds), sep="\n")
