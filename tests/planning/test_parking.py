import pytest
from msgspec.structs import replace

from bayplan.model.changes import CURRENT
from bayplan.planning.fit import Fit
from bayplan.planning.parking import RETRY_SECONDS
from tests.support.manifests import HOST, ZONE, attract, node, pod, pods, repel, resource, spread
from tests.support.world import World

TAINT = [{"key": "k", "effect": "NoSchedule"}]
X = {"app": "x"}
BLOCKER = pod("blocker", nodeName="a", labels=X)
IN_TEAM = {"namespaceSelector": {"matchLabels": {"team": "t"}}}

CURES = {
    "a node is added": ([pod("p")], lambda world: world.put(node("a"))),
    "a node grows": ([node("a", cpu=1), pod("p", 2)], lambda world: world.put(node("a", cpu=2))),
    "a taint is removed": ([node("a", taints=TAINT), pod("p")], lambda world: world.put(node("a"))),
    "a toleration is added": (
        [node("a", taints=TAINT), pod("p")],
        lambda world: world.put(pod("p", tolerations=[{"operator": "Exists"}])),
    ),
    "a pod is deleted": ([node("a", cpu=1), BLOCKER, pod("p")], lambda world: world.delete("Pod", "blocker")),
    "a pod finishes": (
        [node("a", cpu=1), BLOCKER, pod("p")],
        lambda world: world.put(BLOCKER | {"status": {"phase": "Succeeded"}}),
    ),
    "a pod shrinks": (
        [node("a", cpu=2), pod("blocker", 2, nodeName="a"), pod("p")],
        lambda world: world.put(BLOCKER),
    ),
    "an assumption is released": (
        [node("a", cpu=1), pod("first"), pod("p")],
        lambda world: (
            world.decide("assumed", "first", None),
            world.put(pod("first", schedulerName="other")),
        ),
    ),
    "a repelled pod is relabelled": (
        [node("a"), BLOCKER, pod("p", affinity=repel(HOST, **X))],
        lambda world: world.put(pod("blocker", nodeName="a")),
    ),
    "a repelling pod leaves another node of the zone": (
        [
            node("a", "z"),
            node("b", "z", cpu=1, unschedulable=True),
            pod("blocker", nodeName="b", affinity=repel(ZONE, **X)),
            pod("p", labels=X),
        ],
        lambda world: world.delete("Pod", "blocker"),
    ),
    "a wanted pod arrives": (
        [node("a"), pod("p", affinity=attract(HOST, **X))],
        lambda world: world.put(BLOCKER),
    ),
    "a namespace is labelled": (
        [node("a"), BLOCKER, pod("p", affinity=attract(HOST, IN_TEAM, **X))],
        lambda world: world.put(resource("v1", "Namespace", "default", labels={"team": "t"})),
    ),
    "another zone catches up": (
        [
            node("a", "z1"),
            node("b", "z2", taints=TAINT),
            BLOCKER,
            pod("p", labels=X, topologySpreadConstraints=spread(ZONE, **X)),
        ],
        lambda world: world.put(pod("other", nodeName="b", labels=X)),
    ),
}


@pytest.mark.parametrize(("objects", "cure"), CURES.values(), ids=list(CURES))
def test_a_parked_pod_wakes_when(objects, cure):
    world = World(*objects, workers=2).settle()
    assert world.waits["p"].reason == "Unschedulable"
    assert "p" not in world.placed
    cure(world)
    assert world.settle().placed["p"] == "a"


@pytest.fixture
def diagnoses(monkeypatch):
    calls, diagnose = [], Fit.diagnose
    monkeypatch.setattr(Fit, "diagnose", lambda fit: calls.append(fit) or diagnose(fit))
    return calls


def test_twins_are_tried_once_and_woken_one_by_one(diagnoses):
    world = World(node("a", cpu=1), BLOCKER, *pods("p", 300)).settle()
    assert (len(diagnoses), len(world.waits)) == (1, 300)
    world.put(pod("late"))
    assert world.settle().waits["late"] == world.waits["p-0000"]
    assert len(diagnoses) == 1
    world.delete("Pod", "blocker")
    assert world.settle().placed == {"p-0000": "a"}


def test_labels_keep_pods_apart_only_once_a_selector_reads_them(diagnoses):
    indexed = [pod(f"p{index}", labels={"index": str(index)}) for index in range(50)]
    world = World(node("a", cpu=1), BLOCKER, *indexed).settle()
    assert len(diagnoses) == 1
    world.put(pod("picky", None, nodeName="a", affinity=repel(HOST, index="0")))
    world.delete("Pod", "blocker")
    assert world.settle().placed == {"p1": "a"}


def test_changes_that_cannot_help_wake_nobody_until_the_minute_is_up(diagnoses):
    small = pod("small", nodeName="a")
    world = World(node("a"), BLOCKER, small, pod("huge", 99), pod("shy", affinity=repel(HOST, **X))).settle()
    world.delete("Pod", "small")
    world.settle().put(small)
    assert (world.settle().placed, len(diagnoses)) == ({}, 2)
    world.now += RETRY_SECONDS
    assert (world.settle().placed, len(diagnoses)) == ({}, 4)


def test_the_message_follows_the_cluster():
    world = World(node("a"), pod("p", 99)).settle()
    world.put(node("b", taints=TAINT))
    world.now += 1
    assert world.settle().waits["p"].message == (
        "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint(s). "
        "preemption: 0/2 nodes are available: 2 Preemption is not helpful for scheduling."
    )


def test_gated_and_foreign_pods_are_left_alone_until_they_are_ours():
    world = World(node("a"), pod("gated", schedulingGates=[{"name": "g"}]), pod("foreign", schedulerName="x"))
    assert (world.settle().placed, world.waits) == ({}, {})
    world.put(pod("gated"))
    world.configure(scheduler_names=frozenset({"bayplan", "x"}))
    assert world.settle().placed == {"gated": "a", "foreign": "a"}


def test_a_pod_with_a_constraint_that_is_not_supported_waits_and_says_so():
    world = World(node("a"), pod("p", schedulingGroup={"podGroupName": "g"})).settle()
    assert not world.placed
    assert world.waits["p"].reason == "UnsupportedConstraint"
    assert world.waits["p"].message == "Bayplan cannot evaluate pod groups."


def test_unreadable_objects_stop_nobody_else():
    broken_node = node("broken", cpu="lots")
    world = World(
        node("a"), node("b"), broken_node, pod("squatter", "?", nodeName="a"), pod("odd", "1K"), pod("p")
    )
    assert world.settle().placed == {"p": "b"}
    assert world.waits["odd"].message == "Bayplan cannot evaluate this pod: '1K' is not a quantity."


def test_only_pods_that_wait_for_a_worker_count_as_plannable():
    world = World(node("only", cpu=4), *pods("huge", 5, 100), workers=2).settle()
    world.put(*pods("small", 3), pod("gated", schedulingGates=[{"name": "example.com/gate"}]))
    world.catch_up(0)
    world.catch_up(1)
    assert [planner.plannable for planner in world.planners] == [3, 3]
    world.decide("control", CURRENT, replace(world.cluster.control, busy_at=0))
    world.catch_up(0)
    assert world.planners[0].plannable == 0


def test_a_nomination_that_lands_without_its_hold_is_reported_away():
    world = World(node("n", cpu=1), waiting := pod("p", 2)).settle()
    world.waits.clear()
    world.put(waiting | {"status": {"nominatedNodeName": "n"}})
    assert list(world.settle().waits) == ["p"]
