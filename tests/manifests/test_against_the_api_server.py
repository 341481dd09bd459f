import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from msgspec.structs import replace

from bayplan.cluster.state import Cluster
from bayplan.kube.manifests.listing import read_listing
from bayplan.kube.manifests.submission import read_submission
from bayplan.model.selectors import unpack_labels
from bayplan.sandbox.control_plane import DEFAULT_CONTROLLERS, ControlPlane
from bayplan.sandbox.programs import find_program
from tests.support.manifests import node
from tests.support.waiting import eventually

RICH = Path(__file__).with_name("rich.yaml")
KINDS = "nodes,pods,namespaces,pvc,resourceclaims,priorityclasses,runtimeclasses,limitranges,rs,sts,rc"


@pytest.fixture
def plane(scratch):
    controllers = (*DEFAULT_CONTROLLERS, "daemonset-controller", "replicationcontroller-controller")
    with ControlPlane(scratch / "plane", controllers) as running:
        yield running


def pods_of(changes):
    """Leave out what is random in a real pod."""

    def described(pod):
        labels = {k: "" if k.endswith(("hash", "uid")) else v for k, v in unpack_labels(pod.labels).items()}
        claims = [changes.volume_claims[f"{pod.namespace}/{each.name}"] for each in pod.volumes]
        devices = [changes.device_claims.get(f"{pod.namespace}/{each.name}") for each in pod.device_claims]
        return repr(
            (
                (pod.namespace, re.sub("^(ReplicaSet/.*)-.*", r"\1", pod.owner), labels),
                (pod.priority, pod.never_preempts, pod.gang, pod.mortal, changes.shapes[pod.shape]),
                [each.name for each in pod.volumes],
                [replace(each, uid="", owner_uid=bool(each.owner_uid)) for each in claims],
                [each and each.demand for each in devices],
            )
        )

    return Counter(map(described, changes.pods.values()))


@pytest.mark.controllers
def test_the_pods_are_those_that_kubectl_apply_leads_to(plane, api, scratch):
    def kubectl(*arguments):
        options = [f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={scratch / 'cache'}"]
        done = subprocess.run([find_program("kubectl"), *options, *arguments], capture_output=True)
        assert not done.returncode, done.stderr
        return done.stdout

    def listed(form):
        return read_listing("listing", kubectl("get", KINDS, "-A", "-o", form))

    api.create(
        node("plain"),
        node("cordoned", unschedulable=True),
        node("tainted", taints=[{"key": "private", "effect": "NoSchedule"}]),
        node("windows", labels={"kubernetes.io/os": "windows"}),
    )
    cluster = Cluster()
    cluster.apply(listed("json").changes)
    planned = read_submission([("rich.yaml", RICH.read_bytes())], cluster, "default", 0).changes
    assert len(planned.pods) == 13
    kubectl("apply", "-f", RICH)

    def agrees():
        real = listed("json")
        assert not real.notes
        assert sorted(pods_of(real.changes).items()) == sorted(pods_of(planned).items())
        assert listed("yaml") == real
        return real.changes

    real = eventually(agrees, timeout=15, interval=0.5)
    for table in ("priority_classes", "runtime_classes", "limit_ranges", "stateful_sets"):
        assert planned.table(table).items() <= real.table(table).items()
    assert planned.replication_controllers == real.replication_controllers
    assert planned.namespaces["shop"] == real.namespaces["shop"]
