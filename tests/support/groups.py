"""Group objects of every dialect, their members, and CRDs for them."""

import copy

from bayplan.kube.groups import DIALECTS
from bayplan.kube.groups.pod_group_crd import pod_group_crd
from tests.support.crds import install, real_or, small_crd
from tests.support.manifests import resource

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

# Spelled out, not taken from the code under test.
_TYPES = {
    "x-k8s": ("scheduling.x-k8s.io/v1alpha1", "PodGroup"),
    "volcano": ("scheduling.volcano.sh/v1beta1", "PodGroup"),
    "godel": ("scheduling.godel.kubewharf.io/v1alpha1", "PodGroup"),
    "tencent": ("batch.scheduler.tencent.com/v1", "PodGroup"),
    "framework": ("frameworkcontroller.microsoft.com/v1", "Framework"),
    "mcad": ("workload.codeflare.dev/v1beta1", "SchedulingSpec"),
}
_POD_KEYS = {
    "x-k8s": ("scheduling.x-k8s.io/pod-group", ["labels"]),
    "volcano": ("scheduling.k8s.io/group-name", ["annotations"]),
    "godel": ("godel.bytedance.com/pod-group-name", ["labels", "annotations"]),
    "tencent": ("group.batch.scheduler.tencent.com", ["labels"]),
    "framework": ("FC_FRAMEWORK_NAME", ["labels", "annotations"]),
}
_ROLE_KEYS = {"volcano": "volcano.sh/task-spec", "framework": "FC_TASKROLE_NAME"}


def controlled_by(name, kind="Job"):
    """Metadata that names a controller."""
    owner = {"apiVersion": "batch/v1", "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    return {"ownerReferences": [owner]}


def group(dialect, name, size, *, namespace="default", annotations=None, metadata=None, **spec):
    """Other keyword arguments go into the spec.

    A Framework has the one role `worker`. A SchedulingSpec belongs to the Job of its name.
    """
    sized = {
        "framework": {"taskRoles": [{"name": "worker", "taskNumber": size}]},
        "mcad": {"minAvailable": size},
    }.get(dialect, {"minMember": size})
    manifest = resource(*_TYPES[dialect], name, namespace, spec=sized | spec)
    owned = controlled_by(name) if dialect == "mcad" else {}
    manifest["metadata"] |= {"annotations": annotations or {}, **owned, **(metadata or {})}
    return manifest


def member(dialect, group_name, pod_manifest, role=None):
    """A copy of the pod that belongs to the group."""
    manifest = copy.deepcopy(pod_manifest)
    metadata = manifest["metadata"]
    if dialect == "mcad":
        metadata |= controlled_by(group_name)
        return manifest
    key, places = _POD_KEYS[dialect]
    role = role or ("worker" if dialect == "framework" else None)
    for place in places:
        metadata.setdefault(place, {})[key] = group_name
        if role:
            metadata[place][_ROLE_KEYS[dialect]] = role
    return manifest


def crd(dialect):
    small = pod_group_crd() if dialect == "x-k8s" else None
    return real_or(small or small_crd(*_TYPES[dialect], _schema(dialect), has_status=dialect == "godel"))


def _schema(dialect):
    """Any spec passes. A status that has conditions is strict, so that a wrong field gets pruned."""

    def fields(**properties):
        return {"type": "object", "properties": properties}

    def status(counts, condition_field):
        condition = fields(**dict.fromkeys((condition_field, "status", "reason", "message"), text))
        condition["properties"]["lastTransitionTime"] = text | {"format": "date-time"}
        numbers = {name: {"type": "integer"} for name in (*counts, "running", "succeeded", "failed")}
        return fields(phase=text, conditions={"type": "array", "items": condition}, **numbers)

    text, anything = {"type": "string"}, {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    strict = {"volcano": status((), "type"), "godel": status(("pending",), "phase")}
    return fields(spec=anything, status=strict.get(dialect, anything))


def install_crds(api, *dialects):
    """Install these dialects, or all."""
    install(api, *map(crd, dialects or DIALECTS))
