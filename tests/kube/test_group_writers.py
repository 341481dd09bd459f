import pytest
from msgspec.json import encode

from bayplan.kube.groups import DIALECTS
from bayplan.kube.groups.writing import patches, reference, waits_for_admission
from bayplan.kube.writes import Patch
from tests.support.emitted import STAGES, WRITTEN, progress
from tests.support.groups import group
from tests.support.world import kind_of, timestamp


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    both = target | {key: merged(target.get(key, {}), value) for key, value in patch.items()}
    return {key: value for key, value in both.items() if value is not None}


class Stored:
    def __init__(self, dialect):
        self.key = f"{dialect}/default/g"
        self.manifest = group(dialect, "g", 2, metadata={"uid": "u", "resourceVersion": "7"})

    @property
    def shown(self):
        return kind_of(self.manifest).reduce(encode(self.manifest))[1][1]

    def show(self, stage, now=0):
        for patch in patches(self.key, self.shown, stage, now):
            self.manifest = merged(self.manifest, patch.body)
        assert patches(self.key, self.shown, stage, now + 1) == []
        return self.manifest.get("status")


@pytest.mark.parametrize("dialect", WRITTEN)
def test_each_stage_has_its_phase_and_reads_back_stable(dialect):
    stored = Stored(dialect)
    for name, (stage, phases) in STAGES.items():
        status = stored.show(stage)
        assert status["phase"] == phases.split()[WRITTEN.index(dialect)], name
        assert len(status.get("conditions", ())) <= (dialect in ("volcano", "godel"))


@pytest.mark.parametrize(
    ("dialect", "expected"),
    [
        ("x-k8s", {"phase": "Failed"}),
        ("tencent", {"phase": "Failed", "scheduled": 4}),
        ("volcano", {"phase": "Running"}),
        ("godel", {"phase": "Scheduled", "pending": 3}),
    ],
)
def test_counts_with_a_failed_member(dialect, expected):
    status = Stored(dialect).show(progress(pending=3, bound=2, running=2, succeeded=1, failed=1))
    status.pop("conditions", None)
    assert status == {"running": 2, "succeeded": 1, "failed": 1, **expected}


@pytest.mark.parametrize(
    ("dialect", "stage", "expected"),
    [
        ("volcano", "no pods", {"type": "Unschedulable", "reason": "NotEnoughTasks"}),
        ("volcano", "no room", {"type": "Unschedulable", "reason": "NotEnoughResources"}),
        ("volcano", "bound", {"type": "Scheduled", "reason": "Scheduled"}),
        ("godel", "one pod", {"phase": "Pending", "reason": "WaitingForMembers", "message": "1 of 2."}),
        ("godel", "timed out", {"phase": "Timeout", "reason": "Unschedulable"}),
    ],
)
def test_the_condition_is_in_the_dialects_form(dialect, stage, expected):
    (condition,) = Stored(dialect).show(STAGES[stage][0])["conditions"]
    assert condition.items() >= (expected | {"status": "True"}).items()


@pytest.mark.parametrize("dialect", ["volcano", "godel"])
def test_a_condition_is_short_and_dated_by_its_last_change_of_reason(dialect):
    stored = Stored(dialect)
    stored.show(progress(2, reason="Unschedulable", message="a"), now=10)
    (condition,) = stored.show(progress(2, reason="Unschedulable", message="b" * 5000), now=20)["conditions"]
    assert (condition["lastTransitionTime"], len(condition["message"])) == (timestamp(10), 1024)
    assert stored.show(progress(2, 2), now=30)["conditions"][0]["lastTransitionTime"] == timestamp(30)


@pytest.mark.parametrize(
    ("dialect", "collection"),
    [
        ("framework", "frameworkcontroller.microsoft.com/v1/namespaces/default/frameworks"),
        ("mcad", "workload.codeflare.dev/v1beta1/namespaces/default/schedulingspecs"),
    ],
)
def test_some_objects_get_only_the_pool(dialect, collection):
    stored = Stored(dialect)
    assert patches(stored.key, stored.shown, progress(2, 2)) == []
    assert patches(stored.key, stored.shown, progress(2, 2, pool="a")) == [
        Patch(f"/apis/{collection}/g", {"metadata": {"uid": "u", "annotations": {"bayplan.dev/pool": "a"}}})
    ]
    assert stored.show(progress(2, 2, pool="a")) is None


def test_only_volcano_waits_for_admission():
    assert [name for name in (*DIALECTS, "gang") if waits_for_admission(f"{name}/default/g")] == ["volcano"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reference_names_the_object(dialect):
    stored = Stored(dialect)
    names = {"namespace": "default", "name": "g", "uid": "u"}
    assert reference(stored.key, stored.shown) == names | {
        key: stored.manifest[key] for key in ("apiVersion", "kind")
    }
