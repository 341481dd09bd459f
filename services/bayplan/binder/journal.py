"""The journal: decisions take effect in the binder's state at once, and in the world only once logged."""

import asyncio
from collections.abc import Callable

from bayplan.cluster.state import Cluster
from bayplan.model.changes import DECISIONS, Changes
from bayplan.store.writer import LogWriter


class Journal:
    """Lasts for the binder's whole term, so its decisions outlive an emptied Redis."""

    def __init__(self) -> None:
        self.cluster = Cluster()
        self._unlogged = Changes()
        self._actions: list[Callable[[], None]] = []
        self._due = asyncio.Event()

    def decide(self, table: str, key: str, record: object) -> None:
        self.decide_lazily(table, key, record)
        self._due.set()

    def decide_lazily(self, table: str, key: str, record: object) -> None:
        """For tidying, which can wait for the next entry."""
        self.cluster.put(table, key, record)
        self._unlogged.table(table)[key] = record

    def once_logged(self, action: Callable[[], None]) -> None:
        self._actions.append(action)
        self._due.set()

    def flush(self) -> None:
        self._due.set()

    def move_to(self, cluster: Cluster, *, keep_its_decisions: bool) -> None:
        """Carry on with a freshly loaded state. Unless its decisions are kept, ours replace them."""
        before, self.cluster, self._unlogged = self.cluster, cluster, Changes()
        if not keep_its_decisions:
            for table in DECISIONS:
                for key, record in (dict.fromkeys(getattr(cluster, table)) | getattr(before, table)).items():
                    self.decide(table, key, record)

    async def write(self, writer: LogWriter, epoch: str) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            entry, self._unlogged = self._unlogged, Changes()
            covered = len(self._actions)
            if len(entry):
                await writer.append(epoch, entry)
            actions, self._actions = self._actions[:covered], self._actions[covered:]
            for action in actions:
                action()
