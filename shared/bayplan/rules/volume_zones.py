"""Volume zones: a bound volume that is labelled with zones or regions needs a node in one of them."""

from collections.abc import Iterator

from bayplan.cluster.columns import Mask
from bayplan.cluster.news import Change
from bayplan.cluster.nodes import NodeTable
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.selectors import Requirement, unpack_labels
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, RefusedError, Rule, only

# Each key, and the one that a node may carry in its place.
_KEYS = {
    f"{prefix}/{name}": f"topology.kubernetes.io/{name}"
    for prefix in ("topology.kubernetes.io", "failure-domain.beta.kubernetes.io")
    for name in ("zone", "region")
}


def _checks(cluster: Cluster, pod: Pod, _: Shape) -> Iterator[Check]:
    storage = cluster.storage
    for reference in pod.volumes:
        claim = storage.volume_claims.get(f"{pod.namespace}/{reference.name}")
        if not claim or not claim.volume or reference.made_for:
            continue
        if not (volume := storage.volumes.get(claim.volume)):
            raise RefusedError(f'persistentvolume "{claim.volume}" not found', Change.STORAGE)
        for key, listed in unpack_labels(volume.labels).items():
            if key in _KEYS and all(values := tuple(listed.split("__"))):
                allowed = _within(cluster.nodes, key, values)
                yield only("node(s) had no available volume zone", allowed, Change.STORAGE)


def _within(nodes: NodeTable, key: str, values: tuple[str, ...]) -> Mask:
    has_no_zone = nodes.selected(tuple(Requirement(each, "DoesNotExist") for each in _KEYS))
    by_newer_key = nodes.selected((Requirement(key, "DoesNotExist"), Requirement(_KEYS[key], "In", values)))
    return has_no_zone | by_newer_key | nodes.selected((Requirement(key, "In", values),))


RULE = Rule(pod_checks=_checks)
