"""Models of the kubelet, of the controllers that replace pods, and of the one that keeps budgets."""

import itertools
from dataclasses import dataclass, field

from tests.simulation.api_model import merged, selects


@dataclass
class App:
    name: str
    kind: str  # Of its controller.
    replicas: int
    template: dict
    gang_size: int = 0
    has_started: bool = False  # A gang's pods do no work until enough of them are there.
    numbers: itertools.count = field(default_factory=itertools.count)


class Controllers:
    def __init__(self, kernel, dice, api):
        self.apps = {}
        self._kernel = kernel
        self._dice = dice
        self._api = api
        self._pods = api.objects["pods"]
        api.observers.append(self._changed)

    def deploy(self, app):
        self.apps[app.name] = app
        self._replenish(app)

    def _changed(self, resource, old, new):
        if resource != "pods" or not old:
            return
        app, uid = self.apps[old["metadata"]["labels"]["app"]], old["metadata"]["uid"]
        if new and "nodeName" in new["spec"] and "nodeName" not in old["spec"]:
            self._soon(0.2, self._start, app, uid)
        elif not new or (
            "deletionTimestamp" in new["metadata"] and "deletionTimestamp" not in old["metadata"]
        ):
            self._soon(0.2, self._replenish, app)
            self._soon(0.3, self._review_budget, app)
            if new:
                self._soon(new["spec"]["terminationGracePeriodSeconds"], self._remove, uid)

    def _soon(self, within, action, *args):
        self._kernel.after(self._dice.uniform(0, within), action, *args)

    def _find(self, uid):
        pod = self._pods.get(uid.rpartition(".")[0])
        return pod if pod and pod["metadata"]["uid"] == uid else None

    def _staying(self, app):
        pods = (pod for pod in self._pods.values() if pod["metadata"]["labels"]["app"] == app.name)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def _replenish(self, app):
        if app.kind == "StatefulSet":  # Its names come again, with other UIDs.
            numbers = [number for number in range(app.replicas) if f"{app.name}-{number}" not in self._pods]
        else:
            numbers = itertools.islice(app.numbers, max(app.replicas - len(self._staying(app)), 0))
        for name in (f"{app.name}-{number}" for number in numbers):
            labels = {"statefulset.kubernetes.io/pod-name": name} if app.kind == "StatefulSet" else {}
            self._api.create(merged(app.template, {"metadata": {"name": name, "labels": labels}}))

    def _start(self, app, uid):
        if not (pod := self._find(uid)):
            return
        self._api.patch(pod, {"status": {"phase": "Running", "startTime": self._api.timestamp()}})
        self._soon(0.3, self._review_budget, app)
        running = [each for each in self._staying(app) if each["status"]["phase"] == "Running"]
        if app.kind == "Job" and (app.has_started or len(running) >= app.gang_size):
            for each in [pod] if app.has_started else running:
                self._soon(2.5, self._finish, each["metadata"]["uid"])
            app.has_started = True

    def _finish(self, uid):
        if (pod := self._find(uid)) and "deletionTimestamp" not in pod["metadata"]:
            ended = {"name": "main", "state": {"terminated": {"finishedAt": self._api.timestamp()}}}
            self._api.patch(pod, {"status": {"phase": "Succeeded", "containerStatuses": [ended]}})

    def _remove(self, uid):
        self._api.remove(self._find(uid))

    def _review_budget(self, app):
        if budget := self._api.objects["poddisruptionbudgets"].get(app.name):
            selected = (pod for pod in self._staying(app) if selects(budget["spec"]["selector"], pod))
            healthy = sum(pod["status"]["phase"] == "Running" for pod in selected)
            allowed = max(healthy - app.replicas + budget["spec"]["maxUnavailable"], 0)
            self._api.patch(budget, {"status": {"disruptionsAllowed": allowed, "disruptedPods": None}})
