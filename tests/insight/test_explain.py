import pytest

from bayplan.insight.answers import Miss, Step
from bayplan.insight.lookup import explain_named, parse_subject
from bayplan.model.decisions import Backoff
from bayplan.model.errors import BayplanError
from bayplan.model.reports import Outcome
from tests.support.gangs import GPU, gang, gpu_nodes, gpus, grouped
from tests.support.groups import member
from tests.support.manifests import HOST, node, pod, pods, repel
from tests.support.queues import in_queue, queue
from tests.support.world import World

TAINT = {"key": "team", "value": "a", "effect": "NoSchedule"}


def explain(world, name, history=(), is_late=lambda: False):
    return explain_named(world.cluster, *parse_subject(name), history, world.now, is_late)


def busy(name, cpu, **spec):
    return pod(f"on-{name}", cpu, nodeName=name, **spec)


CASES = {
    "capacity": (
        [node("a", cpu=4), busy("a", 3), pod("p", 2)],
        ["Request 1 of cpu.", "Add 1 node like a.", "Remove default/on-a from a."],
    ),
    "fragmentation": (
        [node("a", cpu=4), node("b", cpu=4), busy("a", 2), busy("b", "1500m"), pod("p", 3)],
        ["Request 2500m of cpu.", "Add 1 node like b.", "Remove default/on-b from b."],
    ),
    "size": ([node("a", cpu=4), pod("p", 5)], ["Request 4 of cpu."]),
    "constraints": ([node("a", taints=[TAINT]), pod("p")], ["Tolerate the taint team=a:NoSchedule."]),
    "quota": (
        [node("a"), queue("q", limit={"cpu": 2}), *in_queue("q", [busy("a", 2), pod("p", "1500m")])],
        ["Raise the cpu limit of queue q to 3500m."],
    ),
    "queue": ([node("a"), queue("q"), *in_queue("absent", [pod("p")])], ["Create the queue absent."]),
    "members": (
        [node("a"), *grouped("g", 3, [pod("p"), pod("q")])],
        ["Create 1 more member like default/p.", "Lower the gang's minimum to 2."],
    ),
    "group": (
        [node("a"), member("x-k8s", "g", pod("p"))],
        ["Create the x-k8s group default/g with a minimum of 1."],
    ),
    "gated": (
        [node("a"), pod("p", schedulingGates=[{"name": "x/y"}])],
        ["Remove the scheduling gates of default/p."],
    ),
    "scheduler": ([node("a"), pod("p", schedulerName="other")], ["Set schedulerName to bayplan."]),
    "unsupported": ([node("a"), pod("p", workloadRef={})], []),
}


@pytest.mark.parametrize("cause", CASES)
def test_the_cause_and_the_remedies(cause):
    objects, remedies = CASES[cause]
    answer = explain(World(*objects).settle(), "p")
    assert (answer.cause, [remedy.words for remedy in answer.remedies]) == (cause, remedies)


def test_the_funnel_and_the_nearest_misses():
    machines = [
        node("far", cpu=1),
        node("near", cpu=4),
        node("off", unschedulable=True),
        node("own", taints=[TAINT]),
    ]
    world = World(*machines, busy("near", "2500m"), pod("p", 2)).settle()
    answer = explain(world, "default/p")
    assert answer.message == world.waits["p"].message
    assert (answer.nodes, answer.funnel) == (
        4,
        [
            Step("node(s) were unschedulable", 1, 3),
            Step("node(s) had untolerated taint(s)", 1, 2),
            Step("Insufficient cpu", 2, 0),
        ],
    )
    assert answer.misses == [
        Miss("near", ["cpu: needs 2, 1500m of 4 free"]),
        Miss("far", ["cpu: needs 2, 1 of 1 free"]),
        Miss("off", ["is cordoned"]),
    ]


def test_a_remedy_makes_room_for_those_ahead_too():
    world = World(node("a", cpu=1), busy("a", 1), *pods("p", 5)).settle()
    added = explain(world, "p-0004").remedies[0]
    assert added.words == "Add 5 nodes like a. That also places 4 other waiting pods."


@pytest.mark.parametrize(
    ("objects", "limit"),
    [
        ([pod("ahead", "300m"), pod("p", 1)], "1300m"),
        (grouped("g", 2, [pod("p", 2), pod("q", "700m")]), "2700m"),
        (grouped("g", 1, [pod("p")], minResources={"cpu": "6"}), "6"),
    ],
)
def test_a_limit_is_raised_by_the_least_that_works(objects, limit):
    world = World(node("a", cpu=8), queue("q", limit={"cpu": 0}), *in_queue("q", objects)).settle()
    assert explain(world, "p").remedies[0].edits[0].values == {"cpu": limit}


