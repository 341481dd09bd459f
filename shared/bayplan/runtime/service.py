"""The shell around a service: its identity, retries through outages, and a clean stop."""

import asyncio
import gc
import logging
import os
import secrets
import signal
import socket
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any

import uvloop
from redis.exceptions import RedisError
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_exponential

from bayplan.model.errors import BayplanError
from bayplan.runtime import metrics
from bayplan.runtime.config_file import ConfigFile
from bayplan.runtime.health import Health
from bayplan.runtime.loop_errors import report_loop_error
from bayplan.runtime.options import Options
from bayplan.store.epochs import StartOverError

log = logging.getLogger(__name__)

_COLLECT_SECONDS = 30
OUTAGES = (BayplanError, RedisError, StartOverError)


def _new_identity() -> str:
    # The suffix tells a restarted container, whose host name and PID repeat, from its predecessor.
    return f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"


@dataclass(frozen=True)
class Service:
    options: Options
    config: ConfigFile
    health: Health
    identity: str = field(default_factory=_new_identity)

    async def persist[T](self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Run `attempt`, starting it over after every outage of Redis or the API server."""

        def report(state: RetryCallState) -> None:
            error = state.outcome.exception() if state.outcome else None
            self.health.beat(ready=False)
            metrics.RESTARTS.inc()
            cause = f"Redis: {error}" if isinstance(error, RedisError) else str(error)
            log.warning("starting over", extra={"cause": cause})

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(OUTAGES), wait=wait_exponential(0.05, max=1), before_sleep=report
        )
        return await retrying(attempt)


def run_until_signalled(main: Coroutine[Any, Any, None]) -> None:
    """Run `main`. The first SIGTERM or SIGINT cancels it, and it tidies up in its `finally` blocks."""

    async def supervised() -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(report_loop_error)
        task = asyncio.ensure_future(main)
        for stop in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop, lambda: task.cancelling() or task.cancel())
        while not (await asyncio.wait([task], timeout=_COLLECT_SECONDS))[0]:
            gc.collect()  # A closed TLS connection is a few objects in a cycle, with large buffers.
        if not task.cancelled():
            task.result()
        log.info("stopped")

    gc.set_threshold(20_000, 3, 3)  # A plan makes thousands of objects that stay, and hardly any cycles.
    uvloop.run(supervised())


async def race(*work: Coroutine[Any, Any, Any]) -> None:
    """Run these together until one returns or raises. The others are cancelled and awaited."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        interruption = None
        # A library can swallow a cancellation that meets its own timeout, so repeat it.
        while running := [task for task in tasks if task.cancel()]:
            try:
                await asyncio.wait(running, timeout=1)
            except asyncio.CancelledError as error:  # Leaving now would let such a task run on.
                interruption = error
        for task in tasks:
            if not task.cancelled():
                task.exception()
        if interruption:
            raise interruption


async def on_the_way_out(step: Awaitable[object], seconds: float = 1.0) -> None:
    """Try a tidying step briefly. Whatever it would have removed expires by itself."""
    try:
        await asyncio.wait_for(step, seconds)
    except (*OUTAGES, TimeoutError) as error:
        log.warning("stopping without tidying up", extra={"cause": str(error) or "timed out"})
