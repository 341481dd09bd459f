import pytest
from msgspec.json import encode

from bayplan.ingester.ledger import Ledger
from bayplan.kube.kinds import PODS
from bayplan.model.changes import Changes
from bayplan.model.groups import Finished, Wishes
from tests.support.groups import controlled_by, member
from tests.support.manifests import pod
from tests.support.world import timestamp

JOB = controlled_by("train")


def annotated(metadata=None, **values):
    annotations = {f"bayplan.dev/{key.replace('_', '-')}": value for key, value in values.items()}
    return pod("p", metadata={"annotations": annotations, **(metadata or {})})


def bound(manifest, **status):
    return manifest | {"spec": manifest["spec"] | {"nodeName": "n"}, "status": status}


def reduced(manifest):
    return PODS.reduce(encode(manifest))[1]


GANGS = {
    "a plain pod": (pod("p", metadata=JOB), "", ""),
    "x-k8s": (member("x-k8s", "g", pod("p")), "x-k8s/default/g", ""),
    "Volcano": (member("volcano", "g", pod("p"), role="worker"), "volcano/default/g", "worker"),
    "Volcano's other key": (
        pod("p", metadata={"annotations": {"scheduling.volcano.sh/group-name": "g"}}),
        "volcano/default/g",
        "",
    ),
    "Gödel": (member("godel", "g", pod("p", namespace="ml")), "godel/ml/g", ""),
    "batch-scheduler": (member("tencent", "g", pod("p")), "tencent/default/g", ""),
    "a Framework's task": (member("framework", "g", pod("p"), role="ps"), "framework/default/g", "ps"),
    "an empty group name": (member("x-k8s", "", pod("p")), "", ""),
    "a group comes before a name": (member("x-k8s", "g", annotated(gang_name="h")), "x-k8s/default/g", ""),
    "a name comes before a controller": (
        annotated(JOB, gang_name=" h ", gang_size="2"),
        "gang/default/h",
        "",
    ),
    "a size and a controller": (annotated(JOB, gang_size="2"), "owner/default/Job/train", ""),
    "a size as a label": (
        pod("p", labels={"bayplan.dev/gang-size": "2"}, metadata=JOB),
        "owner/default/Job/train",
        "",
    ),
    "a bad size is still a gang": (annotated(JOB, gang_size="two"), "owner/default/Job/train", ""),
    "a class and no controller": (annotated(node_class="a100"), "pod/default/p", ""),
    "a workload type alone": (annotated(JOB, workload_type="batch"), "", ""),
}


@pytest.mark.parametrize(("manifest", "gang", "role"), GANGS.values(), ids=list(GANGS))
def test_a_pod_names_its_gang(manifest, gang, role):
    record, shape, _ = reduced(manifest)
    assert (record.gang, record.role, shape.unsupported) == (gang, role, "")


WISHES = {
    "none": ({"gang_name": "g"}, None),
    "blanks are none": ({"node_class": " ", "topology_required": ""}, None),
    "all, with spaces": (
        {
            "gang_size": " 4\n",
            "node_class": " a100",
            "topology_required": "a.io/zone ",
            "topology_preferred": "rack, a.io/block,,rack",
        },
        Wishes(4, "a100", ("a.io/zone",), ("rack", "a.io/block")),
    ),
    "the largest size": ({"gang_size": "20000"}, Wishes(20_000)),
}


@pytest.mark.parametrize(("values", "wishes"), WISHES.values(), ids=list(WISHES))
def test_wishes_are_in_the_shape_and_outlast_binding(values, wishes):
    manifest = annotated(JOB, **values)
    assert reduced(manifest)[1].wishes == wishes
    assert reduced(bound(manifest))[1] == reduced(manifest)[1]


