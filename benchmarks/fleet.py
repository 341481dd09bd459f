"""Bayplan's services as separate processes, each with a port for its health and metrics."""

import asyncio
import os
import signal
import socket
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import aiohttp
import psutil
from prometheus_client.parser import text_string_to_metric_families

from bayplan.model.errors import BayplanError
from bayplan.sandbox.credentials import LOOPBACK
from bayplan.sandbox.daemon import Daemon

SERVICES = ("ingester", "binder", "scheduler", "jobs")
ROOTS = tuple(Path(__file__).parents[1] / root for root in ("shared", "services"))


class NeverHappenedError(BayplanError):
    pass


async def until[T](what: str, condition: Callable[[], T | Awaitable[T]], seconds: float = 90) -> T:
    """Return the condition's first truthy result."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result := await result if isinstance(result, Awaitable) else result:
            return result
        if time.monotonic() > deadline:
            raise NeverHappenedError(f"waited {seconds:.0f} s for {what}")
        await asyncio.sleep(0.1)


def reserve_port() -> socket.socket:
    """Bound but not listening, the port is ours and still open to a server."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((LOOPBACK, 0))
    return holder


class Member(Daemon):
    def __init__(self, service: str, log: Path, environment: dict[str, str]) -> None:
        self.service, self.log, self._port = service, log, reserve_port()
        self._address = f"{LOOPBACK}:{self._port.getsockname()[1]}"
        command = [sys.executable, "-m", "bayplan.cli", service, "--listen", self._address]
        super().__init__(command, log, cwd=log.parent, env=environment)

    def is_named(self, identity: str) -> bool:
        return identity.split("-")[-2:-1] == [str(self.pid)]

    def signal(self, number: signal.Signals) -> None:
        """Its children get it too, as in a container."""
        for process in self._family():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def kill(self) -> None:
        super().kill()
        self._port.close()

    def resident_bytes(self) -> int:
        return sum(process.memory_info().rss for process in self._family())

    async def is_ready(self) -> bool:
        self.check()
        return await self._get("/readyz") == "ok\n"

    async def metric(self, name: str) -> float:
        families = text_string_to_metric_families(await self._get("/metrics"))
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def _family(self) -> list[psutil.Process]:
        return [root := psutil.Process(self.pid), *root.children(recursive=True)]

    async def _get(self, path: str) -> str:
        try:
            async with aiohttp.request("GET", f"http://{self._address}{path}") as reply:
                return await reply.text()
        except aiohttp.ClientError:
            return ""


class Fleet:
    """One installation, with default settings. New members run the code under `roots`."""

    def __init__(self, directory: Path, kubeconfig: Path, redis_url: str) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.members: list[Member] = []
        self.roots: tuple[Path, ...] = ROOTS
        self._directory = directory
        self._started = 0
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith(("BAYPLAN_", "KUBE"))}
        self._environment |= {"BAYPLAN_KUBECONFIG": str(kubeconfig), "BAYPLAN_REDIS_URL": redis_url}
        self._environment["TMPDIR"] = str(directory)  # A killed process leaves its files behind.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for member in list(self.members):
            self.kill(member)

    def of(self, service: str) -> list[Member]:
        return [member for member in self.members if member.service == service]

    def named(self, identity: str) -> Member | None:
        return next((member for member in self.members if member.is_named(identity)), None)

    def start(self, service: str) -> Member:
        self._started += 1
        environment = self._environment | {"PYTHONPATH": os.pathsep.join(map(str, self.roots))}
        self.members.append(Member(service, self._directory / f"{self._started}-{service}.log", environment))
        return self.members[-1]

    async def fill(self, **replicas: int) -> None:
        """Start what is missing, and return once all are ready."""
        for service, count in replicas.items():
            for _ in range(count - len(self.of(service))):
                self.start(service)
        for member in self.members:
            await until(f"{member.name} to be ready", member.is_ready, 600)

    def kill(self, member: Member) -> None:
        member.kill()
        self.members.remove(member)

    async def stop(self, member: Member) -> None:
        os.kill(member.pid, signal.SIGTERM)
        await until(f"{member.name} to stop", lambda: not member.alive)
        self.kill(member)

    def tracebacks(self) -> list[str]:
        return [log.name for log in self._directory.glob("*.log") if "Traceback" in log.read_text()]
