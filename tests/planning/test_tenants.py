"""What one namespace asks for beyond a limit is refused, and costs the others nothing."""

import pytest

from bayplan.model.limits import LIMITS
from bayplan.model.selectors import Requirement
from bayplan.rules import devices as device_rule
from tests.rules import storage
from tests.rules.table import rows
from tests.rules.test_devices import CLASS, ask, claim, devices, using
from tests.support.gangs import annotated
from tests.support.groups import controlled_by, group
from tests.support.manifests import (
    HOST,
    REQUIRED,
    container,
    expression,
    node,
    node_affinity,
    pod,
    repel,
    spread,
    term,
)
from tests.support.world import World


def ports(numbers):
    return [container(ports=[{"hostPort": 1 + number} for number in numbers])]


def repelling(numbers):
    return {"podAntiAffinity": {REQUIRED: [term(HOST, app=f"a{number}") for number in numbers]}}


def on_nodes(*expressions):
    return [pod("p", affinity=node_affinity({"matchExpressions": list(expressions)}))]


def off_pods(*expressions):
    return [pod("p", affinity=repel(HOST, {"labelSelector": {"matchExpressions": list(expressions)}}))]


def claims(numbers):
    return [f"c{number}" for number in numbers]


# Given a range, the objects of a pod `p` with that many.
ASKING = {
    "labels": lambda many: [pod("p", labels={f"k{n}": "" for n in many})],
    "resource names": lambda many: [pod("p", None, requests={f"a.b/r{n}": 1 for n in many})],
    "tolerations": lambda many: [pod("p", tolerations=[{"key": f"k{n}"} for n in many])],
    "host ports": lambda many: [pod("p", containers=ports(many))],
    "volume claims": lambda many: [storage.mounting(*claims(many))],
    "unbound volume claims": lambda many: [
        storage.storage_class(),
        *map(storage.claim, claims(many)),
        storage.mounting(*claims(many)),
    ],
    "inline disks": lambda many: [pod("p", volumes=[{"iscsi": {"iqn": str(n)}} for n in many])],
    "resource claims": lambda many: [using(*claims(many))],
    "pod affinity terms": lambda many: [pod("p", affinity=repelling(many))],
    "spread constraints": lambda many: [
        pod("p", topologySpreadConstraints=[spread(f"k{n}")[0] for n in many])
    ],
    "label requirements": lambda many: off_pods(*(expression(f"k{n}", "Exists") for n in many)),
    "label values": lambda many: off_pods(expression("k", "In", *map(str, many))),
    "node requirements": lambda many: on_nodes(*(expression(f"k{n}", "Exists") for n in many)),
    "node values": lambda many: on_nodes(expression("k", "In", *map(str, many))),
    "Gt and Lt requirements": lambda many: on_nodes(*(expression("k", "Gt", str(n)) for n in many)),
    "device requests": lambda many: [CLASS, claim(*(ask() for _ in many)), using("c")],
    "device selectors": lambda many: [CLASS, claim(*map(ask, many)), using("c")],
}


@pytest.mark.parametrize("what", ASKING)
def test_a_pod_past_a_limit_waits_and_names_it(what):
    limit = LIMITS[what]
    assert "more than" not in str(World(node("a"), *ASKING[what](range(limit))).settle().waits.get("p"))
    world = World(node("a"), *ASKING[what](range(limit + 1)), pod("other")).settle()
    assert world.placed == {"other": "a"}
    assert world.waits["p"].reason == "UnsupportedConstraint"
    assert world.waits["p"].message == f"Bayplan cannot evaluate more than {limit} {what}."


def test_a_bound_pod_past_the_limits_still_counts():
    huge = pod("huge", nodeName="a", containers=ports(range(2000)), affinity=repelling(range(100)))
    world = World(node("a"), node("b"), huge)
    assert world.feasible(pod("plain")) == {"a", "b"}
    assert world.feasible(pod("port", containers=ports([1999]))) == {"b"}
    assert world.feasible(pod("repelled", labels={"app": "a99"})) == {"b"}


def test_an_invented_resource_gets_a_column_only_once_a_node_offers_it():
    world = World(node("a"), pod("first", requests={"a.b/c": 1}, nodeName="a"))
    assert "a.b/c" not in world.cluster.usage.requested
    world.put(node("a", extended={"a.b/c": 1}))
    assert not world.feasible(second := pod("second", requests={"a.b/c": 1}))
    world.delete("Pod", "first")
    assert world.feasible(second) == {"a"}


def test_terms_of_one_effect_share_a_tally():
    carriers = [
        pod(
            name,
            nodeName=name,
            affinity=repel(HOST, {"labelSelector": {"matchExpressions": [expression(name, "DoesNotExist")]}}),
        )
        for name in "ab"
    ]
    world = World(*map(node, "abc"), *carriers)
    assert world.feasible(pod("p")) == {"c"}
    assert world.cluster.neighbours.tally_count == 1
    world.delete("Pod", "a")
    assert world.feasible(pod("p")) == {"a", "c"}


def test_a_newly_read_label_parts_twins_and_leaves_other_parks_alone():
    twins = [pod("marked", 6, labels={"k": "v"}), pod("plain", 6)]
    world = World(node("a", cpu=8), pod("big", 4, nodeName="a"), *twins, pod("other", 99)).settle()
    world.put(pod("picky", nodeName="a", affinity=repel(HOST, k="v")))
    world.catch_up(0)
    assert world.planners[0].wait_of("other")
    world.delete("Pod", "big")
    assert world.settle().placed == {"plain": "a"}


def test_a_scheduling_spec_adopts_pods_that_came_after_another_spec():
    world = World(node("a"), group("mcad", "first", 2, metadata=controlled_by("other")))
    world.put(pod("p", metadata=controlled_by("j")), pod("gone", metadata=controlled_by("j")))
    world.delete("Pod", "gone")
    world.put(group("mcad", "second", 2, metadata=controlled_by("j")))
    assert world.settle().waits["p"].reason == "WaitingForMembers"


GANGS = {
    "wishes": (
        [annotated(pod(f"p{n}"), **{"gang-name": "g", "gang-size": str(n + 1)}) for n in range(33)],
        "more than 32 different ways",
    ),
    "node selector": (
        [
            group(
                "mcad", "g", 1, metadata=controlled_by("j"), nodeSelector={f"k{n}": "" for n in range(4097)}
            ),
            pod("p0", metadata=controlled_by("j")),
        ],
        "more than 4096 node requirements",
    ),
}


@rows(("objects", "limit"), GANGS)
def test_a_gang_past_a_limit_waits(objects, limit):
    wait = World(node("a"), *objects).settle().waits["p0"]
    assert wait.reason == "InvalidGroup"
    assert limit in wait.message


def test_a_hopeless_search_for_devices_names_its_limit(monkeypatch):
    monkeypatch.setattr(device_rule, "MAX_STEPS", 100)
    hopeless = claim(*[ask()] * 7, [ask(98), ask(99)])
    world = World(node("a"), CLASS, devices(*range(8)), hopeless)
    assert "longer search for devices than Bayplan's limit" in world.why_not(using("c"))


def test_an_endless_grace_period_still_marks_a_pod_as_leaving():
    leaving = {"deletionTimestamp": "2027-01-01T00:00:00Z", "deletionGracePeriodSeconds": 2**63 - 1}
    assert World(node("a"), pod("p", nodeName="a", metadata=leaving)).cluster.seat("p").terminating


def test_a_bound_may_have_any_number_of_leading_zeros():
    assert Requirement("k", "Gt", ("0" * 5000 + "7",)).accepts("8")
