from tests.rules.storage import bound_claim, mounting, volume
from tests.rules.table import FITS, rows, verdicts, wakes
from tests.support.manifests import node, pod
from tests.support.world import World

CLASH = "node(s) had no available disk"
IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)
NODES = [node("a"), node("b")]
SOLE = [volume("v"), bound_claim("c", "v", modes=["ReadWriteOncePod"])]
USER = mounting("c", name="other", nodeName="a")
EBS = {"awsElasticBlockStore": {"volumeID": "v", "readOnly": True}}


def gce(name="d", read_only=False):
    return {"gcePersistentDisk": {"pdName": name, "readOnly": read_only}}


def rbd(*monitors):
    return {"rbd": {"monitors": list(monitors), "pool": "rbd", "image": "i"}}


INLINE = {
    "two writers clash": (gce(), gce(), CLASH),
    "a writer keeps a reader out": (gce(), gce(read_only=True), CLASH),
    "a reader keeps a writer out": (gce(read_only=True), gce(), CLASH),
    "two readers share": (gce(read_only=True), gce(read_only=True), FITS),
    "except on EBS": (EBS, EBS, CLASH),
    "another disk is free": (gce(), gce("e"), FITS),
    "iSCSI goes by its name": ({"iscsi": {"iqn": "i", "lun": 0}}, {"iscsi": {"iqn": "i", "lun": 1}}, CLASH),
    "one monitor in common makes one image": (rbd("m1", "m2"), rbd("m2", "m3"), CLASH),
    "none in common makes two": (rbd("m1"), rbd("m2"), FITS),
}
CLAIMS = {
    "an unused ReadWriteOncePod claim is free": (SOLE, FITS),
    "a used one closes every node": ([*SOLE, USER], IN_USE),
    "ReadWriteOnce is not checked": ([volume("v"), bound_claim("c", "v"), USER], FITS),
    "a missing claim closes every node": ([], 'persistentvolumeclaim "c" not found'),
}


@rows(("placed", "wanted", "reason"), INLINE)
def test_inline_disks(placed, wanted, reason):
    objects = [*NODES, pod("other", nodeName="a", volumes=[placed])]
    assert verdicts(objects, pod("p", volumes=[wanted])) == {"a": reason, "b": FITS}


@rows(("objects", "reason"), CLAIMS)
def test_claims(objects, reason):
    assert verdicts([*NODES, *objects], mounting("c")) == {"a": reason, "b": reason}


def test_pods_planned_together_never_share_a_read_write_once_pod_claim():
    world = World(*NODES, *SOLE, mounting("c"), mounting("c", name="q"), workers=2).settle()
    assert list(world.placed) == ["p"]


def test_a_parked_pod_wakes_when_the_user_of_its_claim_leaves():
    assert wakes([node("a"), *SOLE, USER, mounting("c")], ("Pod", "other")) == "a"
