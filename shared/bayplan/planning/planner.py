"""The planner: one worker's cycle, as pure code over the cluster state.

Every worker walks the same queue and places the pods that are its own. It may pass another worker's pod
only while that cannot cost the pod its place: never with a lower priority, and never so far that the pods
up to there could fill each node that the passed pod fits. With room to spare all workers run in parallel.
As room runs out they close ranks, and pods with few feasible nodes all go to the lead worker.
"""

from collections.abc import Set
from dataclasses import dataclass, field

import numpy as np

from bayplan.cluster.columns import ALL
from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.changes import POD_DECISIONS, Changes
from bayplan.model.decisions import Control, Hold, Placement, Report
from bayplan.model.facts import Pod, Wait
from bayplan.planning.backlog import Backlog, Twins
from bayplan.planning.fit import Fits
from bayplan.planning.holds import held_clearance, held_wait, needs_only_time, without_hold
from bayplan.planning.parking import Park, Parking
from bayplan.planning.partitions import Partition
from bayplan.planning.placement import FAIR_SAMPLE, Placer
from bayplan.planning.preemption import Preemptor
from bayplan.planning.recheck import commit

MAX_PLACEMENTS = 256
MAX_AHEAD = 2048  # How far down the queue all workers together place at once.
# A cycle must stay short, or the worker's heartbeat stops. Effort is counted in pods weighed as victims.
MAX_EFFORT = 8000
_EFFORT_PER_MISS = 20


@dataclass
class Cycle:
    placements: list[Placement] = field(default_factory=list)
    reports: list[Report] = field(default_factory=list)
    unfinished: bool = False  # There is more to do even if nothing changes.


