"""Gangs as manifests, and GPU nodes for them."""

from tests.support.groups import controlled_by, group, member
from tests.support.manifests import node, pods

GPU = "nvidia.com/gpu"


def annotated(manifest, **annotations):
    """A copy with Bayplan's annotations, whose names are written with underscores."""
    named = {f"bayplan.dev/{key.replace('_', '-')}": str(value) for key, value in annotations.items()}
    metadata = manifest["metadata"]
    return manifest | {"metadata": metadata | {"annotations": metadata.get("annotations", {}) | named}}


def gang(name, count, cpu=1, *, size=None, wishes=None, **spec):
    """The pods of a Job with `gang-size`."""
    made = pods(name, count, cpu, metadata=controlled_by(name), **{"restartPolicy": "Never", **spec})
    return [annotated(each, gang_size=size or count, **(wishes or {})) for each in made]


def grouped(name, size, manifests, dialect="x-k8s", **spec):
    """A group object, and these pods as its members."""
    return [group(dialect, name, size, **spec), *(member(dialect, name, each) for each in manifests)]


def gpus(count, deadline=None):
    """Options for a pod that runs to its end on GPUs. `deadline` includes its grace period."""
    timed = {"activeDeadlineSeconds": deadline, "terminationGracePeriodSeconds": 0} if deadline else {}
    return {"requests": {GPU: count}, "restartPolicy": "Never", **timed}


def gpu_nodes(count, prefix="g", **options):
    return [node(f"{prefix}{index:03d}", cpu=64, extended={GPU: 8}, **options) for index in range(count)]


def names(manifests):
    return [each["metadata"]["name"] for each in manifests if each["kind"] == "Pod"]
