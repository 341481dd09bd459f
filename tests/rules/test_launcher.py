from bayplan.planning.machine_views import machine_view
from tests.rules.table import FITS, on_one_node, rows, wakes
from tests.support.gangs import grouped
from tests.support.machines import LAUNCHER, managed, marked, nm_node
from tests.support.manifests import HOST, node, pod, pods, repel, spread
from tests.support.world import World

TAINTED, SHORT = "node(s) had untolerated taint(s)", "Insufficient cpu"
TAINT = [{"key": "k", "effect": "NoSchedule"}]
BOTH = [node("a", cpu=8), nm_node("a", cpu=9, capacity=10)]

CASES = {
    "a node manager takes its pods": ([nm_node("a")], managed(pod("p", 8)), FITS),
    "as far as it has room": ([nm_node("a")], managed(pod("p", 9)), SHORT),
    "and no others": ([nm_node("a")], pod("p"), "node(s) had no kubelet"),
    "a kubelet takes none of them": ([node("a")], managed(pod("p")), "node(s) had no node manager"),
    "a pod may name the kubelet": ([node("a")], marked(pod("p"), {LAUNCHER: "kubelet"}), FITS),
    "both offer the Node's less the manager's overhead": (BOTH, managed(pod("p", 7)), FITS),
    "and no more": (BOTH, pod("p", "7001m"), SHORT),
    "both kinds of pod share it": ([*BOTH, pod("o", 4, nodeName="a")], managed(pod("p", 4)), SHORT),
    "the manager adds what the Node lacks": ([node("a", memory=0), nm_node("a")], pod("p", 1, "32Gi"), FITS),
    "its taints repel its pods": ([node("a"), nm_node("a", taints=TAINT)], managed(pod("p")), TAINTED),
    "not the kubelet's": ([node("a"), nm_node("a", taints=TAINT)], pod("p"), FITS),
    "nor the reverse": ([node("a", taints=TAINT), nm_node("a")], managed(pod("p")), FITS),
    "one that is not ready is tainted": ([nm_node("a", ready="Unknown")], managed(pod("p")), TAINTED),
    "labels select it": ([nm_node("a", labels={"k": "v"})], managed(pod("p", nodeSelector={"k": "v"})), FITS),
    "it is a host of its own": (
        [nm_node("a"), managed(pod("o", labels={"app": "x"}, nodeName="a"))],
        managed(pod("p", affinity=repel(HOST, app="x"))),
        "node(s) didn't match pod anti-affinity rules",
    ),
    "an unreadable one is absent": ([node("a"), nm_node("a", cpu="lots")], pod("p", 8), FITS),
}


@rows(("objects", "pending", "reason"), CASES)
def test_verdict(objects, pending, reason):
    assert on_one_node(objects, pending) == reason


def test_an_unknown_launcher_waits():
    wait = World(*BOTH, marked(pod("p"), {LAUNCHER: "yarn"})).settle().waits["p"]
    assert (wait.reason, "'yarn'" in wait.message) == ("UnsupportedConstraint", True)


def test_a_launcher_that_comes_wakes_its_pods():
    assert wakes([node("a"), managed(pod("p"))], nm_node("a")) == "a"
    assert wakes([nm_node("a"), pod("p")], node("a")) == "a"


def test_a_machine_counts_once_and_outlives_either_object():
    world = World(*BOTH)
    assert (world.cluster.capacity()["cpu"], machine_view(world.cluster, "a").kind) == (7000, "both")
    world.delete("Node", "a")
    assert (world.cluster.capacity()["cpu"], machine_view(world.cluster, "a").kind) == (9000, "node-manager")
    world.delete("NMNode", "a")
    assert not world.cluster.nodes.rows


def test_spread_overlooks_machines_of_the_other_kind():
    replicas = pods("p", 3, labels={"app": "x"}, topologySpreadConstraints=spread(HOST, app="x"))
    assert len(World(node("a"), nm_node("b"), *replicas).settle().placed) == 3


def test_a_groups_room_is_held_where_its_members_run():
    members = grouped("g", 1, [managed(pod("p"))], minResources={"cpu": 3})
    world = World(node("a", cpu=64), nm_node("b"), *members).settle()
    assert {hold.node for hold in world.cluster.holds.values()} == {"b"}
