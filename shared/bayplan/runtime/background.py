"""Background tasks that end with their owner, and whose failures are not lost."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Background:
    """At most one task per key."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def __len__(self) -> int:
        return len(self._tasks)

    def __contains__(self, key: str) -> bool:
        return key in self._tasks

    def start(self, key: str, work: Coroutine[Any, Any, None]) -> None:
        self.cancel(key)
        task = self._tasks[key] = asyncio.create_task(work, name=key)
        task.add_done_callback(self._finished)

    def cancel(self, key: str) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()

    def cancel_all(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def run(self) -> None:
        """Raise what any task raises. Cancelling this cancels them all."""
        try:
            await self._failure
        finally:
            self.cancel_all()

    def _finished(self, task: asyncio.Task[None]) -> None:
        if self._tasks.get(task.get_name()) is task:
            del self._tasks[task.get_name()]
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)
