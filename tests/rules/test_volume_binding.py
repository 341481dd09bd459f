from tests.rules.storage import API, DRIVER, EPHEMERAL, bound_claim, claim, mounting, storage_class, volume
from tests.rules.table import FITS, on_one_node, owned, rows, terminating, verdicts, wakes
from tests.support.manifests import HOST, node, pod, resource
from tests.support.world import World

FAR = "node(s) didn't match PersistentVolume's node affinity"
NONE = "node(s) didn't find available persistent volumes to bind"
NO_ROOM = "node(s) did not have enough free storage"
IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
NODES = [node("a"), node("b")]
STATIC = storage_class("kubernetes.io/no-provisioner")
MEASURED = [storage_class(), resource(API, "CSIDriver", DRIVER, spec={"storageCapacity": True})]
ONLY_A = [{"matchLabelExpressions": [{"key": HOST, "values": ["a"]}]}]
FOR_C = {"namespace": "default", "name": "c"}
HOT = {"tier": "hot"}


def capacity(size, **body):
    body = {"storageClassName": "disks", "nodeTopology": {"matchLabels": {HOST: "a"}}, **body}
    return resource(API, "CSIStorageCapacity", "room", "default", capacity=f"{size}Gi", **body)


STATES = {
    "an immediate claim must be bound": ([storage_class(mode="Immediate"), claim("c")], IMMEDIATE),
    "so must one of an unknown class": ([claim("c")], IMMEDIATE),
    "naming a volume is not being bound": ([STATIC, volume("v"), claim("c", volumeName="v")], IMMEDIATE),
    "the old annotation names the class": (
        [storage_class(), claim("c", annotations={"volume.beta.kubernetes.io/storage-class": "gone"})],
        IMMEDIATE,
    ),
    "a terminating claim": ([terminating(claim("c"))], 'persistentvolumeclaim "c" is being deleted'),
    "a lost claim": (
        [bound_claim("c", "v") | {"status": {"phase": "Lost"}}],
        'persistentvolumeclaim "c" bound to non-existent persistentvolume "v"',
    ),
    "a missing volume": ([bound_claim("c", "v")], 'persistentvolume "v" not found'),
}
EPHEMERAL_STATES = {
    "its own claim serves": ([owned(claim("p-scratch"))], FITS),
    "none yet": (
        [],
        'waiting for ephemeral volume controller to create the persistentvolumeclaim "p-scratch"',
    ),
    "another pod's": (
        [owned(claim("p-scratch"), "earlier")],
        "PVC default/p-scratch was not created for pod default/p (pod is not owner)",
    ),
    "a missing volume is a reason of each node": (
        [owned(bound_claim("p-scratch", "v"))],
        "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
    ),
}
MATCHES = {
    "a larger volume serves": (claim("c"), volume("v", 2), FITS),
    "a smaller one does not": (claim("c", 2), volume("v"), NONE),
    "nor another class": (claim("c"), volume("v", storageClassName="other"), NONE),
    "nor another volume mode": (claim("c"), volume("v", volumeMode="Block"), NONE),
    "nor other attributes": (claim("c"), volume("v", volumeAttributesClassName="gold"), NONE),
    "nor a missing access mode": (claim("c", modes=["ReadWriteMany"]), volume("v"), NONE),
    "nor a released volume": (claim("c"), volume("v", phase="Released"), NONE),
    "nor a terminating one": (claim("c"), terminating(volume("v")), NONE),
    "nor another claim's": (claim("c"), volume("v", claimRef=FOR_C | {"name": "d"}), NONE),
    "nor an earlier namesake's": (claim("c"), volume("v", claimRef=FOR_C | {"uid": "earlier"}), NONE),
    "a selector must match": (claim("c", selector={"matchLabels": HOT}), volume("v"), NONE),
    "and may": (claim("c", selector={"matchLabels": HOT}), volume("v", labels=HOT), FITS),
    "a reserved volume need not": (
        claim("c", selector={"matchLabels": HOT}),
        volume("v", claimRef=FOR_C),
        FITS,
    ),
}
PLACES = {
    "a bound volume ties the pod": ([volume("v", on="a"), bound_claim("c", "v")], [FITS, FAR]),
    "a free volume must be in reach": ([STATIC, volume("v", on="a"), claim("c")], [FITS, NONE]),
    "a reserved volume is the only choice": (
        [STATIC, volume("v"), volume("w", on="a", claimRef=FOR_C), claim("c")],
        [FITS, NONE],
    ),
    "a provisioner serves anywhere": ([storage_class(), claim("c")], [FITS, FITS]),
    "or in its topologies": ([storage_class(allowedTopologies=ONLY_A), claim("c")], [FITS, NONE]),
    "a selected node is final": (
        [storage_class(), volume("v"), claim("c", annotations={"volume.kubernetes.io/selected-node": "a"})],
        [FITS, NONE],
    ),
    "capacity must be reported": ([*MEASURED, capacity(2), claim("c", 2)], [FITS, NO_ROOM]),
    "and suffice": ([*MEASURED, capacity(1), claim("c", 2)], [NO_ROOM, NO_ROOM]),
    "the largest size outranks it": (
        [*MEASURED, capacity(9, maximumVolumeSize="1Gi"), claim("c", 2)],
        [NO_ROOM] * 2,
    ),
    "no topology selects no node": ([*MEASURED, capacity(9, nodeTopology=None), claim("c")], [NO_ROOM] * 2),
    "a free volume needs no capacity": ([*MEASURED, volume("v", on="b"), claim("c")], [NO_ROOM, FITS]),
}
CURES = {
    "the claim is created": ([storage_class()], claim("c")),
    "the class is created": ([claim("c")], storage_class()),
    "the claim is bound": ([volume("v"), claim("c")], bound_claim("c", "v")),
    "its volume is seen": ([bound_claim("c", "v")], volume("v")),
    "a volume becomes available": ([STATIC, claim("c"), volume("v", phase="Pending")], volume("v")),
    "capacity grows": ([*MEASURED, capacity(1), claim("c", 2)], capacity(2)),
    "the pod that was promised the volume goes": (
        [STATIC, volume("v"), claim("c"), claim("d"), mounting("d", name="first")],
        ("Pod", "first"),
    ),
}


