"""The pods of each controller. To save memory, only in the namespaces that have been asked about."""

from bayplan.cluster.multimap import Multimap
from bayplan.model.facts import Pod


class Owned(dict[str, Multimap[str, str]]):
    def __init__(self, pods: dict[str, Pod]) -> None:
        self._pods = pods

    def by(self, namespace: str, owner: str) -> list[str]:
        if namespace not in self:
            self[namespace] = Multimap()
            for uid, pod in self._pods.items():
                if pod.namespace == namespace:
                    self[namespace].change(pod.owner, uid, 1)
        return list(self[namespace].of(owner))

    def replace(self, uid: str, new: Pod | None) -> None:
        """Call it before the pods themselves change."""
        for pod, sign in ((self._pods.get(uid), -1), (new, 1)):
            if pod and pod.namespace in self:
                self[pod.namespace].change(pod.owner, uid, sign)
