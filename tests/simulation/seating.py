"""The checker's own reading of the hard rules, from Kubernetes' definitions."""

from collections import Counter

from tests.simulation import manifest_facts as read
from tests.support.manifests import REQUIRED


class Seating:
    """The pods that take room, but for one."""

    def __init__(self, objects, without=None):
        self._objects = objects
        self.nodes = objects["nodes"]
        self.pods = [
            pod
            for pod in objects["pods"].values()
            if read.node_name(pod) and not read.has_ended(pod) and pod is not without
        ]

    def domain(self, pod, key):
        return read.label(self.nodes[read.node_name(pod)], key)

    def free(self, node):
        taken = sum(read.cpu(pod) for pod in self.pods if read.node_name(pod) == read.name(node))
        return read.capacity(node) - taken

    def quota_left(self, pod):
        left = float("inf")
        for queue in read.queue_path(self._objects, pod):
            if limit := queue["spec"].get("limit"):
                charged = (each for each in self.pods if queue in read.queue_path(self._objects, each))
                left = min(left, limit["cpu"] - sum(map(read.cpu, charged)))
        return left

    def objection(self, pod, node):
        """Return why the pod may not be there. Spread depends on the order of events, and is left out."""
        spec, tolerated = pod["spec"], {each["key"] for each in pod["spec"].get("tolerations", ())}
        if read.cpu(pod) > self.free(node):
            return "overcommit"
        if read.cpu(pod) > self.quota_left(pod):
            return "queue limit"
        if node["spec"].get("unschedulable"):
            return "cordon"
        if any(taint["key"] not in tolerated for taint in node["spec"].get("taints", ())):
            return "taint"
        if not spec.get("nodeSelector", {}).items() <= node["metadata"]["labels"].items():
            return "node selector"
        for other in self.pods:
            if any(self.domain(other, key) == read.label(node, key) for key in _repelling_keys(pod, other)):
                return "anti-affinity"
        return None

    def spread_counts(self, term, pods):
        counts = Counter({read.label(node, term["topologyKey"]): 0 for node in self.nodes.values()})
        counts.update(self.domain(pod, term["topologyKey"]) for pod in pods if read.matches(term, pod))
        return counts


def _repelling_keys(one, other):
    for pod, target in ((one, other), (other, one)):
        for term in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(REQUIRED, ()):
            if read.matches(term, target):
                yield term["topologyKey"]
