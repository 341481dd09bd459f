"""The planner: one worker's cycle, as pure code over the cluster state.

Every worker walks the same queue and places the pods that are its own. It may pass another worker's pod
only while that cannot cost the pod its place: never with a lower priority, and never so far that the pods
up to there could fill each node that the passed pod fits. With room to spare all workers run in parallel.
As room runs out they close ranks, and pods with few feasible nodes all go to the lead worker.
"""

from dataclasses import dataclass, field

import numpy as np

from bayplan.cluster.columns import ALL
from bayplan.cluster.state import Cluster
from bayplan.model.changes import POD_DECISIONS, Changes
from bayplan.model.decisions import Assumption, Control, Placement, Report
from bayplan.planning.backlog import Backlog, Twins
from bayplan.planning.fit import Fits
from bayplan.planning.parking import Parking
from bayplan.planning.partitions import Partition
from bayplan.planning.placement import FAIR_SAMPLE, Placer

MAX_PLACEMENTS = 256
MAX_STEPS = 4096  # Pods looked at per cycle, so that a cycle stays short.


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
        self._share: tuple[Partition, Placer] | None = None
        self._backlog = Backlog(cluster)
        self._parking = Parking(self._backlog)

    @property
    def waiting(self) -> int:
        return len(self._backlog)

    def apply(self, changes: Changes) -> None:
        self.cluster.apply(changes)
        for table in ("pods", *POD_DECISIONS):
            for twins in self._backlog.update(changes.table(table)):
                self._parking.members_changed(twins)

    def cycle(self, now: float) -> Cycle:
        """Plan the next pods. The cluster state is left as it was."""
        self._follow_control(now)
        self._parking.wake_cured(self.cluster.take_news(), now)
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
        horizon = MAX_STEPS  # How many pods, ours or not, may be placed in all.
        ahead = 0
        feasible: dict[Twins, int] = {}
        passed: set[Twins] = set()
        for ticket, twins in self._backlog.walk(passed):
            pod = twins.pod
            if pod.priority < floor or ahead >= horizon or len(cycle.placements) >= MAX_PLACEMENTS:
                return
            if len(passed) >= MAX_STEPS:
                cycle.unfinished = True
                return
            if (nodes := feasible.get(twins)) is None:
                nodes = feasible[twins] = int(np.count_nonzero(self._fits.of(pod).allows(ALL)))
            if not nodes:
                passed.add(twins)
                if not cycle.placements:  # Otherwise the verdict would rest on placements still in doubt.
                    self._park(twins)
            elif not (partition.owns[ticket.slot] if nodes >= FAIR_SAMPLE else partition.is_lead):
                ahead += 1
                floor, horizon = pod.priority, min(horizon, nodes)
            elif (row := placer.choose(pod)) is None:
                passed.add(twins)
            else:
                ahead += 1
                node = cluster.nodes.names[row]
                cluster.put("assumed", ticket.uid, Assumption(node))
                cycle.placements.append(Placement(ticket.uid, node))

    def _park(self, twins: Twins) -> None:
        fit = self._fits.of(twins.pod)
        diagnosis = fit.diagnose()
        self._parking.park(twins, diagnosis.wait, diagnosis.cures, fit.local)

    def _follow_control(self, now: float) -> None:
        before, control = self._control, self.cluster.control
        self._control = control
        if control.policy.scheduler_names != before.policy.scheduler_names:
            self._backlog = Backlog(self.cluster)
            self._parking = Parking(self._backlog)
        if (control.attachment, control.workers[:1]) != (before.attachment, before.workers[:1]):
            self._parking.retry_all(now)
        if control.workers != before.workers:
            self._share = None
            if self._worker in control.workers:
                partition = Partition(self._worker, control.workers)
                self._share = (partition, Placer(self._fits, partition))
