"""Objects from a file, completed as the API server would and put through the ingester's reducers."""

import re
from typing import Any

import msgspec

from bayplan.kube.kinds import KINDS, NODES, PODS, Kind
from bayplan.kube.manifests.documents import Document
from bayplan.kube.manifests.fields import FieldError, Fields, within
from bayplan.kube.objects import Object, RawJson, Reduced
from bayplan.model.changes import Changes
from bayplan.model.facts import Namespace
from bayplan.model.names import OBJECT_NAME
from bayplan.model.quantity import parse_milli
from bayplan.model.queues import Served
from bayplan.model.selectors import pack_labels
from bayplan.model.shape import Shape

NAME_LABEL = "kubernetes.io/metadata.name"  # Every namespace has it.
CLUSTER_WIDE = frozenset(
    {"Node", "Namespace", "PersistentVolume", "StorageClass", "CSIDriver", "CSINode", "VolumeAttachment"}
    | {"ResourceSlice", "DeviceClass", "PriorityClass", "RuntimeClass"}
    | {"Queue", "Movement", "CustomNodeResource", "NMNode"}
)
BY_NAME = {(kind.group, kind.name): kind for kind in KINDS}

_UNFOLLOWED = (("apps", "Deployment"), ("apps", "DaemonSet"), ("batch", "Job"), ("batch", "CronJob"))
_SPELLINGS = {(group, name.lower()): name for group, name in (*BY_NAME, *_UNFOLLOWED)}
_KIND = re.compile("[A-Z][A-Za-z0-9]*")
_NAME = re.compile(OBJECT_NAME)
# The fields whose quantities a reducer would refuse without saying where they are.
_AMOUNTS = {
    "Node": ("status", "allocatable"),
    "PersistentVolume": ("spec", "capacity"),
    "PersistentVolumeClaim": ("spec", "resources", "requests"),
    "RuntimeClass": ("overhead", "podFixed"),
}


def kind_of(document: Document) -> Kind | None:
    """Return None for an object that Bayplan does not follow."""
    if document.problem:
        raise ValueError(document.problem)
    if not (document.kind and document.api_version):
        raise FieldError("apiVersion" if document.kind else "kind", "is missing")
    if not _KIND.fullmatch(document.kind):
        raise FieldError("kind", "must be written like StatefulSet")
    if (spelling := _SPELLINGS.get((document.group, document.kind.lower()), document.kind)) != document.kind:
        raise FieldError("kind", f"must be written {spelling}")
    if kind := BY_NAME.get((document.group, document.kind)):
        require_version(document, f"{kind.group}/{kind.version}".lstrip("/"))
    return kind


def require_version(document: Document, version: str) -> None:
    if document.api_version != version:
        raise FieldError("apiVersion", f"must be {version}")


def completed(document: Document, namespace: str) -> Fields:
    """Return the object with a name, a UID, and a namespace if its kind has them."""
    fields = document.fields()
    if not document.name:
        raise FieldError("metadata.name", "is missing")
    if not _NAME.fullmatch(document.name):
        raise FieldError("metadata.name", "may have only small letters, digits, - and .")
    msgspec.convert(fields, Object)
    metadata = fields["metadata"]
    metadata["name"] = document.name
    metadata["namespace"] = "" if document.kind in CLUSTER_WIDE else document.namespace or namespace
    metadata["uid"] = metadata.get("uid") or f"{document.kind}:{metadata['namespace']}:{document.name}"
    if document.kind == "Namespace":
        metadata.setdefault("labels", {})[NAME_LABEL] = document.name
    if document.kind == NODES.name and isinstance(status := fields.get("status"), dict):
        status.setdefault("allocatable", status.get("capacity", {}))
    return fields


def reduce_fields(kind: Kind, fields: Fields) -> Reduced:
    if path := _AMOUNTS.get(kind.name):
        amounts: Any = fields
        for key in path:
            amounts = amounts.get(key) if isinstance(amounts, dict) else None
        with within(".".join(path)):
            check_amounts(msgspec.convert(amounts or {}, dict[str, str]))
    return kind.reducer(msgspec.json.encode(fields))


def reduce_readable_pod(raw: RawJson) -> Reduced:
    """Raise what the reducer would leave the pod to say."""
    uid, (pod, shape, finished) = PODS.reducer(raw)
    if shape and (error := unreadable(shape)):
        raise error
    return uid, (pod, shape, finished)


def unreadable(shape: Shape) -> ValueError | None:
    return ValueError(shape.unsupported.removeprefix("this pod: ")) if shape.unreadable else None


def check_amounts(amounts: dict[str, str]) -> None:
    for name, text in amounts.items():
        with within(name):
            if parse_milli(text) < 0:
                raise ValueError("must not be negative")


def put(changes: Changes, kind: Kind, key: str, records: tuple[Any, ...]) -> None:
    for table, record in zip(kind.tables, records, strict=True):
        if record is not None and table != "loads":  # A measurement in a file is stale.
            changes.table(table)[records[0].shape if table == "shapes" else key] = record
    if kind.is_switch:
        changes.served[kind.resource] = Served()


def plain_namespace(name: str) -> Namespace:
    return Namespace(pack_labels({NAME_LABEL: name}))
