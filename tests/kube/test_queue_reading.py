import pytest
from msgspec.json import encode

from bayplan.ingester.ledger import FACT_TABLES, Ledger
from bayplan.kube.kinds import PODS, QUEUES
from bayplan.model.changes import Changes
from bayplan.model.queues import Queue, QueueStatus, Served
from tests.support.gangs import GPU, annotated
from tests.support.groups import group, member
from tests.support.manifests import pod
from tests.support.queues import QUEUE, in_queue, queue
from tests.support.world import kind_of

VOLCANO = "scheduling.volcano.sh/queue-name"


def read(manifest):
    return kind_of(manifest).reduce(encode(manifest))[1]


READABLE = {
    "nothing": ({}, Queue()),
    "everything": (
        {
            "parent": "p",
            "weight": 3,
            "guaranteed": {"cpu": "1500m", "memory": "1Gi"},
            "limit": {GPU: "8"},
            "namespaces": ["a", "b"],
            "maxHeadStart": "1h30m",
        },
        Queue("p", 3, {"cpu": 1500, "memory": 2**30}, {GPU: 8}, frozenset("ab"), 5400),
    ),
    "bare numbers": ({"limit": {"cpu": 0.1, "memory": 1e21}}, Queue(limit={"cpu": 100, "memory": 2**53})),
    "zeros": ({"limit": {GPU: 0}, "guaranteed": {"cpu": "0"}}, Queue(limit={GPU: 0}, guaranteed={"cpu": 0})),
    "a quota's keys": (
        {"limit": {"requests.cpu": 2, f"requests.{GPU}": 1, "count/pods": 5}},
        Queue(limit={"cpu": 2000, GPU: 1, "pods": 5}),
    ),
    "two keys for one resource": ({"limit": {"cpu": 2, "requests.cpu": 3}}, Queue(limit={"cpu": 2000})),
    "nobody may submit": ({"namespaces": []}, Queue(namespaces=frozenset())),
}


@pytest.mark.parametrize(("spec", "expected"), READABLE.values(), ids=READABLE)
def test_a_spec_is_read(spec, expected):
    assert read(queue("q", **spec))[0] == expected


def test_a_limit_admits_a_pod_that_requests_the_same_quantity():
    assert read(queue("q", limit={"memory": "1.1Gi"}))[0].limit == {
        "memory": read(pod("p", memory="1.1Gi"))[1].requests["memory"]
    }


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"weight": 0}, "weight"),
        ({"weight": 1_000_001}, "weight"),
        ({"limit": {"cpu": "lots"}}, "'lots' is not a quantity"),
        ({"limit": {"cpu": True}}, "limit"),
        ({"guaranteed": {"cpu": -1}}, "guaranteed has a negative amount of 'cpu'"),
        ({"limit": {"limits.cpu": 1}}, "limit has 'limits.cpu'"),
        ({"limit": {"count/jobs.batch": 1}}, "limit has 'count/jobs.batch'"),
        ({"limit": {"x" * 5000: 1}}, "limit has 'xxx"),
        ({"limit": {f"a/r{index}": 1 for index in range(65)}}, "64"),
        ({"namespaces": ["n"] * 1001}, "1000"),
        ({"maxHeadStart": "1d"}, "maxHeadStart is '1d'"),
    ],
)
def test_an_unreadable_spec_has_a_problem_and_keeps_its_place(spec, cause):
    record = read(queue("q", parent="p", **spec))[0]
    assert cause in record.problem
    assert len(record.problem) < 200
    assert record == Queue(parent="p", problem=record.problem)


def test_a_slip_in_the_limit_leaves_the_guarantee():
    assert read(queue("q", guaranteed={"cpu": 2}, limit={"limits.cpu": 4}))[0].guaranteed == {"cpu": 2000}


def test_a_status_changes_only_its_own_record():
    ledger, manifest = Ledger(Changes()), queue("q", weight=2, namespaces=list("abcdef"))
    ledger.put(QUEUES, *QUEUES.reduce(encode(manifest)))
    assert ledger.take_batch().queue_specs.keys() == {"q"}
    manifest["metadata"] |= {"uid": "u", "resourceVersion": "7", "generation": 2}
    ledger.put(QUEUES, *QUEUES.reduce(encode(manifest | {"status": {"b": 1, "a": {"d": 2, "c": 3}}})))
    shown = QueueStatus("u", "7", 2, '{"a":{"c":3,"d":2},"b":1}')
    assert ledger.take_batch() == Changes(queue_statuses={"q": shown})


def test_an_unreadable_status_hides_no_spec():
    assert read(queue("q", weight=2) | {"status": "fine"}) == (Queue(weight=2), QueueStatus("", ""))


@pytest.mark.parametrize(
    ("was", "now", "written"),
    [
        (False, False, {}),
        (False, True, {"queues": Served()}),
        (True, True, {}),
        (True, False, {"queues": None}),
    ],
)
def test_a_new_ingester_corrects_whether_queues_are_served(was, now, written):
    assert "served" in FACT_TABLES  # Or it would not be read back.
    ledger = Ledger(Changes(served={"queues": Served()} if was else {}))
    ledger.put_served(QUEUES, now)
    ledger.put_served(PODS, True)
    assert ledger.take_batch().served == written


@pytest.mark.parametrize(
    ("labels", "annotations", "expected"),
    [
        ({}, {}, ""),
        ({QUEUE: "a"}, {QUEUE: "b", VOLCANO: "c"}, "a"),
        ({QUEUE: ""}, {QUEUE: " b ", VOLCANO: "c"}, "b"),
        ({}, {VOLCANO: "c"}, "c"),
        ({}, {QUEUE: "x" * 9999}, "x" * 253),
    ],
    ids=["none", "label", "annotation", "Volcano's", "long"],
)
def test_a_pod_names_its_queue(labels, annotations, expected):
    plain = pod("p", labels=labels, metadata={"annotations": annotations})
    others = [
        plain | {"spec": plain["spec"] | spec} for spec in ({"nodeName": "n"}, {"priority": "unreadable"})
    ]
    for each in (plain, member("x-k8s", "g", plain), annotated(plain, gang_size=1), *others):
        assert read(each)[0].queue == expected


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("90", 90),
        (" 1m30s ", 90),
        ("1.5h", 5400),
        ("9" * 40, 2**31 - 1),
        ("9" * 9999, 0),
        ("-5m", 0),
        ("1m30", 0),
        ("soon", 0),
        ("", 0),
    ],
    ids=lambda value: str(value)[:10],
)
def test_a_head_start(text, seconds):
    assert read(annotated(pod("p"), head_start=text))[0].head_start == seconds
    assert read(annotated(group("x-k8s", "g", 1), head_start=text))[0].head_start == seconds
    assert read(annotated(pod("p", nodeName="n"), head_start=text))[0].head_start == 0


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (group("volcano", "g", 1, queue="ml"), "ml"),
        (group("volcano", "g", 1, queue="default"), ""),
        (*in_queue("default", [group("volcano", "g", 1, queue="ml")]), "default"),
        (*in_queue("a", [group("x-k8s", "g", "unreadable")]), "a"),
        (group("x-k8s", "g", 1, queue="ml"), ""),
    ],
)
def test_a_group_names_its_queue(manifest, expected):
    assert read(manifest)[0].queue == expected
