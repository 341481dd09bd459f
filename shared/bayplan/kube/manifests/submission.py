"""Manifests, as the ingester would log them once they were applied and the controllers had made the pods."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.kube.manifests.applying import apply_object
from bayplan.kube.manifests.claims import bind_to_volumes, device_claim, provision
from bayplan.kube.manifests.controllers import CONTROLLERS
from bayplan.kube.manifests.copies import renamed
from bayplan.kube.manifests.documents import Document, read_documents, split
from bayplan.kube.manifests.draft import Draft
from bayplan.kube.manifests.fields import Fields, within
from bayplan.kube.manifests.records import CLUSTER_WIDE, completed, kind_of, plain_namespace, require_version
from bayplan.kube.manifests.surroundings import Surroundings
from bayplan.model.changes import Changes
from bayplan.model.errors import BayplanError
from bayplan.model.facts import Node
from bayplan.model.groups import BY_OWNER, gang_key
from bayplan.model.storage import StorageClass
from bayplan.model.wording import listed


class Workload(NamedTuple):
    kind: str
    namespace: str
    name: str
    uids: list[str]


@dataclass(frozen=True)
class Submission:
    """Workloads are created a second apart, from `now` on, so that the queue has them in file order."""

    changes: Changes
    workloads: list[Workload]
    notes: list[str]
    _made: Changes  # The workloads' own records, before any claim is bound or found to exist.
    _storage_classes: Mapping[str, StorageClass]

    def copy(self, number: int) -> Changes:
        """Return the workloads once more, to go on top of `changes`. Number the copies from 1."""
        changes = renamed(self._made, f"+{number}", number * len(self.workloads))
        provision(changes, self._storage_classes)
        return changes


def read_submission(
    files: list[tuple[str, bytes]],
    cluster: Cluster,
    namespace: str,
    now: float,
    nodes: Mapping[str, Node | None] = {},
) -> Submission:
    """`nodes` are added and removed ones, which DaemonSets follow."""
    documents = [each for name, content in files for each in read_documents(name, content)]
    if files and not documents:
        raise BayplanError(f"no objects in {', '.join(name for name, _ in files)}")
    return _submit(documents, Surroundings(cluster, nodes), namespace, now)


def submit_objects(objects: Iterable[Fields], cluster: Cluster, namespace: str, now: float) -> Submission:
    documents = [
        each for number, fields in enumerate(objects, 1) for each in split(f"object {number}", fields)
    ]
    return _submit(documents, Surroundings(cluster, {}), namespace, now)


def _submit(documents: list[Document], around: Surroundings, namespace: str, now: float) -> Submission:
    made, notes = Changes(), list[str]()
    workloads, skipped = list[Workload](), Counter[str]()
    # Claims need their classes, and pods need everything.
    for document in sorted(_latest(documents, namespace), key=_stage):
        with document.blamed():
            if _is_workload(document):
                controller = CONTROLLERS[document.kind]
                require_version(document, controller.api_version)
                fields = completed(document, namespace)
                draft = Draft(document.kind, fields, int(now) + len(workloads), around, made)
                uids = draft.make(controller.replicas(draft))
                workloads.append(Workload(draft.kind, draft.namespace, draft.name, uids))
                notes += dict.fromkeys(draft.notes)
            elif kind := kind_of(document):
                apply_object(kind, completed(document, namespace), around, now)
            elif (document.group, document.kind) == ("resource.k8s.io", "ResourceClaimTemplate"):
                require_version(document, "resource.k8s.io/v1")
                with within("spec"):
                    claim = device_claim(msgspec.convert(document.fields().get("spec"), Fields))
                around.claim_templates[f"{document.namespace}/{document.name}"] = claim
            else:
                skipped[document.kind] += 1
    notes += _adopt(made, around.cluster)
    if skipped:
        counts = ", ".join(f"{count} {kind}" for kind, count in sorted(skipped.items()))
        notes.append(f"skipped, since Bayplan makes no pods of them: {counts}")
    _add_pods(made, around)
    _take_groups(made, around)
    return Submission(around.changes, workloads, notes, made, dict(around.all("storage_classes")))


def _latest(documents: list[Document], namespace: str) -> Iterable[Document]:
    """An object that appears again replaces itself, in its first place."""
    latest: dict[tuple[str, str], Document] = {}
    for index, document in enumerate(documents):
        if document.kind and document.kind not in CLUSTER_WIDE:
            document = document._replace(namespace=document.namespace or namespace)
        if document.name_prefix and not document.name:
            document = document._replace(name=f"{document.name_prefix}{index}")
        latest[document.group, document.title] = document
    return latest.values()


def _is_workload(document: Document) -> bool:
    """Other projects have kinds of the same names, in groups that are domains."""
    return document.kind in CONTROLLERS and "." not in document.group


def _stage(document: Document) -> int:
    return 2 if _is_workload(document) else int(document.kind == "PersistentVolumeClaim")


def _adopt(made: Changes, cluster: Cluster) -> list[str]:
    ours = cluster.control.policy.scheduler_names
    name, others = "bayplan" if "bayplan" in ours or not ours else min(ours), set()
    for pod in made.pods.values():
        if pod and not cluster.is_ours(pod):
            others.add(pod.scheduler)
            pod.scheduler = name
    return (
        [f"pods for {listed(sorted(others))} are planned as if they had schedulerName: {name}"]
        if others
        else []
    )


def _add_pods(made: Changes, around: Surroundings) -> None:
    changes, claims = around.changes, around.all("volume_claims")
    changes.merge(
        replace(made, volume_claims={k: v for k, v in made.volume_claims.items() if k not in claims})
    )
    bind_to_volumes(around)
    provision(changes, around.all("storage_classes"))
    for name in sorted(
        {pod.namespace for pod in made.pods.values() if pod} - around.all("namespaces").keys()
    ):
        changes.namespaces[name] = plain_namespace(name)


def _take_groups(made: Changes, around: Surroundings) -> None:
    """A new group queues with its first pod. Copies need their own of each group that the pods are in."""
    first: dict[str, int] = {}
    for pod in filter(None, made.pods.values()):
        first.setdefault(pod.gang or gang_key(BY_OWNER, pod.namespace, pod.owner), pod.created)
    for key, group in around.all("groups").items():
        if (created := first.get(group.gang or key)) is not None:
            made.groups[key] = replace(group, created=created)
            if key not in around.cluster.groups:
                around.changes.groups[key] = made.groups[key]
            if status := around.changes.group_statuses.get(key):
                made.group_statuses[key] = status