class Planner:
    def __init__(self, cluster: Cluster, worker: str) -> None:
        self.cluster = cluster
        self._worker = worker
        self._fits = Fits(cluster)
        self._control = Control()
        self._now = 0.0
        self._share: tuple[Partition, Placer] | None = None
        self._searches: dict[Twins, Preemptor] = {}  # For victims, to be carried on in the next cycle.
        self._list_backlog()

    @property
    def waiting(self) -> int:
        return len(self._backlog)

    def apply(self, changes: Changes) -> None:
        self.cluster.apply(changes)
        if self._listed_for != self._listing_key():
            self._list_backlog()
        for table in ("pods", *POD_DECISIONS):
            for twins in self._backlog.update(changes.table(table)):
                self._parking.members_changed(twins)

    def cycle(self, now: float) -> Cycle:
        """Plan the next pods. The cluster state is left as it was."""
        self._now = now
        self._follow_control(now)
        news = self.cluster.take_news()
        self._parking.wake_cured(news, now)
        self._searches = {twins: search for twins, search in self._searches.items() if twins.tickets}
        for search in self._searches.values():
            search.ruled_out -= news.freed
        cycle = Cycle()
        if self._share and self.cluster.sync:
            with self.cluster.trial():
                self._walk(cycle, *self._share)
            if self._share[0].is_lead:
                cycle.reports = self._parking.take_reports(now)
        return cycle

    def _walk(self, cycle: Cycle, partition: Partition, placer: Placer) -> None:
        cluster, busy_at = self.cluster, self.cluster.control.busy_at
        floor = -np.inf if busy_at is None else busy_at + 1  # The lowest priority that may be placed.
        horizon = MAX_AHEAD  # How many pods, ours or not, may be placed in all.
        ahead = effort = 0
        feasible: dict[Twins, int] = {}
        passed: set[Twins] = set()
        for ticket, twins in self._backlog.walk(passed):
            pod = twins.pod
            if pod.priority < floor or ahead >= horizon or len(cycle.placements) >= MAX_PLACEMENTS:
                return
            if effort >= MAX_EFFORT:
                cycle.unfinished = True
                return
            hold = cluster.holds.get(ticket.uid)
            with without_hold(cluster, ticket.uid):
                if (nodes := feasible.get(twins)) is None:
                    nodes = feasible[twins] = int(np.count_nonzero(self._fits.of(pod).allows(ALL)))
                is_scarce = nodes < FAIR_SAMPLE or hold is not None
                if nodes and not (partition.is_lead if is_scarce else partition.owns[ticket.slot]):
                    ahead += 1
                    floor, horizon = pod.priority, min(horizon, nodes)
                    continue
                placement = self._find_room(ticket.uid, pod, hold, placer) if nodes else None
                if not placement:
                    preemptor = self._searches.pop(twins, None) or Preemptor(self._fits, pod, self._now)
                    placement = self._make_room(ticket.uid, preemptor, hold)
                    effort += _EFFORT_PER_MISS + preemptor.pods_weighed
                    if preemptor.unfinished:
                        if not cycle.placements:
                            self._searches[twins] = preemptor
                        cycle.unfinished = True
                        return
                    if not placement:
                        passed.add(twins)
                        if not cycle.placements:  # Otherwise the verdict would rest on placements in doubt.
                            self._parking.park(twins, self._explain(pod, preemptor, hold))
                        continue
                    if not partition.is_lead:
                        return
            ahead += 1
            commit(self._fits, pod, placement, self._now, cluster.put)
            cycle.placements.append(placement)

    def _find_room(self, uid: str, pod: Pod, hold: Hold | None, placer: Placer) -> Placement | None:
        nodes = self.cluster.nodes
        if hold and hold.node in nodes.records and self._fits.of(pod).allows(nodes.rows[hold.node]):
            return Placement(uid, hold.node)
        row = placer.choose(pod)
        return None if row is None else Placement(uid, nodes.names[row])

    def _make_room(self, uid: str, preemptor: Preemptor, hold: Hold | None) -> Placement | None:
        preemptor.unfinished = False
        clearance = held_clearance(preemptor, hold)
        if needs_only_time(clearance):
            return None
        if clearance := clearance or preemptor.search():
            return Placement(uid, self.cluster.nodes.names[clearance.row], "hold")
        return Placement(uid, hold.node, "release") if hold else None

    def _explain(self, pod: Pod, preemptor: Preemptor, hold: Hold | None) -> Park:
        fit = self._fits.of(pod)
        wait, cures, tallies, evictable = fit.diagnose()
        local = fit.local if Change.ROOM in cures else None
        if hold:
            held_row = self.cluster.nodes.rows[hold.node]
            return Park(held_wait(hold.node), cures, tallies, set(), local, lambda freed: held_row in freed)
        if wait.reason == "Unschedulable" and self.cluster.nodes.records:
            wait = Wait(wait.reason, f"{wait.message} preemption: {preemptor.excuse(evictable)}")
        for check in fit.failing() if preemptor.has_prospects else ():
            cures.add(check.cure)  # Eviction could remove the check that hides this one.
            tallies += check.tallies
        blocking = preemptor.blocking

        def makes_room(freed: Set[int]) -> bool:
            again = Preemptor(self._fits, pod, self._now)
            found = again.has_prospects and again.search(np.array(list(freed)))
            return bool(found or again.unfinished or not again.blocking <= blocking)

        return Park(wait, cures, tallies, blocking, local, makes_room)

    def _listing_key(self) -> object:
        """What decides which pods are in the backlog, and which of them are twins."""
        return (self.cluster.control.policy.scheduler_names, self.cluster.read_labels.version)

    def _list_backlog(self) -> None:
        self._listed_for = self._listing_key()
        self._backlog = Backlog(self.cluster)
        self._parking = Parking(self._backlog)
        self._searches.clear()

    def _follow_control(self, now: float) -> None:
        before, control = self._control, self.cluster.control
        self._control = control
        if (control.attachment, control.workers[:1]) != (before.attachment, before.workers[:1]):
            self._parking.retry_all(now)
        if control.workers != before.workers:
            self._share = None
            if self._worker in control.workers:
                partition = Partition(self._worker, control.workers)
                self._share = (partition, Placer(self._fits, partition))
