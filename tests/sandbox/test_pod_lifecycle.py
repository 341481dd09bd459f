import msgspec
import pytest

from bayplan.sandbox.pod_lifecycle import (
    DEFAULT_JOB_SECONDS,
    RUN_SECONDS,
    STOP_SECONDS,
    Action,
    Pod,
    Step,
    next_step,
    seconds_until,
)


def pod(
    phase: str = "Running",
    *,
    restart: str = "Never",
    owner: str = "ReplicaSet",
    grace: int | None = None,
    run: str | None = None,
    stop: str | None = None,
    deadline: int | None = None,
) -> Pod:
    annotations = {key: value for key, value in {RUN_SECONDS: run, STOP_SECONDS: stop}.items() if value}
    metadata = {
        "name": "pod",
        "namespace": "default",
        "uid": "1",
        "annotations": annotations,
        "ownerReferences": [{"kind": owner}],
        "deletionGracePeriodSeconds": grace,
    }
    spec = {"containers": [{"name": "main"}], "restartPolicy": restart, "activeDeadlineSeconds": deadline}
    status = {"phase": phase, "startTime": "1970-01-01T00:01:40Z"}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, Pod)


JOB_DEFAULT = Step(Action.FINISH, DEFAULT_JOB_SECONDS)
CASES = {
    "a bound pod starts at once": (pod("Pending"), Step(Action.START)),
    "a pod outside a job runs for ever": (pod(), None),
    "a job's pod finishes by default": (pod(owner="Job"), JOB_DEFAULT),
    "the annotation sets the run time": (pod(run="0.5"), Step(Action.FINISH, 0.5)),
    "a pod that always restarts never finishes": (pod(restart="Always", run="1"), None),
    "words are not a run time": (pod(owner="Job", run="soon"), JOB_DEFAULT),
    "nan is not a run time": (pod(owner="Job", run="nan"), JOB_DEFAULT),
    "a deadline cuts a run short": (pod(run="9", deadline=5), Step(Action.EXPIRE, 5)),
    "a run may end before its deadline": (pod(run="4", deadline=5), Step(Action.FINISH, 4)),
    "a deadline ends a pod that always restarts": (pod(restart="Always", deadline=5), Step(Action.EXPIRE, 5)),
    "a deleted pod stops at once": (pod(grace=30), Step(Action.STOP)),
    "a negative stop time is ignored": (pod(grace=30, stop="-1"), Step(Action.STOP)),
    "the grace period caps the stop time": (pod(grace=2, stop="10"), Step(Action.STOP, 2)),
    "a stopped pod is removed": (pod("Failed", grace=30), Step(Action.REMOVE)),
    "a removal that has begun goes on": (pod("Failed", grace=0), Step(Action.REMOVE)),
    "a finished pod stays": (pod("Succeeded", owner="Job"), None),
}


@pytest.mark.parametrize(("subject", "step"), CASES.values(), ids=list(CASES))
def test_next_step(subject: Pod, step: Step | None) -> None:
    assert next_step(subject) == step


def test_a_deadline_counts_from_the_start() -> None:
    assert seconds_until(Step(Action.EXPIRE, 5), pod(deadline=5), now=103) == 2
