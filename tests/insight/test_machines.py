import pytest

from bayplan.insight.explain import explain_pod
from bayplan.insight.what_if import Question, forecast
from bayplan.kube.manifests.submission import submit_objects
from bayplan.planning.machine_views import machine_view
from tests.support.machines import machine, managed, nm_node, whole
from tests.support.manifests import node, pod
from tests.support.world import World


def placed_by_forecast(world, manifests, **question):
    changes = submit_objects(manifests, world.cluster, "default", world.now).changes
    asked = Question(changes, {"new": list(changes.pods)}, **question)
    return list(
        forecast(world.cluster, asked, world.now, lambda _: lambda: False).workloads[0].placed.values()
    )


def test_a_pod_that_lacks_a_numa_node_is_told_what_would_help():
    world = World(*machine("a", 1, 1), whole("o", on="0:cpu=4"), whole("p")).settle()
    before = machine_view(world.cluster, "a")
    answer = explain_pod(world.cluster, "p", world.now)
    assert "enough free NUMA nodes" in answer.message
    assert "Add 1 node like a." in [remedy.words for remedy in answer.remedies]
    assert (machine_view(world.cluster, "a"), list(world.cluster.nodes.rows)) == (before, ["a"])


def test_a_machine_of_both_kinds_is_copied_and_removed_whole():
    world = World(node("a", cpu=8), nm_node("a", 9, capacity=10))
    jobs, before = [managed(pod(name, 7)) for name in "pq"], dict(world.cluster.nodes.records)
    assert placed_by_forecast(world, jobs, added_nodes={"a": 1}, removed_nodes=["a"]) == ["a-new-1"]
    assert placed_by_forecast(world, [*jobs, nm_node("b")], removed_nodes=["a"]) == ["b"]
    assert world.cluster.nodes.records == before


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        (
            [node("a"), nm_node("a", taints=[{"key": "k", "effect": "NoSchedule"}]), managed(pod("p"))],
            "taint k",
        ),
        ([*machine("a", 3, 3), whole("p")], "more than 8"),
    ],
)
def test_the_nearest_node_says_what_is_the_matter_with_the_machine(objects, words):
    world = World(*objects).settle()
    (miss,) = explain_pod(world.cluster, "p", world.now).misses
    assert words in miss.lacks[0]
