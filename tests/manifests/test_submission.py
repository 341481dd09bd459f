import copy
from pathlib import Path

import pytest
import yaml

from bayplan.kube.manifests.submission import read_submission, submit_objects
from bayplan.model.errors import BayplanError
from bayplan.rules.spread import default_selector
from tests.support.manifests import REQUIRED, expression, node, node_affinity, pod, priority_class, resource
from tests.support.world import NOW, World

RICH = Path(__file__).with_name("rich.yaml").read_bytes()
GANG = {"annotations": {"bayplan.dev/gang-size": "2"}}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
DEFAULT_CLASS = {"storageclass.kubernetes.io/is-default-class": "true"}


def workload(kind, name="w", pod_spec=None, metadata=None, **spec):
    template = {
        "metadata": {"labels": {"app": name}, **(metadata or {})},
        "spec": pod("")["spec"] | (pod_spec or {}),
    }
    if kind == "CronJob":
        return resource(
            "batch/v1", kind, name, spec={"jobTemplate": {"spec": {"template": template, **spec}}}
        )
    if kind == "Job":
        return resource("batch/v1", kind, name, spec={"template": template, **spec})
    spec = {"template": template, "selector": {"matchLabels": {"app": name}}, **spec}
    return resource("apps/v1", kind, name, spec=spec)


def with_resources(resources, **fields):
    return {"containers": [{"name": "c", "env": [{"value": "hunter2"}], "resources": resources, **fields}]}


def limit_range(**limit):
    return resource("v1", "LimitRange", "r", "default", spec={"limits": [{"type": "Container", **limit}]})


def storage_class(name, annotations=None, **body):
    found = resource("storage.k8s.io/v1", "StorageClass", name, provisioner="disks.example.com", **body)
    found["metadata"]["annotations"] = annotations or {}
    return found


def stateful_set(**claim):
    templates = [{"metadata": {"name": "data"}, "spec": CLAIM | claim}]
    return workload("StatefulSet", replicas=2, volumeClaimTemplates=templates)


def submit(*objects, world=None):
    return submit_objects(objects, (world or World()).cluster, "default", NOW)


def placed(world, *changes):
    for each in changes:
        world._append(each)
    return sorted(world.cluster.pods[uid].name for uid in world.settle().placed)


@pytest.mark.parametrize(
    ("manifest", "count", "owner"),
    [
        (pod("w"), 1, ""),
        (workload("Deployment"), 1, "ReplicaSet/w-"),
        (workload("Deployment", replicas=0), 0, ""),
        (workload("ReplicaSet", replicas=12), 12, "ReplicaSet/w"),
        (workload("StatefulSet", replicas=3), 3, "StatefulSet/w"),
        (workload("Job", completions=9), 1, "Job/w"),
        (workload("Job", parallelism=3), 3, "Job/w"),
        (workload("Job", parallelism=3, completions=2), 2, "Job/w"),
        (workload("CronJob", parallelism=2), 2, f"Job/w-{NOW // 60}"),
    ],
)
def test_a_workload_has_its_controllers_pods(manifest, count, owner):
    before = copy.deepcopy(manifest)
    found = submit(manifest)
    assert found.workloads == [(manifest["kind"], "default", "w", list(found.changes.pods))]
    assert len({each.name for each in found.changes.pods.values()}) == count
    assert all(each.owner.startswith(owner) and each.created == NOW for each in found.changes.pods.values())
    assert (found.notes, manifest) == ([], before)


@pytest.mark.parametrize(
    ("spec", "others", "requests"),
    [
        (with_resources({"limits": {"cpu": 2, "memory": 1e9}}), [], {"cpu": 2000, "memory": 10**9}),
        (with_resources({"requests": {"cpu": 0.5}, "limits": {"cpu": 2}}), [], {"cpu": 500}),
        (with_resources({"requests": {"cpu": 0}, "limits": {"cpu": 2}}), [], {}),
        (with_resources(None), [limit_range(default={"cpu": "3"})], {"cpu": 3000}),
        (with_resources(None), [limit_range(min={"cpu": "1"})], {"cpu": 1000}),
        (with_resources({"limits": {"cpu": 2}}), [limit_range(defaultRequest={"cpu": "1"})], {"cpu": 2000}),
        (with_resources(None) | {"resources": {"limits": {"cpu": 4}}}, [], {"cpu": 4000}),
        (with_resources({"limits": {"cpu": 1}}) | {"resources": {"limits": {"cpu": 4}}}, [], {"cpu": 1000}),
    ],
)
def test_requests_are_completed_from_the_file_or_the_cluster(spec, others, requests):
    for found in (submit(pod("p", **spec), *others), submit(pod("p", **spec), world=World(*others))):
        assert [each.requests for each in found.changes.shapes.values()] == [requests | {"pods": 1}]


