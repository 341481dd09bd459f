"""Limits, fair shares and what pods say about them."""

from collections import Counter

import pytest

from bayplan.model.queues import Served
from tests.support.gangs import GPU, annotated, gang, gpu_nodes, gpus, grouped
from tests.support.manifests import node, nodes, pod, pods, resource
from tests.support.queues import in_queue, queue
from tests.support.world import World


@pytest.fixture(params=[1, 4])
def workers(request):
    return request.param


def backlog(name, count, *args, **options):
    return in_queue(name, pods(name, count, *args, **options))


def counts(world):
    return Counter(uid.rpartition("-")[0] for uid in world.on_nodes())


def reasons(world):
    return Counter(wait.reason for uid, wait in world.waits.items() if world.cluster.unplaced(uid))


def namespace(name, its_queue=None):
    return resource("v1", "Namespace", name, labels={"bayplan.dev/queue": its_queue} if its_queue else {})


def test_q1_a_gang_beyond_the_limit_names_it(workers):
    world = World(*nodes(200), queue("a", limit={"cpu": 4}), *in_queue("a", gang("g", 6)), workers=workers)
    assert not world.settle().placed
    assert {(wait.reason, wait.message) for wait in world.waits.values()} == {
        (
            "OverQuota",
            "gang default/Job/g needs room for 6 pods. "
            "queue a is short of cpu: it uses 0 of its limit 4, and this needs 6.",
        )
    }
    world.put(queue("a", limit={"cpu": 6}))
    assert len(world.settle().placed) == 6


@pytest.mark.parametrize(
    "make", [lambda: pods("p", 5), lambda: [g for i in range(5) for g in gang(f"p{i}", 1)]]
)
def test_q3_only_as_many_ask_for_nodes_as_the_quota_admits(workers, make):
    running, waiting = pod("running", nodeName="n"), make()
    world = World(
        node("n", cpu=1), queue("a", limit={"cpu": 2}), *in_queue("a", [running, *waiting]), workers=workers
    )
    assert reasons(world.settle()) == {"Unschedulable": 1, "OverQuota": 4}
    assert world.waits[waiting[0]["metadata"]["name"]].reason == "Unschedulable"
    world.delete("Pod", waiting[0]["metadata"]["name"])
    assert reasons(world.advance(1)) == {"Unschedulable": 1, "OverQuota": 3}
    world.put(node("more", cpu=9))
    assert reasons(world.advance(1)) == {"OverQuota": 3}


def test_a_limit_binds_at_every_level_and_for_any_resource(workers):
    tree = [
        queue("top", limit={GPU: 5}),
        queue("a", parent="top", limit={"pods": 2}),
        queue("b", parent="top"),
    ]
    world = World(
        *gpu_nodes(150), *tree, *backlog("a", 9, **gpus(1)), *backlog("b", 9, **gpus(1)), workers=workers
    )
    assert counts(world.settle()) == {"a": 2, "b": 3}
    assert world.waits["b-0008"].message.startswith(
        "queue top is short of nvidia.com/gpu: it uses 5 of its limit 5"
    )
    assert counts(world.bind_assumed().finish("a-0000", "b-0000").settle()) == {"a": 2, "b": 3}


def test_a_limit_of_zero_forbids_only_that_resource():
    members = in_queue("a", [pod("gpu", **gpus(1)), pod("cpu")])
    assert list(World(*gpu_nodes(1), queue("a", limit={GPU: 0}), *members).settle().placed) == ["cpu"]


def test_the_binder_refuses_what_two_plans_exceed_together():
    world = World(node("n"), queue("a", limit={"cpu": 1}), *backlog("a", 1))
    stale = world.plan(0)
    world.put(*in_queue("a", [pod("raced", nodeName="n")]))
    assert "is short of cpu" in world.judge(stale).refusal


def test_quota_that_is_freed_on_any_node_wakes_a_gang():
    elsewhere = pod("elsewhere", 2, nodeName="far")
    members = gang("g", 2, nodeSelector={"kind": "near"})
    machines = [node("far"), node("near", labels={"kind": "near"})]
    world = World(*machines, queue("a", limit={"cpu": 2}), *in_queue("a", [elsewhere, *members])).settle()
    assert len(world.finish("elsewhere").settle().placed) == 2


@pytest.mark.parametrize("machines", [nodes(4, cpu=100), nodes(400, cpu=1)], ids=["scarce", "parallel"])
def test_room_goes_by_weight(workers, machines):
    world = World(
        *machines, queue("a"), queue("b", weight=3), *backlog("a", 600), *backlog("b", 600), workers=workers
    )
    assert abs(counts(world.settle())["a"] - 100) <= 2
    world.bind_assumed().finish(*sorted(world.on_nodes("b"))[:60])
    assert abs(counts(world.settle())["a"] - 100) <= 2
    assert len(world.on_nodes()) == 400


