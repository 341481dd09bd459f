"""Namespaces, Services and controllers, reduced to the labels and selectors that pods are grouped by."""

import msgspec

from bayplan.kube.objects import LabelSelector, Object, Part, RawJson, Reduced, label_selector
from bayplan.model.facts import Namespace, PodSet
from bayplan.model.selectors import equal_to, pack_labels


class _Spec[Form](Part):
    selector: Form | None = None
    replicas: int = 1


class _Selecting[Form](Object):
    spec: _Spec[Form]


def reduce_namespace(raw: RawJson) -> Reduced:
    metadata = msgspec.json.decode(raw, type=Object).metadata
    return metadata.name, (Namespace(pack_labels(metadata.labels)),)


def reduce_plain_set(raw: RawJson) -> Reduced:
    """A Service or a ReplicationController, whose selector is a plain map."""
    owner = msgspec.json.decode(raw, type=_Selecting[dict[str, str]])
    return owner.metadata.key, (PodSet(equal_to(owner.spec.selector)) if owner.spec.selector else None,)


def reduce_workload(raw: RawJson) -> Reduced:
    """A ReplicaSet or a StatefulSet. Most ReplicaSets are a Deployment's history, scaled to zero."""
    owner = msgspec.json.decode(raw, type=_Selecting[LabelSelector])
    return owner.metadata.key, (PodSet(label_selector(owner.spec.selector)) if owner.spec.replicas else None,)
