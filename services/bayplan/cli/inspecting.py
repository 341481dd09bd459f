"""The commands that read the state and end."""

import functools
import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from bayplan.cli.parameters import ConfigPath, Context, Kubeconfig, Output, OutputFormat, RedisUrl, Unused
from bayplan.cli.source import Source
from bayplan.model.errors import BayplanError
from bayplan.runtime.options import Options

app = typer.Typer()

From = Annotated[
    str | None,
    typer.Option(
        "--from", envvar="BAYPLAN_FROM", metavar="FILE", help="A dump or kubectl's output, in place of Redis."
    ),
]
Namespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NAME", help="For names that have none.")
]


def _command[**P](failure: int = 1) -> Callable[[Callable[P, bool | None]], None]:
    """An answer of False exits with 1, and an error with `failure`."""

    def register(answer: Callable[P, bool | None]) -> None:
        @functools.wraps(answer)
        def command(*args: P.args, **kwargs: P.kwargs) -> None:
            try:
                code = 1 if answer(*args, **kwargs) is False else 0
                sys.stdout.flush()
            except BrokenPipeError:
                code = 128 + signal.SIGPIPE  # As other programs end under `| head`. 1 would be a verdict.
            except (BayplanError, OSError) as error:
                from bayplan.cli.output import print_error

                print_error(error)
                code = failure
            os._exit(code)  # Freeing a large cluster object by object takes a good part of a second.

        app.command()(command)

    return register


@_command()
def status(
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> bool:
    """Show leaders, workers, capacity and waiting pods. Exits with 1 unless Bayplan is scheduling."""
    from bayplan.cli.status import show_status

    return show_status(Source(redis_url, file, config), as_json=output is Output.JSON)


@_command()
def nodes(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NODE]...", help="Default: all.")] = None,
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> None:
    """Show each node's worker and pool, and its total and unallocated capacity."""
    from bayplan.cli.nodes import show_nodes

    show_nodes(Source(redis_url, file, config), names or [], as_json=output is Output.JSON)


@_command()
def pools(
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> None:
    """Show each pool's capacity, what is allocated, held and free, and the demand that waits."""
    from bayplan.cli.pools import show_pools

    show_pools(Source(redis_url, file, config), as_json=output is Output.JSON)


@_command()
def queues(
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> None:
    """Show the tree of queues, with each one's guarantee, limit, use, borrowing, share and backlog."""
    from bayplan.cli.queues import show_queues

    show_queues(Source(redis_url, file, config), as_json=output is Output.JSON)


@_command()
def explain(
    subject: Annotated[str, typer.Argument(metavar="NAMESPACE/NAME", help="A pod, a group or a gang's Job.")],
    namespace: Namespace = "default",
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> None:
    """Say why a pod or a gang waits and what would let it run, or what became of it."""
    from bayplan.cli.explain import show_explanation

    show_explanation(Source(redis_url, file, config), subject, namespace, as_json=output is Output.JSON)


@_command(failure=2)
def plan(
    files: Annotated[
        list[str] | None,
        typer.Option("--filename", "-f", metavar="FILE", help="Manifests, a directory, or -."),
    ] = None,
    namespace: Namespace = "default",
    add_nodes: Annotated[
        list[str] | None, typer.Option(metavar="NODE=COUNT", help="More nodes like this.")
    ] = None,
    remove_node: Annotated[
        list[str] | None, typer.Option(metavar="NODE", help="Its pods are planned anew.")
    ] = None,
    copies: Annotated[bool, typer.Option("--copies", help="Count how many more copies fit.")] = False,
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> bool:
    """Show where workloads would go and who would be evicted. Exits with 1 unless they fit."""
    from bayplan.cli.plan import PlanOptions, show_plan

    options = PlanOptions(files or [], namespace, add_nodes or [], remove_node or [], copies)
    return show_plan(Source(redis_url, file, config), options, as_json=output is Output.JSON)


@_command(failure=2)
def defrag(
    subject: Annotated[
        str | None, typer.Argument(metavar="[NAMESPACE/NAME]", help="Default: the first that moves can help.")
    ] = None,
    namespace: Namespace = "default",
    empty_nodes: Annotated[
        int, typer.Option(min=0, metavar="COUNT", help="Empty this many nodes instead.")
    ] = 0,
    apply: Annotated[bool, typer.Option("--apply", help="Create the Movement.")] = False,
    redis_url: RedisUrl = None,
    file: From = None,
    output: OutputFormat = Output.TABLE,
    config: ConfigPath = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> bool:
    """Plan the fewest moves that let a blocked pod or gang start. Exits with 1 if there are none."""
    from bayplan.cli.defrag import DefragOptions, show_defrag

    options = DefragOptions(subject, namespace, empty_nodes, apply, kubeconfig, context)
    return show_defrag(Source(redis_url, file, config), options, as_json=output is Output.JSON)


@_command()
def dump(
    path: Annotated[str, typer.Argument(metavar="[FILE]", help="Default: standard output.")] = "-",
    redis_url: RedisUrl = None,
    file: From = None,
    config: ConfigPath = None,
    kubeconfig: Unused = None,
    context: Unused = None,
) -> None:
    """Write the whole state to a file that --from reads."""
    from bayplan.cli.dump import write_dump

    write_dump(Source(redis_url, file, config), path)


@_command(failure=2)
def audit(
    redis_url: RedisUrl = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    output: OutputFormat = Output.TABLE,
    config: Unused = None,
) -> bool:
    """Compare Redis with the API server. Exits with 1 if they differ."""
    from bayplan.cli.audit import show_audit

    return show_audit(Options(Source(redis_url).url, kubeconfig, context), as_json=output is Output.JSON)
