"""A model of the API server: versioned objects, and the few verbs that the services use."""

from collections import defaultdict
from urllib.parse import parse_qsl

import msgspec

from bayplan.kube.client import Reply
from tests.simulation.kernel import EPOCH, ViolationError, resolve
from tests.support.manifests import plural
from tests.support.world import timestamp

encode = msgspec.json.encode


def failure(status, message):
    return Reply(status, encode({"code": status, "message": message}))


def merged(target, patch):
    """A JSON merge patch. Stored objects are never changed in place."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def _with_conditions(pod, *conditions):
    """A strategic patch merges them by type."""
    by_type = {each["type"]: each for each in (*pod["status"].get("conditions", ()), *conditions)}
    return {"status": {"conditions": list(by_type.values())}}


def selects(selector, pod):
    return selector["matchLabels"].items() <= pod["metadata"]["labels"].items()


class ApiModel:
    """There is one namespace, so an object's key is its name."""

    def __init__(self, kernel, dice):
        self.objects = defaultdict(dict)
        self.history = defaultdict(list)  # Of each resource: its watch events, each with its version.
        self.observers = []  # Called with the resource and the object before and after each change.
        self.waiting_watches = defaultdict(list)
        self.stalled_until = defaultdict(float)
        self.down_until = 0.0
        self.version = 1
        self.compacted = 0
        self._kernel = kernel
        self._page = dice.pick(5, 1000, 1000)
        self._lists = []

    def create(self, manifest):
        stamps = {"uid": f"{manifest['metadata']['name']}.{self.version}", "generation": 1}
        created = merged(manifest, {"metadata": stamps | {"creationTimestamp": self.timestamp()}})
        return self._store(plural(manifest["kind"]), None, created)

    def patch(self, stored, patch):
        changed = merged(stored, patch)
        return stored if changed == stored else self._store(plural(stored["kind"]), stored, changed)

    def remove(self, stored):
        self._store(plural(stored["kind"]), stored, None)

    def delete_pod(self, pod):
        if "nodeName" not in pod["spec"] or pod["status"]["phase"] == "Succeeded":
            self.remove(pod)
        elif "deletionTimestamp" not in pod["metadata"]:
            grace = pod["spec"]["terminationGracePeriodSeconds"]
            marks = {"deletionTimestamp": self.timestamp(grace), "deletionGracePeriodSeconds": grace}
            self.patch(pod, {"metadata": marks})

    def timestamp(self, ahead=0):
        return timestamp(EPOCH + self._kernel.now + ahead)

    def wake_watches(self, resource):
        for future in self.waiting_watches.pop(resource, ()):
            resolve(future, None)

    def expire_watches(self):
        self.compacted = self.version = self.version + 1
        for resource in list(self.waiting_watches):
            self.wake_watches(resource)

    def _store(self, resource, old, new):
        self.version += 1
        shown = merged(new or old, {"metadata": {"resourceVersion": str(self.version)}})
        if new:
            self.objects[resource][shown["metadata"]["name"]] = shown
        else:
            del self.objects[resource][shown["metadata"]["name"]]
        event = {"type": "DELETED" if not new else "MODIFIED" if old else "ADDED", "object": shown}
        self.history[resource].append((self.version, encode(event) + b"\n"))
        self.wake_watches(resource)
        for observer in self.observers:
            observer(resource, old, new and shown)
        return shown

    def handle(self, method, url, body):
        path, _, query = url.partition("?")
        parts = path.split("/")[3 if path.startswith("/api/") else 4 :]
        if len(parts) == 1:
            return self._list(parts[0], dict(parse_qsl(query)).get("continue"))
        resource, name, subresource = [*parts[2 if parts[0] == "namespaces" else 0 :], "", ""][:3]
        if resource == "events":
            return Reply(201, b"{}")
        stored = self.objects[resource].get(name or body["metadata"]["name"])
        if not name and stored:
            return failure(409, "already exists")
        if not name or (method == "PUT" and not stored):
            return Reply(201, encode(self.create(merged(body, {"metadata": {"namespace": parts[1]}}))))
        if not stored:
            return failure(404, f'{resource} "{name}" not found')
        if method == "GET":
            return Reply(200, encode(stored))
        wanted = body.get("deleteOptions", body).get("preconditions") or body.get("metadata", {})
        if wanted.get("uid", stored["metadata"]["uid"]) != stored["metadata"]["uid"]:
            return failure(409, "Precondition failed: UID in precondition differs from UID in object meta")
        if method == "PUT" and "resourceVersion" not in wanted:
            return failure(422, "metadata.resourceVersion must be specified for an update")
        if wanted.get("resourceVersion") not in (None, "", stored["metadata"]["resourceVersion"]):
            return failure(409, "the object has been modified")
        if method in ("PUT", "PATCH"):
            versioned = merged(body, {"metadata": {"resourceVersion": None}})
            if resource == "pods":
                versioned = merged(versioned, _with_conditions(stored, *body["status"]["conditions"]))
            return Reply(200, encode(self.patch(stored, versioned)))
        if subresource == "binding":
            return self._bind(stored, body, "dryRun" in query)
        if subresource == "eviction":
            return self._evict(stored, "dryRun" in query)
        raise ViolationError(f"unexpected request: {method} {url}")

    def _list(self, resource, rest):
        if rest:
            items, version = self._lists[int(rest)]
        else:
            items, version = [each for _, each in sorted(self.objects[resource].items())], self.version
        metadata = {"resourceVersion": str(version)}
        if len(items) > self._page:
            metadata["continue"] = str(len(self._lists))
            self._lists.append((items[self._page :], version))
        return Reply(200, encode({"metadata": metadata, "items": items[: self._page]}))

    def _bind(self, pod, binding, dry_run):
        if node := pod["spec"].get("nodeName"):
            return failure(409, f'pod {pod["metadata"]["name"]} is already assigned to node "{node}"')
        if not dry_run:
            scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": self.timestamp()}
            spec = {"nodeName": binding["target"]["name"]}
            self.patch(pod, {"spec": spec, "status": {"conditions": [scheduled]}})
        return Reply(201, b"{}")

    def _evict(self, pod, dry_run):
        is_healthy = pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]
        for budget in list(self.objects["poddisruptionbudgets"].values()):
            if is_healthy and selects(budget["spec"]["selector"], pod):
                if not (allowed := budget["status"]["disruptionsAllowed"]):
                    return failure(429, "Cannot evict pod as it would violate the DisruptionBudget")
                if not dry_run:
                    disrupted = {pod["metadata"]["name"]: self.timestamp()}
                    status = {"disruptionsAllowed": allowed - 1, "disruptedPods": disrupted}
                    self.patch(budget, {"status": status})
        if not dry_run:
            disruption = {"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}
            self.delete_pod(self.patch(pod, _with_conditions(pod, disruption)))
        return Reply(201, b"{}")
