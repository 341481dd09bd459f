"""Parking: twins that fit nowhere sleep until a change that could cure them, and are told why.

A park is made on the logged state, and the worker sees every later entry, so no wake-up is lost.
"""

from dataclasses import dataclass

import numpy as np

from bayplan.cluster.columns import Rows
from bayplan.cluster.news import Change, News
from bayplan.model.decisions import Report
from bayplan.model.facts import Wait
from bayplan.planning.backlog import Backlog, Twins
from bayplan.planning.fit import ShapeFit

RETRY_SECONDS = 60.0
MAX_REPORTED = 5000  # Pods per plan.
RETOLD_PER_SECOND = 1000  # Large groups hear of a changed message less often.


@dataclass(slots=True)
class _Park:
    wait: Wait
    cures: set[Change]
    local: ShapeFit | None
    told: Wait | None = None
    quiet_until: float = 0.0


class Parking:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._parks: dict[Twins, _Park] = {}  # Kept after waking, to remember what was told.
        self._by_cure: dict[Change, set[Twins]] = {change: set() for change in Change}
        self._to_tell: set[Twins] = set()
        self._retry_at = 0.0

    def park(self, twins: Twins, wait: Wait, cures: set[Change], local: ShapeFit | None) -> None:
        park = self._parks.setdefault(twins, _Park(wait, cures, local))
        park.wait, park.cures, park.local = wait, cures | {Change.NODES}, local
        for cure in park.cures:
            self._by_cure[cure].add(twins)
        self._to_tell.add(twins)
        self._backlog.set_asleep(twins, True)

    def members_changed(self, twins: Twins) -> None:
        if twins.tickets:
            self._to_tell.add(twins)
        elif twins.asleep:
            self._wake(twins)
            del self._parks[twins]

    def wake_cured(self, news: News, now: float) -> None:
        if now >= self._retry_at:
            self.retry_all(now)
        for cure in news.cures():
            for twins in list(self._by_cure[cure]):
                self._wake(twins)
        if news.freed and self._by_cure[Change.ROOM]:
            rows: Rows = np.array(list(news.freed)) if len(news.freed) > 1 else next(iter(news.freed))
            verdicts: dict[ShapeFit, bool] = {}
            for twins in list(self._by_cure[Change.ROOM]):
                if local := self._parks[twins].local:
                    if local not in verdicts:
                        verdicts[local] = bool(local.allows(rows).any())
                    if verdicts[local]:
                        self._wake(twins)

    def retry_all(self, now: float) -> None:
        """Try and tell everything again, in case a report was lost."""
        self._retry_at = now + RETRY_SECONDS
        for twins in list(self._by_cure[Change.NODES]):
            self._wake(twins)
        self._parks.clear()

    def take_reports(self, now: float) -> list[Report]:
        reports, room = [], MAX_REPORTED
        for twins in list(self._to_tell):
            park = self._parks[twins]
            if park.told != park.wait and now >= park.quiet_until:
                twins.untold.update(ticket.uid for ticket in twins.tickets)
                park.told, park.quiet_until = park.wait, now + len(twins.tickets) / RETOLD_PER_SECOND
            if uids := [twins.untold.pop() for _ in range(min(room, len(twins.untold)))]:
                reports.append(Report(park.wait, uids))
                room -= len(uids)
            if not twins.untold and park.told == park.wait:
                self._to_tell.remove(twins)
            if not room:
                break
        return reports

    def _wake(self, twins: Twins) -> None:
        for cure in self._parks[twins].cures:
            self._by_cure[cure].discard(twins)
        self._to_tell.discard(twins)
        self._backlog.set_asleep(twins, False)
