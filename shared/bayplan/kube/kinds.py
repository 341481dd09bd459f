"""Every kind of object that Bayplan follows."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import msgspec

from bayplan.kube import admission, devices, queues, storage
from bayplan.kube.budgets import reduce_budget
from bayplan.kube.groups import DIALECTS
from bayplan.kube.groups.dialect import Dialect
from bayplan.kube.groups.reading import reduce_group
from bayplan.kube.machines.cnr import reduce_cnr
from bayplan.kube.machines.nm_nodes import reduce_nm_node
from bayplan.kube.movements.reading import reduce_movement
from bayplan.kube.nodes import reduce_node
from bayplan.kube.objects import Collection, Part, RawJson, Reduced
from bayplan.kube.pod_sets import reduce_namespace, reduce_plain_set, reduce_workload
from bayplan.kube.pods import reduce_pod
from bayplan.kube.queues.reading import reduce_queue
from bayplan.kube.reservations.reading import reduce_reservation
from bayplan.model.reservations import PREFIX

log = logging.getLogger(__name__)

_STORAGE = "storage.k8s.io"
_DEVICES = "resource.k8s.io"


class _Names(Part):
    name: str = ""
    namespace: str = ""
    uid: str = ""


class _Named(Part):
    metadata: _Names


class Kind(NamedTuple):
    group: str
    name: str  # As in the `kind` of its objects.
    tables: tuple[str, ...]
    reducer: Callable[[RawJson], Reduced]
    optional: bool = False  # A server that lacks it has none of them.
    version: str = "v1"
    prefix: str = ""  # Of its keys, where several kinds share a table.
    is_switch: bool = False  # That it is served matters even while there are none.

    @property
    def resource(self) -> str:
        singular = self.name.lower()
        return (
            f"{singular[:-1]}ies"
            if singular[-1] == "y"
            else singular + ("es" if singular[-1] == "s" else "s")
        )

    @property
    def collection(self) -> Collection:
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        return Collection(f"{root}/{self.resource}")

    @property
    def nothing(self) -> tuple[None, ...]:
        """The records of an object that is absent."""
        return (None,) * len(self.tables)

    def reduce(self, raw: RawJson) -> Reduced:
        """Reduce one object. One that cannot be read counts as absent, so that the others carry on."""
        try:
            return self.reducer(raw)
        except ValueError as error:
            key = self.key(raw)
            log.warning("ignoring an object", extra={"kind": self.resource, "key": key, "error": str(error)})
            return key, self.nothing

    def key(self, raw: RawJson) -> str:
        names = msgspec.json.decode(raw, type=_Named).metadata
        if self is PODS:
            return names.uid
        return self.prefix + (f"{names.namespace}/{names.name}" if names.namespace else names.name)


def _group_kind(dialect: Dialect) -> Kind:
    tables, reducer = ("groups", "group_statuses"), partial(reduce_group, dialect)
    return Kind(
        dialect.group,
        dialect.kind,
        tables,
        reducer,
        optional=True,
        version=dialect.version,
        prefix=f"{dialect.name}/",
    )


# Shapes are shared between pods, so they alone are not stored under their object's key.
PODS = Kind("", "Pod", ("pods", "shapes", "finished"), reduce_pod)
NODES = Kind("", "Node", ("nodes", "images"), reduce_node)
QUEUES = Kind(
    queues.GROUP,
    "Queue",
    ("queue_specs", "queue_statuses"),
    reduce_queue,
    optional=True,
    version=queues.VERSION,
    is_switch=True,
)
RESERVATIONS = QUEUES._replace(
    name="Reservation", tables=("reservations",), reducer=reduce_reservation, prefix=PREFIX
)
MOVEMENTS = QUEUES._replace(name="Movement", tables=("movements",), reducer=reduce_movement, is_switch=False)
KINDS = (
    PODS,
    NODES,
    Kind("", "Namespace", ("namespaces",), reduce_namespace),
    Kind("", "Service", ("services",), reduce_plain_set),
    Kind("", "ReplicationController", ("replication_controllers",), reduce_plain_set),
    Kind("apps", "ReplicaSet", ("replica_sets",), reduce_workload),
    Kind("apps", "StatefulSet", ("stateful_sets",), reduce_workload),
    Kind("policy", "PodDisruptionBudget", ("budgets",), reduce_budget),
    Kind("", "PersistentVolumeClaim", ("volume_claims",), storage.reduce_claim),
    Kind("", "PersistentVolume", ("volumes",), storage.reduce_volume),
    Kind(_STORAGE, "StorageClass", ("storage_classes",), storage.reduce_class),
    Kind(_STORAGE, "CSIDriver", ("storage_drivers",), storage.reduce_driver),
    Kind(_STORAGE, "CSIStorageCapacity", ("storage_capacities",), storage.reduce_capacity),
    Kind(_STORAGE, "CSINode", ("attach_limits",), storage.reduce_attach_limits),
    Kind(_STORAGE, "VolumeAttachment", ("attachments",), storage.reduce_attachment),
    Kind(_DEVICES, "ResourceClaim", ("device_claims",), devices.reduce_device_claim, optional=True),
    Kind(_DEVICES, "ResourceSlice", ("device_slices",), devices.reduce_slice, optional=True),
    Kind(_DEVICES, "DeviceClass", ("device_classes",), devices.reduce_device_class, optional=True),
    Kind("scheduling.k8s.io", "PriorityClass", ("priority_classes",), admission.reduce_priority_class),
    Kind("node.k8s.io", "RuntimeClass", ("runtime_classes",), admission.reduce_runtime_class),
    Kind("", "LimitRange", ("limit_ranges",), admission.reduce_limit_range),
    Kind(
        "node.katalyst.kubewharf.io",
        "CustomNodeResource",
        ("topologies", "numa_reports", "reclaimed", "loads"),
        reduce_cnr,
        optional=True,
        version="v1alpha1",
        is_switch=True,
    ),
    Kind(
        "node.godel.kubewharf.io",
        "NMNode",
        ("managed_nodes",),
        reduce_nm_node,
        optional=True,
        version="v1alpha1",
    ),
    QUEUES,
    RESERVATIONS,
    MOVEMENTS,
    *map(_group_kind, DIALECTS.values()),
)
