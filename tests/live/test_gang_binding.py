"""Gangs whose members cannot all be bound: the gate, and rollback."""

from functools import partial

import pytest

from tests.live.stage import job, members, play, refuse_binding, stateful_gang
from tests.live.storage import CLAIM_SPEC, SELECTED_NODE, local_volume, storage_class
from tests.support.api import path_of
from tests.support.manifests import pod, resource
from tests.support.waiting import consistently

pytestmark = pytest.mark.controllers

REFUSED = "SchedulerError: binding rejected"


def gang_with_claims(stage):
    """Two members wait for a provisioner, and the third has no volume. Return the claims."""
    claims = [resource("v1", "PersistentVolumeClaim", name, spec=CLAIM_SPEC) for name in "ab"]
    gang = members("g", 3)
    for each, name in zip(gang, "ab", strict=False):
        each["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    stage.add_nodes(3, cpu=1)
    stage.create(*claims, *gang)
    stage.until(lambda: all(selected_node(stage, claim) for claim in claims))
    return claims


def selected_node(stage, claim):
    return stage.get(claim)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def provision(stage, claim):
    reference = {key: stage.get(claim)["metadata"][key] for key in ("namespace", "name", "uid")}
    stage.api.create(local_volume(reference["uid"], selected_node(stage, claim), claimRef=reference))
    stage.until(lambda: stage.get(claim)["status"]["phase"] == "Bound")


def none_binds_until_all_have_volumes(stage):
    first, second = gang_with_claims(stage)
    provision(stage, first)
    consistently(lambda: not stage.bound())
    provision(stage, second)
    stage.until_bound(3)


def all_give_up_if_one_gets_no_volume(stage):
    lost, _ = gang_with_claims(stage)  # The other is never provisioned, and must not be waited for.
    stage.create(*(others := members("other", 3)))
    stage.until_waiting(3, "Unschedulable", "other")
    stage.api.patch(path_of(stage.own(lost)), {"metadata": {"annotations": {SELECTED_NODE: None}}})
    assert sorted(stage.until_bound(3)) == [each["metadata"]["name"] for each in others]


def partly_bound(stage, refuse, *manifests):
    """Have the last of three pods refused. Return its name and the policy."""
    stage.create(*manifests)
    last = max(stage.until_waiting(3, "needs room for 3 pods"))
    policy = refuse_binding(refuse, last)
    stage.add_nodes(1, cpu=3)
    stage.until_waiting(1, REFUSED, last)
    return last, policy


def a_lifted_refusal_completes_the_gang(stage, refuse):
    _, policy = partly_bound(stage, refuse, stateful_gang("lifted", 3))
    stage.until_bound(2)
    first = stage.staying()
    stage.api.delete(policy)
    stage.until_bound(3)
    assert first < stage.staying()


def a_lasting_refusal_is_rolled_back_once(stage, refuse):
    last, policy = partly_bound(stage, refuse, stateful_gang("lasting", 3))
    stage.until(lambda: len(stage.events("RolledBack")) == 2)
    stage.until(lambda: len(stage.pods()) == 3 and not stage.bound())
    stage.delete(last)  # Its successor has no backoff, so the whole gang is tried at once.
    stage.until_waiting(1, REFUSED, last)
    consistently(lambda: not stage.bound(), 1)
    assert len(stage.events("Scheduled")) == 2
    stage.api.delete(policy)
    stage.delete(last)
    stage.until_bound(3)


def a_job_that_survives_is_rolled_back(stage, refuse):
    partly_bound(stage, refuse, manifest := job("sturdy", 3, 600, backoffLimit=2))
    stage.until(lambda: stage.get(manifest)["status"].get("failed") == 2)
    stage.until(lambda: len(stage.events("RolledBack")) == 2)
    assert not stage.get(manifest)["status"].get("conditions")


def is_spared(stage):
    def has_been_considered():
        lines = stage.bayplan.processes[0].log.splitlines()
        return any("not rolling back" in line and stage.name in line for line in lines)

    stage.until(has_been_considered)
    consistently(lambda: len(stage.staying()) == 2, 1)


def a_job_that_would_fail_is_spared(stage, refuse):
    partly_bound(stage, refuse, job("frail", 3, 600, backoffLimit=1))
    is_spared(stage)


def bare_pods_are_spared(stage, refuse):
    partly_bound(stage, refuse, *members("bare", 3))
    is_spared(stage)


def a_refused_rollback_is_tried_again(stage, refuse):
    policy = refuse("pods/eviction", pod("guarded-0"), {"apiVersion": "policy/v1", "kind": "Eviction"})
    partly_bound(stage, refuse, stateful_gang("guarded", 3))
    guarded = stage.pods()["guarded-0"]["metadata"]["uid"]
    stage.until(lambda: guarded in stage.bayplan.table("backoffs"))
    assert len(stage.staying()) == 2
    stage.api.delete(policy)
    stage.until(lambda: not stage.staying())


def a_gang_that_was_whole_is_left_alone(stage):
    stage.add_nodes(3, cpu=1)
    stage.create(stateful_gang("whole", 3))
    node = stage.until_bound(3)["whole-2"]
    stage.api.patch(f"/api/v1/nodes/{node}", {"spec": {"unschedulable": True}})
    stage.delete("whole-2")
    stage.until_waiting(1, "needs room for 1 more pod")
    consistently(lambda: len(stage.staying()) == 2, 3)


def test_a_gang_waits_for_all_of_its_members(api, bayplan, refuse):
    api.create(storage_class("example.com/disks"))
    bayplan.run(workers=3)
    play(
        api,
        bayplan,
        none_binds_until_all_have_volumes,
        all_give_up_if_one_gets_no_volume,
        partial(a_lifted_refusal_completes_the_gang, refuse=refuse),
    )


def test_a_partly_bound_gang_is_rolled_back_if_that_is_safe(api, bayplan, refuse):
    bayplan.configure(rollbackSeconds=1)
    bayplan.run(workers=3)
    refused = (
        a_lasting_refusal_is_rolled_back_once,
        a_job_that_survives_is_rolled_back,
        a_job_that_would_fail_is_spared,
        bare_pods_are_spared,
        a_refused_rollback_is_tried_again,
    )
    play(api, bayplan, a_gang_that_was_whole_is_left_alone, *(partial(s, refuse=refuse) for s in refused))
