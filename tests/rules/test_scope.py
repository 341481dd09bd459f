from bayplan.model.selectors import equal_to
from tests.rules.table import on_one_node
from tests.support.manifests import node, pod
from tests.support.world import World


def test_only_the_nodes_that_bayplan_is_given_are_used():
    world = World(node("a"), node("b", labels={"pool": "x"}), node_selector=equal_to({"pool": "x"}))
    assert world.feasible(pod("p")) == {"b"}
    assert "1 node(s) didn't match Bayplan's nodeSelector" in world.why_not(pod("p"))


def test_an_unreadable_pod_closes_its_node():
    objects = [node("a"), pod("odd", "?", nodeName="a")]
    assert on_one_node(objects, pod("p")) == "node(s) had a pod that Bayplan cannot read"