def promises(world):
    return {uid: dict(assumption.volumes) for uid, assumption in world.cluster.assumed.items()}


@rows(("objects", "reason"), STATES)
def test_claim_states(objects, reason):
    assert on_one_node([node("a"), *objects], mounting("c")) == reason


@rows(("objects", "reason"), EPHEMERAL_STATES)
def test_ephemeral_claims(objects, reason):
    assert on_one_node([node("a"), storage_class(), *objects], pod("p", volumes=EPHEMERAL)) == reason


@rows(("wanted", "offered", "reason"), MATCHES)
def test_matching(wanted, offered, reason):
    assert on_one_node([node("a"), STATIC, wanted, offered], mounting("c")) == reason


@rows(("objects", "reasons"), PLACES)
def test_places(objects, reasons):
    assert list(verdicts([*NODES, *objects], mounting("c")).values()) == reasons


@rows(("objects", "cure"), CURES)
def test_a_parked_pod_wakes_when(objects, cure):
    assert wakes([node("a"), *objects, mounting("c")], cure) == "a"


def test_each_claim_of_a_pod_gets_the_smallest_volume_left():
    volumes = [volume("small", 2, on="ab"), volume("medium", 3, on="a"), volume("large", 9, on="a")]
    objects = [*NODES, STATIC, *volumes, claim("c", 2), claim("d", 1)]
    assert verdicts(objects, mounting("c", "d")) == {"a": FITS, "b": NONE}
    world = World(*objects, mounting("c", "d")).settle()
    assert promises(world) == {"p": {"default/d": "small", "default/c": "medium"}}


def test_pods_planned_together_never_get_one_volume():
    pending = [each for name in "pqr" for each in (claim(f"of-{name}"), mounting(f"of-{name}", name=name))]
    world = World(*NODES, STATIC, volume("v1"), volume("v2", 2), *pending, workers=2).settle()
    assert promises(world) == {"p": {"default/of-p": "v1"}, "q": {"default/of-q": "v2"}}
    assert NONE in world.waits["r"].message


def test_the_binder_refuses_a_plan_whose_volume_has_gone_since():
    world = World(node("a"), STATIC, volume("v"), claim("c"), mounting("c"))
    plan = world.plan(0)
    world.put(volume("v", claimRef=FOR_C | {"name": "d"}))
    assert world.judge(plan).refusal == f"default/p on a: {NONE}"


SHARING = {
    "a volume": ([STATIC, volume("on-a", on="a"), volume("on-b", on="b")], ("on-a", "on-b")),
    "a node to provision on": ([storage_class()], ("",)),
}


@rows(("objects", "choices"), SHARING)
def test_pods_that_share_a_claim_agree_on(objects, choices):
    world = World(*NODES, *objects, claim("c"), mounting("c"), mounting("c", name="q")).settle()
    assert world.cluster.assumed["p"] == world.cluster.assumed["q"]
    assert promises(world)["p"]["default/c"] in choices
