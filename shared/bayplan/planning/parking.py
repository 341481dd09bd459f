"""Parking: twins that fit nowhere sleep until a change that could cure them, and are told why.

A park is made on the logged state, and the worker sees every later entry, so no wake-up is lost.
"""

import math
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
_OFFERS_PER_SECOND = 2000  # How many parks may be asked whether they want a turn.
_FEW_PARKS = 50

# Given the time, and whether work of lower priority waits.
WantsTurn = Callable[[float, bool], bool]


@dataclass(slots=True)
class Park:
    """Why twins sleep, and what wakes them."""

    wait: Wait | None  # None to say nothing yet.
    cures: set[Change]
    tallies: list[Tally]  # PODS wakes them only if one of these changed.
    budgets: set[str]  # A change in one of these wakes them.
    local: ShapeFit | None  # ROOM wakes them if this allows a freed row,
    makes_room: Callable[[Set[int]], bool]  # or if, given the freed rows, eviction now could.
    alarm: float = math.inf  # They wake at this time whatever happens.
    quiet_until: float = 0  # After a costly attempt, a cure wakes them no earlier than this.
    wants_turn: WantsTurn | None = None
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
        self._retry_at = self._next_alarm = self._offer_at = 0.0
        self._may_be_turn = False
        self._lowest_priority = math.inf

    def park(self, twins: Twins, park: Park) -> None:
        self._parks[twins] = park
        for cure in park.cures:
            self._by_cure[cure].add(twins)
        self._to_tell.add(twins)
        self._next_alarm = min(self._next_alarm, park.alarm)
        self._backlog.set_asleep(twins, True)
        twins.reviews = 0

    def members_changed(self, twins: Twins) -> None:
        if twins.asleep and twins.tickets and not twins.gang:
            self._to_tell.add(twins)
        elif twins.asleep:
            self._wake(twins)

    def wake_cured(self, news: News, now: float) -> None:
        if now >= self._retry_at:
            self.retry_all(now)
        if now >= self._next_alarm:
            for twins in [twins for twins, park in self._parks.items() if park.alarm <= now]:
                self._wake(twins)
            self._next_alarm = min((park.alarm for park in self._parks.values()), default=math.inf)
        for cure in news.changes:
            for twins in list(self._by_cure[cure]):
                self._wake(twins)
        for twins in list(self._by_cure[Change.PODS]) if news.pods_moved else ():
            park = self._parks[twins]
            if sum(tally.version for tally in park.tallies) != park.tally_versions:
                self._cure(twins, now)
        for twins, park in list(self._parks.items()) if news.budgets else ():
            if not park.budgets.isdisjoint(news.budgets):
                self._cure(twins, now)
        if news.freed and self._parks:
            self._offer_room(news.freed, now)
        self._offer_turn(bool(news.freed) or Change.TURNS in news.changes, now)

    def _offer_room(self, freed: set[int], now: float) -> None:
        rows: Rows = np.array(list(freed)) if len(freed) > 1 else next(iter(freed))
        shapes = {park.local for park in self._parks.values() if park.local}
        fitting = {shape for shape in shapes if shape.allows(rows).any()}
        for twins, park in list(self._parks.items()):
            if park.local in fitting or park.makes_room(freed):
                self._cure(twins, now)

    def _offer_turn(self, has_changed: bool, now: float) -> None:
        """Wake only the first that could have a turn, since it may keep the others from theirs."""
        lowest = self._backlog.lowest_priority
        self._may_be_turn |= has_changed or lowest < self._lowest_priority
        self._lowest_priority = lowest
        if not self._may_be_turn or now < self._offer_at:
            return
        self._offer_at = now + max(len(self._parks) - _FEW_PARKS, 0) / _OFFERS_PER_SECOND
        asking = [
            (twins.tickets[0], twins, park.wants_turn)
            for twins, park in self._parks.items()
            if park.wants_turn
        ]
        for ticket, twins, wants_turn in sorted(asking):
            if wants_turn(now, -ticket.urgency > lowest):
                self._wake(twins)
                return
        self._may_be_turn = False

    def retry_all(self, now: float) -> None:
        """Try and tell everything again, in case a report was lost."""
        self._retry_at = now + RETRY_SECONDS
        for twins in list(self._parks):
            self._wake(twins)
        self._told.clear()

    def take_reports(self, now: float) -> list[Report]:
        reports, room = [], MAX_REPORTED
        for twins in list(self._to_tell):
            if (wait := self._parks[twins].wait) is None:
                self._to_tell.remove(twins)
                continue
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

    def _cure(self, twins: Twins, now: float) -> None:
        park = self._parks[twins]
        if now >= park.quiet_until:
            self._wake(twins)
        else:
            park.alarm = min(park.alarm, park.quiet_until)
            self._next_alarm = min(self._next_alarm, park.alarm)

    def _wake(self, twins: Twins) -> None:
        for cure in self._parks.pop(twins).cures:
            self._by_cure[cure].discard(twins)
        self._to_tell.discard(twins)
        self._backlog.set_asleep(twins, False)
