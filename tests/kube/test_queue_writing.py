import json

import pytest
from msgspec.structs import replace

from bayplan.kube.queues.writing import status_patch
from bayplan.model.facts import Wait
from bayplan.model.queues import QueueStatus
from bayplan.planning.queue_views import QueueView
from tests.support.gangs import GPU
from tests.support.world import NOW, timestamp

IDLE = QueueView("q", "", 0, 2, {"cpu": 1000}, {GPU: 0}, {}, {}, 0, 0, {}, None)
USED = {"cpu": 1500, "memory": 2**30, "pods": 1}
BUSY = replace(
    IDLE, used=USED, borrowed=USED | {"cpu": 500}, share=0.125, waiting_pods=3, waiting={"pods": 3}
)
BROKEN = replace(IDLE, problem=Wait("InvalidQueue", "queue q is odd."))
BLANK = QueueStatus("u", "7", 1)


def showing(view):
    return replace(BLANK, shown=json.dumps(status_patch(view, BLANK, NOW).body["status"]))


def test_the_first_patch_says_everything():
    path, body = status_patch(BUSY, BLANK, NOW)
    assert path == "/apis/scheduling.bayplan.dev/v1alpha1/queues/q/status"
    ready = {"type": "Ready", "status": "True", "reason": "Valid", "message": ""}
    assert body["metadata"] == {"resourceVersion": "7"}
    assert body["status"] == {
        "weight": 2,
        "guaranteed": {"cpu": "1"},
        "limit": {GPU: "0"},
        "used": {"cpu": "1500m", "memory": "1Gi", "pods": "1"},
        "borrowed": {"cpu": "500m", "memory": "1Gi", "pods": "1"},
        "share": "12.5%",
        "waitingPods": 3,
        "waiting": {"pods": "3"},
        "summary": {"guaranteed": "cpu=1", "used": "cpu=1500m,memory=1Gi", "borrowed": "cpu=500m,memory=1Gi"},
        "conditions": [ready | {"observedGeneration": 1, "lastTransitionTime": timestamp(NOW)}],
    }


@pytest.mark.parametrize("view", [IDLE, BUSY, BROKEN])
def test_what_is_shown_is_not_written_again(view):
    assert status_patch(view, showing(view), NOW + 9) is None


def test_what_is_gone_is_removed():
    after = replace(BUSY, used=USED | {GPU: 1}, waiting={})
    assert status_patch(BUSY, showing(after), NOW).body["status"]["used"] == {GPU: None}
    assert status_patch(after, showing(BUSY), NOW).body["status"]["waiting"] is None


@pytest.mark.parametrize(("view", "status", "since"), [(BUSY, "True", NOW), (BROKEN, "False", NOW + 9)])
def test_only_a_transition_is_dated_anew(view, status, since):
    (ready,) = status_patch(view, replace(showing(IDLE), generation=2), NOW + 9).body["status"]["conditions"]
    assert (ready["status"], ready["lastTransitionTime"]) == (status, timestamp(since))
    assert ready["observedGeneration"] == 2


def test_many_resources_stay_within_the_schema():
    many = {f"a.example/r{index}": 1 for index in range(100)} | USED
    status = status_patch(replace(IDLE, used=many), BLANK, NOW).body["status"]
    assert len(status["used"]) == 64
    assert status["summary"]["used"].startswith("cpu=1500m,memory=1Gi,a.example/r0=1,")
    assert status["summary"]["used"].endswith("=1,...")
