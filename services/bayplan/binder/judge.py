"""The judge: turns plans into decisions, and retires decisions that the facts have overtaken."""

import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial

from bayplan.binder.backoff import Backoffs
from bayplan.binder.binds import Binds
from bayplan.binder.bulletin import Bulletin
from bayplan.binder.evictor import Evictor
from bayplan.binder.journal import Journal
from bayplan.binder.reporter import Reporter
from bayplan.binder.rollback import Rollback
from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.model.decisions import Booking, Decide, Eviction, Hold, Plan, Report, Verdict
from bayplan.planning.bookkeeper import Bookkeeper
from bayplan.planning.fit import Fits
from bayplan.planning.holds import nomination
from bayplan.planning.recheck import Outcome, recheck
from bayplan.planning.successors import departures, rooms_of_terminating
from bayplan.planning.upkeep import keep_up, nominated_numa, rebuild_growth
from bayplan.rules.devices import ALLOCATED_ELSEWHERE, idle_claims
from bayplan.runtime import metrics


class Judge:
    def __init__(
        self,
        journal: Journal,
        binds: Binds,
        evictor: Evictor,
        reporter: Reporter,
        backoffs: Backoffs,
        rollback: Rollback,
        bulletin: Bulletin,
    ) -> None:
        self._journal = journal
        self._binds = binds
        self._evictor = evictor
        self._reporter = reporter
        self._backoffs = backoffs
        self._rollback = rollback
        self._bulletin = bulletin
        self._rooms: dict[str, Booking] = {}  # Of the pods that went while the state was loaded.
        self._fits = Fits(journal.cluster)
        self._bookkeeper = Bookkeeper(self._fits)

    def move_to(self, cluster: Cluster, *, inherit: bool) -> None:
        """Take up a freshly loaded state, with either its decisions or those made so far in this term."""
        before, now = self._journal.cluster, time.time()
        gone = before.pods.keys() - cluster.pods.keys()
        rooms = departures(before, Changes(pods=dict.fromkeys(gone), finished={**cluster.finished}), now)
        self._journal.move_to(cluster, keep_its_decisions=inherit)
        self._fits = Fits(cluster)
        self._bookkeeper, self._rooms = Bookkeeper(self._fits), rooms
        self.notice(
            [*gone, *cluster.assumed, *(uid for uid, hold in cluster.holds.items() if not hold.stand_in)]
        )
        if inherit:
            self._binds.start(cluster.assumed, inherited=True)
            self._carry_out(cluster.holds, cluster.evictions)

    def apply(self, changes: Changes) -> None:
        """Follow the facts. A deleted pod's room is kept at once, before any plan could take it."""
        cluster, now = self._journal.cluster, time.time()
        rooms = departures(cluster, changes, now)
        cluster.apply(changes)
        self.notice(changes.pods)
        self._bookkeeper.follow(changes, rooms, now, self._journal.decide)

    def resume_reservations(self) -> None:
        """Call it once the settings are in force, and before any plan is judged."""
        cluster, now = self._journal.cluster, time.time()
        self._bookkeeper.keep_up(now, self._journal.decide)
        self._bookkeeper.keep_rooms(
            self._rooms | rooms_of_terminating(cluster, now), now, self._journal.decide
        )

    def keep_up(self) -> None:
        keep_up(self._journal.cluster, time.time(), self._journal.decide)
        self._bookkeeper.keep_up(time.time(), self._journal.decide)

    def rebuild_holds(self) -> None:
        """Without the last binder's records, nominations say what it was holding. Turns are taken anew."""
        cluster = self._journal.cluster
        for uid, pod in cluster.unbound.items():
            if pod.nominated in cluster.nodes.records and cluster.unplaced(uid):
                gang = cluster.gangs.of(pod)
                unit, numa = (
                    gang.key if gang and gang.is_short else "",
                    nominated_numa(self._fits, pod, time.time()),
                )
                self._journal.decide("holds", uid, Hold(pod.nominated, numa=numa, unit=unit))
        rebuild_growth(self._fits, time.time(), self._journal.decide)
        self._carry_out(cluster.holds, {})

    def judge(self, plan: Plan) -> None:
        cluster, made = self._journal.cluster, Changes()

        def decide(table: str, key: str, record: object) -> None:
            if (
                table == "assumed"
                and (member := cluster.gangs.members.get(key))
                and not cluster.gangs[member.gang].placed
            ):
                self._rollback.watch([member.gang])
            self._journal.decide(table, key, record)
            if record:
                made.table(table)[key] = record

        outcome = self._recheck(plan, decide)
        for uid in (*made.assumed, *(uid for uid in made.holds if nomination(cluster, uid))):
            self._reporter.forget(uid)
        self._bulletin.credit(plan.worker, [*made.assumed, *made.evictions])
        if made.assumed:
            self._binds.start(made.assumed)
        self._carry_out(made.holds, made.table("evictions"))
        for report in plan.reports:
            self._pass_on(report)
        verdict = Verdict(plan.number, len(outcome.accepted), outcome.refusal)
        self._journal.decide("verdicts", plan.worker, verdict)

    def _recheck(self, plan: Plan, decide: Decide) -> Outcome:
        cluster = self._journal.cluster
        last = cluster.verdicts.get(plan.worker)
        if plan.follows and not (last and last.number == plan.number - 1 and not last.refusal):
            return Outcome([], last.refusal if last and last.refusal else "the plan before it was lost")
        if plan.placements and (first := cluster.plannable(plan.placements[0].uid)):
            self._bookkeeper.book_before(first, time.time(), self._journal.decide)
        outcome = recheck(self._fits, plan.placements, time.time(), decide)
        metrics.PLANS.labels("refused" if outcome.refusal else "accepted").inc()
        return outcome

    def notice(self, uids: Iterable[str]) -> None:
        """These pods changed. Let go of those that are bound or gone."""
        cluster = self._journal.cluster
        for uid in uids:
            if (pod := cluster.pods.get(uid)) and not pod.node:
                self._reporter.pod_changed(uid)
                continue
            self._reporter.forget(uid)
            self._backoffs.forget(uid)
            if uid in cluster.holds:
                self._journal.decide_lazily("holds", uid, None)
            if assumption := cluster.assumed.get(uid):
                self._binds.finish(uid, assumption)
                if pod and pod.node == assumption.node:
                    self._bulletin.bound(uid, pod)
                    self._rollback.notice(cluster.gangs.key_of(pod))
                    note = f"Successfully assigned {pod.full_name} to {pod.node}"
                    self._reporter.event(uid, pod, "Normal", "Scheduled", "Binding", note)

    def _carry_out(self, held: Iterable[str], evictions: dict[str, Eviction]) -> None:
        cluster = self._journal.cluster
        claimants = (hold.unit or uid for uid in held if (hold := nomination(cluster, uid)))
        victims: defaultdict[str, list[str]] = defaultdict(list, {claimant: [] for claimant in claimants})
        for uid, eviction in evictions.items():
            victims[eviction.claimant].append(uid)
        for claimant, own in victims.items():
            self._journal.once_logged(partial(self._evictor.start, claimant, own))

    def _pass_on(self, report: Report) -> None:
        cluster = self._journal.cluster
        for uid in report.uids:
            if (pod := cluster.plannable(uid)) and not nomination(cluster, uid):
                self._reporter.show(uid, report.wait)
                if ALLOCATED_ELSEWHERE in report.wait.message and (idle := idle_claims(cluster, uid, pod)):
                    self._binds.release_devices(uid, idle)
