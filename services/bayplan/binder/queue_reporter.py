"""Queue objects show what they use and what waits in them. These writes yield to bindings."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple

from bayplan.binder.journal import Journal
from bayplan.binder.slow_calls import SlowCalls
from bayplan.binder.status_writes import RETRY_SECONDS, send, write_in_rounds
from bayplan.kube.queues.writing import status_patch
from bayplan.kube.writes import Patch
from bayplan.model.queues import QueueStatus
from bayplan.planning.queue_views import QueueView, view_queues

_ROUND_SECONDS = 2.0
_MAX_PER_ROUND = 50


class _Write(NamedTuple):
    view: QueueView
    shown: QueueStatus
    patch: Patch


class QueueReporter:
    def __init__(self, calls: SlowCalls, journal: Journal) -> None:
        self._calls = calls
        self._journal = journal
        self._seen: object = None  # The state of the accounts in the last round that left nothing to do.
        self._settled: dict[str, tuple[QueueView, QueueStatus]] = {}  # Found equal, or sent.
        self._written_at: dict[str, float] = {}

    def notice(self) -> None:
        """Facts have changed, and with them perhaps a backlog."""
        self._seen = None

    async def run(self, binds_queued: Callable[[], bool]) -> None:
        await write_in_rounds(_ROUND_SECONDS, self._due, self._write, binds_queued)

    def _due(self) -> list[_Write]:
        cluster = self._journal.cluster
        statuses, queues = cluster.queue_statuses, cluster.queues
        for known in (self._settled, self._written_at):
            for name in known.keys() - statuses.keys():
                del known[name]
        # Decisions and settings do not come as facts. Versions only grow, so their sum shows any charge.
        state = (cluster.generation, queues.version, sum(each.version for each in queues.accounts.values()))
        if not statuses or state == self._seen:
            return []
        writes, now = [], time.time()
        for view in view_queues(cluster):
            if (shown := statuses.get(view.name)) and self._settled.get(view.name) != (view, shown):
                if patch := status_patch(view, shown, now):
                    writes.append(_Write(view, shown, patch))
                else:
                    self._settled[view.name] = (view, shown)
        self._seen = state if len(writes) <= _MAX_PER_ROUND else None
        return sorted(writes, key=self._urgency)[-_MAX_PER_ROUND:]

    def _urgency(self, write: _Write) -> tuple[bool, float]:
        """A new condition matters more than new numbers, which take turns."""
        return "conditions" in write.patch.body["status"], -self._written_at.get(write.view.name, 0)

    async def _write(self, write: _Write) -> bool:
        name = write.view.name
        self._settled[name], self._written_at[name] = (write.view, write.shown), time.monotonic()
        if not await send(self._calls, "queue", name, [write.patch]):
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self._retry, name)
        return True

    def _retry(self, name: str) -> None:
        self._settled.pop(name, None)
        self.notice()
