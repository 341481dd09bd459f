import pytest

from bayplan.insight.copies import Copies
from bayplan.insight.what_if import Question, Victim, forecast
from bayplan.kube.manifests.submission import submit_objects
from bayplan.model.errors import BayplanError
from tests.cluster.test_fold import ledgers
from tests.rules.test_devices import CLASS, allocated, devices
from tests.support.gangs import annotated
from tests.support.groups import controlled_by
from tests.support.manifests import HOST, budget, node, nodes, pod, pods, priority_class, repel, resource
from tests.support.queues import in_queue, queue
from tests.support.world import World


def deployment(name, replicas, template):
    template["metadata"] = {k: v for k, v in template["metadata"].items() if k in ("labels", "annotations")}
    template["metadata"]["labels"] |= {"app": name}
    body = {key: template[key] for key in ("metadata", "spec")}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": body}
    return resource("apps/v1", "Deployment", name, "default", spec=spec)


def ask(world, *objects, copies=False, **question):
    submission, before = submit_objects(objects, world.cluster, "default", world.now), ledgers(world.cluster)
    workloads = {each.name: each.uids for each in submission.workloads}
    question = Question(submission.changes, workloads, copy=submission.copy if copies else None, **question)
    answer = forecast(world.cluster, question, world.now, lambda _: lambda: False)
    assert ledgers(world.cluster) == before
    return answer


def test_what_is_short_and_what_would_help():
    answer = ask(World(*nodes(2, cpu=4)), deployment("web", 7, pod("", 2)))
    (plan,) = answer.workloads
    assert (answer.fits, len(plan.placed), plan.shortage.cause) == (False, 4, "capacity")
    assert plan.shortage.requests == {"cpu": 6000, "pods": 3}
    assert [remedy.words for remedy in plan.shortage.remedies] == ["Add 2 nodes like n0000."]


def test_added_nodes_count_and_waiting_pods_go_first():
    world = World(node("a", cpu=2), *pods("old", 3, 2)).settle()
    assert not ask(world, pod("new", 2), added_nodes={"a": 2}).fits
    assert ask(world, pod("new", 2), added_nodes={"a": 3}).fits


def test_evictions_keep_within_a_budget():
    running = [pod(f"low-{name}", 2, nodeName=name, labels={"app": "low"}) for name in "ab"]
    world = World(node("a", cpu=2), node("b", cpu=2), *running, budget("low", 1, app="low"))
    answer = ask(world, priority_class("high", 9), *pods("high", 2, 2, priorityClassName="high"))
    assert (answer.fits, answer.evictions) == (
        False,
        [Victim("default/low-a", "a", 0, "pod default/high-0000")],
    )


def test_a_removed_node_displaces_pods_and_loses_bare_ones():
    owned = pod("owned", 2, nodeName="a", metadata=controlled_by("web", "ReplicaSet"))
    daemon = pod("daemon", nodeName="a", metadata=controlled_by("d", "DaemonSet"))
    world = World(node("a"), node("b", cpu=2), owned, daemon)
    answer = ask(world, removed_nodes=["a"])
    assert [(each.name, each.placed) for each in answer.workloads] == [
        ("ReplicaSet default/web (displaced)", {"owned": "b"})
    ]
    assert answer.fits
    world.put(pod("bare", nodeName="a"))
    assert (ask(world, removed_nodes=["a"]).fits, ask(world, removed_nodes=["a"]).lost) == (
        False,
        ["default/bare"],
    )


def test_a_displaced_pod_needs_its_devices_again():
    owned = pod("p", nodeName="a", metadata=controlled_by("web", "ReplicaSet"))
    world = World(node("a"), node("b"), CLASS, devices(0), allocated(), owned)
    world.put(allocated() | {"status": allocated()["status"] | {"reservedFor": [{"uid": "p"}]}})
    assert not ask(world, removed_nodes=["a"]).fits
    world.put(devices(0, name="spare", nodeName="b"))
    world.delete("ResourceSlice", "slice")
    assert ask(world, removed_nodes=["a"]).workloads[0].placed == {"p": "b"}


def test_a_pod_that_names_its_node_needs_room_there():
    answer = ask(World(node("a", cpu=2)), deployment("web", 3, pod("", nodeName="a")), pod("p", nodeName="b"))
    assert (answer.fits, [(len(each.placed), each.shortage.message) for each in answer.workloads]) == (
        False,
        [(2, "node a is short of cpu, so its kubelet rejects it."), (0, "there is no node b.")],
    )


def test_an_unknown_node_is_an_error():
    with pytest.raises(BayplanError, match="there is no node b"):
        ask(World(node("a")), added_nodes={"b": 1})


COPIES = {
    "plain pods, by the bound": ([deployment("web", 2, pod("", 1))], 21),
    "unlike pods": ([pod("small", 2, "1Gi"), pod("large", 2, "2Gi")], 10),
    "one per node": ([deployment("db", 2, pod("", 1, affinity=repel(HOST, app="db")))], 4),
    "a limit": ([deployment("web", 2, in_queue("q", [pod("", 1)])[0])], 3),
    "gangs": ([deployment("mpi", 3, annotated(pod("", 4), gang_size=3))], 2),
    "none": ([pod("huge", 5)], 0),
}


@pytest.mark.parametrize(("objects", "count"), COPIES.values(), ids=list(COPIES))
def test_how_many_more_copies_fit(objects, count):
    world = World(*nodes(11, cpu=4), queue("q", limit={"cpu": 9}))
    assert ask(world, *objects, copies=True).copies == Copies(count, is_exact=True)


def test_copies_evict_nobody():
    world = World(node("a", cpu=3), *pods("low", 2, nodeName="a"))
    apart = pod("high", priorityClassName="high", affinity=repel(HOST, app="none"))
    assert ask(world, priority_class("high", 9), apart, copies=True).copies == Copies(0, is_exact=True)
