"""Group objects that are ours show their gang's progress. These writes yield to bindings."""

import asyncio
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from bayplan.binder.journal import Journal
from bayplan.binder.reporter import Reporter
from bayplan.binder.slow_calls import SlowCalls
from bayplan.binder.status_writes import RETRY_SECONDS, send, write_in_rounds
from bayplan.cluster.gang import Gang
from bayplan.kube.groups import writing
from bayplan.model.groups import GroupStatus, Progress, dialect_of
from bayplan.planning.progress import progress_of

_ROUND_SECONDS = 0.5  # No group is written twice in a round, however fast its counts change.


class GroupReporter:
    def __init__(self, calls: SlowCalls, journal: Journal, reporter: Reporter) -> None:
        self._calls = calls
        self._journal = journal
        self._reporter = reporter
        self._changed: set[str] = set()
        self._written: dict[str, tuple[GroupStatus, Progress]] = {}  # For the groups found to be ours.

    def notice(self, gangs: Iterable[str]) -> None:
        self._changed.update(gangs)

    async def run(self, binds_queued: Callable[[], bool]) -> None:
        await write_in_rounds(_ROUND_SECONDS, self._due, self._write, binds_queued)

    def _due(self) -> list[str]:
        cluster, changed, self._changed = self._journal.cluster, self._changed, set()
        for key in self._written.keys() - cluster.groups.keys():
            del self._written[key]
        keys = [key for name in changed if (gang := cluster.gangs.get(name)) for key in gang.groups]
        # Last, so first to be written: their operators create no pods until then.
        return sorted(keys, key=lambda key: writing.waits_for_admission(key) and key not in self._written)

    async def _write(self, key: str) -> bool:
        """Return whether anything was sent."""
        cluster = self._journal.cluster
        group, shown = cluster.groups.get(key), cluster.group_statuses.get(key)
        if not (group and shown and self._is_ours(gang := cluster.gangs[group.gang or key], key, shown)):
            return False
        before, progress = self._written.get(key), progress_of(cluster, gang)
        if before == (shown, progress):
            return False  # The log does not show the last write yet.
        self._written[key] = (shown, progress)
        told = (before[1].reason, before[1].timed_out) if before else None
        if progress.reason and told != (progress.reason, progress.timed_out):
            self._reporter.group_event(writing.reference(key, shown), progress.message)
        patches = writing.patches(key, shown, progress, time.time())
        if not await send(self._calls, "group", key, patches):
            self._written[key] = (replace(shown, version=""), progress)
            asyncio.get_running_loop().call_later(RETRY_SECONDS, self.notice, [gang.key])
        return bool(patches)

    def _is_ours(self, gang: Gang, key: str, shown: GroupStatus) -> bool:
        names = self._journal.cluster.control.policy.scheduler_names
        if gang.schedulers:
            return names.issuperset(gang.schedulers)
        was_ours = key in self._written and self._written[key][0].uid == shown.uid
        return was_ours or (writing.waits_for_admission(key) and (shown.claimed or dialect_of(key) in names))
