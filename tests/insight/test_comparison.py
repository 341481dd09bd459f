from bayplan.cluster.state import Cluster
from bayplan.insight.comparison import Comparison
from tests.support.gangs import gang
from tests.support.manifests import node, pod
from tests.support.world import World, through_json

UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


class Shadow:
    """Nothing plans in its world, so the test is the other scheduler."""

    def __init__(self, *objects):
        self.world, self.comparison = World(*objects), Comparison(Cluster())

    def after(self, seconds):
        for changes in self.world.log:
            self.comparison.apply(through_json(changes), self.world.now)
        self.world.forget_log()
        found = self.comparison.review(self.world.now) + self.comparison.review(self.world.now + seconds)
        self.world.now += seconds
        return [(each.pod, each.kind, each.node, each.reason) for each in found]


def test_a_binding_that_a_rule_refuses_is_reported_once():
    shadow = Shadow(node("a", cpu=2), pod("fits", 2), pod("over", 1))
    assert shadow.after(60) == []
    shadow.world.put(pod("fits", 2, nodeName="a"), pod("over", 1, nodeName="a"))
    assert shadow.after(5) == [("default/over", "refuses", "a", "Insufficient cpu")]
    assert (shadow.after(60), shadow.comparison.compared) == ([], 2)


def test_a_deletion_that_arrives_late_is_no_disagreement():
    shadow = Shadow(node("a", cpu=1), pod("old", nodeName="a"), pod("new", nodeName="a"))
    assert shadow.after(1) == []
    shadow.world.delete("Pod", "old")
    assert shadow.after(60) == []


def test_half_a_gang_is_a_disagreement():
    first, second = gang("g", 2)
    shadow = Shadow(node("a", cpu=1), first | {"spec": first["spec"] | {"nodeName": "a"}}, second)
    assert shadow.after(5) == [
        ("default/g-0000", "refuses", "a", "gang default/Job/g is 1 short of its minimum")
    ]


def test_a_cordon_after_a_gang_was_bound_is_no_disagreement():
    shadow = Shadow(node("a"), *gang("g", 2, nodeName="a"))
    assert shadow.after(1) == []
    shadow.world.put(node("a", unschedulable=True))
    assert shadow.after(60) == []


def test_a_pod_that_fits_counts_only_after_the_backoff():
    shadow = Shadow(node("a", cpu=2), *(pod(f"p{cpu}", cpu) | {"status": UNSCHEDULABLE} for cpu in (2, 3)))
    assert shadow.after(10) == []
    assert shadow.after(5) == [("default/p2", "places", "a", "")]
    assert shadow.after(60) == []


def test_a_nominated_node_is_not_free():
    nominated = pod("next", 2) | {"status": UNSCHEDULABLE | {"nominatedNodeName": "a"}}
    assert Shadow(node("a", cpu=2), nominated, pod("p") | {"status": UNSCHEDULABLE}).after(60) == []
