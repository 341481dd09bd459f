"""The planner: one worker's cycle, as pure code over the cluster state.

Every worker walks the same queue and places the pods that are its own. It may pass another worker's pod
only while that cannot cost the pod its place: never with a lower priority, and never so far that the pods
up to there could fill each node that the passed pod fits. With room to spare all workers run in parallel.
As room runs out they close ranks, and pods with few feasible nodes all go to the lead worker.
A gang that is not sure to fit is passed by nobody: each worker tries it once all before it are placed.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from bayplan.cluster.state import Cluster
from bayplan.model.changes import POD_DECISIONS, Changes
from bayplan.model.decisions import Control, Hold, Placement, Report
from bayplan.model.facts import Wait
from bayplan.planning.backlog import Backlog
from bayplan.planning.bounds import NO_RELIEF, copies_of
from bayplan.planning.fit import Fits, ShapeFit
from bayplan.planning.gangs import GangAttempt
from bayplan.planning.headcount import MAX_AHEAD, Headcounts
from bayplan.planning.holds import without_hold
from bayplan.planning.lone_pods import claim_slot, explain, find_room, make_room
from bayplan.planning.parking import Park, Parking
from bayplan.planning.partitions import Partition
from bayplan.planning.placement import FAIR_SAMPLE, Placer
from bayplan.planning.preemption import Preemptor
from bayplan.planning.recheck import commit
from bayplan.planning.refusals import Refusals
from bayplan.planning.tickets import Ticket, Twins
from bayplan.planning.units import lone

MAX_PLACEMENTS = 256  # In one part of a cycle.
_MAX_PARTS = 4
# A cycle must stay short, or the worker's heartbeat stops. Effort is that of `Fits`.
MAX_EFFORT = 8000
_EFFORT_PER_MISS = 20
_MAX_COMPARED = 100_000  # Selectors, also of the pods that are placed.


@dataclass
class Cycle:
    """What a cycle, or one part of it, asks of the binder."""

    placements: list[Placement] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    unfinished: bool = False  # There is more to do even if nothing changes.


@dataclass
class _Walk:
    """A cycle in progress."""

    floor: float  # The lowest priority that may be placed.
    partition: Partition
    placer: Placer
    headcounts: Headcounts
    placements: list[Placement] = field(default_factory=list)
    unfinished: bool = False
    horizon: float = math.inf  # How many pods, ours or not, may be placed before a passed one could lose out.
    ahead: int = 0  # The pods placed so far, or left to other workers.
    planned: int = 0  # In the current part.
    effort: int = 0  # Of the attempts that failed.
    effort_before: int = 0  # The meter when the current attempt began.
    feasible: dict[Twins, int] = field(default_factory=dict)  # How many nodes took them when first met.
    room: dict[ShapeFit, int] = field(default_factory=dict)  # How many copies fitted when first asked.
    done: set[Twins] = field(default_factory=set)  # Not to be tried again in this walk.
    without_slots: set[Twins] = field(default_factory=set)

    @property
    def has_passed_any(self) -> bool:
        return self.horizon < math.inf

    def add(self, placement: Placement) -> None:
        self.placements.append(placement)
        self.ahead += 1 + len(placement.others)
        self.planned += 1 + len(placement.others)


class Planner:
    def __init__(self, cluster: Cluster, worker: str, *, is_paced: bool = True) -> None:
        """Unless `is_paced`, a costly attempt is repeated at once, as it must be if no time passes."""
        self._is_paced = is_paced
        self.cluster = cluster
        self._worker = worker
        self._fits = Fits(cluster)
        self._control = Control()
        self._now = 0.0
        self._tree = -1
        self._share: tuple[Partition, Placer] | None = None
        self._searches: dict[Twins, Preemptor] = {}  # For victims, to be carried on in the next cycle.
        self._refusals = Refusals()
        self._list_backlog()

    @property
    def waiting(self) -> int:
        return len(self._backlog)

    @property
    def plannable(self) -> int:
        """How many pods wait for the workers, rather than for room or for the binder."""
        is_free = self._share and self.cluster.sync and self.cluster.control.busy_at is None
        return self._backlog.awake if is_free else 0

    def wait_of(self, uid: str) -> Wait | None:
        """Return why a pod is parked, if it is."""
        twins = self._backlog.twins_of(uid)
        return self._parking.wait_of(twins, uid) if twins else None

    def apply(self, changes: Changes) -> None:
        self.cluster.apply(changes)
        if self._listed_for != self.cluster.control.policy.scheduler_names:
            self._list_backlog()
        for table in ("pods", *POD_DECISIONS):
            self._parking.members_changed(self._backlog.update(changes.table(table)))
        self._parking.members_changed(self._backlog.update_read_labels())

    def cycle(self, now: float) -> Cycle:
        """Plan the next pods. The cluster state is left as it was."""
        (whole,) = self.cycle_in_parts(now, lambda: False)
        return whole

    def cycle_in_parts(self, now: float, has_time: Callable[[], bool]) -> Iterator[Cycle]:
        """Yield each full part at once, so that it is judged while the next is planned on top of it.

        Until the last, the state shows the parts so far, and no change may be applied.
        """
        self._now = now
        self._follow_control()
        self._follow_news()
        if not (self._share and self.cluster.sync):
            yield Cycle()
            return
        busy_at, given = self.cluster.control.busy_at, 0
        walk = _Walk(-math.inf if busy_at is None else busy_at + 1, *self._share, Headcounts(self._fits))
        with self.cluster.trial():
            for part in self._walk(walk):
                if part >= _MAX_PARTS or not has_time():
                    break
                yield Cycle(walk.placements[given:])
                given = len(walk.placements)
        self._refusals.proposed(walk.placements[0] if walk.placements else None)
        reports = self._parking.take_reports(now) if walk.partition.is_lead else []
        yield Cycle(walk.placements[given:], reports, walk.unfinished)

    def _walk(self, walk: _Walk) -> Iterator[int]:
        """Try the backlog in queue order. Yield the number of each part that is full."""
        neighbours, parts = self.cluster.neighbours, itertools.count(1)
        most_compared = neighbours.compared + _MAX_COMPARED
        for ticket, twins in self._backlog.walk(walk.done, partial(self._room_for, walk)):
            if walk.ahead >= min(walk.horizon, MAX_AHEAD) or -ticket.urgency < walk.floor:
                return
            if walk.planned >= MAX_PLACEMENTS:
                walk.planned = 0
                yield next(parts)
            if walk.effort >= MAX_EFFORT or neighbours.compared >= most_compared:
                walk.unfinished = True
                return
            walk.effort_before = self._fits.effort
            if not (self._try_gang if twins.gang else self._try_pod)(walk, ticket, twins):
                return

    def _try_pod(self, walk: _Walk, ticket: Ticket, twins: Twins) -> bool:
        """Return whether the walk goes on."""
        cluster, uid, pod = self.cluster, ticket.uid, twins.pod
        hold = cluster.holds.get(uid)
        with without_hold(cluster, uid):
            if (nodes := walk.feasible.get(twins)) is None:
                nodes = walk.feasible[twins] = walk.headcounts.of(pod, walk.ahead, has_hold=hold is not None)
            claim = self._claim(walk, uid, twins) if cluster.bookings else None
            nodes = max(nodes, claim is not None)
            is_scarce = claim or nodes < FAIR_SAMPLE or hold or (twins.queue and self._is_limited(twins))
            if nodes and not (walk.partition.is_lead if is_scarce else walk.partition.owns[ticket.slot]):
                self._leave_to_another(walk, ticket, twins, 1, nodes)
                return True
            placement = claim or (find_room(walk.placer, uid, pod, hold) if nodes else None)
            if not placement or self._refusals.is_futile(placement):
                outcome = self._try_harder(walk, ticket, twins, hold, is_refused=placement is not None)
                if isinstance(outcome, bool):
                    return outcome
                pod, placement = cluster.pods[uid], outcome
        commit(self._fits, pod, placement, self._now, cluster.put)
        walk.add(placement)
        return True

    def _try_harder(
        self, walk: _Walk, ticket: Ticket, twins: Twins, hold: Hold | None, *, is_refused: bool
    ) -> Placement | bool:
        """Borrow room, evict or take a turn. Return the placement to commit, or whether the walk goes on."""
        uid, is_overtaken = ticket.uid, self._is_overtaken(ticket)
        preemptor = self._searches.pop(twins, None) or Preemptor(
            self._fits, self.cluster.pods[uid], self._now
        )
        placement = (
            None if is_refused else make_room(walk.placer, uid, preemptor, hold, is_overtaken=is_overtaken)
        )
        if preemptor.unfinished:
            if not walk.placements:
                self._searches[twins] = preemptor
            walk.unfinished = True
            return False
        if not placement or self._refusals.is_futile(placement):
            return self._give_up(
                walk, twins, partial(explain, uid, preemptor, hold, is_overtaken=is_overtaken)
            )
        walk.effort += _EFFORT_PER_MISS + self._fits.effort - walk.effort_before
        if placement.action == "review":
            return self._ask_for_review(walk, ticket, twins, placement, is_holding=hold is not None)
        return placement if walk.partition.is_lead else False

    def _try_gang(self, walk: _Walk, ticket: Ticket, twins: Twins) -> bool:
        """Return whether the walk goes on."""
        walk.done.add(twins)
        if self._parking.missed_out(twins, is_certain=not walk.placements):
            return True
        gang, pods = self.cluster.gangs[twins.gang], len(twins.tickets)
        attempt, is_overtaken = GangAttempt(walk.placer, gang, self._now), self._is_overtaken(ticket)
        if (nodes := attempt.plenty()) and not walk.partition.owns[ticket.slot]:
            self._leave_to_another(walk, ticket, twins, pods, nodes)
            return True
        could_crowd_out = walk.ahead + pods > walk.horizon if nodes else walk.has_passed_any
        if attempt.can_be_tried and could_crowd_out:
            return False
        with self.cluster.trial() as trial:
            placement = attempt.start()
            if placement and not self._refusals.is_futile(placement):
                trial.keep = True
                walk.add(placement)
                # Members above the minimum come next, but are listed singly only in the next cycle.
                return attempt.is_seated and not gang.waiting and bool(nodes or walk.partition.is_lead)
        review = Placement(ticket.uid, "", "review")
        if not (placement or self._refusals.is_futile(review)) and attempt.remedy(is_overtaken=is_overtaken):
            return self._ask_for_review(
                walk, ticket, twins, review, is_holding=twins.gang in self.cluster.held
            )
        return self._give_up(walk, twins, partial(attempt.park, is_overtaken=is_overtaken))

    def _claim(self, walk: _Walk, uid: str, twins: Twins) -> Placement | None:
        """Slots only get fewer during a walk, so twins that find none are not asked again."""
        if twins in walk.without_slots:
            return None
        if not (placement := claim_slot(self._fits, lone(uid, twins.pod))):
            walk.without_slots.add(twins)
        return placement

    def _room_for(self, walk: _Walk, twins: Twins) -> int:
        """Return how many more of them fit on the nodes, and under the limits that other queues share."""
        fit = self._fits.of(twins.pod)
        if fit.wide or not fit.local:
            return 0
        if fit.local not in walk.room:
            walk.room[fit.local] = int(copies_of(self.cluster, fit.local, NO_RELIEF, None).sum())
        room = walk.room[fit.local] - walk.ahead
        for account in self.cluster.queues.account(twins.queue).limited:
            for name, limit in account.queue.limit.items() if account.children else ():
                if amount := fit.local.requests.get(name):
                    room = min(room, (limit - account.used.get(name, 0)) // amount)
        return room

    def _is_limited(self, twins: Twins) -> bool:
        """Quota goes in queue order, so it is the lead worker's to hand out."""
        return bool(self.cluster.queues.account(twins.queue).limited)

    def _leave_to_another(self, walk: _Walk, ticket: Ticket, twins: Twins, pods: int, nodes: int) -> None:
        walk.ahead += pods
        walk.floor, walk.horizon = -ticket.urgency, min(walk.horizon, nodes)
        if twins.queue:
            requests = self.cluster.shapes[twins.pod.shape].requests
            self._backlog.order.presume(self.cluster.queues.account(twins.queue), requests, pods)

    def _give_up(self, walk: _Walk, twins: Twins, explain: Callable[[], Park]) -> bool:
        walk.done.add(twins)
        if not walk.placements:  # Otherwise the verdict would rest on placements in doubt.
            park = explain()
            effort = self._fits.effort - walk.effort_before if self._is_paced else 0
            self._parking.park(twins, park, effort, self._now)
        walk.effort += _EFFORT_PER_MISS + self._fits.effort - walk.effort_before
        return True

    def _ask_for_review(
        self, walk: _Walk, ticket: Ticket, twins: Twins, review: Placement, *, is_holding: bool
    ) -> bool:
        """Only the binder knows the outcome, so the walk ends here. A free turn goes to whoever is first."""
        if not is_holding and self._parking.wake_for_turn(
            self._now, before=self._backlog.place_of(twins, ticket)
        ):
            walk.unfinished = True
        elif not walk.has_passed_any:
            walk.add(review)
        return False

    def _is_overtaken(self, ticket: Ticket) -> bool:
        return -ticket.urgency > self._backlog.lowest_priority

    def _list_backlog(self) -> None:
        self._listed_for = self.cluster.control.policy.scheduler_names
        self._backlog = Backlog(self.cluster)
        self._parking = Parking(self._backlog)
        self._searches.clear()

    def _follow_news(self) -> None:
        """Bring the backlog, the parks and the searches up to date with what the log has changed."""
        backlog, parking, news = self._backlog, self._parking, self.cluster.take_news()
        self._refusals.hear(self.cluster.verdicts.get(self._worker))
        parking.members_changed(backlog.update_gangs(news.gangs) + backlog.update(news.regrouped))
        if self._tree != self.cluster.queues.version:
            self._tree = self.cluster.queues.version
            self._searches.clear()
            parking.members_changed(backlog.update_head_starts())
        parking.wake_cured(news, self._now)
        self._searches = {twins: search for twins, search in self._searches.items() if twins.tickets}
        for search in self._searches.values():
            search.ruled_out -= news.freed

    def _follow_control(self) -> None:
        before, control = self._control, self.cluster.control
        self._control = control
        if (control.attachment, control.workers[:1]) != (before.attachment, before.workers[:1]):
            self._parking.retry_all(self._now)
        if control.workers != before.workers:
            self._share = None
            if self._worker in control.workers:
                partition = Partition(self._worker, control.workers)
                self._share = (partition, Placer(self._fits, partition))
