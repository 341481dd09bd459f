"""Connections to Redis. They never retry, since a resent write could run twice."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio import Redis
from redis.exceptions import RedisError

from bayplan.model.errors import BayplanError

OPTIONS: dict[str, Any] = {"protocol": 2, "socket_connect_timeout": 3, "socket_timeout": 10}


def address(url: str) -> str:
    """The part of a URL that is safe to print."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] or parts.path


@asynccontextmanager
async def connect(url: str, password: str | None = None) -> AsyncIterator[Redis]:
    try:
        parts = urlsplit(url)
        if "@" in parts.path + parts.query + parts.fragment and parts.scheme != "unix":
            raise ValueError
        client = Redis.from_url(url, password=password, **OPTIONS)
    except ValueError:
        # The library's message could quote part of the password.
        form = "redis://[:PASSWORD@]HOST:PORT, with special characters in the password percent-encoded"
        raise BayplanError(f"the Redis URL is malformed; write {form}") from None
    try:
        yield client
    finally:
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