def test_priorities_come_from_classes():
    world = World(priority_class("high", 9), priority_class("usual", 5, globalDefault=True))
    found = submit(pod("a", priorityClassName="high"), pod("b"), world=world)
    assert [each.priority for each in found.changes.pods.values()] == [9, 5]


RESOURCES = "spec.template.spec.containers[0].resources"


def deployment(pod_spec=None, **spec):
    return workload("Deployment", pod_spec=pod_spec, **spec)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        (
            deployment(with_resources({"requests": {"cpu": "2 cores"}})),
            f"{RESOURCES}.requests.cpu: '2 cores' is not",
        ),
        (
            deployment(with_resources({"limits": {"memory": "1GB"}})),
            f"{RESOURCES}.limits.memory: '1GB' is not",
        ),
        (
            deployment(with_resources({"requests": {"cpu": -1}})),
            f"{RESOURCES}.requests.cpu: must not be negative",
        ),
        (
            deployment(with_resources({"requests": {"gpu": 1}})),
            f"{RESOURCES}.requests.gpu: is not cpu, memory",
        ),
        (
            deployment(with_resources({"request": {}})),
            f"{RESOURCES}: Object contains unknown field `request`",
        ),
        (
            deployment(with_resources({"requests": {"cpu": 2}, "limits": {"cpu": 1}})),
            f"{RESOURCES}.requests.cpu: 2 is above the limit of 1",
        ),
        (
            deployment(with_resources({"limits": {"cpu": 9}})),
            f"{RESOURCES}.limits.cpu: 9 is past the maximum of 8 in LimitRange default/r",
        ),
        (
            deployment(with_resources(None, limits={})),
            "spec.template.spec.containers[0].limits: belongs under",
        ),
        (
            deployment(with_resources(None, resource={})),
            "spec.template.spec.containers[0].resource: is not a",
        ),
        (
            deployment({"nodeselector": {}}),
            "spec.template.spec.nodeselector: is not a field; did you mean nodeS",
        ),
        (deployment(nodeSelector={}), "spec.nodeSelector: belongs in the pod's spec"),
        (deployment(replica=3), "spec.replica: is not a field; did you mean replicas?"),
        (deployment({"containers": []}), "spec.template.spec.containers: Expected `array` of length >= 1"),
        (deployment({"tolerations": {}}), "spec.template.spec.tolerations: Expected `array`"),
        (deployment({"priorityClassName": "x"}), "spec.template.spec.priorityClassName: neither the cluster"),
        (deployment({"runtimeClassName": "x"}), "spec.template.spec.runtimeClassName: neither the cluster"),
        (deployment({"priority": 5}), "spec.template.spec.priority: must be left to priorityClassName"),
        (
            deployment({"tolerations": [{"operator": "exists"}]}),
            "spec.template.spec.tolerations[0].operator: Invalid",
        ),
        (
            deployment({"affinity": node_affinity({"matchExpressions": [expression("k", "in", "v")]})}),
            f"spec.template.spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[0].matchExpressions[0].operator",
        ),
        (deployment(metadata={"labels": {"app": "a,b=c"}}), "spec.template.metadata.labels.app: must be"),
        (deployment() | {"kind": "deployment"}, "kind: must be written like StatefulSet"),
        (pod("w") | {"kind": "POD"}, "kind: must be written Pod"),
        (deployment(replicas=-1), "spec.replicas: Expected `int` >= 0"),
        (deployment(replicas="3"), "spec.replicas: Expected `int`, got `str`"),
        (deployment(replicas=10**9), "spec.replicas: at most 150,000 pods"),
        (deployment(template=None), "spec.template: is missing"),
        (deployment(selector={"matchLabels": {"a": "b"}}), "spec.selector: does not match"),
        (deployment() | {"apiVersion": "extensions/v1beta1"}, "apiVersion: must be apps/v1"),
        (workload("CronJob", parallelism=-1), "spec.jobTemplate.spec.parallelism: Expected `int` >= 0"),
        (
            stateful_set(resources={"requests": {"storage": "big"}}),
            "spec.volumeClaimTemplates[0].spec.resources.requests.storage: 'big'",
        ),
    ],
)
def test_a_mistake_names_the_file_the_object_and_the_field(manifest, message):
    content = yaml.safe_dump(manifest).encode()
    with pytest.raises(BayplanError) as refusal:
        read_submission(
            [("f", b"#\n" + content)], World(limit_range(max={"cpu": "8"})).cluster, "default", NOW
        )
    assert str(refusal.value).startswith(f"f, line 2: {manifest['kind']} default/w: {message}")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# nothing", "no objects in f"),
        (b"NAME  READY", "f, line 1: this is not a Kubernetes object"),
        (b"{apiVersion: apps/v1, kind: Daemonset}", "kind: must be written DaemonSet"),
        (b"kind: Service", "f, line 1: Service: apiVersion: is missing"),
        (b"{apiVersion: v1, kind: Pod}", "metadata.name: is missing"),
        (b"{apiVersion: v1, kind: Pod, metadata: {name: My_Pod}}", "metadata.name: may have only"),
    ],
)
def test_a_file_needs_objects_with_kinds_and_names(content, message):
    with pytest.raises(BayplanError, match=message):
        read_submission([("f", content)], World().cluster, "default", NOW)


