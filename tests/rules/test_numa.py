import pytest

from bayplan.model.queues import Served
from bayplan.planning.machine_views import machine_view
from tests.rules.table import FITS, on_one_node, rows, terminating, wakes
from tests.support.machines import (
    MEMORY_ENHANCEMENT,
    MICRO_TOPOLOGY,
    QOS,
    SMALL,
    cnr,
    machine,
    marked,
    numa_bound,
    part,
    whole,
)
from tests.support.manifests import node, pod
from tests.support.world import World

NO_TOPOLOGY = "node(s) reported no NUMA topology"
UNREADABLE = "node(s) had a NUMA topology that Bayplan cannot read"
TOO_FEW = "node(s) had too few NUMA nodes for the pod"
TOO_SMALL = "node(s) had no NUMA node as large as the pod"
NONE_FREE = "node(s) didn't have enough free NUMA nodes on the fewest sockets"
NO_ROOM = "node(s) didn't have a NUMA node with enough room"
CROWDS_OUT = "node(s) would have too few NUMA nodes left for their shared-core pods"
CROWDED_OUT = "node(s) had too little {} outside the NUMA nodes that pods are bound to"
UNLOCATED = "node(s) had a NUMA-bound pod whose NUMA nodes are not reported yet"

GPU = "nvidia.com/gpu"
ONE_GPU = {"requests": {GPU: 1}}
FOUR, TWO, ONE = machine("a"), machine("a", 1, 2), machine("a", 1, 1)
NODE = FOUR[0]
GPU_ON_1 = [SMALL, SMALL | {GPU: 1}]


def reporting(**reported):
    return machine("a", 1, 2, reported=reported)


# The objects, a pod, and its NUMA nodes or the reason for refusing it.
CASES = {
    "an exclusive pod takes as few as hold it": (FOUR, whole("p", 4), (0,)),
    "by cpu": (FOUR, whole("p", 5), (0, 1)),
    "or by memory": (FOUR, whole("p", 1, "33Gi"), (0, 1, 2)),
    "but no more than there are": (FOUR, whole("p", 17), TOO_FEW),
    "it keeps to one socket": ([*FOUR, whole("o", on="0:cpu=4")], whole("p", 8), (2, 3)),
    "or waits": ([*FOUR, whole("o", on="0:cpu=4"), part("q", on="3:cpu=1")], whole("p", 8), NONE_FREE),
    "of unequal ones it takes the one that is enough": (
        [NODE, cnr("a", [SMALL | {"cpu": 2}, SMALL])],
        whole("p", 3),
        (1,),
    ),
    "the kubelet's policy may allow only one": (
        machine("a", policy="SingleNUMANodePodLevel"),
        whole("p", 5),
        TOO_FEW,
    ),
    "exclusive is the default": (
        [*ONE, part("o", on="0:cpu=1")],
        marked(whole("p"), {MEMORY_ENHANCEMENT: '{"numa_binding": "true"}'}),
        NONE_FREE,
    ),
    "GPUs are aligned": ([NODE, cnr("a", GPU_ON_1)], whole("p", **ONE_GPU), (1,)),
    "and count towards the number": (
        machine("a", offer=SMALL | {GPU: 1}),
        whole("p", requests={GPU: 2}),
        (0, 1),
    ),
    "unless the pod names other resources": (
        [NODE, cnr("a", GPU_ON_1)],
        marked(whole("p", **ONE_GPU), {"godel.bytedance.com/aligned-resources": "example.com/nic"}),
        (0,),
    ),
    "or the topology lists none": ([*TWO, cnr("b", GPU_ON_1)], whole("p", **ONE_GPU), (0,)),
    "a shared-core pod's reported GPU is in use": (
        [NODE, cnr("a", GPU_ON_1, reported={"o": {1: {GPU: 1}}}), pod("o", nodeName="a", **ONE_GPU)],
        whole("p", **ONE_GPU),
        NONE_FREE,
    ),
    "a non-exclusive pod fits inside one": (FOUR, part("p", 5), TOO_SMALL),
    "it joins others": ([*FOUR, part("o", 2, on="2:cpu=2")], part("p", 2), (2,)),
    "while there is room": ([*TWO, part("o", 2, on="0:cpu=2")], part("p", 3), (1,)),
    "in whole cores": ([*ONE, part("o", "1500m", on="0:cpu=2")], part("p", "2100m"), NO_ROOM),
    "but never an exclusive pod": ([*ONE, whole("o", on="0:cpu=4")], part("p"), NO_ROOM),
    "a terminating pod keeps its own": ([*ONE, terminating(whole("o", on="0:cpu=4"))], whole("p"), NONE_FREE),
    "the rest may just cover shared cores": ([*TWO, pod("o", 4, nodeName="a")], whole("p"), (0,)),
    "but no less": ([*TWO, pod("o", "4001m", nodeName="a")], whole("p"), CROWDS_OUT),
    "nor less of their memory": ([*TWO, pod("o", 1, "17Gi", nodeName="a")], part("p"), CROWDS_OUT),
    "joining takes nothing from them": (
        [*TWO, pod("o", 4, nodeName="a"), part("q", on="1:cpu=1")],
        part("p"),
        (1,),
    ),
    "a shared-core pod fits the rest": ([*TWO, part("o", on="0:cpu=1")], pod("p", 4), ()),
    "not beyond its cpu": ([*TWO, part("o", on="0:cpu=1")], pod("p", 5), CROWDED_OUT.format("cpu")),
    "or its memory": ([*TWO, whole("o", on="0:cpu=4")], pod("p", 1, "17Gi"), CROWDED_OUT.format("memory")),
    "without bound pods only the Node limits it": (TWO, pod("p", 9), ()),
    "a report counts": ([*reporting(o={0: SMALL}), whole("o", nodeName="a")], whole("p"), (1,)),
    "once": ([*reporting(o={0: {"cpu": 2}}), part("o", 2, on="0:cpu=2")], part("p", 2), (0,)),
    "over the annotation": ([*reporting(o={1: SMALL}), whole("o", on="0:cpu=4")], whole("p"), (0,)),
    "and only while its pod is there": (reporting(gone={0: SMALL}), whole("p"), (0,)),
    "a pod with neither could be anywhere": ([*TWO, whole("o", nodeName="a")], whole("p"), UNLOCATED),
    "as could one with a bad annotation": ([*TWO, whole("o", on="0:cpu=4;x")], whole("p"), UNLOCATED),
    "or an unknown NUMA node": ([*TWO, whole("o", on="7:cpu=4")], part("p"), UNLOCATED),
    "an unbound pod's annotation is ignored": (TWO, marked(whole("p"), {MICRO_TOPOLOGY: "1:cpu=4"}), (0,)),
    "and so is a plain pod's": (
        [*TWO, marked(pod("o", nodeName="a"), {MICRO_TOPOLOGY: "0:cpu=4"})],
        whole("p"),
        (0,),
    ),
    "a node needs a topology": ([NODE, cnr("b", [SMALL])], whole("p"), NO_TOPOLOGY),
    "of at most eight": (machine("a", 3, 3), whole("p"), UNREADABLE),
    "eight are fine": (machine("a", 2, 4), whole("p", 32), tuple(range(8))),
    "and readable": (machine("a", offer={"cpu": "lots"}), whole("p"), UNREADABLE),
    "which plain pods do not": (machine("a", offer={"cpu": "lots"}), pod("p"), ()),
    "reclaimed cores are never bound": (ONE, marked(whole("p", 5), {QOS: "reclaimed_cores"}), ()),
}