@pytest.mark.parametrize(
    ("key", "text"),
    [
        *(
            ("gang_size", text)
            for text in ("", "0", "-1", "2.5", "1e3", "1_0", "\u0663", "20001", "9" * 2000, "9" * 9000)
        ),
        ("node_class", "a b"),
        ("node_class", "a" * 64),
        ("topology_required", "a/b/c"),
        ("topology_required", "a" * 254 + "/b"),
        ("topology_preferred", "rack,\x1b[0m"),
        ("topology_preferred", ",".join("abcdefghi")),
        ("topology_preferred", "a," * 100_000),
        ("gang_name", "g" * 254),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_annotation_is_named_in_a_short_problem(key, text):
    record, shape, _ = reduced(annotated(JOB, **{key: text}))
    problem = shape.wishes.problem
    assert problem.startswith(f"bayplan.dev/{key.replace('_', '-')} ")
    assert problem.isprintable()
    assert len(problem) < 130
    assert 0 < len(record.gang) < 300


def test_a_size_needs_a_way_to_find_the_other_members():
    assert "no controller" in reduced(annotated(gang_size="2"))[1].wishes.problem
    assert reduced(annotated(gang_size="1"))[1].wishes == Wishes(1)
    assert reduced(annotated(gang_size="2", gang_name="g"))[1].wishes == Wishes(2)


@pytest.mark.parametrize(("text", "batch"), [("batch", True), ("service", False), ("other", None)])
def test_the_workload_type(text, batch):
    assert reduced(annotated(workload_type=text))[0].batch is batch
    assert reduced(pod("p"))[0].batch is None


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, (False, 0, 0)),
        ({"restartPolicy": "Never"}, (True, 0, 0)),
        ({"restartPolicy": "OnFailure"}, (True, 0, 0)),
        ({"activeDeadlineSeconds": 100}, (True, 130, 50)),
        ({"activeDeadlineSeconds": 100, "terminationGracePeriodSeconds": 0}, (True, 100, 50)),
    ],
)
def test_how_long_a_pod_lives_is_no_part_of_its_shape(spec, expected):
    record, shape, _ = reduced(bound(pod("p", **spec), phase="Running", startTime=timestamp(50)))
    assert (record.mortal, record.lifetime, record.started) == expected
    assert not record.running
    assert shape == reduced(pod("p"))[1]


def test_only_a_member_changes_by_starting():
    plain, joined = pod("p", metadata=JOB), member("x-k8s", "g", pod("p"))
    running = {"phase": "Running", "startTime": timestamp(50)}
    assert reduced(bound(plain, **running)) == reduced(bound(plain, phase="Pending"))
    record = reduced(bound(joined, **running))[0]
    assert (record.started, record.running) == (50, True)


def test_an_unreadable_pod_stays_in_its_gang():
    record, shape, _ = reduced(member("x-k8s", "g", pod("p", "?")))
    assert (record.gang, shape.unreadable) == ("x-k8s/default/g", True)


def ended(*times):
    return [{"state": {"terminated": {"finishedAt": timestamp(time)}}} for time in times]


FINISHED = {
    "a bare pod leaves nothing": (bound(pod("p"), phase="Succeeded"), None),
    "a member ends with its last container": (
        bound(member("volcano", "g", pod("p"), "ps"), phase="Succeeded", containerStatuses=ended(70, 60)),
        Finished("volcano/default/g", "", 70, True, "ps", "bayplan"),
    ),
    "any pod of a controller": (
        bound(pod("p", metadata=JOB, schedulerName="other"), phase="Failed", initContainerStatuses=ended(9)),
        Finished("owner/default/Job/train", "Job/train", 9, scheduler="other"),
    ),
    "no container ran": (
        bound(
            pod("p", metadata=JOB),
            phase="Failed",
            startTime=timestamp(5),
            conditions=[{"lastTransitionTime": timestamp(8)}],
        ),
        Finished("owner/default/Job/train", "Job/train", 8, scheduler="bayplan"),
    ),
    "an unreadable pod no longer closes its node": (
        bound(pod("p", metadata=JOB | {"creationTimestamp": timestamp(3)}, priority="high"), phase="Failed"),
        Finished("owner/default/Job/train", "Job/train", 3, scheduler="bayplan", created=3),
    ),
}


@pytest.mark.parametrize(("manifest", "left"), FINISHED.values(), ids=list(FINISHED))
def test_what_is_left_of_a_finished_pod(manifest, left):
    assert reduced(manifest) == (None, None, left)


def test_a_pod_moves_to_finished_in_one_entry():
    ledger, manifest = Ledger(Changes()), pod("p", metadata=JOB)

    def entry(records):
        ledger.put(PODS, "uid", records)
        return {name: [bool(each) for each in table.values()] for name, table in ledger.take_batch().tables()}

    assert entry(reduced(bound(manifest))) == {"shapes": [True], "pods": [True]}
    done = reduced(bound(manifest, phase="Succeeded"))
    assert entry(done) == {"shapes": [False], "pods": [False], "finished": [True]}
    assert ledger.keys(PODS) == {"uid"}
    assert entry(done) == {}
    assert entry(PODS.nothing) == {"finished": [False]}
