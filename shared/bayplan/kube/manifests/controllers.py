"""The pods that each built-in controller makes of its object."""

from collections.abc import Callable, Iterator
from hashlib import blake2b
from itertools import count, islice
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from bayplan.kube.manifests.admission import LOST_NODE, REQUIRED, tolerate
from bayplan.kube.manifests.claims import volume_claim
from bayplan.kube.manifests.draft import Draft, Replica
from bayplan.kube.manifests.fields import within
from bayplan.kube.manifests.records import BY_NAME, put, reduce_fields
from bayplan.kube.manifests.validation import check_keys
from bayplan.kube.objects import LabelSelector, Object, Part, label_selector
from bayplan.model.selectors import pack_labels, selects
from bayplan.model.shape import Taint, Toleration

_Count = Annotated[int, Meta(ge=0)]
_INDEX = "batch.kubernetes.io/job-completion-index"
_REVISION = "controller-revision-hash"
_STRAINS = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")
_SUSPENDED = "is suspended, and is planned as if it were resumed"
BESIDE = "+new"  # Keeps a gang and its claims apart from those of a namesake in the cluster.


class _Ordinals(Part):
    start: _Count = 0


class _Spec(Part):
    """The fields of all the kinds."""

    replicas: _Count = 1
    paused: bool = False
    ordinals: _Ordinals = msgspec.field(default_factory=_Ordinals)
    volume_claim_templates: list[Object] = []
    parallelism: _Count = 1
    completions: _Count | None = None
    completion_mode: str = ""
    manual_selector: bool = False
    suspend: bool = False


def _pod(draft: Draft) -> Iterator[Replica]:
    draft.take_template("")
    is_taken = (draft.namespace, draft.name) in draft.around.pod_names
    draft.existing = int(is_taken)
    yield Replica(draft.name + (BESIDE if is_taken else ""))


def _deployment(draft: Draft) -> Iterator[Replica]:
    spec, digest = _selecting_spec(draft), _digest(draft)
    if spec.paused:
        draft.note("is paused, and is planned as if it were resumed")
    draft.labels["pod-template-hash"] = digest
    draft.fields["spec"]["selector"].setdefault("matchLabels", {})["pod-template-hash"] = digest
    draft.count_existing("ReplicaSet", "-[a-z0-9]+")
    return _replicas(draft, "apps", "ReplicaSet", f"{draft.name}-{digest}", spec.replicas)


def _replica_set(draft: Draft) -> Iterator[Replica]:
    draft.count_existing(draft.kind)
    return _replicas(draft, "apps", draft.kind, draft.name, _selecting_spec(draft).replicas)


def _replication_controller(draft: Draft) -> Iterator[Replica]:
    spec = _spec(draft, "spec")
    draft.fields["spec"].setdefault("selector", draft.labels)
    draft.count_existing(draft.kind)
    return _replicas(draft, "", draft.kind, draft.name, spec.replicas)


def _stateful_set(draft: Draft) -> Iterator[Replica]:
    spec = _selecting_spec(draft)
    draft.count_existing(draft.kind)
    draft.expect(spec.replicas, "spec.replicas")
    _own(draft, "apps", draft.kind, draft.name)
    draft.labels[_REVISION] = f"{draft.name}-{_digest(draft)}"
    claims = {}
    for index, template in enumerate(draft.fields["spec"].get("volumeClaimTemplates", ())):
        with within(f"spec.volumeClaimTemplates[{index}]"):
            claims[spec.volume_claim_templates[index].metadata.name] = volume_claim(template, draft.around)
    names = ((ordinal, f"{draft.name}-{ordinal}") for ordinal in count(spec.ordinals.start))
    unused = (each for each in names if (draft.namespace, each[1]) not in draft.around.pod_names)
    for ordinal, name in islice(unused, spec.replicas):
        labels = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(ordinal)}
        yield Replica(name, labels, claims=claims)


def _job(draft: Draft) -> Iterator[Replica]:
    draft.count_existing("Job")
    return _run(draft, "spec", draft.name)


