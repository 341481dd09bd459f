"""The judge: turns plans into decisions, and retires decisions that the facts have overtaken."""

from collections.abc import Iterable
from functools import partial

from bayplan.binder.backoff import Backoffs
from bayplan.binder.binds import Binds
from bayplan.binder.journal import Journal
from bayplan.binder.reporter import Reporter
from bayplan.cluster.state import Cluster
from bayplan.model.decisions import Plan, Verdict
from bayplan.planning.fit import Fits
from bayplan.planning.recheck import recheck
from bayplan.runtime import metrics


class Judge:
    def __init__(self, journal: Journal, binds: Binds, reporter: Reporter, backoffs: Backoffs) -> None:
        self._journal = journal
        self._binds = binds
        self._reporter = reporter
        self._backoffs = backoffs
        self._fits = Fits(journal.cluster)

    def move_to(self, cluster: Cluster, *, inherit: bool) -> None:
        """Take up a freshly loaded state, with either its decisions or those made so far in this term."""
        gone = self._journal.cluster.pods.keys() - cluster.pods.keys()
        self._journal.move_to(cluster, keep_its_decisions=inherit)
        self._fits = Fits(cluster)
        self.notice([*gone, *cluster.assumed])
        if inherit:
            for uid in cluster.assumed:
                self._journal.once_logged(partial(self._binds.start, uid, inherited=True))

    def judge(self, plan: Plan) -> None:
        outcome = recheck(self._fits, plan.placements, self._journal.decide)
        for uid in outcome.accepted:
            self._reporter.forget(uid)
            self._journal.once_logged(partial(self._binds.start, uid))
        for report in plan.reports:
            for uid in report.uids:
                if self._journal.cluster.plannable(uid):
                    self._reporter.show(uid, report.wait)
        verdict = Verdict(plan.number, len(outcome.accepted), outcome.refusal)
        self._journal.decide("verdicts", plan.worker, verdict)
        metrics.PLANS.labels("refused" if outcome.refusal else "accepted").inc()

    def notice(self, uids: Iterable[str]) -> None:
        """Let go of these pods if they are bound or gone."""
        cluster = self._journal.cluster
        for uid in uids:
            if (pod := cluster.pods.get(uid)) and not pod.node:
                continue
            self._reporter.forget(uid)
            self._backoffs.forget(uid)
            if assumption := cluster.assumed.get(uid):
                self._binds.forget(uid)
                self._journal.decide_lazily("assumed", uid, None)
                if pod and pod.node == assumption.node:
                    metrics.PODS_BOUND.inc()
                    note = f"Successfully assigned {pod.full_name} to {pod.node}"
                    self._reporter.event(uid, pod, "Normal", "Scheduled", "Binding", note)