def test_one_member_that_is_too_large_is_the_cause_of_its_gang():
    world = World(node("a", cpu=4), node("b", cpu=4), *grouped("g", 2, [pod("p"), pod("q", 6)])).settle()
    answer = explain(world, "g")
    assert (answer.cause, [remedy.words for remedy in answer.remedies]) == (
        "size",
        ["Request 4 of cpu per pod.", "Lower the gang's minimum to 1."],
    )


def test_an_added_node_has_the_daemons_of_its_model():
    daemon = busy(
        "a", 1, metadata={"ownerReferences": [{"kind": "DaemonSet", "name": "d", "controller": True}]}
    )
    world = World(node("a", cpu=2), daemon, pod("other", nodeName="a"), *gang("g", 3)).settle()
    assert "Add 3 nodes like a." in [remedy.words for remedy in explain(world, "g").remedies]


def test_a_gang_is_found_by_its_job_its_group_or_a_member():
    world = World(*gpu_nodes(2), *gang("job", 3, **gpus(8)), *grouped("pg", 2, pods("m", 2, 1))).settle()
    for name in ("job", "default/Job/job", "gang/default/job"):
        assert explain(world, name).subject == "gang default/Job/job"
    answer = explain(world, "job-0002")
    assert (answer.cause, answer.funnel) == ("capacity", [Step(f"Insufficient {GPU}", 2, 0)])
    assert (explain(world, "pg").state, explain(world, "m-0000").state) == ("started", "binding")


def test_a_pod_that_fits_waits_for_its_turn_and_one_behind_it_loses_the_room():
    world = World(node("a", cpu=1), pod("first"), pod("second"))
    first, second = explain(world, "first"), explain(world, "second")
    assert (first.cause, first.node, second.cause, second.node) == ("turn", "a", "turn", "")
    assert not world.cluster.assumed


def test_a_preemptor_names_whom_it_waits_for_and_others_name_the_hold():
    apart = {"labels": {"app": "x"}, "affinity": repel(HOST, app="y")}
    world = World(
        node("a", cpu=4), busy("a", 1, labels={"app": "y"}), pod("high", 3, priority=9, **apart)
    ).settle()
    answer = explain(world, "high")
    assert (answer.cause, answer.summary) == ("leaving", "It goes to a after the exit of default/on-a.")
    assert explain(world, "on-a").state == "leaving"


def test_a_turn_is_a_hold_for_others():
    world = World(
        node("a", cpu=4), busy("a", 2, restartPolicy="Never"), pod("large", 4), hold_after=0
    ).settle()
    world.arrive(pod("small", 1))
    assert (explain(world, "large").cause, explain(world, "small").cause) == ("leaving", "hold")


def test_a_refused_binding_is_shown():
    world = World(node("a"), pod("p"))
    world.decide("backoffs", "p", Backoff("not this one"))
    assert (explain(world, "p").cause, explain(world, "p").message) == ("error", "not this one")


def test_without_time_it_says_so():
    answer = explain(World(node("a", cpu=1), pod("p", 2)).settle(), "p", is_late=lambda: True)
    assert (answer.is_cut_short, answer.remedies) == (True, [])


@pytest.mark.parametrize(("reason", "cause"), [("Unschedulable", "size"), ("OverQuota", "quota")])
def test_without_time_a_pod_that_was_refused_still_gets_its_cause(reason, cause):
    status = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}
    answer = explain(World(node("a", cpu=1), pod("p", 2) | {"status": status}), "p", is_late=lambda: True)
    assert (answer.cause, answer.is_cut_short, answer.funnel) == (
        cause,
        True,
        [Step("Insufficient cpu", 1, 0)],
    )


def test_a_pod_that_is_gone_has_its_history():
    history = [Outcome("evicted", "u", 20, "a", "w0", "pod default/x"), Outcome("bound", "u", 10, "a", "w1")]
    answer = explain(World(node("a")), "p", history)
    assert (answer.state, answer.history) == ("gone", history[::-1])


def test_a_kind_may_come_before_a_bare_name():
    assert [
        parse_subject(text, "shop") for text in ("pod/web", "gang/job", "pg/db-0", "pod/pod/x", "pod")
    ] == [("pod", "shop/web"), ("gang", "shop/job"), ("", "pg/db-0"), ("pod", "pod/x"), ("", "shop/pod")]


def test_an_unknown_name_gets_a_hint():
    with pytest.raises(BayplanError, match=r"default/web; did you mean other/web-1\?"):
        explain(World(pod("web-1", namespace="other")), "web")
