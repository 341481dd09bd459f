from bayplan.model.changes import Changes
from tests.rules.table import FITS, on_one_node, rows, wakes
from tests.support.gangs import annotated
from tests.support.machines import QOS, RECLAIMED_CPU, cnr, marked, reclaiming
from tests.support.manifests import node, pod
from tests.support.queues import in_queue, queue
from tests.support.world import NOW, World

SHORT = f"Insufficient {RECLAIMED_CPU}"
FULL = [node("a", cpu=1), pod("service", nodeName="a"), cnr("a", reclaimed="2k")]

CASES = {
    "a full node has reclaimed room": (FULL, reclaiming("p", 2000), FITS),
    "as much as is reported": (FULL, reclaiming("p", 2001), SHORT),
    "less what others have": ([*FULL, reclaiming("o", 1500, nodeName="a")], reclaiming("p", 501), SHORT),
    "an empty node has none unreported": ([node("a")], reclaiming("p", 1), SHORT),
    "the report overrides the Node": (
        [node("a", extended={RECLAIMED_CPU: 5}), cnr("a", reclaimed=0)],
        reclaiming("p", 1),
        SHORT,
    ),
    "the kubelet counts plain cpu whatever the level": (
        FULL,
        marked(pod("p"), {QOS: "reclaimed_cores"}),
        "Insufficient cpu",
    ),
}


@rows(("objects", "pending", "reason"), CASES)
def test_verdict(objects, pending, reason):
    assert on_one_node(objects, pending) == reason


def test_more_capacity_wakes_a_pod():
    assert wakes([*FULL, reclaiming("p", 3000)], cnr("a", reclaimed=3000)) == "a"
    assert wakes([node("a"), reclaiming("p", 3000)], cnr("a", reclaimed=3000)) == "a"


def test_more_capacity_lets_a_gang_preempt():
    members = [annotated(reclaiming(name, 3000, priority=9), gang_name="g", gang_size=2) for name in "pq"]
    world = World(
        *FULL, annotated(reclaiming("o", 1000, nodeName="a"), workload_type="batch"), *members
    ).settle()
    assert not world.cluster.evictions
    world.put(cnr("a", reclaimed=6000))
    assert world.settle().finish_evictions() == ["o"]


def test_a_queue_limits_it():
    tree = queue("team", limit={RECLAIMED_CPU: 1000})
    world = World(*FULL, tree, *in_queue("team", [reclaiming(name, 600) for name in "pq"])).settle()
    assert (list(world.placed), world.waits["q"].reason) == (["p"], "OverQuota")


def test_frequent_changes_void_no_cache():
    world = World(*FULL, load_aware=True)
    before = (world.cluster.generation, world.cluster.revision)
    assert (world.feasible(reclaiming("p", 2000)), world.cluster.capacity()[RECLAIMED_CPU]) == ({"a"}, 2000)
    world.put(cnr("a", reclaimed=1999, load=(1, "1Gi", NOW)))
    assert (world.feasible(reclaiming("p", 2000)), world.cluster.capacity()[RECLAIMED_CPU]) == (set(), 1999)
    assert (world.cluster.generation, world.cluster.revision) == before


def busy_and_requested(measured_at, **policy):
    """`busy` has no requests but is nearly used up. `calm` has some, and idles."""
    loads = [cnr("busy", load=(7, "30Gi", measured_at)), cnr("calm", load=("100m", "1Gi", measured_at))]
    return World(node("busy"), node("calm"), pod("o", 2, "8Gi", nodeName="calm"), *loads, **policy)


LOADS = {
    "measured load steers": (NOW - 30, True, "calm"),
    "unless it is stale": (NOW - 31, True, "busy"),
    "or from the future": (NOW + 31, True, "busy"),
    "or the score is off": (NOW, False, "busy"),
}


@rows(("measured_at", "load_aware", "expected"), LOADS)
def test_load_score(measured_at, load_aware, expected):
    assert busy_and_requested(measured_at, load_aware=load_aware).arrive(pod("p")).placed == {"p": expected}


def test_a_load_goes_stale_without_any_update():
    world = busy_and_requested(NOW, load_aware=True).arrive(pod("p", "10m"))
    assert world.advance(31).arrive(pod("q", "10m")).placed == {"p": "calm", "q": "busy"}


def test_metrics_cost_no_log_entry_when_unwanted_or_steady():
    for load_aware, cpu in ((False, "3"), (True, "7010m")):
        world = busy_and_requested(NOW, load_aware=load_aware)
        world.put(cnr("busy", load=(cpu, "30Gi", NOW + 5)))
        assert world.log[-1] == Changes()


def test_bad_metrics_spoil_nothing_else():
    world = World(node("a"), cnr("a", reclaimed=5, load=("much", "1Gi", NOW)), load_aware=True)
    assert (world.feasible(reclaiming("p", 5)), world.cluster.machines.loads) == ({"a"}, {})
