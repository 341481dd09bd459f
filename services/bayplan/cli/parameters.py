"""The options that several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from bayplan.model.errors import BayplanError

Kubeconfig = Annotated[
    str | None,
    typer.Option(
        envvar="BAYPLAN_KUBECONFIG", metavar="FILE", help="Default: KUBECONFIG, in-cluster, ~/.kube/config."
    ),
]
Context = Annotated[str | None, typer.Option(envvar="BAYPLAN_CONTEXT", help="A context of the kubeconfig.")]
RedisUrl = Annotated[
    str | None,
    typer.Option(
        envvar="BAYPLAN_REDIS_URL", metavar="URL", help="redis[s]://, redis[s]+sentinel:// or unix://."
    ),
]
RedisWait = Annotated[
    float,
    typer.Option(
        envvar="BAYPLAN_REDIS_WAIT", metavar="SECONDS", min=0, help="Wait this long for Redis to come up."
    ),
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


def listen_address(listen: str | None) -> tuple[str, int] | None:
    if not listen:
        return None
    host, colon, port = listen.rpartition(":")
    if not (colon and port.isdecimal() and int(port) < 2**16):
        raise BayplanError(f"--listen takes HOST:PORT, not {listen!r}")
    return host.strip("[]") or "0.0.0.0", int(port)
