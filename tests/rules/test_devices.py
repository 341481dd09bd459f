from tests.rules.table import FITS, on_one_node, owned, rows, terminating, verdicts, wakes
from tests.support.manifests import ZONE, expression, node, pod, resource
from tests.support.world import World

API, DRIVER = "resource.k8s.io/v1", "gpu.example.com"
TOO_FEW = "cannot allocate all claims"
ELSEWHERE = "resourceclaim not available on the node"
CLASS = resource(API, "DeviceClass", "gpu", spec={})
NODES = [node("a", "z1"), node("b", "z2")]
ZONE_1 = {"nodeSelectorTerms": [{"matchExpressions": [expression(ZONE, "In", "z1")]}]}
ALL = {"allocationMode": "All"}
SAME_NUMA = [{"matchAttribute": f"{DRIVER}/numa"}]
TEMPLATED = pod("p", resourceClaims=[{"name": "own", "resourceClaimTemplateName": "t"}])


def devices(*numas, name="slice", generation=1, slices=1, **reach):
    """One device on each of these NUMA nodes, named d0, d1 and so on."""
    listed = [
        {"name": f"d{index}", "attributes": {} if numa is None else {"numa": {"int": numa}}}
        for index, numa in enumerate(numas)
    ]
    pool = {"name": "pool", "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": DRIVER, "pool": pool, "devices": listed, **(reach or {"nodeName": "a"})}
    return resource(API, "ResourceSlice", name, spec=spec)


def ask(numa=None, **fields):
    selector = {"cel": {"expression": f'device.attributes["{DRIVER}"].numa == {numa}'}}
    return {"deviceClassName": "gpu", "selectors": [] if numa is None else [selector], **fields}


def request(name, asks):
    if isinstance(asks, dict):
        return {"name": name, "exactly": asks}
    return {
        "name": name,
        "firstAvailable": [{"name": f"a{index}", **each} for index, each in enumerate(asks)],
    }


def claim(*asks, name="c", constraints=()):
    """Each request is an ask, or a list of alternatives."""
    requests = [request(f"r{index}", each) for index, each in enumerate(asks or [ask()])]
    spec = {"devices": {"requests": requests, "constraints": list(constraints)}}
    return resource(API, "ResourceClaim", name, "default", spec=spec)


def allocated(name="other", admin=False, **fields):
    result = {"request": "r0", "driver": DRIVER, "pool": "pool", "device": "d0", "adminAccess": admin}
    return claim(name=name) | {"status": {"allocation": {"devices": {"results": [result]}, **fields}}}


def using(*claims, name="p"):
    return pod(name, resourceClaims=[{"name": each, "resourceClaimName": each} for each in claims])


def generated(**status):
    return TEMPLATED | {"status": {"resourceClaimStatuses": [{"name": "own", **status}]}}


def grants(world):
    return {
        uid: [(grant.request, grant.device[2]) for _, found in assumption.devices for grant in found.grants]
        for uid, assumption in world.cluster.assumed.items()
    }


