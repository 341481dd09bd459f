"""Parking: twins that fit nowhere sleep until a change that could cure them, and are told why.

A park is made on the logged state, and the worker sees every later entry, so no wake-up is lost.
"""

from collections.abc import Callable, Set
from dataclasses import dataclass, field

import numpy as np

from bayplan.cluster.columns import Rows
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.news import Change, News
from bayplan.model.decisions import Report
from bayplan.model.facts import Wait
from bayplan.planning.backlog import Backlog, Twins
from bayplan.planning.fit import ShapeFit

RETRY_SECONDS = 60.0
MAX_REPORTED = 5000  # Pods per plan.
RETOLD_PER_SECOND = 1000  # Large groups hear of a changed message less often.


@dataclass(slots=True)
class Park:
    """Why twins sleep, and what wakes them."""

    wait: Wait
    cures: set[Change]
    tallies: list[Tally]  # PODS wakes them only if one of these changed.
    budgets: set[str]  # A change in one of these wakes them.
    local: ShapeFit | None  # ROOM wakes them if this allows a freed row,
    makes_room: Callable[[Set[int]], bool]  # or if, given the freed rows, eviction now could.
    tally_versions: int = field(init=False)

    def __post_init__(self) -> None:
        self.cures.add(Change.NODES)
        self.tally_versions = sum(tally.version for tally in self.tallies)


class Parking:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._parks: dict[Twins, Park] = {}
        self._by_cure: dict[Change, set[Twins]] = {change: set() for change in Change}
        self._to_tell: set[Twins] = set()
        self._told: dict[Twins, tuple[Wait, float]] = {}  # And until when to say nothing new.
        self._retry_at = 0.0

    def park(self, twins: Twins, park: Park) -> None:
        self._parks[twins] = park
        for cure in park.cures:
            self._by_cure[cure].add(twins)
        self._to_tell.add(twins)
        self._backlog.set_asleep(twins, True)

    def members_changed(self, twins: Twins) -> None:
        if twins.tickets:
            self._to_tell.add(twins)
        elif twins.asleep:
            self._wake(twins)

    def wake_cured(self, news: News, now: float) -> None:
        if now >= self._retry_at:
            self.retry_all(now)
        for cure in news.changes:
            for twins in list(self._by_cure[cure]):
                self._wake(twins)
        for twins in list(self._by_cure[Change.PODS]) if news.pods_moved else ():
            park = self._parks[twins]
            if sum(tally.version for tally in park.tallies) != park.tally_versions:
                self._wake(twins)
        for twins, park in list(self._parks.items()) if news.budgets else ():
            if not park.budgets.isdisjoint(news.budgets):
                self._wake(twins)
        if news.freed and self._parks:
            self._offer_room(news.freed)

    def _offer_room(self, freed: set[int]) -> None:
        rows: Rows = np.array(list(freed)) if len(freed) > 1 else next(iter(freed))
        shapes = {park.local for park in self._parks.values() if park.local}
        fitting = {shape for shape in shapes if shape.allows(rows).any()}
        for twins, park in list(self._parks.items()):
            if park.local in fitting or park.makes_room(freed):
                self._wake(twins)

    def retry_all(self, now: float) -> None:
        """Try and tell everything again, in case a report was lost."""
        self._retry_at = now + RETRY_SECONDS
        for twins in list(self._parks):
            self._wake(twins)
        self._told.clear()

    def take_reports(self, now: float) -> list[Report]:
        reports, room = [], MAX_REPORTED
        for twins in list(self._to_tell):
            wait = self._parks[twins].wait
            told, quiet_until = self._told.get(twins, (None, 0.0))
            if told != wait and now >= quiet_until:
                twins.untold.update(ticket.uid for ticket in twins.tickets)
                told, _ = self._told[twins] = wait, now + len(twins.tickets) / RETOLD_PER_SECOND
            if uids := [twins.untold.pop() for _ in range(min(room, len(twins.untold)))]:
                reports.append(Report(wait, uids))
                room -= len(uids)
            if not twins.untold and told == wait:
                self._to_tell.remove(twins)
            if not room:
                break
        return reports

    def _wake(self, twins: Twins) -> None:
        for cure in self._parks.pop(twins).cures:
            self._by_cure[cure].discard(twins)
        self._to_tell.discard(twins)
        self._backlog.set_asleep(twins, False)
