"""`bayplan sandbox`: a real control plane, simulated nodes and Bayplan, left running."""

import asyncio
import logging
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from bayplan.cli.local_redis import announced
from bayplan.kube.client import KubeClient
from bayplan.runtime.config_file import ConfigFile
from bayplan.runtime.logs import start_logging
from bayplan.runtime.service import race, run_until_signalled
from bayplan.sandbox.control_plane import DEFAULT_CONTROLLERS, ControlPlane
from bayplan.sandbox.crds import install_crds
from bayplan.sandbox.daemon import Daemon
from bayplan.sandbox.kubelet import run_kubelet
from bayplan.sandbox.nodes import create_nodes
from bayplan.sandbox.programs import find_program
from bayplan.sandbox.redis_server import RedisServer


@dataclass(frozen=True)
class SandboxOptions:
    nodes: int = 12
    workers: int = 2  # With none, only the cluster runs.
    config: Path | None = None
    host: str | None = None
    port: int = 0


@dataclass(frozen=True)
class Sandbox:
    client: KubeClient
    kubeconfig: Path
    redis_url: str


def with_sandbox(
    directory: Path, options: SandboxOptions, use: Callable[[Sandbox], Coroutine[Any, Any, None]]
) -> None:
    """Run `use` in a sandbox, then take everything down."""
    start_logging("sandbox", logging.WARNING)
    ConfigFile(options.config)
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: sys.exit(0))
    with ExitStack() as cleanup:
        plane = ControlPlane(directory, DEFAULT_CONTROLLERS, host=options.host, port=options.port)
        cleanup.enter_context(plane)
        asyncio.run(install_crds(plane.kubeconfig))  # Now, so that Bayplan's first list finds them.
        checks, redis_url = [plane.check], ""
        if options.workers:
            redis_url = cleanup.enter_context(RedisServer(directory)).url
            bayplan = _start_bayplan(directory, options, plane.kubeconfig, redis_url)
            cleanup.callback(bayplan.stop)
            checks.append(bayplan.check)

        async def watch_programs() -> None:
            while True:
                await asyncio.sleep(0.5)
                for check in checks:
                    check()

        async def main() -> None:
            async with KubeClient(str(plane.kubeconfig), None) as client:
                await create_nodes(client, options.nodes)
                sandbox = Sandbox(client, plane.kubeconfig, redis_url)
                await race(use(sandbox), run_kubelet(client), watch_programs())

        run_until_signalled(main())


def _start_bayplan(directory: Path, options: SandboxOptions, kubeconfig: Path, redis_url: str) -> Daemon:
    # The user's own settings could aim it at a real cluster.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("BAYPLAN_")}
    environment |= {"BAYPLAN_KUBECONFIG": str(kubeconfig), "BAYPLAN_REDIS_URL": redis_url}
    if options.config:
        environment["BAYPLAN_CONFIG"] = str(options.config)
    command = [sys.executable, "-P", "-m", "bayplan.cli", "run", f"--workers={options.workers}"]
    return Daemon(command, directory / "bayplan.log", env=environment)


def path_line() -> str:
    """Only for a kubectl that was fetched: a system directory would go ahead of a virtual environment."""
    if shutil.which("kubectl"):
        return ""
    return f"  export PATH={shlex.quote(str(find_program('kubectl').parent))}:$PATH\n"


def run_sandbox(directory: Path | None, options: SandboxOptions) -> None:
    home = directory or user_state_path("bayplan") / "sandbox"
    tools = path_line()
    page = "`bayplan dashboard` shows it in a browser.\n"

    async def stay(sandbox: Sandbox) -> None:
        with ExitStack() as cleanup:
            if sandbox.redis_url:
                cleanup.enter_context(announced(sandbox.redis_url))
            print(
                f"The sandbox is running with {options.nodes} nodes. In another terminal:\n\n"
                f"  export KUBECONFIG={shlex.quote(str(sandbox.kubeconfig))}\n{tools}"
                "  kubectl apply -f examples/deployment.yaml\n"
                "  kubectl get pods -o wide --watch\n\n"
                f"{page if sandbox.redis_url else ''}"
                f"Logs are in {home}. Ctrl-C stops it and discards the cluster.",
                flush=True,
            )
            await asyncio.Event().wait()

    with_sandbox(home, options, stay)