def _cron_job(draft: Draft) -> Iterator[Replica]:
    draft.count_existing("Job", "-[0-9]+")
    if draft.at("spec").get("suspend"):
        draft.note(_SUSPENDED)
    return _run(draft, "spec.jobTemplate.spec", f"{draft.name}-{draft.created // 60}")


def _run(draft: Draft, path: str, name: str) -> Iterator[Replica]:
    spec = _spec(draft, path)
    if spec.suspend:
        draft.note(_SUSPENDED)
    pods = spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)
    draft.expect(pods, f"{path}.parallelism")
    for prefix in () if spec.manual_selector else ("", "batch.kubernetes.io/"):
        draft.labels.setdefault(f"{prefix}job-name", name)
        draft.labels.setdefault(f"{prefix}controller-uid", _digest(draft))
    name += BESIDE if draft.existing else ""
    draft.own("Job", name)
    for index, pod in enumerate(_numbered(name, pods)):
        yield Replica(pod, {_INDEX: str(index)} if spec.completion_mode == "Indexed" else {})


def _daemon_set(draft: Draft) -> Iterator[Replica]:
    _selecting_spec(draft)
    draft.count_existing(draft.kind)
    draft.own(draft.kind, draft.name)
    draft.labels.update({_REVISION: _digest(draft), "pod-template-generation": "1"})
    spec = draft.spec
    strains = (*_STRAINS, "network-unavailable") if spec.get("hostNetwork") else _STRAINS
    for taint in (*LOST_NODE, *(Taint(f"node.kubernetes.io/{key}", "NoSchedule") for key in strains)):
        tolerate(spec, Toleration(taint.key, "Exists", effect=taint.effect))
    nodes = [
        name for name in draft.around.nodes_for(draft.shape()) if spec.get("nodeName", name) in ("", name)
    ]
    draft.expect(len(nodes), "")
    affinity = spec.get("affinity", {})
    for node in nodes:
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        pinned = affinity.get("nodeAffinity", {}) | {REQUIRED: {"nodeSelectorTerms": [term]}}
        yield Replica(f"{draft.name}-{node}", spec={"affinity": affinity | {"nodeAffinity": pinned}})


def _spec(draft: Draft, path: str) -> _Spec:
    fields = draft.at(path)
    draft.take_template(f"{path}.template")
    with within(path):
        check_keys(fields, _Spec.__struct_encode_fields__)
        return msgspec.convert(fields, _Spec)


def _selecting_spec(draft: Draft) -> _Spec:
    spec, fields = _spec(draft, "spec"), draft.at("spec.selector")
    with within("spec.selector"):
        if not selects(label_selector(msgspec.convert(fields, LabelSelector)), pack_labels(draft.labels)):
            raise ValueError("does not match the template's labels")
    return spec


def _replicas(draft: Draft, group: str, kind: str, name: str, pods: int) -> Iterator[Replica]:
    draft.expect(pods, "spec.replicas")
    _own(draft, group, kind, name)
    return map(Replica, _numbered(name, pods))


def _own(draft: Draft, group: str, kind: str, name: str) -> None:
    """Default spreading reads the controller's selector."""
    draft.own(kind, name)
    fields = {"metadata": {"namespace": draft.namespace, "name": name}, "spec": draft.fields["spec"]}
    put(draft.made, BY_NAME[group, kind], *reduce_fields(BY_NAME[group, kind], fields))


def _numbered(name: str, pods: int) -> Iterator[str]:
    """Padded, since names break ties in the queue."""
    return (f"{name}-{index:0{len(str(pods - 1))}}" for index in range(pods))


def _digest(draft: Draft) -> str:
    return blake2b(draft.uid.encode(), digest_size=5).hexdigest()


class Controller(NamedTuple):
    api_version: str
    replicas: Callable[[Draft], Iterator[Replica]]


CONTROLLERS = {
    "Pod": Controller("v1", _pod),
    "ReplicationController": Controller("v1", _replication_controller),
    "Deployment": Controller("apps/v1", _deployment),
    "ReplicaSet": Controller("apps/v1", _replica_set),
    "StatefulSet": Controller("apps/v1", _stateful_set),
    "DaemonSet": Controller("apps/v1", _daemon_set),
    "Job": Controller("batch/v1", _job),
    "CronJob": Controller("batch/v1", _cron_job),
}
