import pytest
from msgspec.json import encode

from bayplan.ingester.ledger import Ledger
from bayplan.kube.groups import DIALECTS
from bayplan.model.changes import Changes
from bayplan.model.groups import Group, GroupStatus, Wishes
from tests.support.emitted import EMITTED, keys
from tests.support.groups import group
from tests.support.world import kind_of, timestamp


def read(manifest):
    return kind_of(manifest).reduce(encode(manifest))[1]


def sub_groups(role="worker", **policy):
    selector = {"matchLabels": {"volcano.sh/task-spec" if role else "app": role}}
    return group("volcano", "g", 1, subGroupPolicy=[{"name": "part", "labelSelector": selector, **policy}])


READABLE = EMITTED | {
    "a size of 0 is 1": (group("volcano", "g", 0), Group(Wishes(1))),
    "task minimums alone": (
        group("volcano", "g", 0, minTaskMember={"a": 2, "b": 0}),
        Group(Wishes(2), roles={"a": 2}),
    ),
    "a soft network topology": (group("volcano", "g", 2, networkTopology={"mode": "soft"}), Group(Wishes(2))),
    "subgroups that ask nothing": (sub_groups("", subGroupSize=1, minSubGroups=0), Group(Wishes(1))),
    "a task as one subgroup": (
        sub_groups(subGroupSize=4, minSubGroups=1),
        Group(Wishes(4), roles={"worker": 4}),
    ),
    "subgroups of one pod": (
        sub_groups(minSubGroups=3, matchLabelKeys=["id"]),
        Group(Wishes(3), roles={"worker": 3}),
    ),
    "no maxScheduleTime": (group("tencent", "g", 1, maxScheduleTime=None), Group(Wishes(1), timeout=60)),
    "a maxScheduleTime of 0": (group("tencent", "g", 1, maxScheduleTime="0s"), Group(Wishes(1))),
    "a short maxScheduleTime": (
        group("tencent", "g", 1, maxScheduleTime="1.5ms"),
        Group(Wishes(1), timeout=1),
    ),
    "an empty nodeSelector": (
        group("mcad", "g", 1, nodeSelector={}),
        Group(Wishes(1), gang="owner/default/Job/g"),
    ),
}


@pytest.mark.parametrize(("manifest", "expected"), READABLE.values(), ids=list(READABLE))
def test_a_group_is_reduced(manifest, expected):
    assert read(manifest)[0] == expected


PROBLEMS = {
    "a network topology is hard by default": (
        group("volcano", "g", 2, networkTopology={}),
        "networkTopology",
    ),
    "a subgroup's network topology": (sub_groups(networkTopology={"mode": "hard"}), "networkTopology"),
    "partitions": (
        sub_groups(subGroupSize=2, minSubGroups=1, matchLabelKeys=["id"]),
        "subGroupPolicy 'part'",
    ),
    "subgroups by another label": (sub_groups("", minSubGroups=2), "subGroupPolicy 'part'"),
    "anti-affinity": (
        group("godel", "g", 2, affinity={"podGroupAntiAffinity": {"required": keys("rack")}}),
        "podGroupAntiAffinity",
    ),
    "a bad topology key": (
        group("godel", "g", 2, affinity={"podGroupAffinity": {"required": keys("a b")}}),
        "podGroupAffinity",
    ),
    "too large": (group("x-k8s", "g", 20_001), "more than 20000"),
    "too many tasks": (group("framework", "g", 10**30), "more than 20000"),
    "a bad quantity": (group("x-k8s", "g", 2, minResources={"cpu": "1e1.5"}), "not a quantity"),
    "too many resources": (
        group("x-k8s", "g", 2, minResources={f"a/{n}": 1 for n in range(65)}),
        "minResources",
    ),
    "a bad duration": (group("tencent", "g", 2, maxScheduleTime="5 minutes"), "maxScheduleTime"),
    "a bad annotation": (group("x-k8s", "g", 2, annotations={"bayplan.dev/node-class": "?"}), "node-class"),
    "no controller": (group("mcad", "g", 2, metadata={"ownerReferences": []}), "no controller"),
    **{f"an unreadable {name}": (group(name, "g", "two"), "cannot be read") for name in DIALECTS},
}


@pytest.mark.parametrize(("manifest", "words"), PROBLEMS.values(), ids=list(PROBLEMS))
def test_what_cannot_be_honoured_is_a_problem(manifest, words):
    record, status = read(manifest)
    assert words in record.wishes.problem
    assert 1 <= record.wishes.size <= 20_000
    assert status


def test_an_unreadable_scheduling_spec_still_holds_its_pods_back():
    assert read(group("mcad", "g", "two"))[0].gang == "owner/default/Job/g"


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_takes_our_annotations(dialect):
    values = {"node-class": "a100", "topology-required": "zone", "topology-preferred": "rack, block"}
    values |= {"workload-type": "service", "gang-size": "ignored"}
    annotations = {f"bayplan.dev/{key}": value for key, value in values.items()}
    manifest = group(dialect, "g", 2, annotations=annotations, metadata={"creationTimestamp": timestamp(7)})
    record, status = read(manifest)
    assert (record.wishes, record.batch, record.created) == (
        Wishes(2, "a100", ("zone",), ("rack", "block")),
        False,
        7,
    )
    assert status.claimed


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "status", [{"phase": "Running", "running": 2}, {"running": "x", "conditions": [3]}, 5, None]
)
def test_status_and_pool_do_not_change_the_group(dialect, status):
    written = group(dialect, "g", 2, annotations={"bayplan.dev/pool": "a"}) | {"status": status}
    record, shown = read(written)
    assert record == read(group(dialect, "g", 2))[0]
    assert (shown.pool, shown.claimed) == ("a", False)


def test_the_status_has_the_latest_condition():
    conditions = [
        {"type": "Unschedulable", "reason": "New", "message": "m", "lastTransitionTime": timestamp(9)},
        {"type": "Scheduled", "reason": "Old", "lastTransitionTime": timestamp(5)},
    ]
    manifest = group(
        "volcano", "g", 2, metadata={"uid": "u", "resourceVersion": "7", "labels": {"bayplan.dev/queue": "q"}}
    )
    assert read(manifest | {"status": {"phase": "Unknown", "failed": 1, "conditions": conditions}})[
        1
    ] == GroupStatus(
        "u", "7", "Unknown", failed=1, reason="New", message="m", since=timestamp(9), claimed=True
    )


def test_dialects_share_tables_but_not_keys():
    ledger, manifests = Ledger(Changes()), {name: group(name, "g", 2) for name in DIALECTS}
    for manifest in manifests.values():
        ledger.put(kind_of(manifest), *kind_of(manifest).reduce(encode(manifest)))
    for name, manifest in manifests.items():
        kind = kind_of(manifest)
        assert ledger.keys(kind) == {kind.key(encode(manifest))} == {f"{name}/default/g"}
