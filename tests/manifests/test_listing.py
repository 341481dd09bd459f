import json

import pytest
import yaml

from bayplan.kube.manifests.documents import MAX_PARSED_JSON
from bayplan.kube.manifests.listing import read_listing
from bayplan.model.admission import PriorityClass
from bayplan.model.errors import BayplanError
from tests.support.manifests import node, pod, pods, priority_class, resource
from tests.support.world import World

FORMS = {
    "yaml": yaml.safe_dump,
    "json": json.dumps,
    "long json": lambda v: json.dumps(v) + " " * MAX_PARSED_JSON,
}


@pytest.fixture(params=FORMS)
def read(request):
    def read(*items):
        text = FORMS[request.param]({"apiVersion": "v1", "kind": "List", "items": list(items)})
        return read_listing("f", text.encode())

    return read


def test_the_records_are_the_ingesters(read):
    world = World(
        node("n"),
        pod("bound", nodeName="n"),
        pod("waiting", 2),
        resource("v1", "Namespace", "default", labels={"kubernetes.io/metadata.name": "default"}),
        resource("scheduling.bayplan.dev/v1alpha1", "Queue", "q", spec={"weight": 2}),
        resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", "default", spec={"minMember": 2}),
    )
    changes, notes = read(*world.objects.values(), resource("v1", "ConfigMap", "c", "default"))
    assert list(changes.served) == ["queues"]
    changes.served.clear()
    assert (changes, notes) == (world.log[-1], [])


def test_what_the_file_lacks_is_made_up(read):
    urgent = pod("a", namespace="x", priorityClassName="urgent", priority=7, preemptionPolicy="Never")
    plain = pod("a")
    del plain["metadata"]["namespace"]
    plain["spec"]["containers"][0]["resources"]["requests"]["cpu"] = 0.5
    changes = read(node("n"), urgent, plain).changes
    assert {each.full_name: changes.shapes[each.shape].requests["cpu"] for each in changes.pods.values()} == {
        "x/a": 1000,
        "default/a": 500,
    }
    assert changes.namespaces["x"].labels == "kubernetes.io/metadata.name=x"
    assert changes.priority_classes == {"urgent": PriorityClass(7, never_preempts=True)}
    assert not changes.served
    assert list(read(node("n"), urgent, priority_class("real", 1)).changes.priority_classes) == ["real"]


def test_a_bad_object_does_not_stop_the_others(read):
    bad = [node("bad", cpu="many"), 5, {"kind": "Pod", "metadata": []}, pod("odd", "lots", nodeName="n")]
    changes, notes = read(*bad, node("n"), pod("good"))
    assert list(changes.nodes) == ["n"]
    assert {each.name: changes.shapes[each.shape].unreadable for each in changes.pods.values()} == {
        "odd": True,
        "good": False,
    }
    assert [note.partition(", item ")[2] for note in notes] == [
        "1: Node bad: status.allocatable.cpu: 'many' is not a quantity; it is left out",
        "2: this is not a Kubernetes object; it is left out",
        "3: metadata: Expected `object`, got `array`; it is left out",
        "4: Pod default/odd: 'lots' is not a quantity; what it needs is unknown",
    ]


def test_notes_are_bounded(read):
    assert read(node("n"), *pods("p", 25, "lots")).notes[10:] == ["f: 15 more objects cannot be read"]


def test_missing_claims_come_with_the_command_that_lists_them(read):
    volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}]
    devices = [{"name": "d", "resourceClaimName": "c"}]
    first, second = read(node("n"), pod("a", volumes=volumes), pod("b", resourceClaims=devices)).notes
    assert first.startswith("f lacks the volume claims of default/a; `kubectl get nodes,pods,pvc,pv,")
    assert second.startswith(
        "f lacks the device claims of default/b; `kubectl get nodes,pods,resourceclaims,"
    )
    claim = resource("v1", "PersistentVolumeClaim", "c", "default", spec={})
    assert read(node("n"), pod("a", volumes=volumes), claim).notes == []


def test_a_file_without_nodes_is_refused(read):
    with pytest.raises(
        BayplanError, match="f has no nodes; make it with `kubectl get nodes,pods -A -o json`"
    ):
        read(pod("a"))
