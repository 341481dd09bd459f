"""A cluster as `kubectl get` printed it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from bayplan.kube.kinds import PODS, Kind
from bayplan.kube.manifests.documents import Document, read_documents
from bayplan.kube.manifests.records import (
    CLUSTER_WIDE,
    completed,
    kind_of,
    plain_namespace,
    put,
    reduce_fields,
    reduce_readable_pod,
    unreadable,
)
from bayplan.kube.objects import Part, Reduced
from bayplan.model.admission import PriorityClass
from bayplan.model.changes import Changes
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Pod
from bayplan.model.wording import listed

MAX_NOTES = 10  # About single objects.

_STORAGE = ",pvc,pv,storageclasses,csinodes,csidrivers,csistoragecapacities"
_DEVICES = ",resourceclaims,resourceslices,deviceclasses"


class Listing(NamedTuple):
    changes: Changes
    notes: list[str]


class _Priority(Part):
    priority_class_name: str = ""
    priority: int | None = None
    preemption_policy: str = ""


class _Prioritized(Part):
    spec: _Priority


def read_listing(name: str, content: bytes) -> Listing:
    changes, problems = Changes(), []
    samples: dict[tuple[int, str, str], Document] = {}  # Replicas have one priority class.
    for document in read_documents(name, content):
        try:
            if kind := kind_of(document):
                key, records = _reduce(kind, document)
                put(changes, kind, key, records)
                if kind is PODS and (pod := records[0]):
                    samples[pod.priority, pod.shape, pod.owner or key] = document
                    if error := unreadable(records[1]):
                        problems.append(f"{document.describe(error)}; what it needs is unknown")
        except ValueError as refusal:
            problems.append(f"{document.describe(refusal)}; it is left out")
    if not changes.nodes:
        cause = f" ({problems[0]})" if problems else ""
        raise BayplanError(f"{name} has no nodes{cause}; make it with `{_command('')}`")
    pods = [pod for pod in changes.pods.values() if pod]
    for namespace in sorted({pod.namespace for pod in pods} - changes.namespaces.keys()):
        changes.namespaces[namespace] = plain_namespace(namespace)
    if not changes.priority_classes:
        changes.priority_classes.update(_priority_classes(samples.values()))
    notes = problems[:MAX_NOTES]
    if len(problems) > MAX_NOTES:
        notes.append(f"{name}: {len(problems) - MAX_NOTES} more objects cannot be read")
    return Listing(changes, [*notes, *_absences(name, changes, pods)])


def _reduce(kind: Kind, document: Document) -> Reduced:
    """Most objects are as the API server had them, and need no parsing here."""
    if document.uid and document.name and bool(document.namespace) != (kind.name in CLUSTER_WIDE):
        with suppress(ValueError):
            return (reduce_readable_pod if kind is PODS else kind.reducer)(document.json())
    return reduce_fields(kind, completed(document, "default"))


def _priority_classes(pods: Iterable[Document]) -> Iterator[tuple[str, PriorityClass]]:
    for document in pods:
        with suppress(ValueError):
            spec = msgspec.json.decode(document.json(), type=_Prioritized).spec
            if spec.priority_class_name and spec.priority is not None:
                never_preempts = spec.preemption_policy == "Never"
                yield spec.priority_class_name, PriorityClass(spec.priority, never_preempts=never_preempts)


def _absences(name: str, changes: Changes, pods: list[Pod]) -> Iterator[str]:
    for field, claims, what, resources in (
        ("volumes", changes.volume_claims, "volume", _STORAGE),
        ("device_claims", changes.device_claims, "device", _DEVICES),
    ):
        lacking = {
            pod.full_name
            for pod in pods
            for claim in getattr(pod, field)
            if claim.name and f"{pod.namespace}/{claim.name}" not in claims
        }
        if lacking:
            whose = listed(sorted(lacking))
            yield f"{name} lacks the {what} claims of {whose}; `{_command(resources)}` has them"


def _command(more: str) -> str:
    return f"kubectl get nodes,pods{more} -A -o json"
