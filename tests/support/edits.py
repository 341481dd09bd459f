"""Carrying out the edits of a remedy on manifests, as a person would, from their JSON alone."""

import copy

from tests.support.groups import group
from tests.support.manifests import HOST, REQUIRED
from tests.support.queues import queue

_SERVERS = ("uid", "creationTimestamp", "resourceVersion", "managedFields", "generation")


class Editor:
    """Given the cluster's manifests. Afterwards delete `removed`, update `changed` and create `added`."""

    def __init__(self, objects, edits):
        self._objects = {(each["kind"], _full_name(each)): copy.deepcopy(each) for each in objects}
        self._removed, self._changed, self._added = {}, {}, {}
        for edit in edits:
            getattr(self, f"_{edit['action'].replace('-', '_')}")(edit)
        self.removed, self.added = list(self._removed.values()), list(self._added.values())
        self.changed = [each for key, each in self._changed.items() if key not in self._removed]

    def _change(self, kind, name):
        return self._added.get((kind, name)) or self._changed.setdefault(
            (kind, name), self._objects[kind, name]
        )

    def _add(self, manifest):
        manifest = copy.deepcopy(manifest)
        manifest["metadata"] = {k: v for k, v in manifest["metadata"].items() if k not in _SERVERS}
        return self._added.setdefault((manifest["kind"], _full_name(manifest)), manifest)

    def _recreated(self, edit):
        for name in edit.get("pods", ()):
            if ("Pod", name) not in self._added:
                self._removed["Pod", name] = self._objects["Pod", name]
                self._add(self._objects["Pod", name]).pop("status", None)
            yield self._added["Pod", name]

    def _ungate(self, edit):
        for name in edit["pods"]:
            del self._change("Pod", name)["spec"]["schedulingGates"]

    def _scheduler(self, edit):
        for pod in self._recreated(edit):
            pod["spec"]["schedulerName"] = edit["target"]

    def _create_group(self, edit):
        made = group("x-k8s", edit["target"].partition("/")[2], edit["count"])
        made["metadata"]["namespace"] = edit["target"].partition("/")[0]
        self._add(made)

    def _add_members(self, edit):
        like = self._added.get(("Pod", edit["target"])) or self._objects["Pod", edit["target"]]
        for index in range(edit["count"]):
            self._add(like | {"metadata": like["metadata"] | {"name": f"{like['metadata']['name']}-{index}"}})

    def _create_queue(self, edit):
        self._add(queue(edit["target"]))

    def _admit(self, edit):
        self._change("Queue", edit["target"])["spec"].setdefault("namespaces", []).append(
            edit["values"]["namespace"]
        )

    def _limit(self, edit):
        self._change("Queue", edit["target"])["spec"]["limit"] |= edit["values"]

    def _uncordon(self, edit):
        for name in edit["target"].split(","):
            self._change("Node", name)["spec"]["unschedulable"] = False

    def _free(self, edit):
        self._removed |= {("Pod", name): self._objects["Pod", name] for name in edit["pods"]}

    def _add_nodes(self, edit):
        like = self._objects["Node", edit["target"]]
        for index in range(edit["count"]):
            name = f"{edit['target']}-more{index}"
            made = self._add(
                like | {"metadata": {"name": name, "labels": like["metadata"]["labels"] | {HOST: name}}}
            )
            made["spec"]["unschedulable"] = False

    def _tolerate(self, edit):
        for pod in self._recreated(edit):
            pod["spec"].setdefault("tolerations", []).append({"key": edit["target"], "operator": "Exists"})

    def _drop(self, edit):
        first, _, rest = edit["target"].partition(" ")
        for pod in self._recreated(edit):
            spec = pod["spec"]
            if first == "nodeSelector":
                spec.get("nodeSelector", {}).pop(rest, None)
            elif first == "required":
                spec.get("affinity", {}).get(rest, {}).pop(REQUIRED, None)
            elif first == "hard":
                spec.pop(rest, None)
            elif first == "hostPorts":
                spec["containers"][0]["ports"] = []
            else:
                pod["metadata"]["annotations"].pop(first)

    def _gang_size(self, edit):
        if ("PodGroup", edit["target"]) in self._objects:
            self._change("PodGroup", edit["target"])["spec"]["minMember"] = edit["count"]
        for pod in self._recreated(edit):
            pod["metadata"]["annotations"]["bayplan.dev/gang-size"] = str(edit["count"])

    def _request(self, edit):
        for pod in self._recreated(edit):
            for amounts in pod["spec"]["containers"][0]["resources"].values():
                amounts |= {name: amount for name, amount in edit["values"].items() if name in amounts}

    def _priority(self, edit):
        for pod in self._recreated(edit):
            pod["spec"]["priority"] = edit["count"]


def _full_name(manifest):
    metadata = manifest["metadata"]
    return "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
