"""Commands and their options. Each imports its code only when it runs, which keeps start-up short."""

import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from bayplan.cli import inspecting
from bayplan.cli.local_redis import default_redis_url
from bayplan.cli.parameters import (
    ConfigPath,
    Context,
    Kubeconfig,
    Listen,
    RedisUrl,
    RedisWait,
    Unused,
    Workers,
    listen_address,
)
from bayplan.cli.source import Source
from bayplan.model.errors import BayplanError
from bayplan.runtime.options import Options

app = typer.Typer(
    help="A Kubernetes scheduler for clusters that run services and batch jobs side by side.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print variables, and so credentials.
    rich_markup_mode=None,
)

app.add_typer(inspecting.app)


@app.command()
def demo() -> None:
    """Start a throwaway cluster, schedule a sample workload on it and show the result."""
    from bayplan.cli.demo import run_demo

    run_demo()


@app.command()
def sandbox(
    nodes: Annotated[int, typer.Option(min=0, max=100_000, help="Simulated nodes.")] = 12,
    workers: Workers = 2,
    config: ConfigPath = None,
    directory: Annotated[Path | None, typer.Option(help="Where the kubeconfig and the logs go.")] = None,
    services: Annotated[bool, typer.Option(help="Run Bayplan too, or only the cluster.")] = True,
    host: Annotated[str | None, typer.Option(help="Open the API server to other hosts by this name.")] = None,
    port: Annotated[int, typer.Option(help="The API server's port. Default: any free one.")] = 0,
) -> None:
    """Keep a throwaway cluster running, with a kubeconfig for kubectl."""
    from bayplan.cli.sandbox import SandboxOptions, run_sandbox

    run_sandbox(directory, SandboxOptions(nodes, workers if services else 0, config, host, port))


@app.command()
def crds(
    pod_group: Annotated[
        bool,
        typer.Option(
            "--pod-group", help="Add the PodGroup of scheduling.x-k8s.io, for a cluster that lacks it."
        ),
    ] = False,
) -> None:
    """Print Bayplan's CustomResourceDefinitions, for kubectl apply."""
    from bayplan.cli.crds import print_crds

    print_crds(pod_group)


@app.command()
def run(
    workers: Workers = 2,
    shadow: Annotated[
        bool,
        typer.Option("--shadow", envvar="BAYPLAN_SHADOW", help="Write nothing; compare with its scheduler."),
    ] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    redis_url: RedisUrl = None,
    redis_wait: RedisWait = 0,
    config: ConfigPath = None,
    listen: Listen = None,
) -> None:
    """Run all services on this machine, with a Redis of their own unless one is given."""
    gc.disable()  # Until a service starts. Imports make many objects and no garbage.
    from bayplan.cli.supervisor import run_all

    run_all(
        Options(redis_url or "", kubeconfig, context, config, listen_address(listen), redis_wait),
        workers,
        is_shadow=shadow,
    )


@app.command()
def dashboard(
    # Not BAYPLAN_LISTEN: opening the metrics to the network must not open the page too.
    listen: Annotated[
        str, typer.Option(envvar="BAYPLAN_DASHBOARD_LISTEN", metavar="HOST:PORT", help="It has no login.")
    ] = "",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(envvar="BAYPLAN_ALLOW_HOST", metavar="NAME", help="A name by which browsers reach it."),
    ] = None,
    redis_url: RedisUrl = None,
    redis_wait: RedisWait = 0,
    file: inspecting.From = None,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> None:
    """Serve a live, read-only page of the cluster, by default on 127.0.0.1:8470."""
    from bayplan.cli.dashboard import run_dashboard
    from bayplan.dashboard.service import Site

    host, port = listen_address(listen) or ("127.0.0.1", 8470)
    run_dashboard(Source(redis_url, file, config), Site(host, port, allow_host or ()), redis_wait)


def _service_command(name: str) -> Callable[..., None]:
    def command(
        kubeconfig: Kubeconfig = None,
        context: Context = None,
        redis_url: RedisUrl = None,
        redis_wait: RedisWait = 0,
        config: ConfigPath = None,
        listen: Listen = None,
    ) -> None:
        gc.disable()  # Until the service starts.
        from bayplan.cli.launch import run_one

        url = redis_url or default_redis_url()
        run_one(name, Options(url, kubeconfig, context, config, listen_address(listen), redis_wait))

    return command


for _name, _help in {
    "ingester": "Copy cluster state into Redis. One is active; others stand by.",
    "scheduler": "Plan placements. Run as many as you like.",
    "binder": "Commit plans and bind pods. One is active; others stand by.",
    "jobs": "Run slow work, such as the drift audit.",
}.items():
    app.command(_name, help=_help)(_service_command(_name))


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that Bayplan never uses.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="bayplan")
    except BayplanError as error:
        sys.exit(f"bayplan: {error}")
