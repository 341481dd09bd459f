"""Clients of Redis. They never retry, since a resent write could run twice."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from functools import cache
from typing import Any

import redis
from redis.asyncio import ConnectionPool, Redis, UnixDomainSocketConnection
from redis.exceptions import RedisError

from bayplan.model.errors import BayplanError
from bayplan.store.links import BlockingLink, BlockingTlsLink, Link, TlsLink
from bayplan.store.sentinels import Sentinels
from bayplan.store.urls import Target, parse_url

REPLY_SECONDS = 10
# The driver's name would be sent by a command that Redis 7.0 lacks, and so no ACL for it can allow.
_OPTIONS = {"protocol": 2, "driver_info": None, "socket_connect_timeout": 3, "socket_timeout": REPLY_SECONDS}

_sentinels = cache(Sentinels)  # Jobs connect anew for each run.


def address(url: str) -> str:
    """The part of a URL that is safe to print."""
    return parse_url(url).place


def _pool_options(target: Target, unix: type, plain: type, tls: type) -> dict[str, Any]:
    options = _OPTIONS | asdict(target.login) | {"db": target.db}
    if not target.hosts:
        return options | {"connection_class": unix, "path": target.place}
    options |= {"connection_class": tls if target.tls else plain, **dict(target.tls)}
    host, port = target.hosts[0]
    return options | {
        "host": host,
        "port": port,
        "sentinels": _sentinels(target) if target.master_name else None,
    }


def connect_blocking(url: str) -> redis.Redis:
    options = _pool_options(parse_url(url), redis.UnixDomainSocketConnection, BlockingLink, BlockingTlsLink)
    return redis.Redis.from_pool(redis.ConnectionPool(**options))


@asynccontextmanager
async def connect(url: str, password: str | None = None) -> AsyncIterator[Redis]:
    options = _pool_options(parse_url(url, password), UnixDomainSocketConnection, Link, TlsLink)
    client = Redis.from_pool(ConnectionPool(**options))
    try:
        yield client
    finally:
        with suppress(RedisError):  # Closing TLS times out if the server is silent.
            await client.aclose()


@asynccontextmanager
async def connect_or_explain(url: str) -> AsyncIterator[Redis]:
    """For short commands, which end at the first failure."""
    async with connect(url) as client:
        try:
            await client.ping()
            yield client
        except RedisError as error:
            raise BayplanError(f"cannot use Redis at {address(url)}: {error}") from error
