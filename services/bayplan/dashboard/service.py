"""The dashboard: serves the page, on the log or on a file."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from functools import partial
from ipaddress import ip_address
from socket import AF_INET, AF_INET6, create_server
from typing import NamedTuple

from aiohttp import web

from bayplan.cluster.state import Cluster
from bayplan.dashboard.board import Board
from bayplan.dashboard.follower import LOADING, Follower
from bayplan.dashboard.web import application
from bayplan.model.dumps import Dump
from bayplan.model.errors import BayplanError
from bayplan.model.reports import Outcome
from bayplan.runtime.first_contact import check_redis
from bayplan.runtime.health import Health
from bayplan.runtime.service import Service, race
from bayplan.store.connection import connect
from bayplan.store.history import read_history


class Site(NamedTuple):
    host: str
    port: int
    allowed_hosts: Collection[str]


async def serve_log(service: Service, site: Site) -> None:
    await check_redis(service.options)  # A wrong URL ends the command. Later outages do not.
    async with connect(service.options.redis_url) as redis:
        board = Board(partial(read_history, redis), outage=LOADING)
        async with _serving(board, service.health, site):
            await race(service.persist(Follower(service, redis, board).follow))


async def serve_file(cluster: Cluster, dump: Dump, site: Site) -> None:
    async def history(_: list[str]) -> Mapping[str, Outcome]:
        return dump.history

    async with _serving(Board(history, cluster, dump.installation, dump.time), health := Health(), site):
        while True:
            health.beat(ready=True)
            await asyncio.sleep(10)


@asynccontextmanager
async def _serving(board: Board, health: Health, site: Site) -> AsyncIterator[None]:
    try:
        listener = create_server((site.host, site.port), family=AF_INET6 if ":" in site.host else AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise BayplanError(f"cannot listen on {site.host}:{site.port}: {cause}") from None
    host, port = listener.getsockname()[:2]
    app = application(board, health, site.allowed_hosts, on_loopback=ip_address(host).is_loopback)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        shown = "localhost" if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
        print(f"The dashboard is at http://{shown}:{port}/", flush=True)
        yield
    finally:
        await runner.cleanup()
