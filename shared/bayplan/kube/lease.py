"""Leadership by a Kubernetes Lease, which also keeps out an installation that has a Redis of its own.

No clocks are compared. A rival waits until the Lease has not changed for its whole duration, and the
holder stops acting a little sooner, counting from before it sent its last renewal.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from bayplan.kube.client import ApiError, KubeClient, UnreachableError
from bayplan.kube.writes import micro_time
from bayplan.model.errors import BayplanError

log = logging.getLogger(__name__)

_TRUSTED_SHARE = 0.8
_RENEWALS_PER_DURATION = 6
_POLL_SECONDS = 0.25


class Term(NamedTuple):
    number: int  # The Lease's transition count. 0 means that nobody led before.
    after_release: bool  # The last holder stopped cleanly, with no write in doubt.


class Lease:
    def __init__(self, client: KubeClient, namespace: str, name: str, seconds: int, identity: str) -> None:
        self._client = client
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
        self._name = name
        self._seconds = seconds
        self._identity = identity
        self._held: dict[str, Any] = {}
        self._trusted_until = 0.0
        self._renewed = asyncio.Event()

    @property
    def trusted(self) -> bool:
        return time.monotonic() < self._trusted_until

    async def until_trusted(self) -> None:
        """Wait here before each write. It returns at once unless renewals are failing."""
        while not self.trusted:
            self._renewed.clear()
            await self._renewed.wait()

    async def acquire(self, standing_by: Callable[[str], None]) -> Term:
        seen, seen_at = None, 0.0
        while True:
            lease = await self._read()
            spec = lease.get("spec", {})
            holder = spec.get("holderIdentity", "")
            if spec != seen:
                seen, seen_at = spec, time.monotonic()
            expired = time.monotonic() - seen_at >= spec.get("leaseDurationSeconds", 0)
            if not holder or holder == self._identity or expired:
                number = spec.get("leaseTransitions", 0) + 1 if "spec" in lease else 0
                claim = {"acquireTime": micro_time(datetime.now(UTC)), "leaseTransitions": number}
                if await self._write({**lease, "spec": claim}, self._identity):
                    return Term(number, after_release="spec" in lease and not holder)
            else:
                standing_by(holder)
            await asyncio.sleep(_POLL_SECONDS)

    async def keep(self) -> None:
        """Renew the Lease, through outages too. Return once it has passed to another holder."""
        tried_at = time.monotonic()
        while True:
            # From the start of the last attempt: after a slow one there is no time to lose.
            await asyncio.sleep(max(tried_at + self._seconds / _RENEWALS_PER_DURATION - time.monotonic(), 0))
            tried_at = time.monotonic()
            try:
                if not await self._update(self._identity):
                    self._trusted_until = 0.0
                    return
            except BayplanError as error:
                log.warning("cannot renew the Lease", extra={"error": str(error)})

    async def release(self) -> None:
        await self._update("")
        self._trusted_until = 0.0

    async def _update(self, holder: str) -> bool:
        while not await self._write(self._held, holder):
            # The reply to a renewal may have been lost, or someone labelled the object.
            self._held = await self._read()
            if self._held.get("spec", {}).get("holderIdentity") != self._identity:
                return False
        return True

    async def _read(self) -> dict[str, Any]:
        try:
            lease: dict[str, Any] = await self._call("GET")
        except ApiError as error:
            if error.status != 404:
                raise
            return {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self._name}}
        return lease

    async def _write(self, lease: dict[str, Any], holder: str) -> bool:
        """Return False if someone else wrote first. PUT also creates, and RBAC can pin its name."""
        sent_at = time.monotonic()
        spec = lease["spec"] | {
            "holderIdentity": holder,
            "leaseDurationSeconds": self._seconds,
            "renewTime": micro_time(datetime.now(UTC)),
        }
        try:
            self._held = await self._call("PUT", {**lease, "spec": spec})
        except ApiError as error:
            lost_creation = error.status == 422 and "resourceVersion" not in lease["metadata"]
            if error.status == 409 or lost_creation:
                return False
            raise
        self._trusted_until = sent_at + self._seconds * _TRUSTED_SHARE
        self._renewed.set()
        return True

    async def _call(self, method: str, body: object = None) -> Any:
        try:
            async with asyncio.timeout(self._seconds / 2):
                return (await self._client.call(method, self._path, body)).json()
        except TimeoutError:
            raise UnreachableError("the API server did not answer in time about the Lease") from None
