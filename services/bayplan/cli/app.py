"""Commands and their options. Each imports its code only when it runs, which keeps start-up short."""

import os
import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bayplan.cli.local_redis import default_redis_url
from bayplan.model.errors import BayplanError
from bayplan.runtime.options import Options

app = typer.Typer(
    help="A Kubernetes scheduler for clusters that run services and batch jobs side by side.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They can print variables, and so credentials.
    rich_markup_mode=None,
)

Kubeconfig = Annotated[
    str | None,
    typer.Option(
        envvar="BAYPLAN_KUBECONFIG", metavar="FILE", help="Default: KUBECONFIG, in-cluster, ~/.kube/config."
    ),
]
Context = Annotated[str | None, typer.Option(envvar="BAYPLAN_CONTEXT", help="A context of the kubeconfig.")]
RedisUrl = Annotated[
    str | None,
    typer.Option(envvar="BAYPLAN_REDIS_URL", metavar="URL", help="redis://, rediss:// or unix://."),
]
ConfigPath = Annotated[
    Path | None, typer.Option(envvar="BAYPLAN_CONFIG", metavar="FILE", help="YAML, reloaded when it changes.")
]
Listen = Annotated[
    str | None,
    typer.Option(envvar="BAYPLAN_LISTEN", metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics."),
]
Workers = Annotated[int, typer.Option(envvar="BAYPLAN_WORKERS", min=1, max=64, help="Scheduler workers.")]


class Output(StrEnum):
    TABLE = "table"
    JSON = "json"


OutputFormat = Annotated[Output, typer.Option("--output", "-o")]
# Commands that read only Redis accept the others' options, so that one set serves for all.
Unused = Annotated[str | None, typer.Option(hidden=True)]


def _address(listen: str | None) -> tuple[str, int] | None:
    if not listen:
        return None
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise BayplanError(f"--listen takes HOST:PORT, not {listen!r}")
    return host.strip("[]") or "0.0.0.0", int(port)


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
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    redis_url: RedisUrl = None,
    config: ConfigPath = None,
    listen: Listen = None,
) -> None:
    """Run all services on this machine, with a Redis of their own unless one is given."""
    from bayplan.cli.supervisor import run_all

    run_all(Options(redis_url or "", kubeconfig, context, config, _address(listen)), workers)


def _service_command(name: str) -> Callable[..., None]:
    def command(
        kubeconfig: Kubeconfig = None,
        context: Context = None,
        redis_url: RedisUrl = None,
        config: ConfigPath = None,
        listen: Listen = None,
    ) -> None:
        from bayplan.cli.launch import run_one

        run_one(
            name, Options(redis_url or default_redis_url(), kubeconfig, context, config, _address(listen))
        )

    return command


for _name, _help in {
    "ingester": "Copy cluster state into Redis. One is active; others stand by.",
    "scheduler": "Plan placements. Run as many as you like.",
    "binder": "Commit plans and bind pods. One is active; others stand by.",
    "jobs": "Run slow work, such as the drift audit.",
}.items():
    app.command(_name, help=_help)(_service_command(_name))


@app.command()
def status(
    redis_url: RedisUrl = None,
    output: OutputFormat = Output.TABLE,
    kubeconfig: Unused = None,
    context: Unused = None,
    config: Unused = None,
) -> None:
    """Show leaders, workers, capacity and waiting pods. Exits with 1 unless Bayplan is scheduling."""
    from bayplan.cli.status import show_status

    if not show_status(redis_url or default_redis_url(), as_json=output is Output.JSON):
        raise typer.Exit(1)


@app.command()
def pools(
    redis_url: RedisUrl = None,
    output: OutputFormat = Output.TABLE,
    kubeconfig: Unused = None,
    context: Unused = None,
    config: Unused = None,
) -> None:
    """Show each pool's capacity, what is allocated, held and free, and the demand that waits."""
    from bayplan.cli.pools import show_pools

    show_pools(redis_url or default_redis_url(), as_json=output is Output.JSON)


@app.command()
def queues(
    redis_url: RedisUrl = None,
    output: OutputFormat = Output.TABLE,
    kubeconfig: Unused = None,
    context: Unused = None,
    config: Unused = None,
) -> None:
    """Show the tree of queues, with each one's guarantee, limit, use, borrowing, share and backlog."""
    from bayplan.cli.queues import show_queues

    show_queues(redis_url or default_redis_url(), as_json=output is Output.JSON)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start threads that Bayplan never uses.
    try:
        app(prog_name="bayplan")
    except BayplanError as error:
        sys.exit(f"bayplan: {error}")