def spoiled(value):
    """Yield the value with each part in turn missing or of a wrong type."""
    yield from (None, "hunter2", [[]], {"a": []})
    if isinstance(value, dict):
        yield from (value | {key: each} for key in value for each in spoiled(value[key]))
    elif isinstance(value, list):
        yield from ([each, *value[1:]] for each in spoiled(value[0]))


def test_no_wrong_type_crashes_or_makes_an_unreadable_pod():
    objects, cluster = list(yaml.safe_load_all(RICH)), World(node("n")).cluster
    for manifest in objects:
        for each in spoiled(manifest):
            try:
                found = submit_objects([*objects[:7], each], cluster, "default", NOW)
            except BayplanError:
                continue
            assert not any(shape.unreadable for shape in found.changes.shapes.values())


@pytest.mark.parametrize(
    ("objects", "note"),
    [
        ([workload("Job", suspend=True)], "Job default/w is suspended, and is planned as if it were resumed"),
        ([deployment(paused=True)], "Deployment default/w is paused"),
        ([pod("a", nodeName="n")], "Pod default/a names its node"),
        ([pod("a", schedulingGates=[{"name": "g"}])], "Pod default/a has scheduling gates"),
        ([pod("a", resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}])], "Pod default/a needs"),
        (
            [pod("a", schedulerName=None), pod("b", schedulerName="x")],
            "pods for default-scheduler, x are planned",
        ),
        (
            [
                *(resource("v1", "Secret", name) for name in "ab"),
                resource("batch.volcano.sh/v1alpha1", "Job", "j"),
            ],
            "skipped, since Bayplan makes no pods of them: 1 Job, 2 Secret",
        ),
    ],
)
def test_a_surprise_gets_one_note(objects, note):
    found = submit(*objects)
    assert [each[: len(note)] for each in found.notes] == [note]
    assert all(each.scheduler == "bayplan" for each in found.changes.pods.values())


@pytest.mark.parametrize(
    ("kind", "owner"),
    [
        ("Deployment", "ReplicaSet/w-5d9c"),
        ("Job", "Job/w"),
        ("CronJob", "Job/w-123"),
        ("StatefulSet", "StatefulSet/w"),
    ],
)
def test_a_workload_with_pods_is_planned_beside_them(kind, owner):
    reference = dict(zip(("kind", "name"), owner.split("/"), strict=True), controller=True)
    world = World(pod("w-0", metadata={"ownerReferences": [reference]}))
    found = submit(workload(kind), workload(kind, "w-other"), world=world)
    assert found.notes == [
        f"{kind} default/w is planned in addition to the 1 pod(s) that it has in the cluster"
    ]
    assert "w-0" not in {each.name for each in found.changes.pods.values()}


