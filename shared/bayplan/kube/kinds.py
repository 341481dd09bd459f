"""Every kind of object that Bayplan follows."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from bayplan.kube.nodes import reduce_node
from bayplan.kube.objects import Part, Reduced
from bayplan.kube.pod_sets import reduce_namespace, reduce_plain_set, reduce_workload
from bayplan.kube.pods import reduce_pod
from bayplan.kube.watch import Collection

log = logging.getLogger(__name__)


class _Names(Part):
    name: str = ""
    namespace: str = ""
    uid: str = ""


class _Named(Part):
    metadata: _Names


class Kind(NamedTuple):
    group: str
    resource: str
    tables: tuple[str, ...]
    reducer: Callable[[bytes | msgspec.Raw], Reduced]
    field_selector: str = ""

    @property
    def collection(self) -> Collection:
        root = f"/apis/{self.group}/v1" if self.group else "/api/v1"
        return Collection(f"{root}/{self.resource}", self.field_selector)

    @property
    def nothing(self) -> tuple[None, ...]:
        """The records of an object that is absent."""
        return (None,) * len(self.tables)

    def reduce(self, raw: bytes | msgspec.Raw) -> Reduced:
        """Reduce one object. One that cannot be read counts as absent, so that the others carry on."""
        try:
            return self.reducer(raw)
        except ValueError as error:
            key = self.key(raw)
            log.warning("ignoring an object", extra={"kind": self.resource, "key": key, "error": str(error)})
            return key, self.nothing

    def key(self, raw: bytes | msgspec.Raw) -> str:
        names = msgspec.json.decode(raw, type=_Named).metadata
        if self is PODS:
            return names.uid
        return f"{names.namespace}/{names.name}" if names.namespace else names.name


# Shapes are shared between pods, so they alone are not stored under their object's key.
PODS = Kind("", "pods", ("pods", "shapes"), reduce_pod, "status.phase!=Succeeded,status.phase!=Failed")
KINDS = (
    PODS,
    Kind("", "nodes", ("nodes", "images"), reduce_node),
    Kind("", "namespaces", ("namespaces",), reduce_namespace),
    Kind("", "services", ("services",), reduce_plain_set),
    Kind("", "replicationcontrollers", ("replication_controllers",), reduce_plain_set),
    Kind("apps", "replicasets", ("replica_sets",), reduce_workload),
    Kind("apps", "statefulsets", ("stateful_sets",), reduce_workload),
)
