"""A proxy on loopback between Bayplan and the API server, which misbehaves on request."""

import asyncio
import random
import ssl
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Literal

import aiohttp
from aiohttp import web
from yarl import URL

from bayplan.sandbox.credentials import LOOPBACK

type Trouble = Literal["429", "500", "504 after", "silence after"]
_SILENCE_SECONDS = 5


class Proxy:
    """It passes each caller's own token on, so the API server still decides who is let in."""

    url: str

    def __init__(self, server: str, session: aiohttp.ClientSession, dice: random.Random) -> None:
        self.trouble: Trouble | None = None
        self.share = 1.0  # Of the requests that the trouble meets.
        self.seen = Counter[str]()
        self._server, self._session, self._dice = server, session, dice
        self._pod_watches: dict[int, web.BaseRequest] = {}
        self._pod_watches_allowed = asyncio.Event()
        self._pod_watches_allowed.set()

    @asynccontextmanager
    async def pod_watches_cut(self) -> AsyncIterator[None]:
        self._pod_watches_allowed.clear()
        for request in self._pod_watches.values():
            _hang_up(request)
        try:
            yield
        finally:
            self._pod_watches_allowed.set()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        trouble = self.trouble if self._dice.random() < self.share else None
        is_binding = request.path.endswith("/binding")
        if trouble in ("429", "500"):
            self.seen["refused bindings"] += is_binding
            headers = {"Retry-After": "1"} if trouble == "429" else {}
            return web.json_response({"message": "injected"}, status=int(trouble), headers=headers)
        try:
            if "watch" in request.query:
                return await self._watch(request)
            async with await self._forward(request) as reply:
                body = await reply.read()
        except aiohttp.ClientError, ConnectionError:
            self.seen["outages"] += 1
            return _hang_up(request)
        if trouble and request.method != "GET":
            self.seen["unanswered bindings"] += is_binding and reply.ok
            if trouble == "504 after":
                return web.json_response({"message": "injected"}, status=504)
            await asyncio.sleep(_SILENCE_SECONDS)
            return _hang_up(request)
        return web.Response(status=reply.status, body=body)

    async def _forward(self, request: web.BaseRequest) -> aiohttp.ClientResponse:
        headers = {k: request.headers[k] for k in ("Authorization", "Content-Type") if k in request.headers}
        url = URL(self._server + request.raw_path, encoded=True)
        reply = await self._session.request(request.method, url, headers=headers, data=await request.read())
        self.seen["refused tokens"] += reply.status == 401
        return reply

    async def _watch(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.path == "/api/v1/pods":
            await self._pod_watches_allowed.wait()
            self._pod_watches[id(request)] = request
        try:
            async with await self._forward(request) as reply:
                response = web.StreamResponse(status=reply.status)
                await response.prepare(request)
                async for chunk in reply.content.iter_any():
                    self.seen["expired pod watches"] += (
                        id(request) in self._pod_watches and b'"code":410' in chunk
                    )
                    await response.write(chunk)
                return response
        finally:
            self._pod_watches.pop(id(request), None)


def _hang_up(request: web.BaseRequest) -> web.Response:
    if request.transport:
        request.transport.abort()
    return web.Response()


@asynccontextmanager
async def serve_proxy(server: str, tls: ssl.SSLContext, dice: random.Random) -> AsyncIterator[Proxy]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=tls),
        timeout=aiohttp.ClientTimeout(),
        headers={"Accept-Encoding": "identity"},
    ) as session:
        proxy = Proxy(server, session, dice)
        runner = web.ServerRunner(web.Server(proxy.handle, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, LOOPBACK, 0).start()
        proxy.url = f"http://{LOOPBACK}:{runner.addresses[0][1]}"
        try:
            yield proxy
        finally:
            await runner.cleanup()
