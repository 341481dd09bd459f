from tests.rules.storage import API, DRIVER, bound_claim, claim, mounting, storage_class, volume
from tests.rules.table import FITS, on_one_node, rows, wakes
from tests.support.manifests import node, nodes, pod, resource
from tests.support.world import World

FULL = "node(s) exceed max volume count"
EBS = "ebs.csi.aws.com"
CLUSTER = [
    node("a"),
    storage_class(),
    volume("v1"),
    volume("v2"),
    bound_claim("c1", "v1"),
    bound_claim("c2", "v2"),
]
USER = mounting("c1", name="other", nodeName="a")
ATTACHED = resource(
    API,
    "VolumeAttachment",
    "left-over",
    spec={"attacher": DRIVER, "nodeName": "a", "source": {"persistentVolumeName": "v1"}},
)


def limit(count, driver=DRIVER, on="a"):
    return resource(API, "CSINode", on, spec={"drivers": [{"name": driver, "allocatable": {"count": count}}]})


CASES = {
    "no CSINode means no limit": ([USER], mounting("c2"), FITS),
    "nor does a missing count": ([limit(None), USER], mounting("c2"), FITS),
    "the last slot can be taken": ([limit(2), USER], mounting("c2"), FITS),
    "one more cannot": ([limit(1), USER], mounting("c2"), FULL),
    "the pod's own volumes add up": ([limit(1)], mounting("c1", "c2"), FULL),
    "a volume in use there is free": ([limit(0), USER], mounting("c1"), FITS),
    "each driver has its own limit": ([limit(0, EBS)], mounting("c1"), FITS),
    "an unbound claim counts for its provisioner": ([limit(1), USER, claim("new")], mounting("new"), FULL),
    "a left-over attachment counts": ([limit(1), ATTACHED], mounting("c2"), FULL),
    "one in use counts once": ([limit(2), ATTACHED, USER], mounting("c2"), FITS),
    "an inline disk counts for its CSI driver": (
        [limit(0, EBS)],
        pod("p", volumes=[{"awsElasticBlockStore": {"volumeID": "v"}}]),
        FULL,
    ),
    "so does an in-tree provisioner": (
        [limit(0, EBS), storage_class("kubernetes.io/aws-ebs"), claim("new")],
        mounting("new"),
        FULL,
    ),
}
CURES = {
    "the limit rises": (USER, limit(2)),
    "the CSINode goes": (USER, ("CSINode", "a")),
    "a user leaves": (USER, ("Pod", "other")),
    "an attachment goes": (ATTACHED, ("VolumeAttachment", "left-over")),
}


@rows(("objects", "pending", "reason"), CASES)
def test_verdict(objects, pending, reason):
    assert on_one_node([*CLUSTER, *objects], pending) == reason


@rows(("blocker", "cure"), CURES)
def test_a_parked_pod_wakes_when(blocker, cure):
    assert wakes([*CLUSTER, limit(1), blocker, mounting("c2")], cure) == "a"


def test_assumed_pods_count():
    pending = [mounting("c1"), mounting("new", name="q"), mounting("c2", name="r")]
    world = World(*CLUSTER, limit(2), claim("new"), *pending, workers=2).settle()
    assert world.placed == {"p": "a", "q": "a"}
    assert FULL in world.waits["r"].message


def test_a_limit_follows_its_node_as_nodes_come_and_go():
    world, pending = World(*CLUSTER, limit(0), limit(0, on="late")), mounting("c1")
    assert world.feasible(pending) == set()
    world.delete("Node", "a")
    world.put(node("heir"))  # It gets the row of `a`.
    assert world.feasible(pending) == {"heir"}
    world.put(node("late"), node("a"), *nodes(20))  # The columns grow.
    assert world.cluster.nodes.records.keys() - world.feasible(pending) == {"a", "late"}
    world.put(limit(1, on="late"), limit(0, on="heir"))
    assert world.cluster.nodes.records.keys() - world.feasible(pending) == {"a", "heir"}
