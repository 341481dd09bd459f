"""Reservation and Movement objects, and pods whose room is kept."""

from tests.support.gangs import annotated
from tests.support.groups import controlled_by
from tests.support.manifests import pod, resource

VERSION = "scheduling.bayplan.dev/v1alpha1"


def reservation(name, count=1, cpu=1, *, app=None, namespace="default", requests=None, **spec):
    """For the pods with the label `app`, which is its name unless given."""
    spec = {
        "count": count,
        "requests": requests or {"cpu": cpu},
        "podSelector": {"matchLabels": {"app": app or name}},
        **spec,
    }
    return resource(VERSION, "Reservation", name, namespace, spec=spec)


def movement(name, *moves):
    """Each move is a namespace, a pod and a node."""
    spec = {"moves": [{"namespace": namespace, "pod": pod, "toNode": node} for namespace, pod, node in moves]}
    return resource(VERSION, "Movement", name, spec=spec)


def replica(name, *arguments, app="web", revision="1", keep_room=None, **options):
    """A Deployment's pod."""
    labels = {"app": app, "pod-template-hash": revision}
    made = pod(
        name, *arguments, labels=labels, metadata=controlled_by(f"{app}-{revision}", "ReplicaSet"), **options
    )
    return annotated(made, keep_room=keep_room) if keep_room else made
