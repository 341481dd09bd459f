"""The client of the API server. The calls of the `kubernetes` package take twenty times the CPU.

Watches stream through aiohttp. Nothing here retries: callers know what is safe.
"""

import asyncio
import logging
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple
from weakref import WeakSet

import aiohttp
import msgspec
from yarl import URL

from bayplan.kube.connections import (
    CONNECT_SECONDS,
    ConnectError,
    Connections,
    header_lines,
    retry_seconds,
)
from bayplan.kube.credentials import Credentials, load_credentials
from bayplan.model.errors import BayplanError

log = logging.getLogger(__name__)


JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"

# Compression costs the API server more than it saves inside a cluster.
_HEADERS = {"Accept": JSON, "Accept-Encoding": "identity", "User-Agent": "bayplan"}

CREDENTIALS_MAX_AGE = 60.0
_CREDENTIALS_RETRY_SECONDS = 5.0
_CLOSE_SECONDS = 1.0


class UnreachableError(BayplanError):
    """No reply came. A write may or may not have happened."""


class NotSentError(UnreachableError):
    """There was no connection, so nothing happened."""


def decode_reply[T](decode: Callable[[bytes], T], body: bytes) -> T:
    try:
        return decode(body)
    except (ValueError, RecursionError) as error:
        raise UnreachableError(f"a reply is not the API server's; is a proxy in the way? ({error})") from None


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float = 0.0

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def turned_away(self) -> bool:
        """The server did not look at the request, and may take it later. A spent budget also gives 429."""
        return self.status == 401 or (self.status == 429 and b"DisruptionBudget" not in self.body)

    @property
    def transient(self) -> bool:
        return self.turned_away or self.status in (502, 503, 504)

    def json(self) -> Any:
        return decode_reply(msgspec.json.decode, self.body)

    @property
    def message(self) -> str:
        """The server's words on one line. Throttling and proxies answer in plain text."""
        try:
            text = str(self.json()["message"])
        except UnreachableError, KeyError, TypeError:
            text = self.body.decode(errors="replace")
        return " ".join(text.split())[:1000]


class ApiError(BayplanError):
    def __init__(self, request: str, reply: Reply) -> None:
        super().__init__(f"the API server answered {reply.status} to {request}: {reply.message}")
        self.status = reply.status
        self.transient = reply.transient
        self.retry_after = reply.retry_after


class KubeClient:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        self._kubeconfig = kubeconfig
        self._context = context
        self._refresh: asyncio.Task[None] | None = None
        self._stale_at = 0.0
        self._credentials: Credentials
        self._headers: dict[str, str] = {}
        self._connections: Connections
        self._sockets: WeakSet[socket.socket] = WeakSet()

    async def __aenter__(self) -> KubeClient:
        await self._load_credentials(None)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=self._new_socket),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=2**20,
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._refresh:
            self._refresh.cancel()
        self._connections.close()
        await self._session.close()
        await self._close_abandoned_sockets()

    async def send(
        self, method: str, path: str, body: object = None, content_type: str = JSON, accept: str = ""
    ) -> Reply:
        """Send one request. `path` includes its query and is already percent-encoded."""
        self._refresh_if_stale()
        payload = b"" if body is None else msgspec.json.encode(body)
        headers = header_lines(self._headers | {"Accept": accept}) if accept else self._header_lines
        try:
            response = await self._connections.send(method, path, headers, content_type, payload)
        except OSError as error:
            raise self._unreachable(error) from error
        return self._reply(*response)

    async def call(self, method: str, path: str, body: object = None, content_type: str = JSON) -> Reply:
        """Like `send`, but raise `ApiError` unless the request succeeded."""
        reply = await self.send(method, path, body, content_type)
        if not reply.ok:
            raise ApiError(f"{method} {path.partition('?')[0]}", reply)
        return reply

    @asynccontextmanager
    async def stream(self, path: str, silence: float) -> AsyncIterator[AsyncIterator[bytes]]:
        """GET a long reply chunk by chunk, giving up after `silence` seconds without data."""
        self._refresh_if_stale()
        _, tls, server_name, proxy = self._credentials.route
        try:
            async with self._session.get(
                URL(self._credentials.host + path, encoded=True).with_user(None),
                headers=self._headers,
                timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=silence),
                allow_redirects=False,
                ssl=tls,
                server_hostname=server_name,
                proxy=proxy,
            ) as response:
                if response.status != 200:
                    pause = retry_seconds(response.headers.get("Retry-After", "").encode(errors="replace"))
                    reply = self._reply(response.status, await response.read(), pause)
                    raise ApiError(f"GET {path.partition('?')[0]}", reply)
                yield response.content.iter_any()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._unreachable(error) from error

    def _new_socket(self, address: aiohttp.AddrInfoType) -> socket.socket:
        created = socket.socket(*address[:3])
        self._sockets.add(created)
        return created

    async def _close_abandoned_sockets(self) -> None:
        """aiohttp forgets a cancelled request's socket, whose polite TLS close can outlast the loop."""
        for each in self._sockets:
            with suppress(OSError):  # Most are closed already.
                each.shutdown(socket.SHUT_RDWR)  # The loop owns it, and closes it on reading the end.
        deadline = time.monotonic() + _CLOSE_SECONDS
        await asyncio.sleep(0)  # Aborted transports close in the loop's next turn.
        while any(each.fileno() >= 0 for each in self._sockets) and time.monotonic() < deadline:
            await asyncio.sleep(0.001)

    def _refresh_if_stale(self) -> None:
        if time.monotonic() > self._stale_at and not self._refresh:
            self._refresh = asyncio.create_task(self._refresh_credentials())

    def _reply(self, status: int, body: bytes, retry_after: float = 0) -> Reply:
        if status == 401:  # The token may have been rotated.
            self._stale_at = min(self._stale_at, time.monotonic() + 1)
        return Reply(status, body, retry_after)

    def _unreachable(self, error: Exception) -> UnreachableError:
        # Response errors print the request, whose proxy URL may hold a password.
        cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        host = URL(self._credentials.host).with_user(None)
        never_connected = isinstance(
            error, ConnectError | aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError
        )
        kind = NotSentError if never_connected else UnreachableError
        return kind(f"cannot reach the API server at {host}: {cause or 'timed out'}")

    async def _refresh_credentials(self) -> None:
        """Requests go on with the old ones meanwhile: a slow plugin must not hold up the Lease."""
        try:
            await self._load_credentials(self._credentials)
        except BayplanError as error:
            log.warning("keeping the old credentials", extra={"cause": str(error)})
            self._stale_at = time.monotonic() + _CREDENTIALS_RETRY_SECONDS
        finally:
            self._refresh = None

    async def _load_credentials(self, before: Credentials | None) -> None:
        self._credentials = now = await load_credentials(self._kubeconfig, self._context, before)
        self._headers = _HEADERS | now.headers
        self._header_lines = header_lines(self._headers)
        if not before or now.route is not before.route:
            if before:
                self._connections.close()
            self._connections = Connections(now.route)
        self._stale_at = time.monotonic() + CREDENTIALS_MAX_AGE
