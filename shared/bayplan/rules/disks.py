"""Disks that cannot be shared: inline ones on one node, and `ReadWriteOncePod` claims anywhere."""

from collections.abc import Iterator

import numpy as np

from bayplan.cluster.news import Change
from bayplan.cluster.state import Cluster
from bayplan.model.facts import Pod
from bayplan.model.shape import Shape
from bayplan.rules.base import Check, RefusedError, Rule

_ONE_POD = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


def _checks(cluster: Cluster, pod: Pod, shape: Shape) -> Iterator[Check]:
    storage, in_use = cluster.storage, False
    for reference in pod.volumes:
        key = f"{pod.namespace}/{reference.name}"
        if claim := storage.volume_claims.get(key):
            in_use |= "ReadWriteOncePod" in claim.access.modes and key in storage.users
        elif not reference.made_for:
            raise RefusedError(f'persistentvolumeclaim "{reference.name}" not found', Change.STORAGE)
    if clashing := [node for disk in shape.disks for node in storage.nodes_clashing_with(disk)]:
        free = ~cluster.nodes.named(clashing)
        yield Check("node(s) had no available disk", free.__getitem__, Change.STORAGE, evictable=True)
    if in_use:
        nowhere = np.zeros(cluster.nodes.size, bool)
        yield Check(_ONE_POD, nowhere.__getitem__, Change.STORAGE, evictable=True)


RULE = Rule(pod_checks=_checks)
