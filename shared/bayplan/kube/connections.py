"""Kept-alive HTTP/1.1 connections to one server, for requests that have a whole reply.

httptools parses. A general client spends four times the CPU on each request, which would be most of the
binder's. Nothing here redirects, retries or decompresses.
"""

import asyncio
import ssl
import time
from base64 import b64encode
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple, cast

import httptools
from yarl import URL

CONNECT_SECONDS = 5
REPLY_SECONDS = 70  # The API server cuts requests at 60 s.
_MAX_RETRY_SECONDS = 60  # The API server asks for 32 at most, but a proxy could park a sender for good.
_IDLE_SECONDS = 15  # Load balancers drop quiet connections without a word.


class ConnectError(OSError):
    """There was no connection, so nothing was sent."""


class Response(NamedTuple):
    status: int
    body: bytes
    retry_after: float


class Route(NamedTuple):
    server: URL
    tls: ssl.SSLContext
    server_name: str | None = None
    proxy: URL | None = None


def header_lines(headers: Mapping[str, str]) -> bytes:
    if not all(value.isprintable() for value in headers.values()):
        raise ValueError("a header has a control character")
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()


def retry_seconds(header: bytes) -> float:
    return min(float(header), _MAX_RETRY_SECONDS) if header.strip().isdigit() else 0.0


def basic_credentials(url: URL, header: str) -> dict[str, str]:
    pair = f"{url.user}:{url.password or ''}".encode()
    return {header: f"Basic {b64encode(pair).decode()}"} if url.user else {}


class _Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.is_reusable = True
        self.idle_since = 0.0
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[Response] | None = None
        self._parts: list[bytes] = []
        self._retry_after = 0.0
        self._is_tunnelling = False

    async def exchange(self, request: bytes, seconds: float) -> Response:
        loop = asyncio.get_running_loop()
        reply: asyncio.Future[Response] = loop.create_future()
        self._reply = reply
        timer = loop.call_later(seconds, self._fail, TimeoutError("timed out"))
        try:
            self.transport.write(request)
            return await reply
        except BaseException:  # A late reply would be taken for that to the next request.
            self.close()
            raise
        finally:
            timer.cancel()

    async def tunnel(self, proxy: URL, server: URL) -> None:
        target = f"{server.host_subcomponent}:{server.port}"
        headers = header_lines({"Host": target, **basic_credentials(proxy, "Proxy-Authorization")})
        self._is_tunnelling = True
        reply = await self.exchange(
            f"CONNECT {target} HTTP/1.1\r\n".encode() + headers + b"\r\n", REPLY_SECONDS
        )
        if reply.status != 200:
            raise OSError(f"the proxy answered {reply.status}")
        self._is_tunnelling, self._parser = False, httptools.HttpResponseParser(self)

    def close(self) -> None:
        self.is_reusable = False
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, error: Exception | None) -> None:
        self._fail(ConnectionError(f"the connection was lost: {error}" if error else "the server hung up"))

    def eof_received(self) -> None:
        self.is_reusable = False

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError, httptools.HttpParserUpgrade:
            self._fail(ConnectionError("the reply is not HTTP"))
            self.close()

    def on_header(self, name: bytes, value: bytes) -> None:
        if len(name) == 11 and name.lower() == b"retry-after":
            self._retry_after = retry_seconds(value)

    def on_headers_complete(self) -> None:
        if self._is_tunnelling:  # What follows belongs to the server.
            self._deliver()

    def on_body(self, part: bytes) -> None:
        self._parts.append(part)

    def on_message_complete(self) -> None:
        if self._parser.get_status_code() >= 200 and not self._is_tunnelling:
            is_expected = self._reply is not None and not self._reply.done()
            self.is_reusable &= is_expected and self._parser.should_keep_alive()
            self._deliver()

    def _deliver(self) -> None:
        if self._reply and not self._reply.done():
            self._reply.set_result(
                Response(self._parser.get_status_code(), b"".join(self._parts), self._retry_after)
            )
        self._parts, self._retry_after = [], 0.0

    def _fail(self, error: OSError) -> None:
        self.is_reusable = False
        if self._reply and not self._reply.done():
            self._reply.set_exception(error)


class Connections:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._prefix = route.server.raw_path.rstrip("/")
        self._host = route.server.host_port_subcomponent
        self._idle: deque[_Connection] = deque()
        self._is_closed = False

    async def send(self, method: str, path: str, headers: bytes, content_type: str, body: bytes) -> Response:
        """`path` is percent-encoded, and `headers` come from `header_lines`. Raises `OSError`."""
        if not path.isprintable() or " " in path:
            raise ConnectError(f"the path {path[:80]!r} is not percent-encoded")
        head = (
            f"{method} {self._prefix}{path} HTTP/1.1\r\nHost: {self._host}\r\n"
            f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n"
        )
        connection = self._take_idle() or await self._connect()
        response = await connection.exchange(b"".join((head.encode(), headers, b"\r\n", body)), REPLY_SECONDS)
        if connection.is_reusable and not self._is_closed:
            connection.idle_since = time.monotonic()
            self._idle.append(connection)
        else:
            connection.close()
        return response

    def close(self) -> None:
        """Requests under way finish first."""
        self._is_closed = True
        while self._idle:
            self._idle.pop().close()

    def _take_idle(self) -> _Connection | None:
        idle, too_old = self._idle, time.monotonic() - _IDLE_SECONDS
        while idle and idle[0].idle_since < too_old:
            idle.popleft().close()
        while idle:
            if (connection := idle.pop()).is_reusable and not connection.transport.is_closing():
                return connection
            connection.close()
        return None

    async def _connect(self) -> _Connection:
        loop, (server, tls, server_name, proxy) = asyncio.get_running_loop(), self._route
        first, connection = proxy or server, _Connection()
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                proxy_tls = tls if proxy and proxy.scheme == "https" else None  # As for watches, and kubectl.
                await loop.create_connection(
                    lambda: connection, first.raw_host or "", first.port or 0, ssl=proxy_tls
                )
                if proxy:
                    await connection.tunnel(proxy, server)
                if server.scheme == "https":
                    secured = await loop.start_tls(
                        connection.transport, connection, tls, server_hostname=server_name or server.raw_host
                    )
                    connection.transport = cast(asyncio.Transport, secured)
        except BaseException as error:
            if hasattr(connection, "transport"):
                connection.close()
            if isinstance(error, OSError):
                raise ConnectError(str(error) or "timed out") from error
            raise
        return connection