def test_the_example_of_the_drf_paper(workers):
    tasks = [*backlog("a", 9, 1, "4G"), *backlog("b", 9, 3, "1G")]
    world = World(node("n", cpu=9, memory="18G"), queue("a"), queue("b"), *tasks, workers=workers)
    assert counts(world.settle()) == {"a": 3, "b": 2}


def test_shares_are_dealt_level_by_level_after_guarantees():
    tree = [
        queue("x"),
        queue("y", guaranteed={"cpu": 20}),
        queue("x1", parent="x"),
        queue("x2", parent="x", weight=3),
    ]
    waiting = [each for name in ("x1", "x2", "x", "y") for each in backlog(name, 100)]
    world = World(*nodes(2, cpu=60), *tree, *waiting).settle()
    assert counts(world) == {"y": 70, "x": 10, "x1": 10, "x2": 30}


def test_priority_comes_before_the_share():
    world = World(node("n", cpu=3), queue("a"), queue("b"), *backlog("a", 3), *backlog("b", 3, priority=1))
    assert counts(world.settle()) == {"b": 3}


def test_a_blocked_job_blocks_neither_other_queues_nor_its_own(workers):
    blocked = [*in_queue("a", gang("big", 9)), *in_queue("b", [pod("huge", 99)])]
    world = World(*nodes(9), queue("a", limit={"cpu": 4}), queue("b"), *blocked, workers=workers)
    world.put(*backlog("a", 2, restartPolicy="Never"), *backlog("b", 2))
    assert counts(world.settle()) == {"a": 2, "b": 2}
    assert not world.advance(600).cluster.holds


def test_the_namespace_names_the_queue_then_the_group_then_the_pod():
    group, member = grouped("g", 1, in_queue("own", [pod("member")]), "volcano", queue="group")
    world = World(node("n"), *(queue(name) for name in ("own", "group", "space")), group, member).settle()

    def charged():
        return [name for name, account in world.cluster.queues.accounts.items() if account.used.get("cpu")]

    assert charged() == ["group"]
    world.put(namespace("default", "space"))
    assert charged() == ["space"]
    world.put(namespace("default"))
    world.delete("PodGroup", "g")
    assert charged() == ["own"]


BROKEN = {
    "missing": ([], "WaitingForQueue", "queue a does not exist."),
    "no parent": (
        [queue("a", parent="gone")],
        "InvalidQueue",
        "queue a has the parent gone, which does not exist.",
    ),
    "cycle": (
        [queue("a", parent="b"), queue("b", parent="a")],
        "InvalidQueue",
        "queue a is its own ancestor: a > b > a.",
    ),
    "promised twice": (
        [queue("top", guaranteed={"cpu": 1}), queue("a", parent="top", guaranteed={"cpu": 2})],
        "InvalidQueue",
        "queue top is guaranteed 1 of cpu, and its children 2.",
    ),
    "closed above": (
        [queue("top", namespaces=["other"]), queue("a", parent="top")],
        "NotAllowedInQueue",
        "queue a does not admit the namespace default.",
    ),
}


@pytest.mark.parametrize(("tree", "reason", "message"), BROKEN.values(), ids=list(BROKEN))
def test_pods_of_an_unusable_queue_say_why_and_others_carry_on(tree, reason, message):
    members = [*backlog("a", 1), *in_queue("a", gang("g", 2)), *backlog("fine", 1), pod("unqueued")]
    world = World(node("n"), queue("fine"), *tree, *members).settle()
    assert sorted(world.placed) == ["fine-0000", "unqueued"]
    assert (world.waits["a-0000"].reason, world.waits["a-0000"].message) == (reason, message)
    assert world.waits["g-0000"].reason == reason
    world.put(queue("a"))
    assert len(world.settle().placed) == 5


def test_without_the_crd_the_label_means_nothing():
    world = World(*backlog("a", 1)).settle()
    world.decide("served", "queues", Served())
    world.put(node("n"))
    assert world.advance(1).waits["a-0000"].reason == "WaitingForQueue"
    world.decide("served", "queues", None)
    assert world.settle().placed


@pytest.mark.parametrize(
    ("cap", "first"), [({}, "old"), ({"maxHeadStart": "1m"}, "old"), ({"maxHeadStart": "1h"}, "eager")]
)
def test_a_head_start_is_capped_by_the_queue(cap, first):
    world = World(queue("a")).arrive(*in_queue("a", [pod("old")])).advance(100)
    world.arrive(*in_queue("a", [annotated(pod("eager"), head_start="2h")]))
    world.put(queue("a", **cap), node("n", cpu=1))
    assert list(world.settle().placed) == [first]
