"""The way to the model of the API server, on which requests and replies are delayed or lost."""

import asyncio
from bisect import bisect_right
from contextlib import nullcontext
from urllib.parse import parse_qsl

import msgspec

from bayplan.kube.client import KubeClient, NotSentError, Reply, UnreachableError
from tests.simulation.api_model import encode, failure
from tests.simulation.kernel import resolve

_EXPIRED = encode({"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}) + b"\n"


class ApiClient:
    call = KubeClient.call

    def __init__(self, kernel, network, server, process, on_send):
        self._kernel = kernel
        self._network = network
        self._server = server
        self._process = process
        self._on_send = on_send

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    async def send(self, method, path, body=None, content_type=None):
        self._connect()
        body, future = msgspec.json.decode(encode(body)), self._process.create_future()
        after, mishap = self._kernel.after, self._network.mishap(path.partition("?")[0])
        delay = self._network.latency() + ("limit=" in path and self._network.page_delay())
        self._on_send(path, body, mishap)
        if mishap == "throttling":
            answer = Reply(429, b"Too many requests", 1)
        elif mishap == "refusals":
            answer = failure(403, "denied by an admission policy")
        elif mishap in ("lost requests", "lost replies"):
            answer = UnreachableError("connection reset")
        elif mishap == "late writes" and method != "GET":
            answer = failure(504, "request did not complete within the allotted timeout")
        else:
            after(delay, self._arrive, future, method, path, body)
            return await future
        self._kernel.note(self._process.name, f"{method} {path}: {mishap}")
        if mishap in ("lost replies", "late writes"):
            lands = self._network.lateness() if mishap == "late writes" else delay
            after(lands, self._arrive, None, method, path, body)
        after(delay, resolve, future, answer)
        return await future

    def stream(self, path, silence):
        self._connect()
        path, _, query = path.partition("?")
        version = int(dict(parse_qsl(query))["resourceVersion"])
        return nullcontext(_Watch(self._network, self._server, path.rpartition("/")[2], version))

    def _connect(self):
        if self._process.is_dead or self._kernel.now < self._server.down_until:
            raise NotSentError("connection refused")

    def _arrive(self, future, method, path, body):
        reply = self._server.handle(method, path, body)
        if method != "GET" and not path.endswith("/events"):
            self._kernel.note(
                self._process.name, f"{method} {path}: {reply.status}{'' if future else ', unheard'}"
            )
        if future:
            self._kernel.after(self._network.latency(), resolve, future, reply)


class _Watch:
    def __init__(self, network, server, resource, version):
        self._network = network
        self._server = server
        self._resource = resource
        self._version = version

    def __aiter__(self):
        return self

    async def __anext__(self):
        server, loop = self._server, asyncio.get_running_loop()
        history = server.history[self._resource]
        start = bisect_right(history, self._version, key=lambda event: event[0])
        if start == len(history) and self._version >= server.compacted:
            server.waiting_watches[self._resource].append(changed := loop.create_future())
            await changed
        await asyncio.sleep(
            self._network.latency() + max(server.stalled_until[self._resource] - loop.time(), 0)
        )
        if loop.time() < server.down_until:
            raise UnreachableError("connection reset")
        if self._version < server.compacted:
            return _EXPIRED
        self._version = history[-1][0]
        return b"".join(line for _, line in history[start:])
