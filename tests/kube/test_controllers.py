import pytest

from bayplan.kube.controllers import job_survives


def on_eviction(action, status="True"):
    return {"action": action, "onPodConditions": [{"type": "DisruptionTarget", "status": status}]}


def on_exit(action):
    return {"action": action, "onExitCodes": {"operator": "NotIn", "values": [0]}}


def job(limit, *rules, status=None, **spec):
    policy = {"podFailurePolicy": {"rules": list(rules)}} if rules else {}
    return {"spec": {"backoffLimit": limit, **policy, **spec}, "status": status or {}}


ON_OTHER = {"action": "FailJob", "onPodConditions": [{"type": "ConfigIssue", "status": "True"}]}
CASES = {
    "the limit is just enough": (job(2), True),
    "the limit is one short": (job(1), False),
    "earlier failures count": (job(2, status={"failed": 1}), False),
    "so do those not yet counted": (job(2, status={"uncountedTerminatedPods": {"failed": ["u"]}}), False),
    "evictions are ignored": (job(0, on_eviction("Ignore")), True),
    "evictions fail the job": (job(9, on_eviction("FailJob")), False),
    "evictions fail an index": (job(9, on_eviction("FailIndex"), backoffLimitPerIndex=9), False),
    "the opposite condition is ignored": (job(0, on_eviction("Ignore", "False")), False),
    "a rule for another condition": (job(2, ON_OTHER), True),
    "an exit code may fail the job first": (job(9, on_exit("FailJob"), on_eviction("Ignore")), False),
    "an exit code comes too late": (job(0, on_eviction("Ignore"), on_exit("FailJob")), True),
    "an exit code may count first": (job(0, on_exit("Count"), on_eviction("Ignore")), False),
    "an ignored exit code may not match": (job(0, on_exit("Ignore")), False),
    "counted before they are ignored": (job(0, on_eviction("Count"), on_eviction("Ignore")), False),
    "counted before they would fail it": (job(2, on_eviction("Count"), on_exit("FailJob")), True),
    "each index has a retry": (job(2**31 - 1, backoffLimitPerIndex=1), True),
    "no index has a retry": (job(2**31 - 1, backoffLimitPerIndex=0), False),
    "an index may have used its retry": (job(2**31 - 1, backoffLimitPerIndex=1, status={"failed": 1}), False),
}


@pytest.mark.parametrize(("manifest", "survives"), CASES.values(), ids=list(CASES))
def test_whether_a_job_survives_two_evictions(manifest, survives):
    assert job_survives(manifest, 2) is survives