def test_file_order_decides_ties():
    group = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", spec={"minMember": 1})
    world = World(node("n", cpu=1))
    found = submit(
        group, pod("z"), pod("a", labels={"scheduling.x-k8s.io/pod-group": "g"}), pod("b"), world=world
    )
    assert placed(world, found.changes, found.copy(1)) == ["z"]


def test_generated_names_differ():
    job = workload("Job", metadata=GANG) | {"metadata": {"generateName": "run-"}}
    assert len({each.gang for each in submit(job, job).changes.pods.values()}) == 2


def test_a_daemon_set_covers_the_nodes_in_the_file_too():
    world = World(node("old"), node("tainted", taints=[{"key": "k", "effect": "NoSchedule"}]))
    assert placed(world, submit(workload("DaemonSet"), node("new"), world=world).changes) == [
        "w-new",
        "w-old",
    ]
    assert sorted(world.placed.values()) == ["new", "old"]


def test_default_spreading_sees_the_controller():
    world = World()
    found = submit(deployment())
    placed(world, found.changes, found.copy(1))
    selectors = [default_selector(world.cluster, each) for each in world.cluster.pods.values()]
    assert [[each.key for each in selector] for selector in selectors] == [["app", "pod-template-hash"]] * 2


@pytest.mark.parametrize(
    ("claim", "chosen"), [({}, "new"), ({"storageClassName": ""}, ""), ({"storageClassName": "old"}, "old")]
)
def test_the_newest_default_storage_class_is_taken(claim, chosen):
    world = World(
        storage_class("old", DEFAULT_CLASS), storage_class("new", DEFAULT_CLASS), storage_class("z")
    )
    claims = submit(stateful_set(**claim), world=world).changes.volume_claims
    assert {key: each.storage_class for key, each in claims.items()} == {
        "default/data-w-0": chosen,
        "default/data-w-1": chosen,
    }


def test_existing_claims_are_reused_but_not_by_copies():
    existing = resource("v1", "PersistentVolumeClaim", "data-w-0", "default", spec=CLAIM)
    found = submit(stateful_set(), existing, world=World(existing))
    assert list(found.changes.volume_claims) == ["default/data-w-1"]
    assert list(found.copy(3).volume_claims) == ["default/data-w-0+3", "default/data-w-1+3"]


def test_immediate_claims_get_a_volume_that_exists_or_a_new_one():
    def volume(name, size):
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": size}, "storageClassName": "now"}
        return resource("v1", "PersistentVolume", name, spec=spec)

    world = World(node("n"), storage_class("now", DEFAULT_CLASS))
    found = submit(stateful_set(), volume("tiny", "1Mi"), volume("enough", "2Gi"), world=world)
    assert [each.volume[:4] for each in found.changes.volume_claims.values()] == ["enou", "pvc-"]
    assert placed(world, found.changes, found.copy(1)) == ["w-0", "w-0+1", "w-1", "w-1+1"]


@pytest.mark.parametrize("is_in_cluster", [False, True])
@pytest.mark.parametrize("metadata", [GANG, {"labels": {"scheduling.x-k8s.io/pod-group": "g"}}])
def test_each_copy_is_a_gang_of_its_own(metadata, is_in_cluster):
    group = resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", "default", spec={"minMember": 2})
    world = World(node("n", cpu=5), *[group] * is_in_cluster)
    found = submit(
        workload("Job", metadata=metadata, parallelism=2), *[group] * (not is_in_cluster), world=world
    )
    assert placed(world, found.changes, found.copy(1), found.copy(2)) == ["w-0", "w-0+1", "w-1", "w-1+1"]


def test_a_copy_shares_labels_and_shapes_and_owns_its_claims():
    found = read_submission([("f", RICH)], World().cluster, "default", NOW)
    first, second = found.changes, found.copy(1)
    assert [(each.labels, each.shape) for each in first.pods.values()] == [
        (each.labels, each.shape) for each in second.pods.values()
    ]
    for table in ("pods", "volume_claims", "device_claims", "replica_sets"):
        assert len(first.table(table)) == len(second.table(table).keys() - first.table(table).keys()) > 0
    uid, notebook = list(second.pods.items())[-1]
    for claims, [reference] in (
        (second.volume_claims, notebook.volumes),
        (second.device_claims, notebook.device_claims),
    ):
        assert claims[f"default/{reference.name}"].owner_uid == reference.made_for == uid
    assert "hunter2" not in repr(found)
