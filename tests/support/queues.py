"""Queue objects, their pods and their CRD."""

from bayplan.kube.queues.crd import queue_crd
from tests.support.manifests import resource
from tests.support.waiting import eventually

# Spelled out, not taken from the code under test.
QUEUE = "bayplan.dev/queue"
QUEUES = "/apis/scheduling.bayplan.dev/v1alpha1/queues"


def queue(name, **spec):
    return resource("scheduling.bayplan.dev/v1alpha1", "Queue", name, spec=spec)


def in_queue(name, manifests):
    """Copies of these pods, groups or namespaces that carry the queue's label."""
    return [
        each | {"metadata": each["metadata"] | {"labels": each["metadata"].get("labels", {}) | {QUEUE: name}}}
        for each in manifests
    ]


def install_queue_crd(api):
    """Return once queues are served."""
    api.create(queue_crd())
    eventually(lambda: api.run(api.client.send("GET", QUEUES)).ok)
