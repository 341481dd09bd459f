"""Every kind of object that Bayplan follows."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import NamedTuple

import msgspec

from bayplan.kube import devices, queues, storage
from bayplan.kube.budgets import reduce_budget
from bayplan.kube.client import ApiError, KubeClient
from bayplan.kube.groups import DIALECTS
from bayplan.kube.groups.dialect import Dialect
from bayplan.kube.groups.reading import reduce_group
from bayplan.kube.nodes import reduce_node
from bayplan.kube.objects import Part, RawJson, Reduced
from bayplan.kube.pod_sets import reduce_namespace, reduce_plain_set, reduce_workload
from bayplan.kube.pods import reduce_pod
from bayplan.kube.queues.reading import reduce_queue
from bayplan.kube.watch import Collection, list_pages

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
    resource: str
    tables: tuple[str, ...]
    reducer: Callable[[RawJson], Reduced]
    optional: bool = False  # A server that lacks it has none of them.
    version: str = "v1"
    prefix: str = ""  # Of its keys, where several kinds share a table.
    is_switch: bool = False  # That it is served matters even while there are none.

    @property
    def collection(self) -> Collection:
        root = f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"
        return Collection(f"{root}/{self.resource}")

    @property
    def nothing(self) -> tuple[None, ...]:
        """The records of an object that is absent."""
        return (None,) * len(self.tables)

    async def list(self, client: KubeClient) -> AsyncIterator[tuple[Iterable[Reduced], str]]:
        """Yield one consistent snapshot, page by page, with the version to watch from."""
        try:
            async for objects, version in list_pages(client, self.collection):
                yield map(self.reduce, objects), version
        except ApiError as error:
            if not (self.optional and error.status == 404):
                raise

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
        dialect.resource,
        tables,
        reducer,
        optional=True,
        version=dialect.version,
        prefix=f"{dialect.name}/",
    )


# Shapes are shared between pods, so they alone are not stored under their object's key.
PODS = Kind("", "pods", ("pods", "shapes", "finished"), reduce_pod)
QUEUES = Kind(
    queues.GROUP,
    queues.RESOURCE,
    ("queue_specs", "queue_statuses"),
    reduce_queue,
    optional=True,
    version=queues.VERSION,
    is_switch=True,
)
KINDS = (
    PODS,
    Kind("", "nodes", ("nodes", "images"), reduce_node),
    Kind("", "namespaces", ("namespaces",), reduce_namespace),
    Kind("", "services", ("services",), reduce_plain_set),
    Kind("", "replicationcontrollers", ("replication_controllers",), reduce_plain_set),
    Kind("apps", "replicasets", ("replica_sets",), reduce_workload),
    Kind("apps", "statefulsets", ("stateful_sets",), reduce_workload),
    Kind("policy", "poddisruptionbudgets", ("budgets",), reduce_budget),
    Kind("", "persistentvolumeclaims", ("volume_claims",), storage.reduce_claim),
    Kind("", "persistentvolumes", ("volumes",), storage.reduce_volume),
    Kind(_STORAGE, "storageclasses", ("storage_classes",), storage.reduce_class),
    Kind(_STORAGE, "csidrivers", ("storage_drivers",), storage.reduce_driver),
    Kind(_STORAGE, "csistoragecapacities", ("storage_capacities",), storage.reduce_capacity),
    Kind(_STORAGE, "csinodes", ("attach_limits",), storage.reduce_attach_limits),
    Kind(_STORAGE, "volumeattachments", ("attachments",), storage.reduce_attachment),
    Kind(_DEVICES, "resourceclaims", ("device_claims",), devices.reduce_device_claim, optional=True),
    Kind(_DEVICES, "resourceslices", ("device_slices",), devices.reduce_slice, optional=True),
    Kind(_DEVICES, "deviceclasses", ("device_classes",), devices.reduce_device_class, optional=True),
    QUEUES,
    *map(_group_kind, DIALECTS.values()),
)
