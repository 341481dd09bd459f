"""The statuses of groups, queues and reservations are written in rounds, which yield to bindings."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

from bayplan.binder.slow_calls import SlowCalls
from bayplan.kube.client import ApiError
from bayplan.kube.writes import Patch
from bayplan.model.errors import BayplanError
from bayplan.runtime import metrics

log = logging.getLogger(__name__)


RETRY_SECONDS = 5
_WRITERS = 4
_SHARE_PER_SECOND = 10  # While binds are queued.


async def write_in_rounds[T](
    seconds: float,
    due: Callable[[], list[T]],
    write: Callable[[T], Awaitable[bool]],
    binds_queued: Callable[[], bool],
) -> None:
    """Pause, then write what is due, from the end of the list. `write` says whether it sent anything."""

    async def write_some(items: list[T]) -> None:
        while items:
            if await write(items.pop()) and binds_queued():
                await asyncio.sleep(_WRITERS / _SHARE_PER_SECOND)

    while True:
        await asyncio.sleep(seconds)
        items = due()
        async with asyncio.TaskGroup() as writers:
            for _ in range(min(_WRITERS, len(items))):
                writers.create_task(write_some(items))


async def send(calls: SlowCalls, kind: str, key: str, patches: Iterable[Patch]) -> bool:
    """Return False if it has to be tried again."""
    return await attempt(calls, kind, key, (partial(calls.call, "PATCH", *patch) for patch in patches))


async def attempt(
    calls: SlowCalls, kind: str, key: str, requests: Iterable[Callable[[], Awaitable[object]]]
) -> bool:
    """Like `send`, for any requests about one object. Nothing can be created in a namespace that is going."""
    try:
        for request in requests:
            await calls.once(request)
    except BayplanError as error:
        if isinstance(error, ApiError) and (error.status in (404, 409) or "being terminated" in str(error)):
            return True  # The log will bring what changed.
        metrics.FAILED_WRITES.labels(kind).inc()
        log.warning(f"cannot write a {kind}", extra={kind: key, "cause": str(error)})
        return False
    return True
