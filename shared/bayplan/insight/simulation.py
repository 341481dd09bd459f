"""Simulation: a worker's planner and the binder's recheck, run on one state and then undone.

Pods that already wait compete as they would live. Leaving pods go at once, and no time passes.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from bayplan.cluster.state import Cluster, Trial
from bayplan.model.changes import CURRENT, Changes
from bayplan.model.decisions import Decide, Placement, Verdict
from bayplan.model.facts import Pod, Wait
from bayplan.planning.bookkeeper import Bookkeeper
from bayplan.planning.fit import Fits
from bayplan.planning.planner import Planner
from bayplan.planning.recheck import recheck
from bayplan.planning.victims import is_due_to_go

_WORKER = "what-if"


class OutOfTimeError(Exception):
    """The caller's patience ended before the planner came to rest."""


class Simulation:
    def __init__(self, cluster: Cluster, now: float) -> None:
        self.cluster = cluster
        self.now = now
        self.fits = Fits(cluster)
        self.gone: dict[str, Pod] = {}  # The victims and terminating pods that have left.
        self.is_late: Callable[[], bool] = lambda: False
        self._planner = Planner(cluster, _WORKER, is_paced=False)
        self._undo = Changes()
        self._plans = 0
        self._terminating: list[str] | None = None

    @contextmanager
    def supposing(self, changes: Changes) -> Iterator[Trial]:
        """Undo these changes, and all that is decided within the block, when it ends. Blocks nest."""
        outer, gone, self._undo, trial = self._undo, dict(self.gone), Changes(), Trial()
        try:
            self.apply(changes)
            yield trial
        finally:
            if trial.keep:
                self._undo.merge(outer)
            else:
                self._planner.apply(self._undo)
                self._undo, self.gone = outer, gone

    def apply(self, changes: Changes) -> None:
        for table, records in changes.tables():
            for key in records:
                self._remember(table, key)
        self._planner.apply(changes)

    def run(self, until: Callable[[], bool] = lambda: False, *, lets_leave: bool = True) -> bool:
        """Plan until this holds, or nothing more happens. Return whether it holds."""
        while not until():
            if self.is_late():
                raise OutOfTimeError
            cycle = self._planner.cycle(self.now)
            if cycle.placements:
                self._judge(cycle.placements)
            elif not (cycle.unfinished or (lets_leave and self._let_leave())):
                return False
        return True

    def all_placed(self, uids: Iterable[str]) -> Callable[[], bool]:
        """Return a goal for `run`. It does not look again at a pod that it has seen placed."""
        left = list(uids)

        def holds() -> bool:
            while left and self.node_of(left[-1]):
                left.pop()
            return not left

        return holds

    def forbid_evictions(self) -> None:
        control = self.cluster.control
        policy = replace(control.policy, preemption=False)
        self.apply(Changes(control={CURRENT: replace(control, policy=policy)}))

    def book_reservations(self) -> None:
        with self._deciding() as decide:
            Bookkeeper(self.fits).keep_up(self.now, decide)

    def node_of(self, uid: str) -> str:
        assumption = self.cluster.assumed.get(uid)
        return assumption.node if assumption and uid in self.cluster.pods else ""

    def wait_of(self, uid: str) -> Wait | None:
        return self._planner.wait_of(uid)

    def _remember(self, table: str, key: str) -> None:
        if key not in (before := self._undo.table(table)):
            before[key] = self.cluster.record(table, key)

    @contextmanager
    def _deciding(self) -> Iterator[Decide]:
        entry = Changes()

        def decide(table: str, key: str, record: object) -> None:
            self._remember(table, key)
            self.cluster.put(table, key, record)
            entry.table(table)[key] = record

        yield decide
        self._planner.apply(entry)

    def _judge(self, placements: list[Placement]) -> None:
        with self._deciding() as decide:
            outcome = recheck(self.fits, placements, self.now, decide)
            self._plans += 1
            decide("verdicts", _WORKER, Verdict(self._plans, len(outcome.accepted), outcome.refusal))

    def _let_leave(self) -> bool:
        """Evictions stay on record, so that they still count against their budgets."""
        pods = self.cluster.pods
        if self._terminating is None:
            self._terminating = [
                uid for uid, pod in pods.items() if pod.deleted and is_due_to_go(pod.deleted, self.now)
            ]
        leaving = {uid: pods[uid] for uid in (*self._terminating, *self.cluster.evictions) if uid in pods}
        self.gone |= leaving
        self.apply(Changes(pods=dict.fromkeys(leaving)))
        return bool(leaving)


@contextmanager
def simulating(cluster: Cluster, now: float) -> Iterator[Simulation]:
    """The cluster is as it was afterwards, but for its news."""
    simulation = Simulation(cluster, now)
    alone = replace(cluster.control, workers=(_WORKER,), busy_at=None)
    with simulation.supposing(Changes(control={CURRENT: alone})):
        simulation.book_reservations()  # A listing shows them only by their status.
        yield simulation
