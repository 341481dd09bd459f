"""Attach limits: a node takes only so many distinct volumes of each CSI driver."""

from collections.abc import Iterator

from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, Rule


def _checks(cluster: Cluster, pod: Pod, shape: Shape) -> Iterator[Check]:
    if not pod.volumes and not shape.disks:
        return
    claimed = (cluster.storage.handle(f"{pod.namespace}/{reference.name}") for reference in pod.volumes)
    wanted = {handle for handle in claimed if handle} | {(disk.driver, disk.handle) for disk in shape.disks}
    if not (allowed := cluster.storage.can_attach(wanted)).all():
        yield Check("node(s) exceed max volume count", allowed.__getitem__, Change.STORAGE, evictable=True)


RULE = Rule(pod_checks=_checks)
