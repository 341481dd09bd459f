"""Parking: twins that fit nowhere sleep until a change that could cure them, and are told why.

A park is made on the logged state, and the worker sees every later entry, so no wake-up is lost.
"""

import math
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayplan.cluster.columns import Rows
from bayplan.cluster.neighbours import Tally
from bayplan.cluster.news import Change, News
from bayplan.model.decisions import Report
from bayplan.model.facts import Wait
from bayplan.planning.allotment import Asking, Split, allot
from bayplan.planning.backlog import Backlog
from bayplan.planning.fit import ShapeFit
from bayplan.planning.tickets import Twins

RETRY_SECONDS = 60.0
MAX_REPORTED = 5000  # Pods per plan.
RETOLD_PER_SECOND = 1000  # Large groups hear of a changed message less often.
_OFFERS_PER_SECOND = 2000  # How many parks may be asked whether they want a turn.
_FEW_PARKS = 50
_COSTLY_EFFORT = 4000
_EFFORT_PER_SECOND = 50_000  # Roughly.

# Given the time, and whether work of lower priority waits.
type WantsTurn = Callable[[float, bool], bool]


@dataclass(slots=True)
class Park:
    """Why twins sleep, and what wakes them."""

    wait: Wait
    cures: set[Change]
    tallies: list[Tally]  # PODS wakes them only if one of these changed.
    budgets: set[str]  # A change in one of these wakes them.
    local: ShapeFit | None  # ROOM wakes them if this allows a freed row,
    makes_room: Callable[[Set[int]], bool]  # or if, given the freed rows, eviction now could.
    is_silent: bool = False  # Say nothing yet.
    alarm: float = math.inf  # They wake at this time whatever happens.
    quiet_until: float = 0  # After a costly attempt, a cure wakes them no earlier than this,
    is_promising: Callable[[], bool] = lambda: False  # unless this says that the next would be quick.
    offered: Set[int] = frozenset()  # The freed rows for which a gang has been roused.
    wants_turn: WantsTurn | None = None
    asking: Asking | None = None  # Set if they lack nodes, and have a quota too.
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
        self._told: dict[
            Twins, tuple[tuple[Wait, Split | None], float]
        ] = {}  # And until when to say nothing new.
        self._asking: dict[Twins, Asking] = {}
        self._splits: dict[Twins, Split] = {}
        self._is_use_changed = False
        self._retry_at = self._next_alarm = self._offer_at = self._busy_until = self._allot_at = 0.0
        self._may_be_turn = False
        self._lowest_priority = math.inf

    def park(self, twins: Twins, park: Park, effort: int, now: float) -> None:
        """`effort` is what the attempt cost. The retries of costly ones share a tenth of the time."""
        if effort > _COSTLY_EFFORT:
            pause = 10 * effort / _EFFORT_PER_SECOND
            park.quiet_until = self._busy_until = min(max(self._busy_until, now) + pause, now + RETRY_SECONDS)
        self._parks[twins] = park
        if park.asking:
            self._asking[twins] = park.asking
        for cure in park.cures:
            self._by_cure[cure].add(twins)
        self._to_tell.add(twins)
        self._next_alarm = min(self._next_alarm, park.alarm)
        self._backlog.set_asleep(twins, True)

    def wait_of(self, twins: Twins, uid: str) -> Wait | None:
        if not (park := self._parks.get(twins)):
            return None
        split = self._splits.get(twins) if park.asking else None
        return split.beyond if split and uid not in split.within else park.wait

    def members_changed(self, changed: Iterable[Twins]) -> None:
        for twins in changed:
            if twins in self._parks and twins.tickets and not twins.gang:
                self._to_tell.add(twins)
            elif twins in self._parks:
                self._wake(twins)

    def missed_out(self, twins: Twins, *, is_certain: bool) -> bool:
        """Whether the room for which a gang was roused has gone to others. If not, it wakes fully."""
        if not (park := self._parks.get(twins)):
            return False
        if park.makes_room(park.offered):
            self._wake(twins)
            return False
        if is_certain:
            park.offered = frozenset()
            self._backlog.set_asleep(twins, True)
        return True

    def wake_for_turn(self, now: float, before: tuple[Any, ...] | None = None) -> bool:
        """Wake only the first that could have a turn, since it may keep the others from theirs."""
        lowest, place_of = self._backlog.lowest_priority, self._backlog.place_of
        asking = [
            (place_of(twins), twins, park.wants_turn)
            for twins, park in self._parks.items()
            if park.wants_turn
        ]
        for place, twins, wants_turn in sorted(asking):
            if before and place >= before:
                break
            if wants_turn(now, -twins.tickets[0].urgency > lowest):
                self._wake(twins)
                return True
        return False

    def wake_cured(self, news: News, now: float) -> None:
        self._is_use_changed |= news.pods_moved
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
            if park.local in fitting:
                self._wake(twins)
            elif park.makes_room(freed):
                self._cure(twins, now, freed)

    def _offer_turn(self, has_changed: bool, now: float) -> None:
        lowest = self._backlog.lowest_priority
        self._may_be_turn |= has_changed or lowest < self._lowest_priority
        self._lowest_priority = lowest
        if self._may_be_turn and now >= self._offer_at:
            self._offer_at = now + max(len(self._parks) - _FEW_PARKS, 0) / _OFFERS_PER_SECOND
            self._may_be_turn = self.wake_for_turn(now)

    def retry_all(self, now: float) -> None:
        """Try and tell everything again, in case a report was lost."""
        self._retry_at = now + RETRY_SECONDS
        for twins in list(self._parks):
            self._wake(twins)
        self._told.clear()

    def take_reports(self, now: float) -> list[Report]:
        self._allot(now)
        reports, room = [], MAX_REPORTED
        for twins in list(self._to_tell):
            park = self._parks[twins]
            if park.is_silent:
                self._to_tell.remove(twins)
                continue
            story = (park.wait, self._splits.get(twins) if park.asking else None)
            told, quiet_until = self._told.get(twins, (None, 0.0))
            if told != story and now >= quiet_until:
                twins.untold.update(ticket.uid for ticket in twins.tickets)
                told, _ = self._told[twins] = story, now + len(twins.tickets) / RETOLD_PER_SECOND
            uids = [twins.untold.pop() for _ in range(min(room, len(twins.untold)))]
            room -= len(uids)
            if split := story[1]:
                reports.append(Report(split.beyond, [uid for uid in uids if uid not in split.within]))
                uids = [uid for uid in uids if uid in split.within]
            reports.append(Report(park.wait, uids))
            if not twins.untold and told == story:
                self._to_tell.remove(twins)
            if not room:
                break
        return [report for report in reports if report.uids]

    def _allot(self, now: float) -> None:
        """A pod that is about to be told must be allotted first. Changes in use alone can wait a moment."""
        is_due = self._is_use_changed and now >= self._allot_at
        if self._asking and (is_due or not self._to_tell.isdisjoint(self._asking)):
            self._is_use_changed = False
            self._allot_at = now + max(len(self._asking) - _FEW_PARKS, 0) / _OFFERS_PER_SECOND
            before, self._splits = (
                self._splits,
                allot(
                    (each, self._asking[each]) for each in sorted(self._asking, key=self._backlog.place_of)
                ),
            )
            self._to_tell.update(each for each in self._asking if before.get(each) != self._splits.get(each))

    def _cure(self, twins: Twins, now: float, freed: Set[int] = frozenset()) -> None:
        """Room for one gang rouses all that could use it, so they keep their parks until they are reached."""
        park = self._parks[twins]
        if now < park.quiet_until and not park.is_promising():
            park.alarm = min(park.alarm, park.quiet_until)
            self._next_alarm = min(self._next_alarm, park.alarm)
        elif freed and twins.gang:
            park.offered = park.offered | freed if park.offered else freed
            self._backlog.set_asleep(twins, False)
        else:
            self._wake(twins)

    def _wake(self, twins: Twins) -> None:
        for cure in self._parks.pop(twins).cures:
            self._by_cure[cure].discard(twins)
        self._to_tell.discard(twins)
        self._is_use_changed |= self._asking.pop(twins, None) is not None
        self._backlog.set_asleep(twins, False)
