"""Requests outside the window of binds: a few at a time, under the Lease, repeated while that could help."""

import asyncio
from collections.abc import Awaitable, Callable

from tenacity import AsyncRetrying, retry_if_exception, stop_after_delay, wait_random_exponential

from bayplan.kube.client import MERGE_PATCH, ApiError, KubeClient, Reply, UnreachableError
from bayplan.kube.lease import Lease

_AT_ONCE = 32


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, ApiError):
        return error.transient or error.status in (409, 500)
    return isinstance(error, UnreachableError)


class SlowCalls:
    def __init__(self, client: KubeClient, lease: Lease) -> None:
        self.client = client
        self._lease = lease
        self._slots = asyncio.Semaphore(_AT_ONCE)

    @property
    def busy(self) -> bool:
        return self._slots.locked()

    async def call(self, method: str, path: str, body: object) -> Reply:
        return await self.client.call(method, path, body, MERGE_PATCH)

    async def persist(self, attempt: Callable[[], Awaitable[None]], seconds: float) -> None:
        """Run `attempt`, which must be safe to repeat, until it succeeds, is refused or time is up."""
        retrying = AsyncRetrying(
            retry=retry_if_exception(_is_transient),
            wait=wait_random_exponential(0.1, max=5),
            stop=stop_after_delay(seconds),
            reraise=True,
        )
        await retrying(self.once, attempt)

    async def once(self, attempt: Callable[[], Awaitable[object]]) -> None:
        async with self._slots:
            await self._lease.until_trusted()
            await attempt()
