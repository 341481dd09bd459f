"""Scenarios that share one cluster, each with a namespace and nodes of its own."""

import copy
from concurrent.futures import ThreadPoolExecutor

import msgspec

from bayplan.kube.client import STRATEGIC_PATCH
from bayplan.sandbox.pod_lifecycle import RUN_SECONDS, Action, Pod, status_after
from tests.support.api import path_of
from tests.support.gangs import annotated
from tests.support.manifests import node, pod, resource
from tests.support.waiting import eventually

BATCH = {"metadata": {"annotations": {"bayplan.dev/workload-type": "batch"}}}
_PATIENCE = 40


class Stage:
    def __init__(self, api, bayplan, name):
        self.api, self.bayplan, self.name = api, bayplan, name
        api.create(resource("v1", "Namespace", name))
        account = path_of(resource("v1", "ServiceAccount", "default", name))
        eventually(lambda: api.run(api.client.send("GET", account)).ok)

    def add_nodes(self, count, prefix="n", labels=None, **options):
        names = [f"{self.name}-{prefix}{index}" for index in range(count)]
        own = {"stage": self.name, **(labels or {})}
        self.api.create(*(node(name, labels=own, **options) for name in names))
        return names

    def own(self, manifest):
        """A copy in this namespace, whose pods keep to these nodes."""
        manifest = copy.deepcopy(manifest)
        manifest["metadata"]["namespace"] = self.name
        spec = manifest.get("spec", {})
        if "containers" in (spec := spec.get("template", {}).get("spec", spec)):
            spec.setdefault("nodeSelector", {})["stage"] = self.name
        return manifest

    def create(self, *manifests):
        self.api.create(*map(self.own, manifests))

    def get(self, manifest):
        return self.api.get(path_of(self.own(manifest)))

    def delete(self, *names):
        for name in names:
            self.api.delete(self.own(pod(name)))

    def finish(self, *names):
        for name in names:
            self.until(lambda name=name: name in self.in_phase("Running"))
            manifest = self.get(pod(name))
            status = status_after(Action.FINISH, msgspec.convert(manifest, Pod))
            self.api.call(
                "PATCH", f"{path_of(manifest)}/status", {"status": status}, content_type=STRATEGIC_PATCH
            )

    def pods(self, prefix=""):
        items = self.api.get(f"/api/v1/namespaces/{self.name}/pods")["items"]
        return {name: each for each in items if (name := each["metadata"]["name"]).startswith(prefix)}

    def bound(self, prefix=""):
        return {name: on for name, each in self.pods(prefix).items() if (on := each["spec"].get("nodeName"))}

    def in_phase(self, phase, prefix=""):
        return {name for name, each in self.pods(prefix).items() if each["status"]["phase"] == phase}

    def staying(self, prefix=""):
        """The UIDs of the bound pods that nobody has asked to leave."""
        return {
            each["metadata"]["uid"]
            for each in self.pods(prefix).values()
            if "nodeName" in each["spec"] and "deletionTimestamp" not in each["metadata"]
        }

    def nominations(self):
        pods = self.pods().items()
        return {name: on for name, each in pods if (on := each["status"].get("nominatedNodeName"))}

    def waits(self, prefix=""):
        """`reason: message`, for each pod that says why it waits."""
        return {
            name: f"{condition['reason']}: {condition.get('message', '')}"
            for name, each in self.pods(prefix).items()
            for condition in each["status"].get("conditions", ())
            if condition["type"] == "PodScheduled" and condition["status"] == "False"
        }

    def events(self, reason):
        path = f"/apis/events.k8s.io/v1/namespaces/{self.name}/events?fieldSelector=reason%3D{reason}"
        return self.api.get(path)["items"]

    def until(self, condition):
        return eventually(condition, _PATIENCE, interval=0.15)

    def until_bound(self, count, prefix=""):
        def enough():
            bound = self.bound(prefix)
            assert len(bound) == count, self.waits(prefix)
            return bound

        return self.until(enough)

    def until_waiting(self, count, text, prefix=""):
        def enough():
            waits = self.waits(prefix)
            assert sum(text in wait for wait in waits.values()) == count, waits
            return waits

        return self.until(enough)


def play(api, bayplan, *scenarios):
    """Run them side by side, since each mostly waits. Every failure is reported."""

    def run_one(scenario):
        name = getattr(scenario, "func", scenario).__name__  # It may be a partial.
        scenario(Stage(api, bayplan, name.replace("_", "-")[:40].rstrip("-")))

    with ThreadPoolExecutor(len(scenarios)) as threads:
        runs = [threads.submit(run_one, scenario) for scenario in scenarios]
    if failures := [error for run in runs if (error := run.exception())]:
        raise BaseExceptionGroup("scenarios failed", failures)


def members(name, count, cpu=1, *, size=None, wishes=None, **spec):
    """Bare pods in one gang. The garbage collector would take pods whose controller is made up."""
    marks = {"gang_name": name, "gang_size": size or count, **(wishes or {})}
    spec = {"restartPolicy": "Never", **spec}
    return [annotated(pod(f"{name}-{index}", cpu, **spec), **marks) for index in range(count)]


def lasting(seconds):
    return {"metadata": {"annotations": {RUN_SECONDS: str(seconds)}}}


def job(name, size, seconds, *, pod_spec=None, **spec):
    template = annotated(
        pod(name, restartPolicy="Never", **lasting(seconds), **(pod_spec or {})), gang_size=size
    )
    del template["metadata"]["name"], template["metadata"]["namespace"]
    spec = {"parallelism": size, "completions": size, "template": template, **spec}
    return resource("batch/v1", "Job", name, "default", spec=spec)


def stateful_gang(name, size):
    """Its pods come back under the same names."""
    spec = {
        "replicas": size,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": name}},
        "template": annotated(pod(name, labels={"app": name}), gang_size=size),
    }
    return resource("apps/v1", "StatefulSet", name, "default", spec=spec)


def refuse_binding(refuse, name):
    return refuse("pods/binding", pod(name), {"target": {"name": "any"}})
