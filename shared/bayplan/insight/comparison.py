"""Comparison: where Bayplan's hard rules disagree with what another scheduler does.

That scheduler's view is never quite ours, so a difference counts only if it is still there a little later.
"""

from collections.abc import Hashable, Iterator

import numpy as np

from bayplan.cluster.columns import ALL
from bayplan.cluster.state import Cluster
from bayplan.model.changes import Changes
from bayplan.model.facts import Pod
from bayplan.model.reports import Disagreement
from bayplan.planning.fit import Fits, fit_key
from bayplan.planning.gangs import GangAttempt
from bayplan.planning.holds import without
from bayplan.planning.placement import Placer

REFUSAL_SECONDS = 3
WAIT_SECONDS = 12  # kube-scheduler backs off for up to 10 s.


class Comparison:
    def __init__(self, cluster: Cluster) -> None:
        self.compared = 0
        self._cluster = cluster
        self._fits = Fits(cluster)
        self._refused: dict[str, tuple[float, bool]] = {}  # By UID: since when, and whether by a rule.
        self._fitting: dict[str, float] = {}  # By UID: since when. Infinite once it is reported.
        self._seen_waiting: set[str] = set()

    def apply(self, changes: Changes, now: float) -> None:
        """Each new binding is judged on the state without it."""
        cluster = self._cluster
        bound = {uid: pod for uid, pod in changes.pods.items() if pod and self._is_new_binding(uid, pod)}
        unused = {key: changes.shapes.pop(key) for key, shape in list(changes.shapes.items()) if not shape}
        changes.pods = {uid: pod for uid, pod in changes.pods.items() if uid not in bound}
        cluster.apply(changes)
        for uid, pod in bound.items():
            self.compared += 1
            if (objection := self._objection(pod)) or pod.gang:
                self._refused[uid] = now, bool(objection)
            cluster.put("pods", uid, pod)
        cluster.apply(Changes(shapes=unused))
        cluster.take_news()

    def review(self, now: float) -> list[Disagreement]:
        """Return the disagreements that have lasted. Each is returned once."""
        return [*self._lasting_refusals(now), *self._lasting_waits(now)]

    def _is_new_binding(self, uid: str, pod: Pod) -> bool:
        cluster = self._cluster
        is_new = bool(pod.node) and (uid in cluster.unbound or uid not in cluster.pods)
        return (
            is_new and cluster.sync is not None and cluster.is_ours(pod) and not pod.owner.startswith("Node/")
        )

    def _objection(self, pod: Pod) -> str:
        nodes = self._cluster.nodes
        return self._fits.of(pod).objection(nodes.rows[pod.node]) if pod.node in nodes.records else ""

    def _lasting_refusals(self, now: float) -> Iterator[Disagreement]:
        cluster = self._cluster
        for uid in [uid for uid, (since, _) in self._refused.items() if now >= since + REFUSAL_SECONDS]:
            _, was_refused = self._refused.pop(uid)
            if (pod := cluster.pods.get(uid)) and not pod.deleted:
                with without(cluster, "pods", [uid]):
                    reason = self._objection(pod) if was_refused else ""
                if not reason and (gang := cluster.gangs.of(pod)) and gang.is_short and gang.waiting:
                    reason = f"gang {gang.name} is {gang.missing} short of its minimum"
                if reason:
                    yield Disagreement(int(now), pod.full_name, "refuses", pod.node, reason)

    def _lasting_waits(self, now: float) -> Iterator[Disagreement]:
        cluster, nodes, fitting = self._cluster, dict[Hashable, str](), {}
        unpromised = ~cluster.nodes.named({pod.nominated for pod in cluster.unbound.values()})
        waiting = {
            uid: pod
            for uid, pod in cluster.unbound.items()
            if pod.shown
            and pod.shown.reason == "Unschedulable"
            and not pod.nominated
            and cluster.unplaced(uid)
        }
        self.compared += len(waiting.keys() - self._seen_waiting)
        self._seen_waiting = set(waiting)
        for uid, pod in waiting.items():
            if (key := fit_key(cluster, pod)) not in nodes:
                rows = np.flatnonzero(self._fits.of(pod).allows(ALL) & unpromised)
                nodes[key] = cluster.nodes.names[rows[0]] if len(rows) and self._could_start(pod, now) else ""
            if nodes[key]:
                fitting[uid] = self._fitting.get(uid, now)
                if now >= fitting[uid] + WAIT_SECONDS:
                    fitting[uid] = float("inf")
                    yield Disagreement(
                        int(now), pod.full_name, "places", nodes[key], pod.shown.message if pod.shown else ""
                    )
        self._fitting = fitting

    def _could_start(self, pod: Pod, now: float) -> bool:
        if not (gang := self._cluster.gangs.of(pod)) or not gang.is_short:
            return True
        with self._cluster.trial():
            return GangAttempt(Placer(self._fits), gang, now).start() is not None