@rows(("objects", "pending", "expected"), CASES)
def test_verdict(objects, pending, expected):
    assert on_one_node(objects, pending) == (expected if isinstance(expected, str) else FITS)
    if not isinstance(expected, str):
        assert World(*objects, pending).settle().cluster.assumed["p"].numa == expected


UNSUPPORTED = {
    "bad JSON": (marked(whole("p"), {MEMORY_ENHANCEMENT: '{"numa_binding": true}'}), "a JSON object"),
    "too long": (marked(whole("p"), {MEMORY_ENHANCEMENT: "{}" + " " * 4095}), "at most 4096"),
    "shared cores": (marked(whole("p"), {QOS: "shared_cores"}), "numa_binding without katalyst"),
    "no cpu": (numa_bound(pod("p", None)), "without a cpu request"),
    "a further constraint": (
        marked(whole("p"), {"katalyst.kubewharf.io/cpu_enhancement": '{"numa_share": "false"}'}),
        "numa_share in",
    ),
}


@rows(("pending", "text"), UNSUPPORTED)
def test_what_cannot_be_evaluated_waits_but_only_with_the_crd(pending, text):
    world = World(*TWO, pending, pod("plain")).settle()
    assert (world.waits["p"].reason, list(world.placed)) == ("UnsupportedConstraint", ["plain"])
    assert text in world.waits["p"].message
    assert World(NODE, pending).settle().placed == {"p": "a"}


def test_the_crd_alone_switches_binding_on():
    world = World(node("a"))
    assert world.feasible(whole("p")) == {"a"}
    world.decide("served", "customnoderesources", Served())
    assert NO_TOPOLOGY in world.why_not(whole("p"))
    world.decide("served", "customnoderesources", None)
    assert world.feasible(whole("p")) == {"a"}


CURES = {
    "a freed NUMA node": ([*ONE, whole("o", on="0:cpu=4"), whole("p")], ("Pod", "o")),
    "a shared-core pod that leaves": ([*ONE, pod("o", nodeName="a"), part("p")], ("Pod", "o")),
    "a bound pod that leaves": ([*ONE, part("o", on="0:cpu=1"), pod("p")], ("Pod", "o")),
    "a report": ([*TWO, whole("o", nodeName="a"), whole("p")], reporting(o={0: SMALL})[1]),
    "a topology": ([NODE, cnr("b", [SMALL]), whole("p")], TWO[1]),
}


@rows(("objects", "cure"), CURES)
def test_a_parked_pod_wakes(objects, cure):
    assert wakes(objects, cure) == "a"


@pytest.mark.parametrize(
    ("make", "annotation"), [(whole, "0:cpu=4,memory=16Gi"), (part, "0:cpu=2,memory=1Gi")]
)
def test_the_annotation_keeps_the_numa_node_taken(make, annotation):
    world = World(*TWO, make("o", "1500m", "1Gi")).settle().bind_assumed()
    assert world.objects["Pod", "o"]["metadata"]["annotations"][MICRO_TOPOLOGY] == annotation
    assert World(*world.objects.values(), whole("p")).settle().cluster.assumed["p"].numa == (1,)


def test_the_view_says_who_is_where():
    world = World(*FOUR, whole("o", on="0:cpu=4"), part("q", 3, on="2:cpu=3"), whole("lost", nodeName="a"))
    view = machine_view(world.cluster, "a")
    assert [(each.socket, each.free["cpu"], each.exclusive, each.pods) for each in view.numa_nodes] == [
        (0, 0, True, ["default/o"]),
        (0, 4000, False, []),
        (1, 1000, False, ["default/q"]),
        (1, 4000, False, []),
    ]
    assert view.kind == "kubelet"
