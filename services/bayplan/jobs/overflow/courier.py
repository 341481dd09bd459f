"""Runs errands against the two API servers."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Generator
from contextlib import suppress
from urllib.parse import quote

from bayplan.jobs.overflow.mirror import Mirror
from bayplan.kube.client import JSON, MERGE_PATCH, KubeClient, Reply, UnreachableError
from bayplan.kube.paths import named, namespaced
from bayplan.kube.writes import Event, post_event
from bayplan.model.errors import BayplanError
from bayplan.overflow.errands import Answer, OvertakenError, Request
from bayplan.overflow.job import MANAGER, Job
from bayplan.runtime import metrics

log = logging.getLogger(__name__)


_AT_ONCE = 16
_REQUEST_SECONDS = 15
_METHODS = {"get": "GET", "create": "POST", "edit": "PATCH", "set": "PATCH", "delete": "DELETE"}


async def promptly[T](request: Awaitable[T]) -> T:
    """The client would wait a minute. Any write here may safely land late."""
    try:
        return await asyncio.wait_for(request, _REQUEST_SECONDS)
    except TimeoutError:
        raise UnreachableError(f"the API server did not answer within {_REQUEST_SECONDS} s") from None


class Courier:
    def __init__(self, home: KubeClient, there: KubeClient, originals: Mirror, identity: str) -> None:
        self._home, self._there, self._originals, self._identity = home, there, originals, identity
        self._slots = asyncio.Semaphore(_AT_ONCE)

    async def run(self, key: str, errand: Generator[Request, Answer, object]) -> bool:
        """Return whether it came to its end. Whatever goes wrong with one Job stays with that Job."""
        try:
            async with self._slots:
                with suppress(StopIteration):
                    request = next(errand)
                    while True:
                        request = errand.send(await self._answer(request))
        except OvertakenError:
            return False
        except Exception as error:
            trace = None if isinstance(error, BayplanError) else error
            log.warning("cannot move a Job on", extra={"job": key, "cause": str(error)}, exc_info=trace)
            return False
        return True

    async def _answer(self, request: Request) -> Answer:
        reply = await promptly(self._send(request))
        if reply.ok and request.action == "set status":
            self._originals.note(Job(reply.json()))
        return Answer(reply.status, reply.json() if reply.body.startswith(b"{") else {})

    async def _send(self, request: Request) -> Reply:
        action, namespace, name, body = request
        if action == "announce":
            metrics.OVERFLOW_EVENTS.labels(body["reason"]).inc()
            job = {
                "apiVersion": "batch/v1",
                "kind": "Job",
                "namespace": namespace,
                "name": name,
                "uid": body["uid"],
            }
            kind = "Normal" if body["reason"] == "HandedOver" else "Warning"
            event = Event(job, MANAGER, kind, body["reason"], "Placing", body["note"], time.time())
            return await post_event(self._home, event, self._identity)
        if action == "look at pods":
            selector = quote(f"batch.kubernetes.io/controller-uid={name}", safe="")
            return await self._there.send(
                "GET", namespaced("/api/v1", namespace, "pods") + f"?labelSelector={selector}"
            )
        verb, _, target = action.partition(" ")
        method, path = _METHODS[verb], namespaced("/apis/batch/v1", namespace, "jobs")
        if verb == "create":  # An older peer would otherwise drop the fields that it does not know.
            path += "?fieldValidation=Strict"
        else:
            path = named(path, name) + "/status" * (target == "status")
        client = self._there if target == "copy" else self._home
        return await client.send(method, path, body or None, MERGE_PATCH if method == "PATCH" else JSON)