SEARCHES = {
    "enough devices": ([devices(0, 0), claim(ask(count=2))], FITS),
    "too few": ([devices(0), claim(ask(count=2))], TOO_FEW),
    "a selector rules devices out": ([devices(0), claim(ask(1))], TOO_FEW),
    "so does the class": (
        [devices(0), CLASS | {"spec": {"selectors": ask(1)["selectors"]}}, claim()],
        TOO_FEW,
    ),
    "a failing selector refuses the node": (
        [devices(None), claim(ask(0))],
        "node(s) had a device on which a CEL selector failed",
    ),
    "an allocated device is taken": ([devices(0), allocated(), claim()], TOO_FEW),
    "unless only for admin access": ([devices(0), allocated(admin=True), claim()], FITS),
    "admin access reaches a taken device": ([devices(0), allocated(), claim(ask(adminAccess=True))], FITS),
    "two requests need two devices": ([devices(0), claim(ask(), ask())], TOO_FEW),
    "an early pick is taken back": ([devices(0, 1), claim(ask(), ask(0))], FITS),
    "All needs at least one": ([devices(0), claim(ask(1, **ALL))], TOO_FEW),
    "All needs every match free": ([devices(0, 0), allocated(), claim(ask(**ALL))], TOO_FEW),
    "All needs a complete pool": ([devices(0, slices=2), claim(ask(**ALL))], TOO_FEW),
    "a count does not": ([devices(0, slices=2), claim()], FITS),
    "old generations are ignored": (
        [devices(0, name="old"), devices(1, generation=2), claim(ask(0))],
        TOO_FEW,
    ),
    "a pool that repeats a name is unusable": (
        [devices(0, slices=2), devices(0, name="2", slices=2), claim()],
        TOO_FEW,
    ),
    "attributes must agree": ([devices(0, 1), claim(ask(count=2), constraints=SAME_NUMA)], TOO_FEW),
    "also under All": ([devices(0, 1), claim(ask(**ALL), constraints=SAME_NUMA)], TOO_FEW),
    "and be there": ([devices(None), claim(constraints=SAME_NUMA)], TOO_FEW),
    "a constraint binds only its requests": (
        [devices(0, 1), claim(ask(), ask(), constraints=[SAME_NUMA[0] | {"requests": ["r0"]}])],
        FITS,
    ),
    "a claim holds 32 devices at most": ([devices(*[0] * 33), claim(ask(**ALL))], TOO_FEW),
}
CHOICES = {
    "the first alternative that fits": (claim([ask(2), ask(1), ask(0)]), [("r0/a1", "d1")]),
    "all of a later alternative": (claim([ask(2), ask(1, **ALL)]), [("r0/a1", "d1"), ("r0/a1", "d2")]),
    "devices that agree": (claim(ask(), ask(), constraints=SAME_NUMA), [("r0", "d1"), ("r1", "d2")]),
}
PLACES = {
    "a node's devices are its own": ([devices(0), claim()], [FITS, TOO_FEW]),
    "a selector shares them": ([devices(0, nodeSelector=ZONE_1), claim()], [FITS, TOO_FEW]),
    "all nodes may share them": ([devices(0, allNodes=True), claim()], [FITS, FITS]),
    "an allocated claim ties the pod": ([allocated("c", nodeSelector=ZONE_1)], [FITS, ELSEWHERE]),
    "unless it names no nodes": ([allocated("c")], [FITS, FITS]),
}
UNKNOWN_CLASS = claim(ask(deviceClassName="tpu"))
STATES = {
    "a missing claim": ([], using("c"), 'could not find ResourceClaim "default/c"'),
    "a terminating claim": ([terminating(claim())], using("c"), 'resourceclaim "c" is being deleted'),
    "a missing class": ([UNKNOWN_CLASS], using("c"), "request r0: device class tpu does not exist"),
    "a missing claim is told before a missing class": (
        [UNKNOWN_CLASS],
        using("c", "d"),
        'could not find ResourceClaim "default/d"',
    ),
    "a template waits for its claim": ([], TEMPLATED, 'pod "default/p": ResourceClaim not created yet'),
    "unless none is needed": ([], generated(), FITS),
    "a generated claim serves its owner": ([owned(claim())], generated(resourceClaimName="c"), FITS),
    "and nobody else": (
        [owned(claim(), "earlier")],
        generated(resourceClaimName="c"),
        "ResourceClaim default/c was not created for pod default/p (pod is not owner)",
    ),
}
CURES = {
    "the claim is created": ([CLASS, devices(0)], claim()),
    "the class is created": ([devices(0), claim()], CLASS),
    "the class is widened": (
        [CLASS | {"spec": {"selectors": ask(1)["selectors"]}}, devices(0), claim()],
        CLASS,
    ),
    "a slice is published": ([CLASS, claim()], devices(0)),
    "a shared slice is published": ([CLASS, claim()], devices(0, allNodes=True)),
    "another claim is deallocated": ([CLASS, devices(0), allocated(), claim()], claim(name="other")),
    "another claim is deleted": ([CLASS, devices(0), allocated(), claim()], ("ResourceClaim", "other")),
}


@rows(("objects", "reason"), SEARCHES)
def test_search(objects, reason):
    assert on_one_node([node("a"), CLASS, *objects], using("c")) == reason


@rows(("wanted", "granted"), CHOICES)
def test_a_claim_gets(wanted, granted):
    assert grants(World(node("a"), CLASS, devices(0, 1, 1), wanted, using("c")).settle()) == {"p": granted}


@rows(("objects", "reasons"), PLACES)
def test_places(objects, reasons):
    assert list(verdicts([*NODES, CLASS, *objects], using("c")).values()) == reasons


@rows(("objects", "pending", "reason"), STATES)
def test_claim_states(objects, pending, reason):
    assert on_one_node([node("a"), CLASS, devices(0), *objects], pending) == reason


@rows(("objects", "cure"), CURES)
def test_a_parked_pod_wakes_when(objects, cure):
    assert wakes([node("a"), *objects, using("c")], cure) == "a"


@rows("reach", {"of a node": {"nodeName": "a"}, "shared by all": {"allNodes": True}})
def test_pods_planned_together_never_get_one_device(reach):
    pending = [each for name in "pqr" for each in (claim(name=f"of-{name}"), using(f"of-{name}", name=name))]
    world = World(*NODES, CLASS, devices(0, 0, **reach), *pending, workers=2).settle()
    assert grants(world) == {"p": [("r0", "d0")], "q": [("r0", "d1")]}
    assert TOO_FEW in world.waits["r"].message


def test_a_promised_device_is_kept_until_the_assumption_is_released():
    world = World(node("a"), CLASS, devices(0), claim(), claim(name="d"), using("d", name="q"), using("c"))
    world.settle().delete("Pod", "q")  # Its claim may have been allocated in the meantime.
    assert "p" not in world.settle().placed
    world.decide("assumed", "q", None)
    assert grants(world.settle()) == {"p": [("r0", "d0")]}


def test_pods_that_share_a_claim_share_its_allocation():
    world = World(*NODES, CLASS, devices(0, 0), claim(), using("c"), using("c", name="q")).settle()
    assert world.placed == {"p": "a", "q": "a"}
    assert grants(world) == {"p": [("r0", "d0")], "q": [("r0", "d0")]}


def test_the_binder_refuses_a_plan_whose_device_has_gone_since():
    world = World(node("a"), CLASS, devices(0), claim(), using("c"))
    plan = world.plan(0)
    world.put(allocated())
    assert world.judge(plan).refusal == f"default/p on a: {TOO_FEW}"
